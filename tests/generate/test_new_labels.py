"""New data mean what the fit's did: its labels, their order, and its matrices' columns."""

import shutil

import h5py
import numpy as np
import pytest

from support import leapshard

FIT = """
data {
  int N, J, K; matrix[N, K] X; vector[N] y; vector[J] u;
  array[N] int<lower=1, upper=J> g; array[N] int site, dose, batch; array[N] int<lower=0> smokes;
}
parameters { vector[J] a; vector[3] c; vector[K] b; vector[2] d, e; real s, t; }
transformed parameters { vector[3] effect = append_row(0, d); }
model {
  a ~ normal(u, 1); c ~ std_normal();
  d ~ std_normal(); e ~ std_normal(); s ~ std_normal();
  y ~ normal(a[g] + c[site] + X * b + effect[dose] + e[batch] + t * to_vector(smokes), 1);
}"""
ROWS = """g,site,dose,batch,smokes,p,q,y
west,30,low,1,yes,1,0,1
east,2,high,2,no,0,1,2
north,1,none,1,no,1,1,3
west,2,low,2,yes,2,1,4
"""
OPTIONS = [
    *("--data", "rows.csv", "groups.csv", "--bind", "X=p,q", "--factor", "site"),
    *("--levels", "dose=none,low,high", "smokes=no,yes"),
]
PARAMETERS = "parameters { vector[3] a, c; vector[2] b, d, e; real s, t; }"
EFFECT = "transformed parameters { vector[3] effect = append_row(0, d); }"


@pytest.fixture(scope="module")
def fitted(tmp_path_factory):
    folder = tmp_path_factory.mktemp("labels")
    (folder / "m.stan").write_text(FIT)
    (folder / "rows.csv").write_text(ROWS)
    (folder / "groups.csv").write_text("name,u\nwest,3\neast,1\nnorth,2\n")
    words = ["--chains", 1, "--draws", 5, "--warmup", 10, "--seed", 1, "--output", "fit.h5"]
    leapshard("sample", "m.stan", *OPTIONS, *words, cwd=folder)
    return folder


class Predictor:
    def __init__(self, folder):
        self.folder = folder
        with h5py.File(folder / "fit.h5") as trace:
            self.fit = {name: x[0] for name, x in trace["posterior"].items() if x.ndim > 1}

    def run(self, data, value, table, flags, status):
        text = f"""data {{ int M; {data} }} {PARAMETERS} {EFFECT}
            generated quantities {{ vector[M] mu; for (m in 1:M) mu[m] = {value}; }}"""
        (self.folder / "p.stan").write_text(text)
        if table:
            (self.folder / "new.csv").write_text(table)
        words = ["--from", "fit.h5", "--output", "new.h5", "--overwrite"]
        words += ["--data", "new.csv"] if table else []
        return leapshard("generate", "p.stan", *words, *flags, status=status, cwd=self.folder)

    def __call__(self, data, value, table, *flags):
        self.run(data, value, table, flags, 0)
        with h5py.File(self.folder / "new.h5") as trace:
            return trace["posterior/mu"][0]

    def refusal(self, data, value, table, *flags):
        return self.run(data, value, table, flags, 2).stderr.splitlines()[-1]


@pytest.fixture
def predict(fitted, tmp_path):
    return Predictor(shutil.copytree(fitted, tmp_path / "own"))


INDEX = "array[M] int h;"


def test_every_labelled_axis_has_coordinates(fitted):
    with h5py.File(fitted / "fit.h5") as trace:
        got = {x: list(trace[f"posterior/{x}_dim_0"].asstr()) for x in ("a", "c", "effect")}
    assert got["a"] == ["east", "north", "west"]
    assert got["c"] == ["1", "2", "30"]
    assert got["effect"] == ["none", "low", "high"]


@pytest.mark.parametrize("has_axes", [True, False])
def test_labels_follow_the_parameter_and_not_the_names(predict, has_axes):
    if not has_axes:
        with h5py.File(predict.folder / "fit.h5", "r+") as trace:
            del trace.attrs["axes"], trace.attrs["columns"]
    data, value = "array[M] int g, site, h;", "a[site[m]] + c[g[m]] + effect[h[m]]"
    got = predict(data, value, "site,g,h\nwest,2,high\nnorth,30,low\n")
    a, c, effect = (predict.fit[name] for name in ("a", "c", "effect"))
    np.testing.assert_allclose(got, a[:, [2, 1]] + c[:, [1, 2]] + effect[:, [2, 1]])


def test_a_name_of_the_fit_may_now_be_for_rows(predict):
    got = predict(INDEX + "vector[M] u;", "a[h[m]] + u[m]", "h,u\nwest,1\nwest,2\n")
    np.testing.assert_allclose(got, predict.fit["a"][:, [2, 2]] + [1, 2])


def test_levels_carry_over_to_a_number(predict):
    for name in "smokes", "h":
        got = predict(f"array[M] int {name};", f"t * {name}[m]", f"{name}\nyes\nyes\n")
        np.testing.assert_allclose(got, np.outer(predict.fit["t"], [1, 1]))


