"""A cache that many jobs share, that is read-only, or that others could have written."""

import os
import shutil
import subprocess
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from site_model import Model, check_gradient, simulated, wait_until, write_script

from support import LEAPSHARD, SIMULATE, launch, run

STRANGER = 12345
as_root = pytest.mark.skipif(os.geteuid() != 0, reason="only root can act as another user")
on_x86 = pytest.mark.skipif(
    "avx2" not in Path("/proc/cpuinfo").read_text(), reason="needs two instruction sets"
)


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    """A cache with the model's one entry."""
    folder = tmp_path_factory.mktemp("built")
    Model(folder).logp("--threads", 1, env={"LEAPSHARD_CACHE": str(folder / "cache")})
    (entry,) = (folder / "cache").iterdir()
    return entry


class Site:
    """A copy of that cache, and a compiler that counts its runs."""

    def __init__(self, folder, built):
        self.folder, self.model = folder, Model(folder)
        self.cache = folder / "parent" / "cache"
        self.cache.mkdir(parents=True)
        self.entry = Path(shutil.copy(built, self.cache))
        for path in (self.cache, self.cache.parent):
            path.chmod(0o755)
        self.spare = folder / "tmp" / f"leapshard-cache-{os.geteuid()}"
        compiler = write_script(folder / "cc", f'echo >>"{folder}/runs"; exec cc "$@"')
        self.env = {
            "LEAPSHARD_CACHE": str(self.cache),
            "TMPDIR": str(folder / "tmp"),
            "LEAPSHARD_CC": str(compiler),
        }

    def logp(self, status=0, **env):
        return self.model.logp("--threads", 1, env=self.env | env, status=status).stderr

    def count_builds(self):
        runs = self.folder / "runs"
        return len(runs.read_text()) if runs.exists() else 0


@pytest.fixture
def site(tmp_path, built):
    return Site(tmp_path, built)


def test_jobs_that_start_together_build_once(site):
    site.entry.unlink()
    with ThreadPoolExecutor(4) as pool:
        assert not any("warning" in said for said in pool.map(lambda _: site.logp(), range(4)))
    assert site.count_builds() == 1
    assert list(site.cache.iterdir()) == [site.entry]


@pytest.mark.parametrize("simd", ["", pytest.param("sse2", marks=on_x86)])
def test_one_rank_of_each_kind_finds_the_code_for_the_others(site, simd):
    """Ranks 2 and 3 would make the folder of their cache if they looked in it."""
    unseen = site.folder / "unseen"
    body = f"""[ $((PMIX_RANK % 2)) = 1 ] && export LEAPSHARD_SIMD={simd}
    [ $PMIX_RANK -ge 2 ] && export LEAPSHARD_CACHE="{unseen}"
    exec "$@" """
    node = write_script(site.folder / "node", body)
    site.entry.unlink()
    words = [node, LEAPSHARD, *site.model.logp_words, "--threads", 1, "--shards", 4]
    check_gradient(run(launch(words, 4), env=site.env).stdout)
    assert site.count_builds() == len(list(site.cache.iterdir())) == (2 if simd else 1)
    assert not unseen.exists()


@simulated
def test_one_rank_finds_the_cubins_for_the_others(tmp_path):
    unseen = tmp_path / "unseen"
    body = f'[ $PMIX_RANK = 1 ] && export LEAPSHARD_CACHE="{unseen}"; exec "$@"'
    node = write_script(tmp_path / "node", body)
    words = [node, LEAPSHARD, *Model(tmp_path).logp_words, "--device", "cuda", "--shards", 2]
    check_gradient(run([SIMULATE, *launch(words, 2)]).stdout)
    assert not unseen.exists()


def test_a_slower_builder_leaves_the_first_entry_in_place(site):
    """As where locks hold within one node only. Over NFS, a replaced file is lost to its users."""
    site.entry.unlink()
    waiting, go = site.folder / "waiting", site.folder / "go"
    body = f'touch "{waiting}"; until [ -e "{go}" ]; do sleep 0.05; done; exec cc "$@"'
    slow = write_script(site.folder / "slow", body)
    with ThreadPoolExecutor(1) as pool:
        slower = pool.submit(site.logp, LEAPSHARD_CC=str(slow))
        try:
            wait_until(waiting.exists, "the slow compiler")
            Path(f"{site.entry}.lock").unlink()
            site.logp()
            first = site.entry.stat().st_ino
        finally:
            go.touch()
        slower.result()
    assert site.entry.stat().st_ino == first
    assert list(site.cache.iterdir()) == [site.entry]


def test_a_killed_builder_blocks_nobody(site):
    site.entry.unlink()
    killer = write_script(site.folder / "killer", "kill -KILL $PPID")
    site.logp(status=-9, LEAPSHARD_CC=str(killer))
    assert Path(f"{site.entry}.lock").exists()
    site.logp()
    assert site.count_builds() == 1


def test_a_schedulers_warning_spares_the_compiler(site):
    site.entry.unlink()
    warned = site.folder / "warned"
    source = "#include <signal.h>\n#include <unistd.h>\n"
    source += (
        'int main(int n, char **words) { raise(SIGUSR1); return execvp(*words = "cc", words); }'
    )
    subprocess.run(["cc", "-xc", "-", "-o", warned], input=source, text=True, check=True)
    site.logp(LEAPSHARD_CC=str(warned))


