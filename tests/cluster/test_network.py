"""Shards on three hosts, which are network namespaces on one bridge, and talk only TCP."""

import json
import os
import subprocess
from pathlib import Path

import numpy as np
import pytest
from site_model import (
    Model,
    check_gradient,
    check_posterior,
    isolated,
    read_draws,
    wait_until,
    write_script,
)

from support import LEAPSHARD, launch, run

pytestmark = isolated

NETWORK = "10.75.0.0/24"
HOSTS = [f"10.75.0.{number}" for number in (1, 2, 3)]


def ip(command):
    return run(["ip", *command.split()]).stdout


@pytest.fixture(scope="module")
def mpirun(tmp_path_factory):
    """The words that start a rank on each host, from the bridge's own address."""
    if run(["ip", "link", "add", "hub", "type", "bridge"], status=None).returncode != 0:
        pytest.skip("this kernel has no bridges")
    ip("address add 10.75.0.254/24 dev hub")
    ip("link set hub up")
    for index, host in enumerate(HOSTS):
        ip(f"netns add {host}")
        ip(f"link add link{index} master hub up type veth peer name eth0 netns {host}")
        for command in (f"address add {host}/24 dev eth0", "link set eth0 up", "link set lo up"):
            run(["nsenter", f"--net=/run/netns/{host}", "ip", *command.split()])
    # In place of ssh, which also gives its words to a shell.
    agent = write_script(
        tmp_path_factory.mktemp("network") / "agent",
        "host=$1; shift\n"
        'exec nsenter --net="/run/netns/$host" unshare --uts sh -c "hostname host${host##*.}; $*"',
    )
    os.environ.update(
        OMPI_MCA_plm="rsh",
        OMPI_MCA_plm_rsh_agent=str(agent),
        OMPI_MCA_btl="self,tcp",
        OMPI_MCA_btl_tcp_if_include=NETWORK,
        OMPI_MCA_oob_tcp_if_include=NETWORK,
    )
    return launch(["--host", ",".join(HOSTS), LEAPSHARD], ranks=3)


def count_packets():
    links = {link["ifname"]: link for link in json.loads(ip("-json -stats link show"))}
    return np.array([links[f"link{index}"]["stats64"]["rx"]["packets"] for index in range(3)])


def count_ranks():
    """This test's own, since it has its own process numbers."""
    names = []
    for path in Path("/proc").glob("[0-9]*/comm"):
        try:
            names.append(path.read_text())
        except OSError:  # it has just ended
            continue
    return names.count("leapshard\n")


def test_shards_sum_over_tcp(mpirun, tmp_path):
    rows = run([*mpirun, "devices"]).stdout.splitlines()[1:]
    assert [row.split()[1] for row in rows] == ["host1", "host2", "host3"]
    check_gradient(run([*mpirun, *Model(tmp_path).logp_words, "--shards", 3]).stdout)


def test_a_cut_link_ends_the_job_and_the_run_resumes(mpirun, tmp_path):
    model = Model(tmp_path)
    flags = ["--shards", 3, "--seed", 1, "--draws", 300, "--thin", 10, "--resume"]
    words = [*mpirun, "sample", *model.inputs, *flags, "--checkpoint-every", 0.1, "--output"]
    before = count_packets()
    run([*words, tmp_path / "whole.h5"])
    assert min(count_packets() - before) > 3000, "each iteration crosses each link"
    check_posterior(tmp_path / "whole.h5", 4, 300)

    log = tmp_path / "log"
    with log.open("w") as stream:
        job = subprocess.Popen(
            [str(word) for word in [*words, model.trace]],
            env=os.environ | {"LEAPSHARD_RANK_TIMEOUT": "5"},
            stdin=subprocess.DEVNULL,
            stderr=stream,
        )
    try:
        wait_until(Path(f"{model.trace}.checkpoint").exists, "a checkpoint")
        assert count_ranks() == 3
        ip("link set link2 down")
        wait_until(lambda: count_ranks() == 0, "every rank's end, on the lost host too", 60)
        assert "rank 2, on host3, has been silent" in log.read_text()
        # mpirun itself waits for its daemon on that host, for as long as TCP keeps trying.
        ip("link set link2 up")
        assert job.wait(timeout=120) == 1
    finally:
        job.kill()
        print(log.read_text())
    assert "resuming from" in run([*words, model.trace]).stderr
    assert np.array_equal(read_draws(model.trace), read_draws(tmp_path / "whole.h5"))
