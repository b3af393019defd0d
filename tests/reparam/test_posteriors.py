"""Hierarchical and curved posteriors with the default options: their tails against quadrature, and
what an effective draw costs."""

import json
import runpy

import numpy as np
import pytest
from scipy import integrate, stats

from mpi.fixtures import Case
from reparam.hierarchies import (
    correlated_non_centred,
    crossed,
    nested_mixed,
    nested_non_centred,
    stacked,
)
from support import WORKLOADS, leapshard

GEOMETRY = WORKLOADS / "geometry"
SCHOOLS = {"J": 8, "y": [28, 8, -3, 7, -1, 1, 18, 12], "s": [15, 10, 16, 11, 9, 11, 10, 18]}


def stored(folder, name, data=None):
    data = data or json.loads((GEOMETRY / f"{name}.json").read_text())
    return Case(folder, (GEOMETRY / f"{name}.stan").read_text(), data)


def least_ess(case):
    """Bulk or tail. The summary's are checked against ArviZ's in tests/analysis."""
    rows = json.loads(leapshard("summary", case.trace, "--format", "json").stdout).values()
    return np.nanmin([float(row[kind]) for row in rows for kind in ["ess_bulk", "ess_tail"]])


def cost(case):
    costs = []
    for seed in range(3):
        case.sample("--seed", seed, "--threads", 1)
        costs.append(case.attribute("gradient_evaluations") / least_ess(case))
    return np.median(costs)


def chance_below(data, limit):
    """Of tau in funnel.stan, with the other parameters integrated out."""
    y, s = np.array(data["y"]), np.array(data["s"])

    def density(tau):
        normal = stats.multivariate_normal(cov=25 + np.diag(s**2 + tau**2), mean=0 * y)
        return np.exp(normal.logpdf(y) + 30) * stats.cauchy.pdf(tau, scale=5)

    below = integrate.quad(density, 0, limit)[0]
    return below / (below + integrate.quad(density, limit, 500, points=[10, 30])[0])


def test_the_neck_of_a_funnel_has_its_weight(tmp_path):
    case, shares = stored(tmp_path, "funnel"), []
    for seed in range(40):
        case.sample("--seed", seed, "--threads", 1)
        shares.append((case.read("posterior/tau") < 2).mean())
    exact = chance_below(json.loads((GEOMETRY / "funnel.json").read_text()), 2)
    assert np.mean(shares) == pytest.approx(exact, rel=0.2)
    assert (np.array(shares) < exact / 4).sum() <= 1


def test_centred_eight_schools_does_not_diverge(tmp_path):
    """The data are Rubin's (1981)."""
    case, tau, n_diverged = stored(tmp_path, "funnel", SCHOOLS), [], 0
    for seed in range(10):
        case.sample("--seed", seed, "--threads", 1)
        tau.append(case.read("posterior/tau"))
        n_diverged += case.read("sample_stats/diverging").any()
    assert n_diverged <= 2
    for limit in [0.3, 3, 9]:
        assert np.mean(np.less(tau, limit)) == pytest.approx(
            chance_below(SCHOOLS, limit), abs=0.015
        )


@pytest.mark.parametrize(
    ("name", "most"), [("groups-200", 15), ("groups-2000000", 15), ("groups-5", 35)]
)
def test_an_effective_draw_costs_little_for_any_number_of_trials(tmp_path, name, most):
    simulate = runpy.run_path(str(GEOMETRY / "make_case.py"))
    case = Case(tmp_path, simulate["find_program"](name).read_text())
    simulate["write"](name, tmp_path / "data.json")
    assert cost(case) < most


@pytest.mark.parametrize(
    "hierarchy",
    [
        nested_non_centred(1_000_000),
        nested_mixed(1_000_000),
        correlated_non_centred(2000),
        crossed(2000),
        stacked(2000),
    ],
    ids=["nested", "mixed", "correlated", "crossed", "stacked"],
)
def test_it_costs_little_for_any_structure(tmp_path, hierarchy):
    assert cost(Case(tmp_path, *hierarchy[:2])) < 40


@pytest.mark.parametrize(("name", "least"), [("horseshoe", 900), ("two_scales", 350)])
def test_a_curved_posterior_mixes(tmp_path, name, least):
    """A metric that trusts the gradients gives about 400 and 250."""
    case, sizes = stored(tmp_path, name), []
    for seed in range(7):
        case.sample("--seed", seed, "--threads", 1)
        sizes.append(least_ess(case))
    assert np.median(sizes) > least
