"""No command writes over or removes a file that it reads, under whatever name."""

import os
import shutil

import h5py
import numpy as np
import pytest

from support import leapshard

PROGRAM = """
data { int N; vector[N] y; }
parameters { real mu; }
model {
#include parts/model.stan
}
generated quantities {
  vector[N] log_lik;
  for (n in 1:N) log_lik[n] = normal_lpdf(y[n] | mu, 1);
}
"""
Y = np.array([0.5, -1, 2])


def write_linked_data(folder):
    """Each file but the first gives y by another way."""
    with h5py.File(folder / "values.h5", "w") as file:
        file["y"] = file["group/y"] = Y
    with h5py.File(folder / "link.h5", "w") as file:
        file["y"] = h5py.ExternalLink("values.h5", "y")
        file["group"] = h5py.ExternalLink("values.h5", "group")
    with h5py.File(folder / "links.h5", "w") as file:
        file["y"] = h5py.ExternalLink("link.h5", "y")
    for name, source in [("virtual.h5", "values.h5"), ("nested.h5", "virtual.h5")]:
        layout = h5py.VirtualLayout(Y.shape, Y.dtype)
        layout[:] = h5py.VirtualSource(source, "y", Y.shape)
        with h5py.File(folder / name, "w") as file:
            file.create_virtual_dataset("y", layout)
    Y.tofile(folder / "y.raw")
    with h5py.File(folder / "raw.h5", "w") as file:
        file.create_dataset("y", Y.shape, Y.dtype, external=[("y.raw", 0, Y.nbytes)])


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("inputs")
    (folder / "parts").mkdir()
    (folder / "parts/model.stan").write_text("#include line.stan\n")
    (folder / "parts/line.stan").write_text("y ~ normal(mu, 1);\n")
    (folder / "m.stan").write_text(PROGRAM)
    for name in ["rows.csv", "new.h5.checkpoint", "new.h5.checkpoint.previous", ".new.h5.undo"]:
        (folder / name).write_text("y\n0.5\n-1\n2\n")
    (folder / "init.json").write_text('{"mu": 0}')
    (folder / "soft.csv").symlink_to("rows.csv")
    os.link(folder / "rows.csv", folder / "hard.csv")
    write_linked_data(folder / "parts")
    os.link(folder / "parts/y.raw", folder / "y.raw")  # HDF5 looks for it in the working folder
    flags = ["--data", "rows.csv", "--drop", "log_lik", "--draws", 50, "--chains", 2]
    leapshard("sample", "m.stan", *flags, "-o", "fit.h5", cwd=folder)
    shutil.copy(folder / "fit.h5", folder / "parts/fit.html")
    (folder / "parts/fit_2.csv").symlink_to("../fit.h5.checkpoint")
    (folder / "other_1_config.json").symlink_to("fit.h5")
    return folder


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.mark.parametrize(
    "command",
    [
        "loo fit.h5 --data rows.csv -o rows.csv",
        "loo fit.h5 --data rows.csv -o parts/../soft.csv",
        "loo fit.h5 --data soft.csv -o hard.csv",
        "loo fit.h5 --data rows.csv -o fit.h5.checkpoint",
        "loo fit.h5 --data rows.csv -o parts/line.stan",
        "loo fit.h5 --data rows.csv --model m.stan -o m.stan",
        "sample m.stan --data rows.csv -o parts/line.stan",
        "sample m.stan --data rows.csv --init init.json -o init.json",
        "sample m.stan --data rows.csv --warm-start fit.h5 -o fit.h5.checkpoint",
        "sample m.stan --data new.h5.checkpoint -o new.h5",
        "sample m.stan --data .new.h5.undo -o new.h5",
        "laplace m.stan --data new.h5.checkpoint.previous -o new.h5",
        "generate m.stan --data rows.csv --from fit.h5 -o ./fit.h5",
        "generate m.stan --data rows.csv --from fit.h5 -o fit.h5.checkpoint",
        "convert m.stan --data rows.csv -o parts/model.stan",
        "convert --data parts/values.h5:/group -o parts/values.h5",
        "sample m.stan --data parts/link.h5:/group -o parts/values.h5",
        "sample m.stan --data parts/links.h5 -o parts/link.h5",
        "sample m.stan --data parts/links.h5 -o parts/values.h5",
        "sample m.stan --data parts/nested.h5 -o parts/virtual.h5",
        "sample m.stan --data parts/nested.h5 -o parts/values.h5",
        "sample m.stan --data parts/raw.h5 -o y.raw",
        "report parts/fit.html",
        "report fit.h5 -o fit.h5.checkpoint",
        "export fit.h5 -o parts",
        "export fit.h5 -o other",
    ],
)
def test_an_output_that_is_an_input_is_refused_before_any_work(folder, command):
    before = contents(folder)
    (message,) = leapshard(
        *command.split(), "--overwrite", status=2, cwd=folder
    ).stderr.splitlines()
    assert "is also an input" in message
    assert contents(folder) == before


@pytest.mark.parametrize("data", ["parts/nested.h5", "parts/links.h5", "parts/raw.h5"])
def test_another_output_is_replaced(folder, data):
    shutil.copy(folder / "parts/values.h5", folder / "copy.h5")
    leapshard("convert", "m.stan", "--data", data, "-o", "copy.h5", "--overwrite", cwd=folder)
    with h5py.File(folder / "copy.h5") as file:
        assert sorted(file) == ["N", "y"]
        np.testing.assert_array_equal(file["y"], Y)
