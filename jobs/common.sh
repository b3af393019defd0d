# shellcheck shell=bash
# Shared by the scripts here and .ci/lint, which source it from the project's root.

# leapshard also runs the C compiler, on each new model.
# shellcheck disable=SC2034
build_packages=(gcc g++ libc6-dev make cmake openmpi-bin libopenmpi-dev libhdf5-openmpi-dev
    rapidjson-dev librandom123-dev libxxhash-dev libcsv-dev zlib1g-dev libopenblas-pthread-dev
    liblapacke-dev libsundials-dev)

# install_packages NAME...: installs those that are missing, and starts none of their services.
install_packages() {
    if ! command -v apt-get >/dev/null; then
        echo "No apt-get here, so these Debian packages' equivalents must be installed: $*" >&2
        return
    fi
    local package missing=() as_root=()
    for package in "$@"; do
        dpkg-query -W -f '${db:Status-Status}\n' "$package" 2>/dev/null | grep -x installed >/dev/null ||
            missing+=("$package")
    done
    ((${#missing[@]})) || return 0
    if ((EUID != 0)); then
        if ! command -v sudo >/dev/null; then
            echo "There is no sudo here. As root, run: apt-get install ${missing[*]}" >&2
            exit 1
        fi
        as_root=(sudo)
    fi
    echo "Installing ${missing[*]}" >&2
    "${as_root[@]}" apt-get update -qq
    (
        # A policy on starting services that the machine already has is left to decide.
        policy=/usr/sbin/policy-rc.d
        if [[ ! -e $policy ]]; then
            trap '"${as_root[@]}" rm -f "$policy"' EXIT
            printf '#!/bin/sh\nexit 101\n' | "${as_root[@]}" install -m 755 /dev/stdin "$policy"
        fi
        "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive \
            apt-get install -qq -y --no-install-recommends "${missing[@]}"
    )
}

# install_python_packages REQUIREMENTS: into build/venv. It is quick when they are all there.
install_python_packages() {
    [[ -x build/venv/bin/pip ]] || python3 -m venv --clear build/venv
    build/venv/bin/python -m pip install --quiet --disable-pip-version-check -r "$1"
}

# build FOLDER TARGET [CMAKE_OPTION...]
build() {
    cmake -S . -B "$1" --log-level=WARNING -DCMAKE_RULE_MESSAGES=OFF "${@:3}"
    cmake --build "$1" --target "$2" --parallel "$(nproc)"
}
