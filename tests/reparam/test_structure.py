"""What is found in a program does not depend on how it is spelt."""

import pytest

from mpi.fixtures import Case
from reparam.hierarchies import SPELLINGS, on_rows
from support import leapshard


def explain(case, *flags):
    return case.run("explain", *flags).stdout.partition("reparameterisation: ")[2].splitlines()


@pytest.mark.parametrize("name", SPELLINGS)
def test_explain_lists_the_effects(tmp_path, name):
    program, data, found = SPELLINGS[name]
    heading, *lines = explain(Case(tmp_path, program, data))
    assert [line.strip() for line in lines] == found
    assert heading.startswith("warm-up standardises" if found else "none")


def test_explain_says_when_it_cannot_tell(tmp_path):
    case = Case(tmp_path, *SPELLINGS["centred"][:2])
    assert explain(case, "--no-reparam") == explain(case, "--algorithm", "smc") == []
    assert "the run will look for group effects" in leapshard("explain", case.inputs[0]).stdout
    env = {"LEAPSHARD_CC": "false", "LEAPSHARD_CACHE": str(tmp_path / "cache")}
    assert "the run will look for group effects" in case.run("explain", env=env).stdout


@pytest.mark.parametrize("failure", ["reject", "fatal_error"])
def test_a_program_may_fail_where_no_chain_goes(tmp_path, failure):
    """The search sets the scale to 1 exactly, and to e^15."""
    program, data, _ = on_rows(
        "real<lower=0> tau; vector[J] a;",
        f"""if (tau == 1 || tau > 1e6) {failure}("no");
        tau ~ lognormal(0, 0.3); a ~ normal(mu, tau); y ~ normal(a[g], sigma);""",
    )
    case = Case(tmp_path, program, data)
    assert "error" not in case.sample("--draws", 50, "--warmup", 30, "--max-depth", 2).stderr
    assert case.read("posterior/tau").shape == (4, 50)
