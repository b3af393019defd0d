"""A run that a process's own limits leave no room for is refused before it starts."""

import re

import pytest
from site_model import Model

from support import LEAPSHARD, SANITIZED, run

pytestmark = pytest.mark.skipif(SANITIZED, reason="the sanitizers map terabytes")

# A chain's position alone takes 80 MB.
LARGE = """data { int N; int P; vector[N] y; }
parameters { real mu; vector[P] x; }
model { y ~ normal(mu, 1); x ~ normal(mean(x), 1); }"""
LIMIT_KB = 1_500_000


@pytest.mark.parametrize("flag", ["-v", "-d"])
def test_ulimit_is_respected(tmp_path, flag):
    model = Model(tmp_path, LARGE)
    limited = ["sh", "-c", f'ulimit {flag} {LIMIT_KB}; exec "$@"', "sh", LEAPSHARD]
    words = ["sample", *model.inputs, "--set", "P=10000000", "--chains", 1, "--output", model.trace]
    said = run([*limited, *words, "--device", "cpu"], status=2).stderr
    (share,) = re.findall(rf"too little memory.* that ulimit {flag} leaves is (\d+) bytes", said)
    assert 0 < int(share) < 1024 * LIMIT_KB - 1e6


def test_a_limit_without_room_for_openblas_is_refused(tmp_path):
    """OpenBLAS would try for ever to map its 128 MiB."""
    model = Model(tmp_path, LARGE)
    words = ["sample", *model.inputs, "--output", model.trace, "--chains", 1, "--device", "cpu"]

    def refusal(limit_kb, size):
        limited = ["sh", "-c", f'ulimit -v {limit_kb}; exec "$@"', "sh", LEAPSHARD]
        return run([*limited, *words, "--set", f"P={size}"], status=2).stderr

    (n_left,) = re.findall(r"leaves is (\d+) bytes", refusal(LIMIT_KB, 10_000_000))
    assert "that OpenBLAS maps" in refusal(LIMIT_KB - int(n_left) // 1024 - 32 * 1024, 30)


def test_a_resumed_run_needs_no_more_than_a_new_one(tmp_path):
    model = Model(tmp_path, LARGE.replace("normal(mean(x), 1)", "normal(sort_asc(x)[1], 1)"))
    words = ["sample", *model.inputs, "--output", model.trace, "--device", "cpu", "--resume"]
    words += ["--chains", 2, "--warmup", 2, "--max-depth", 1, "--no-reparam"]

    def refusal(limit_kb, size):
        limited = ["sh", "-c", f'ulimit -v {limit_kb}; exec "$@"', "sh", LEAPSHARD]
        said = run([*limited, *words, "--set", f"P={size}", "--draws", 2], status=2).stderr
        return [int(n) for n in re.search(r"about (\d+) bytes.* is (\d+) bytes", said).groups()]

    tight_kb = LIMIT_KB - refusal(LIMIT_KB, 10_000_000)[1] // 1024 + 32 * 1024
    n_needed = refusal(tight_kb, 70_000)[0]
    run([LEAPSHARD, *words, "--set", "P=70000", "--draws", 1])
    assert refusal(tight_kb, 70_000)[0] == n_needed


def test_summaries_are_counted(tmp_path):
    model = Model(tmp_path, LARGE + "generated quantities { vector[4000000] v; }")
    limited = ["sh", "-c", f'ulimit -v {LIMIT_KB}; exec "$@"', "sh", LEAPSHARD]
    words = ["sample", *model.inputs, "--set", "P=2", "--summarise", "v", "--output", model.trace]
    said = run([*limited, *words, "--device", "cpu"], status=2).stderr
    assert "too little memory: --summarise takes" in said
