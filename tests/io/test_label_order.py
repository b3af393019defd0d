"""Which programs let text be numbered alphabetically, and where else its order comes from."""

import shlex

import h5py
import pytest

DATA = "int N, J; array[N] int<lower=1, upper=J> g; vector[N] y;"
ROWS = {"t.csv": "g,y\nlow,1\nhigh,2\nmid,3\nlow,4\n"}
FUNCTIONS = """
  vector pick(vector v, array[] int i) { return v[i]; }
  real lag(vector v) { return dot_self(v[2:rows(v)] - v[1:rows(v) - 1]); }
  real own_lpmf(int k, vector p) { return log(p[k]); }
  real deep(vector v, int n) { return n == 0 ? 0 : v[n] * 0.5 + 0.5 * deep(v, n - 1); }
  real by_rows(array[] int part, int from, int to, vector y, vector a) {
    return normal_lpdf(y[from:to] | a[part], 1);
  }
  real by_number(array[] real part, int from, int to, array[] int g, vector a) {
    real s = 0;
    for (i in 1:size(part)) s += normal_lpdf(part[i] | a[g[from + i - 1]], 1);
    return s;
  }
  real by_groups(array[] real part, int from, int to, vector a) {
    return normal_lpdf(part | a[from:to], 1);
  }"""
PARAMETERS = """vector[J] a, b; real s; matrix[2, J] z; cholesky_factor_corr[2] L; vector[2] tau;
  array[2] vector[J] w; array[J] vector[2] v; simplex[J] p; sum_to_zero_vector[J] c;
  cov_matrix[J] S; tuple(real, vector[J]) pair; matrix[N, 2] X;"""
