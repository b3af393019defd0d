"""A chain's density and gradient in the sampler's coordinates, against the program's own."""

import json

import h5py
import numpy as np
import pytest

from mpi.fixtures import Case
from reparam import reference
from reparam.hierarchies import SPELLINGS

# Among them they have every part of a transform.
PARTS = {
    "centred": lambda w, links: any(link[0] == reference.LOCATION for link in links),
    "correlated by hand": lambda w, links: reference.blocks(w)[1, 5] == 1,
    "correlated, centred": lambda w, links: any(link[5] > 0 for link in links),
    "a log scale and a wider prior": lambda w, links: abs(reference.blocks(w)[0, 4] - 5) < 1e-6,
    "nested, non-centred": lambda w, links: sum(link[2] > 0 for link in links) == 3,
    "nested, centred": lambda w, links: any(k[0] == reference.LOCATION and k[2] for k in links),
    "a funnel without data": lambda w, links: w[4] == 1,
    "crossed": lambda w, links: w[2] > 0,
    "items": lambda w, links: any(link[0] == reference.LOG_GAIN for link in links),
}


def log_determinant(words, z):
    return np.linalg.slogdet(reference.jacobian(words, z))[1]


@pytest.mark.parametrize("name", PARTS)
def test_the_density_has_the_jacobian_and_the_gradient_is_its_own(tmp_path, name):
    case = Case(tmp_path, *SPELLINGS[name][:2])
    case.sample("--draws", 20, "--threads", 1)
    words = case.read("adaptation/transform")
    links = [link for b in reference.blocks(words) for link in reference.links(words, b[-1])]
    assert PARTS[name](words, links)
    with h5py.File(f"{case.trace}.checkpoint") as file:
        z, x, lp, gradient = (
            file["chains"][field][:]
            for field in ["sample", "reparam.sample", "lp", "sample_gradient"]
        )
    np.testing.assert_allclose([reference.to_program(words, one) for one in z], x, atol=1e-9)
    at = json.loads(case.run("logp", "--at", case.write("at.json", x.tolist())).stdout)
    program_lp = np.array([point["lp"] for point in at])
    np.testing.assert_allclose(case.read("sample_stats/lp")[:, -1], program_lp, rtol=1e-11)
    assert np.ptp(lp - program_lp - [log_determinant(words, one) for one in z]) < 1e-6
    for direction in np.random.default_rng(0).normal(size=(3, z.shape[1])):
        ahead, behind = (log_determinant(words, z[0] + s * direction) for s in (1e-3, -1e-3))
        slope = at[0]["gradient"] @ reference.jacobian(words, z[0]) @ direction
        assert gradient[0] @ direction == pytest.approx(slope + (ahead - behind) / 2e-3, abs=1e-3)
