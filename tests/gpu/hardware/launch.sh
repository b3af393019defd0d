#!/usr/bin/env bash
# Each command in a bundle's bin/ is a copy of this, and starts the program of its name. Libraries
# are named to the loader and not in the environment, so that the node's compiler keeps its own.
set -eu
self=$(readlink -f "$0")
root=${self%/bin/*}
name=${self##*/}

# The newer C library serves both sides: the bundle's programs, and the driver and compiled models,
# which were built for the node's.
loader=/lib64/ld-linux-x86-64.so.2
libraries=$root/lib
if ! { cat "$root/lib/system/version"; getconf GNU_LIBC_VERSION; } | sort --check=quiet -V; then
    loader=$root/lib/system/ld-linux-x86-64.so.2
    libraries+=:$root/lib/system
fi
load=("$loader" --library-path "$libraries${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}")

if [[ $name == check ]]; then
    exec "${load[@]}" "$root/libexec/python" -B -X utf8 "$root/share/check/check.py" "$@"
fi

export OPAL_PREFIX=$root OPAL_LIBDIR=$root/lib OPAL_SYSCONFDIR=$root/share/openmpi
export OPAL_PKGLIBDIR=$root/lib/openmpi OPAL_PKGDATADIR=$root/share/openmpi
export PMIX_PREFIX=$root PMIX_LIBDIR=$root/lib PMIX_SYSCONFDIR=$root/share/pmix
export PMIX_PKGLIBDIR=$root/lib/pmix PMIX_PKGDATADIR=$root/share/pmix
export HWLOC_PLUGINS_PATH=$root/lib/hwloc
# One node, over shared memory, in a container too.
export OMPI_MCA_plm=isolated OMPI_MCA_oob_tcp_if_include=lo OMPI_MCA_pml=ob1
export OMPI_MCA_btl=self,vader OMPI_MCA_btl_vader_single_copy_mechanism=none
# Otherwise mpirun puts lib/ in its ranks' LD_LIBRARY_PATH.
[[ $name != mpirun ]] || set -- --noprefix "$@"
exec "${load[@]}" "$root/libexec/$name" "$@"