PURE = [
    "y ~ normal(a[g], s); a ~ normal(mean(b), sd(b)); c ~ std_normal();",
    "for (n in 1:N) y[n] ~ normal(a[g[n]] + b[g[n]] * y[n], 1); for (j in 1:J) a[j] ~ gamma(1, s);",
    "y[2:N] ~ normal(y[1:N - 1] + a[g[2:N]], 1); y[1] ~ normal(a[g[1]], 1);",
    "y ~ normal(pick(a, g) + pick(y, rep_array(1, N)), 1);",
    "target += reduce_sum(by_rows, g, 1, y, a) + reduce_sum(by_number, to_array_1d(y), 1, g, a);",
    "target += reduce_sum(by_groups, to_array_1d(b), 1, a);",
    "vector[J] r = tau[1] * w[1]; y ~ normal(r[g], 1); target += std_normal_lpdf(w[1]);",
    """matrix[J, 2] r = (diag_pre_multiply(tau, L) * z)'; vector[J] r1 = r[ : , 1];
       to_vector(z) ~ std_normal(); y ~ normal(r1[g] + rows_dot_product(r[g], X), 1);""",
    "v ~ multi_normal_cholesky([s, 0]', L); for (n in 1:N) y[n] ~ normal(X[n] * v[g[n]], 1);",
    "target += -dot_self(to_vector(z) / s); to_vector(z) ~ normal(exp(to_vector(z .* z)), 1);",
    "g ~ categorical(p); p ~ dirichlet(rep_vector(2, J)); g[1] ~ own(softmax(a));",
    "g ~ categorical_logit_glm(X, a, z); a ~ multi_normal(zeros_vector(J), S);",
    "for (n in 1:N) for (m in 1:N) target += (g[n] == g[m]) * s;",
    "for (j in 1:J) { real t = 0; for (n in 1:N) if (g[n] == j) t += y[n]; t ~ normal(a[j], 1); }",
    "vector[J] k = rep_vector(0, J); for (n in 1:N) k[g[n]] += 1; a ~ normal(0, inv_sqrt(k));",
    "real t; for (j in 1:J) { if (s > 0) t = a[j]; else t = b[j]; t ~ std_normal(); }",
    "real t = 0; for (j in 1:J) t = t + a[j] - b[j]; for (x in a) t += x; t ~ std_normal();",
    "vector[2] t; for (j in 1:J) { for (k in 1:2) t[k] = z[k, j]; target += log_sum_exp(t); }",
    "int k; for (n in 1:N) { k = g[n]; s ~ normal(a[k], 1); k = n - 1; target += k; }",
    "vector[max(g)] t = a[1:J]; array[N] int h = g; for (i in 1:size(t)) t[i] ~ normal(t[h], 1);",
    "y ~ normal_id_glm(X, pair.2[g], tau, 1); print(g[1] + 1);",
    "y ~ normal((cholesky_decompose(S) * a)[g] + append_col(a, b)[g] * tau, 1);",
]
MEANT = {
    "y ~ normal(s * to_vector(g), 1);": "uses it as a number",
    "for (n in 1:N) y[n] ~ normal(s * g[n], 1);": "uses it as a number",
    "for (n in 1:N) if (g[n] > 1) y[n] ~ normal(s, 1);": "compares it with a number",
    "for (n in 2:N) target += g[n] < g[n - 1];": "uses it as a number",
    "for (n in 1:N) target += s * (g[n] == 2);": "by its number",
    "y ~ normal(a[g] - a[J], 1);": "by its number",
    "y ~ normal(a[g], 1); a[1] ~ normal(0, 0.01);": "by its number",
    "g ~ poisson(s);": "uses it as a count",
    "g ~ ordered_logistic(y, tau);": "an ordinal outcome",
    "y ~ normal(a[g], 1); a[2:J] ~ normal(a[1:J - 1], 1);": "takes a range",
    "y ~ normal(a[g], 1); for (t in 2:J) a[t] ~ normal(a[t - 1], 1);": "takes a range",
    "y ~ normal(a[g], 1); target += -lag(b + a);": "takes a range",
    "y ~ normal(cumulative_sum(a)[g], 1);": "calls cumulative_sum",
    "y ~ normal(append_row(0, tau)[g], 1);": "calls append_row",
    "y ~ normal([s, 0, -s][g], 1);": "by position",
    "y ~ normal(a[g], 1); tail(a, 2) ~ normal(0, 1);": "calls tail",
    "y ~ normal(to_vector(z)[g], 1);": "flattens",
    "y ~ normal(to_vector(z), 1);": "flattens",
    "for (j in 1:J) a[j] ~ normal(s * j, 1);": "uses it as a number",
    "for (j in 1:2) a[j] ~ normal(0, 1);": "takes only 2 of the 3",
    "vector[J] t; real u = 0; for (j in 1:J) { u += a[j]; t[j] = u; }": "carries a value",
    "real u = 0; for (j in 1:J) { a[j] ~ normal(u, 1); u = a[j]; }": "carries a value",
    "real u = 0; for (x in a) u = 0.5 * u + x;": "carries a value",
    "real u = 0; for (j in 1:J) { if (a[j] > 0) u = a[j]; b[j] ~ normal(u, 1); }": "carries",
    "for (j in 1:J) { if (a[j] > 0) break; target += a[j]; }": "leaves a loop",
    "for (n in 1:N) y[n] ~ normal(sum(p[1:g[n]]), 1);": "ends a range",
    "int k = 1; for (n in 1:N) { y[n] ~ normal(a[k], 1); k = g[n]; }": "by its number",
    "int k; if (s > 0) k = g[1]; else k = g[2]; target += k;": "uses it as a number",
    "target += deep(a, 2);": "by its number",
    "a ~ multi_normal(b, gp_exp_quad_cov(linspaced_array(J, 0, 1), 1, 1));": "linspaced_array",
}
ORDINAL = "parameters { ordered[J - 1] c; } model { g ~ ordered_logistic(y, c); }"
WALK = "parameters { vector[J] a; } model { a[2:J] ~ normal(a[:J - 1], 1); y ~ normal(a[g], 1); }"
TREND = "parameters { real b; } model { y ~ normal(b * to_vector(g), 1); }"
PLAIN = "parameters { vector[J] a; } model { y ~ normal(a[g], 1); }"


def program(rest, data=DATA):
    return f"functions {{{FUNCTIONS}}}\ndata {{ {data} }}\n{rest}"


def modelling(model):
    return program(f"parameters {{ {PARAMETERS} }} model {{ {model} }}")


def column(*labels):
    return {"t.csv": "g,y\n" + "".join(f"{label},{i}\n" for i, label in enumerate(labels))}