def test_entries_are_private_whatever_the_umask(site):
    shutil.rmtree(site.cache.parent)
    words = ["sh", "-c", 'umask 0; exec "$@"', "sh", LEAPSHARD, *site.model.logp_words]
    assert "warning" not in run([*words, "--threads", 1], env=site.env).stderr
    modes = [path.stat().st_mode & 0o777 for path in (site.cache.parent, site.cache, site.entry)]
    assert modes == [0o700, 0o700, 0o644]


def share_with_group(path):
    os.chown(path, -1, STRANGER)
    path.chmod(0o775)


def give_away(path):
    os.chown(path, STRANGER, -1, follow_symlinks=False)


@pytest.mark.parametrize(
    ("part", "spoil", "said"),
    [
        ("cache", lambda path: path.chmod(0o777), "others can write to {} (mode 777)"),
        ("cache", lambda path: path.chmod(0o1777), "others can write to {} (mode 1777)"),
        ("parent", lambda path: path.chmod(0o757), "others can write to {} (mode 757)"),
        pytest.param("cache", share_with_group, "others can write to {}", marks=as_root),
        pytest.param("cache", give_away, "{} belongs to user 12345", marks=as_root),
        pytest.param("parent", give_away, "{} belongs to user 12345", marks=as_root),
        pytest.param("link", give_away, "{} belongs to user 12345", marks=as_root),
    ],
)
def test_a_cache_that_others_can_write_is_not_used(site, part, spoil, said):
    """It is reached through a link, so the way that is named and the real one both count."""
    link = site.folder / "link"
    link.symlink_to(site.cache)
    path = {"cache": site.cache, "parent": site.cache.parent, "link": link}[part]
    spoil(path)
    stderr = site.logp(status=1, LEAPSHARD_CACHE=str(link), LEAPSHARD_CC="false")
    assert f"warning: the cache is not used: {said.format(path)}" in stderr
    assert "false failed" in stderr


def test_links_sticky_parents_and_private_groups_are_trusted(site):
    link = site.folder / "link"
    link.symlink_to(site.cache)
    site.cache.parent.chmod(0o1777)
    if os.geteuid() == 0:
        site.cache.chmod(0o775)
    assert "warning" not in site.logp(LEAPSHARD_CACHE=str(link))
    assert site.count_builds() == 0


def test_the_spare_folder_takes_over_unless_it_is_open_too(site):
    site.cache.chmod(0o777)
    for _ in range(2):
        assert site.logp().count(f"Compiled programs go to {site.spare} ") == 1
    assert site.count_builds() == 1
    assert list(site.cache.iterdir()) == [site.entry]
    site.spare.chmod(0o777)
    said = site.logp(status=2)
    assert f"error: the cache cannot be used: others can write to {site.cache} " in said
    assert f"Nor can TMPDIR: others can write to {site.spare} " in said


def replace_by_link(path):
    path.symlink_to(path.rename(path.parent.parent / "moved"))


@pytest.mark.parametrize(
    ("spoil", "said"),
    [
        (lambda path: path.chmod(0o666), "others can write to {}"),
        (replace_by_link, "{} is not an ordinary file"),
        (lambda path: os.truncate(path, 5000), "{} is damaged"),
        pytest.param(give_away, "{} belongs to user 12345", marks=as_root),
    ],
)
def test_a_doubtful_entry_is_built_again(site, spoil, said):
    spoil(site.entry)
    assert f"is built again: {said.format(site.entry)}" in site.logp()
    assert site.count_builds() == 1
    assert site.entry.lstat().st_mode == 0o100644


def test_a_read_only_install_and_cache_serve_another_user(built):
    """Root would write anywhere, so it runs as a stranger. pytest's folders are closed to one."""
    with tempfile.TemporaryDirectory() as name:
        site = Site(Path(name), built)
        program = shutil.copy(LEAPSHARD, site.folder)
        scratch = site.folder / "tmp"
        scratch.mkdir()
        scratch.chmod(0o1777)
        for path in (site.folder, *site.folder.rglob("*")):
            if path != scratch:
                path.chmod(0o555)
        user = ["setpriv", f"--reuid={STRANGER}", f"--regid={STRANGER}", "--clear-groups"]
        start = [*(user if os.geteuid() == 0 else []), program]
        env = site.env | {"HOME": name, "OMPI_MCA_orte_tmpdir_base": str(scratch)}
        how = {"env": env | {"LEAPSHARD_CC": "cc"}, "cwd": site.folder}

        found = run([*start, *site.model.logp_words, "--threads", 1], **how)
        check_gradient(found.stdout)
        assert "warning" not in found.stderr
        assert not list(scratch.glob("leapshard-cache-*"))

        flags = ["--chains", 1, "--draws", 10, "--output", scratch / "trace.h5"]
        missed = run([*start, "sample", *site.model.inputs, *flags], **how)
        assert f"the cache is not used: cannot write to {site.cache}: " in missed.stderr
        refused = run([*start, "compile", *site.model.inputs], status=2, **how)
        assert f"the cache cannot be used: cannot write to {site.cache}: " in refused.stderr
