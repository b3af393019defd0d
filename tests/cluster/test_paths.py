"""Users' text stays text: in paths, and in the strings and names that reach generated code."""

import json
import shutil

import h5py
import pytest
from site_model import PROGRAM, Model, Y, check_posterior, simulated, write_script

from support import LEAPSHARD, SIMULATE, leapshard, run

# A shell would make a file called "hit", the loader would expand $ORIGIN, and C would stop.
ODD = "a b'c\"d:e;f,g*?[h]\\%s%n\n$(touch hit)`touch hit`$ORIGIN é"


@pytest.mark.parametrize(("lead", "ranks"), [("-", None), ("ufs:", 2)])
def test_any_name_serves_for_any_path(tmp_path, lead, ranks):
    """They are relative, so that a dash leads. To MPI-IO, "ufs:" could name a file system."""
    name = lead + ODD
    folder = tmp_path / name
    folder.mkdir()
    (folder / f"{name}.stan").write_text(PROGRAM)
    (tmp_path / f"{name}.json").write_text(json.dumps({"N": len(Y)}))
    (tmp_path / f"{name}.init").write_text(json.dumps({"mu": 1}))
    with h5py.File(folder / f"{name}.h5", "w") as file:
        file["y"] = Y
    write_script(folder / "cc", 'exec cc "$@"')
    env = {"LEAPSHARD_CACHE": f"{name}/{name}", "TMPDIR": name, "LEAPSHARD_CC": f"{name}/cc"}
    trace = f"{name}/{name}.trace"
    words = ["sample", f"./{name}/{name}.stan", f"--data={name}.json", f"--data={name}/{name}.h5"]
    words += [f"--init={name}.init", f"--output={trace}", "--seed=1", f"--shards={ranks or 1}"]
    for n_draws in (500, 1000):
        done = leapshard(*words, "--resume", "--draws", n_draws, ranks=ranks, env=env, cwd=tmp_path)
    assert "resuming from" in done.stderr
    assert "warning" not in done.stderr
    check_posterior(tmp_path / trace, 4, 1000)
    assert [path.suffix for path in (folder / name).iterdir()] == [".so"]
    assert "mu" in leapshard("summary", f"./{trace}", cwd=tmp_path).stdout
    assert not list(tmp_path.rglob("hit"))


# A Stan string has no escapes, so a backslash at its end is just that.
STRINGS = ["*/ #error broke /*", "%s%n%d {0} {} $1 ??/ ??) \\n \\x22 ' é", "ends in \\"]
# Words of C, CUDA and the generated code's own.
NAMES = ["context", "frame", "v1", "double_", "NAN", "errno", "threadIdx", "linux", "leap_scratch"]
ARGUMENTS = ", ".join(f'"{text}"' for text in STRINGS)
PART = f"""
transformed data {{
  print({ARGUMENTS});
  {" ".join(f"vector[N] {name} = y;" for name in NAMES)}
}}
parameters {{ real asm_; }}
model {{
  // */ #error broke \\
  profile("*/ #error broke \\") {{
    y ~ normal(asm_, 1);
    for (n in 1:N) target += 0 * asm_ * ({" + ".join(f"{name}[n]" for name in NAMES)});
  }}
  if (asm_ > 1) reject({ARGUMENTS}, asm_);
}}
"""


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=simulated)])
def test_no_text_breaks_out_of_generated_code(tmp_path, device):
    part = tmp_path / "x*" / " #error $(touch hit) %n ??" / "part\\"
    part.parent.mkdir(parents=True)
    part.write_text(PART)
    included = part.relative_to(tmp_path)
    model = Model(tmp_path, f'data {{ int N; vector[N] y; }}\n#include "{included}"\n')
    model.points.write_text("[[0.5], [2]]")
    program = shutil.move(model.program, tmp_path / f"{ODD}.stan")
    words = [LEAPSHARD, "logp", program, *model.logp_words[2:], "--device", device]
    done = run([SIMULATE, *words] if device == "cuda" else words, cwd=tmp_path)
    accepted, rejected = json.loads(done.stdout)
    assert accepted["gradient"] == pytest.approx([sum(Y - 0.5)])
    assert rejected["lp"] == "-Inf"
    assert "".join(STRINGS) + "\n" in done.stderr
    assert "".join(STRINGS) + "2" in done.stderr
    assert f"{included}:" in done.stderr
    assert not list(tmp_path.rglob("hit"))