@pytest.mark.parametrize("model", PURE)
def test_a_pure_label_needs_no_option(convert, model):
    assert convert(ROWS, modelling(model))["g"] == [2, 1, 3, 2]


@pytest.mark.parametrize("model", MEANT)
def test_an_order_with_a_meaning_is_never_alphabetical(convert, model):
    message = convert.refusal(ROWS, modelling(model))
    assert MEANT[model] in message
    assert message.endswith("--levels g=high,low,mid")


def test_the_refusal_names_the_line_and_a_list_that_can_be_pasted(convert):
    files = column('"a, b"', "it's", '"5"" pipe"', "$HOME")
    text = f"data {{ {DATA} }}\nparameters {{ vector[J] a; ordered[J] c; }}\nmodel {{}}"
    message = convert.refusal(files, text)
    assert "line 2 of model.stan declares its axis ordered" in message
    option = shlex.split(message[message.rindex("--levels") :])
    assert convert(files, text, *option)["g.labels"] == ["$HOME", '5" pipe', "a, b", "it's"]


def test_levels(convert):
    text = program(ORDINAL)
    for name in "g", "J":
        got = convert(ROWS, text, "--levels", f"{name}=none, low,mid,high")
        assert (got["g"], got["J"]) == ([2, 4, 3, 2], 4)
    renamed = {"t.csv": ROWS["t.csv"].replace("g,", "grade,", 1)}
    got = convert(renamed, text, "--bind", "g=grade", "--levels", "grade=low,mid,high")
    assert got["g"] == [1, 3, 2, 1]
    assert convert(column(10, 5, "none"), text, "--levels", "g=none,10,5")["g"] == [2, 3, 1]
    for flags, expected in {
        ("g=low,high",): 'the label "mid", which --levels g does not list',
        ("g=low,mid,low,high",): '"low" is there twice',
        ("g=low,,mid,high",): "a label is empty",
        ("y=low,mid,high",): "--levels names y, which is neither",
        ("g=low,mid,high", "J=mid,low,high"): "has already ordered these labels otherwise",
    }.items():
        assert expected in convert.refusal(ROWS, text, "--levels", *flags)
    assert "no labels called h" in convert.refusal(ROWS, None, "--levels", "h=a,b")


@pytest.mark.parametrize(
    ("declared", "model"),
    [
        ("int M; array[N] int<lower=0, upper=M> g;", "g ~ binomial_logit(M, a);"),
        ("int M; array[N] int g;", "g ~ bernoulli_logit(a);"),
        ("int M; array[N] int<lower=0, upper=1> g;", "target += a * sum(g);"),
    ],
)
def test_counts_start_at_zero(convert, declared, model):
    text = program(f"parameters {{ real a; }} model {{ {model} }}", "int N; " + declared)
    files, flags = column("no", "yes", "no"), ("--set", "M=5")
    assert "the first is 0: --levels g=no,yes" in convert.refusal(files, text, *flags)
    assert convert(files, text, *flags, "--levels", "g=no,yes") == {"N": 3, "M": 5, "g": [0, 1, 0]}


@pytest.mark.parametrize(
    "in_order",
    [
        ["2021-9-30", "2021-10-01", "2021-10-02"],
        ["2020-12", "2021-01", "2021-02"],
        ["2021-01-31", "2021-02-28", "2021-03-31"],
        ["2021-03-01T23:00+02:00", "2021-03-01 22:00:00Z", "2021-03-01T18:00:00.0-05:00"],
        ["2020-W52", "2020-W53", "2021-W01"],
        ["2020Q4", "2021Q1", "2021Q2"],
    ],
)
def test_dates_order_themselves(convert, in_order):
    files = column(in_order[2], in_order[0], in_order[1])
    assert convert(files, program(TREND))["g"] == [3, 1, 2]