def test_a_new_label_never_gets_another_groups_parameter(predict):
    table = "h\nalps\nwest\n"
    assert 'did not have, such as "alps"' in predict.refusal(INDEX, "a[h[m]]", table)
    message = predict.refusal(INDEX, "effect[h[m]]", "h\nlow\nmedium\n")
    assert 'such as "medium", and its place in their order matters' in message
    assert 'such as "3"' in predict.refusal(INDEX, "c[h[m]]", "h\n2\n3\n")
    got = predict(INDEX, "h[m] <= size(a) ? a[h[m]] : s", table)
    np.testing.assert_allclose(got, np.c_[predict.fit["s"], predict.fit["a"][:, 2]])
    message = predict.refusal(INDEX, "a[h[m]]", "h\nwest\n", "--levels", "h=west,east,north")
    assert 'the fit\'s label number 1 is "east"' in message


def test_a_label_in_another_spelling_is_not_a_new_group(predict):
    for name, new, old in ("a", "West", "west"), ("c", "30.0", "30"):
        arguments = INDEX, f"h[m] <= 3 ? {name}[h[m]] : s", f"h\n{new}\n"
        assert f'label "{new}", where the fit had "{old}"' in predict.refusal(*arguments)
    got = predict(*arguments, "--levels", "h=1,2,30,30.0")
    np.testing.assert_allclose(got[:, 0], predict.fit["s"])


def test_a_sum_over_groups_loses_none_that_the_fit_lacks(predict):
    (predict.folder / "more.csv").write_text("w,k\n5,alps\n30,west\n20,north\n10,east\n")
    arguments = INDEX + "vector[3] w;", "a[h[m]] - dot_product(a, w)", "h\nwest\n"
    assert "a label that the fit lacks" in predict.refusal(*arguments, "--data", "more.csv")


def test_a_start_without_warm_up_needs_the_same_numbering(fitted):
    def start(options, warmup, status):
        words = ["--warm-start", "fit.h5", "--warmup", warmup, "--chains", 1, "--draws", 5]
        words += ["--output", "next.h5", "--overwrite"]
        return leapshard("sample", "m.stan", *options, *words, status=status, cwd=fitted).stderr

    reordered = [*OPTIONS, "g=west,north,east"]
    assert 'label "west" was number 3, and is now number 1' in start(reordered, 0, 2)
    swapped = [word.replace("p,q", "q,p") for word in OPTIONS]
    assert 'column "q" was number 2, and is now number 1' in start(swapped, 0, 2)
    start(reordered, 10, 0)
    start(OPTIONS, 0, 0)


def test_numbers_for_labels_and_labels_for_numbers(predict):
    got = predict(INDEX, "a[h[m]]", None, "--set", "h=[3,1]")
    np.testing.assert_allclose(got, predict.fit["a"][:, [2, 0]])
    assert "or their places" in predict.refusal(INDEX, "c[h[m]]", None, "--set", "h=[2,1]")
    assert "the fit's data gave numbers for e" in predict.refusal(INDEX, "e[h[m]]", "h\nx\ny\n")
    got = predict(INDEX, "e[h[m]]", "h\nx\ny\n", "--levels", "h=y,x")
    np.testing.assert_allclose(got, predict.fit["e"][:, [1, 0]])


def test_a_table_of_groups_takes_the_fits_order(predict):
    (predict.folder / "more.csv").write_text("w,k\n0,alps\n30,west\n20,north\n10,east\n")
    data = INDEX + "vector[3] w;"
    got = predict(data, "(a + w)[h[m]]", "h\nwest\nnorth\n", "--data", "more.csv")
    np.testing.assert_allclose(got, predict.fit["a"][:, [2, 1]] + [30, 20])


def test_other_groups_need_only_their_own_table(predict):
    (predict.folder / "more.csv").write_text("k,u\nwest,30\nalps,5\n")
    data = "int J; array[M] int<lower=1, upper=J> g; vector[J] u;"
    got = predict(data, "s * u[g[m]]", "g\nwest\nalps\n", "--data", "more.csv")
    np.testing.assert_allclose(got, np.outer(predict.fit["s"], [30, 5]))


def test_renamed_columns_keep_their_order_unless_their_names_deny_it(predict):
    arguments = "matrix[M, 2] W;", "W[m] * b", "quota,price,p_new,New q\n1,10,1,10\n2,20,2,20\n"
    expected = predict.fit["b"] @ [[1, 2], [10, 20]]
    for columns in "quota,price", "p_new,New q":
        np.testing.assert_allclose(predict(*arguments, "--bind", f"W={columns}"), expected)
    assert "not the fit's" in predict.refusal(*arguments, "--bind", "W=New q,p_new")


def test_columns_take_the_fits_order(predict):
    arguments = "matrix[M, 2] W;", "W[m] * b", "P,q,r\n1,10,0\n2,20,0\n"
    expected = predict.fit["b"] @ [[1, 2], [10, 20]]
    np.testing.assert_allclose(predict(*arguments, "--bind", "W=q,p"), expected)
    assert 'not the fit\'s, which were "p", "q"' in predict.refusal(*arguments, "--bind", "W=p,r")
    words = ["--data", "new.csv", "--bind", "W=q,p", "--output", "d.h5"]
    leapshard("convert", *words, cwd=predict.folder)
    np.testing.assert_allclose(predict(*arguments[:2], None, "--data", "d.h5"), expected)
