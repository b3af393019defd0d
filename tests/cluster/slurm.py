"""A SLURM cluster of two nodes, each with four GPUs that are only names, on loopback."""

import os
import re
import socket
import subprocess
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

from site_model import wait_until

from support import LEAPSHARD, SOURCE_DIR, run

PROGRAMS = ("munged", "mungekey", "slurmctld", "slurmd", "sbatch")

CONFIGURATION = """
ClusterName=test
SlurmctldHost={host}(127.0.0.1)
SlurmUser=root
# A requeued job waits for its credential to expire, by default two minutes.
AuthInfo=socket={folder}/munge,cred_expire=5
StateSaveLocation={folder}/state
SlurmdSpoolDir={folder}/%n
TmpFS={folder}/%n
SlurmctldPidFile={folder}/slurmctld.pid
SlurmdPidFile={folder}/%n.pid
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
SelectType=select/cons_tres
SelectTypeParameters=CR_Core
SlurmdParameters=config_overrides
SchedulerParameters=sched_interval=1,batch_sched_delay=0,bf_interval=1
MessageTimeout=60
ReturnToService=2
MailProg=/bin/true
GresTypes=gpu
NodeName=n1 NodeHostname={host} NodeAddr=127.0.0.1 Port=17001 CPUs=16 Gres=gpu:4
NodeName=n2 NodeHostname={host} NodeAddr=127.0.0.1 Port=17002 CPUs=16 Gres=gpu:4
PartitionName=all Nodes=ALL Default=YES State=UP
"""


@dataclass
class Job:
    number: str
    log_path: Path

    def field(self, name: str) -> str:
        found = re.search(rf"\b{name}=(\S+)", run(["scontrol", "show", "job", self.number]).stdout)
        assert found
        return found[1]

    def log(self) -> str:
        return self.log_path.read_text() if self.log_path.exists() else ""

    def finish(self, state: str = "COMPLETED") -> str:
        """Waits until the job has left the queue in that state, and gives its log."""
        try:
            wait_until(lambda: not run(["squeue", "-h", "-j", self.number]).stdout, "the job's end")
        finally:
            print(self.log())
        assert self.field("JobState") == state
        return self.log()


def submit(
    script: str, options: list[str], *arguments: object, folder: Path, env: Mapping[str, str] = {}
) -> Job:
    """One of jobs/, as it is shipped, with options for sbatch."""
    words = ["sbatch", "--parsable", *options, SOURCE_DIR / "jobs" / f"{script}.sbatch", *arguments]
    number = run(words, cwd=folder, env=env).stdout.strip()
    return Job(number, folder / f"slurm-{number}.out")


@contextmanager
def daemon(*words: object) -> Iterator[None]:
    with subprocess.Popen([str(word) for word in words], stdin=subprocess.DEVNULL) as process:
        try:
            yield
        finally:
            process.kill()


@contextmanager
def cluster(folder: Path) -> Iterator[None]:
    """Call it only in a network namespace of its own. It changes the environment."""
    host = socket.gethostname().split(".")[0]
    (folder / "slurm.conf").write_text(CONFIGURATION.format(host=host, folder=folder))
    (folder / "gres.conf").write_text(f"Name=gpu File={folder}/gpu[0-3]\n")
    for name in ("state", "n1", "n2"):
        (folder / name).mkdir()
    for index, device in enumerate(["null", "zero", "full", "urandom"]):
        (folder / f"gpu{index}").symlink_to(f"/dev/{device}")
    for name in [name for name in os.environ if name.startswith(("SLURM_", "SBATCH_"))]:
        del os.environ[name]
    os.environ.pop("OMPI_MCA_plm", None)
    os.environ.update(
        SLURM_CONF=str(folder / "slurm.conf"),
        PATH=f"{LEAPSHARD.parent}:{os.environ['PATH']}",
        OMPI_MCA_btl="self,tcp",
        OMPI_MCA_btl_tcp_if_include="lo",
    )
    # With only 127.0.0.1, getaddrinfo takes the machine to have no IPv4.
    run(["ip", "address", "add", "127.0.0.2/8", "dev", "lo"])
    run(["mungekey", "--create", "--keyfile", folder / "key"])
    files = {"socket": "munge", "key-file": "key", "pid-file": "munge.pid", "seed-file": "seed"}
    with ExitStack() as stack:
        places = [f"--{option}={folder / name}" for option, name in files.items()]
        stack.enter_context(daemon("munged", "--foreground", "--force", *places))
        wait_until((folder / "munge").exists, "munged")
        stack.enter_context(daemon("slurmctld", "-D"))
        for node in ("n1", "n2"):
            stack.enter_context(daemon("slurmd", "-D", "-N", node))
        states = ["sinfo", "--noheader", "--Node", "--format=%t"]
        wait_until(lambda: run(states, status=None).stdout.split() == ["idle"] * 2, "the nodes")
        yield