def test_gaps_in_dates(convert):
    files = column("2024-03-02", "2024-02-27", "2024-02-28")
    assert convert(files, program(WALK))["g"] == [3, 1, 2]
    assert "not evenly spaced" in convert.notes
    loop = PLAIN.replace("y ~", "for (t in 1:J) if (t > 1) a[t] ~ normal(a[t - 1], 1); y ~")
    assert convert(files, program(loop))["g"] == [3, 1, 2]
    assert convert(files, program(WALK), "--set", "J=5")["g"] == [5, 1, 2]
    months = column("2023-11", "2024-02", "2023-12")
    assert convert(months, program(WALK), "--set", "J=4")["g"] == [1, 4, 2]
    for trend in TREND, "model { for (n in 2:N) y[n] ~ normal(0, sqrt(g[n] - g[n - 1])); }":
        assert "give numbers in their place" in convert.refusal(files, program(trend))
    assert "--levels" in convert.refusal(column("2/13/2021", "11/15/2021"), program(WALK))


def test_numbers_as_labels_order_by_value(convert):
    assert convert(column(100, 20, 3), program(WALK), "--factor", "g")["g"] == [3, 2, 1]


def test_data_that_only_their_position_matches_need_levels(convert):
    for declared, given in ("vector[J] u;", "[1,2,3]"), ("int u;", "2"):
        model = "y ~ normal(a[g] - a[u], 1);" if given == "2" else "y ~ normal(a[g] + u[g], 1);"
        text = program(f"parameters {{ vector[J] a; }} model {{ {model} }}", DATA + declared)
        files = {**ROWS, "u.json": f'{{"u": {given}}}'}
        assert "--levels g=high,low,mid" in convert.refusal(files, text)
        assert convert(files, text, "--levels", "g=low,mid,high")["g"] == [1, 3, 2, 1]


@pytest.mark.parametrize("first", [None, program(PLAIN)])
def test_converting_does_not_make_an_order_meant(convert, tmp_path, first):
    def twice(*flags):
        convert(ROWS, first, *flags)
        (tmp_path / "out.h5").rename(tmp_path / "d.h5")
        return {"d.h5": None}

    assert "--levels g=" in convert.refusal(twice(), program(WALK))
    assert convert(twice(), program(WALK), "--levels", "g=low,mid,high")["g"] == [1, 3, 2, 1]
    assert convert(twice("--levels", "g=high,low,mid"), program(WALK))["g"] == [2, 1, 3, 2]


def test_a_file_of_ones_own_has_its_order(convert, tmp_path):
    def write(labels):
        with h5py.File(tmp_path / "d.h5", "w") as file:
            file.update({"g": [1, 2, 3], "g.labels": labels, "y": [0, 0, 0], "u": [7, 8, 9]})
        return {"d.h5": None}

    assert convert(write(["low", "mid", "high"]), program(WALK))["g"] == [1, 2, 3]
    files, with_u = write(["high", "low", "mid"]), program(PLAIN, DATA + "vector[J] u;")
    assert "--levels g=" in convert.refusal(files, program(WALK))
    assert convert(files, with_u)["u"] == [7, 8, 9]
    got = convert(files, with_u, "--levels", "g=low,mid,high")
    assert (got["g"], got["u"]) == ([3, 1, 2], [8, 9, 7])


@pytest.mark.parametrize(
    ("data", "size"),
    [
        ("int J; array[N] int home, away;", "J"),
        ("int J, K; array[N] int<upper=J> home; array[N] int<upper=K> away;", "J"),
        ("array[N] int<lower=1, upper=3> home, away;", "3"),
    ],
)
def test_columns_that_index_one_axis_share_a_numbering(convert, data, size):
    rest = f"parameters {{ vector[{size}] a; }} model {{ a[home] ~ normal(a[away], 1); }}"
    got = convert({"t.csv": "home,away\nc,b\nb,a\n"}, program(rest, "int N; " + data))
    assert (got["home"], got["away"], got.get("J", 3), got.get("K", 3)) == ([3, 2], [2, 1], 3, 3)


def test_one_function_or_variable_may_serve_two_axes(convert):
    rest = """parameters { vector[J] a; vector[K] b; } model {
        pick(a, g) ~ normal(pick(b, h), 1);
        int k; for (n in 1:N) { k = g[n]; target += a[k]; k = h[n]; target += b[k]; } }"""
    got = convert({"t.csv": "g,h\nc,b\nb,a\n"}, program(rest, "int N, J, K; array[N] int g, h;"))
    assert (got["g"], got["h"], got["J"], got["K"]) == ([2, 1], [2, 1], 2, 2)
