"""A chain's density and gradient in the sampler's coordinates, against the program's own."""

import json

import h5py
import numpy as np
import pytest

from mpi.fixtures import Case
from reparam import reference
from reparam.hierarchies import LOCAL, SPELLINGS, WITH_LOCAL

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
LOCAL_PARTS = {
    "non-centred": lambda w, links: sum(link[3] < 0 for link in links) > 4,
    "centred, within groups": lambda w, links: any(
        link[0] == reference.LOCATION and link[2] > 0 for link in links
    ),
    "correlated, by group": lambda w, links: all(reference.blocks(w)[1, [1, 5]] == [2, 1]),
    "correlated, by component": lambda w, links: all(reference.blocks(w)[1, [1, 5]] == [1, 1]),
    "two vectors": lambda w, links: any(link[2] == -1 for link in links),
    "multiplied": lambda w, links: reference.blocks(w)[-1, 7] == 1,
    "crossed": lambda w, links: any(link[1] >= 9 and not link[2] for link in links),
}


def log_determinant(transform, z):
    return np.linalg.slogdet(reference.jacobian(transform, z))[1]


def check(case, has_part):
    t = reference.read(case.trace)
    links = [link for b in reference.blocks(t.words) for link in reference.links(t.words, b[-1])]
    assert has_part(t.words, links)
    with h5py.File(f"{case.trace}.checkpoint") as file:
        z, x, lp, gradient = (
            file["chains"][field][:]
            for field in ["sample", "reparam.sample", "lp", "sample_gradient"]
        )
    np.testing.assert_allclose([reference.to_program(t, one) for one in z], x, atol=1e-9)
    at = json.loads(case.run("logp", "--at", case.write("at.json", x.tolist())).stdout)
    program_lp = np.array([point["lp"] for point in at])
    np.testing.assert_allclose(case.read("sample_stats/lp")[:, -1], program_lp, rtol=1e-11)
    assert np.ptp(lp - program_lp - [log_determinant(t, one) for one in z]) < 1e-6
    along = at[0]["gradient"] @ reference.jacobian(t, z[0])
    for direction in np.random.default_rng(0).normal(size=(3, z.shape[1])):
        ahead, behind = (log_determinant(t, z[0] + s * direction) for s in (1e-3, -1e-3))
        expected = along @ direction + (ahead - behind) / 2e-3
        assert gradient[0] @ direction == pytest.approx(expected, abs=1e-3)


@pytest.mark.parametrize("name", PARTS)
def test_the_density_has_the_jacobian_and_the_gradient_is_its_own(tmp_path, name):
    case = Case(tmp_path, *SPELLINGS[name][:2])
    case.sample("--draws", 20, "--threads", 1)
    check(case, PARTS[name])


@pytest.mark.parametrize(
    ("name", "shards"), [(name, 3) for name in LOCAL_PARTS] + [("centred, within groups", 1)]
)
def test_so_it_is_with_local_effects(tmp_path, name, shards):
    program, data, found = LOCAL[name]
    case = Case(tmp_path, program, data)
    flags = ["--warmup", 64, "--draws", 2, "--threads", 1, "--shards", shards]
    said = case.sample(*flags, ranks=shards, env=WITH_LOCAL).stderr
    assert all(f"reparameterised: {line}" in said for line in found), said
    assert reference.blocks(case.read("adaptation/transform"))[-1, 3] < 0
    check(case, LOCAL_PARTS[name])


def test_a_shard_may_hold_no_effects(tmp_path):
    program, data, _ = LOCAL["two vectors"]
    case = Case(tmp_path, program, {name: data[name][:3] for name in ["g", "X", "y"]} | {"N": 3})
    flags = ["--warmup", 16, "--chains", 1, "--draws", 2, "--threads", 1, "--shards", 4]
    case.sample(*flags, ranks=4, env=WITH_LOCAL)
    check(case, LOCAL_PARTS["two vectors"])
