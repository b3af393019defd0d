"""Arguments and values that must be rejected, and what the user is told."""

import json
import re
from functools import cache
from math import inf, nan

import pytest
from harness import call, logp, program

from support import run_logp

# For each argument: a good value, and the bad ones.
VARIATE = (0.5, [nan])
FINITE = (0.5, [nan, inf, -inf])
POSITIVE = (0.5, [nan, 0, -1])
SCALE = (0.5, [nan, 0, -1, inf])
NONNEGATIVE = (0.5, [nan, -1])
PROBABILITY = (0.5, [nan, -0.1, 1.1])
VARIABILITY = (0.5, [nan, -1, inf])
COUNT = (1, [-1])
BINARY = (1, [-1, 2])
TRIALS = (3, [-1])

# The variate's entry is for the density; the others hold for every function of the distribution.
FAMILIES = {
    "normal": (VARIATE, FINITE, POSITIVE),
    "lognormal": (NONNEGATIVE, FINITE, SCALE),
    "skew_normal": (VARIATE, FINITE, POSITIVE, FINITE),
    "exp_mod_normal": (VARIATE, FINITE, SCALE, SCALE),
    "student_t": (VARIATE, SCALE, FINITE, SCALE),
    "cauchy": (VARIATE, FINITE, SCALE),
    "logistic": (FINITE, FINITE, SCALE),
    "double_exponential": (FINITE, FINITE, SCALE),
    "skew_double_exponential": (VARIATE, FINITE, SCALE, PROBABILITY),
    "gumbel": (VARIATE, FINITE, POSITIVE),
    "exponential": (NONNEGATIVE, SCALE),
    "gamma": (SCALE, SCALE, SCALE),
    "inv_gamma": (VARIATE, SCALE, SCALE),
    "chi_square": (NONNEGATIVE, SCALE),
    "inv_chi_square": (VARIATE, SCALE),
    "scaled_inv_chi_square": (VARIATE, SCALE, SCALE),
    "weibull": (FINITE, SCALE, SCALE),
    "frechet": (POSITIVE, SCALE, SCALE),
    "rayleigh": (POSITIVE, POSITIVE),
    "loglogistic": (SCALE, SCALE, SCALE),
    "pareto": (VARIATE, SCALE, SCALE),
    "pareto_type_2": (NONNEGATIVE, (0.0, [nan]), SCALE, SCALE),
    "beta": (PROBABILITY, SCALE, SCALE),
    "beta_proportion": (PROBABILITY, (0.5, [nan, 0, 1]), SCALE),
    "uniform": (VARIATE, (0.0, [nan, -inf, 1]), (1.0, [nan, inf, -1])),
    "von_mises": (FINITE, FINITE, VARIABILITY),
    "bernoulli": (BINARY, PROBABILITY),
    "bernoulli_logit": (BINARY, VARIATE),
    "binomial": ((1, [-1, 4]), TRIALS, PROBABILITY),
    "binomial_logit": ((1, [-1, 4]), TRIALS, VARIATE),
    "beta_binomial": ((1, []), TRIALS, SCALE, SCALE),
    "hypergeometric": ((1, [-1, 4]), (3, [-1, 9]), (4, [-1]), (4, [-1])),
    "discrete_range": ((1, []), (0, [3]), (2, [-1])),
    "poisson": (COUNT, NONNEGATIVE),
    "poisson_log": (COUNT, VARIATE),
    "neg_binomial": (COUNT, SCALE, SCALE),
    "neg_binomial_2": (COUNT, SCALE, SCALE),
    "neg_binomial_2_log": (COUNT, VARIATE, SCALE),
    "beta_neg_binomial": (COUNT, SCALE, (50.0, SCALE[1]), SCALE),
    "yule_simon": ((1, [0]), (5.0, SCALE[1])),
}
WITHOUT_LOG_TAILS = {"loglogistic", "hypergeometric"}


def signatures():
    for name, (variate, *rest) in FAMILIES.items():
        yield f"{name}_{'lpmf' if isinstance(variate[0], int) else 'lpdf'}", [variate, *rest]
        if name != "binomial_logit":
            yield f"{name}_rng", rest
        if name not in WITHOUT_LOG_TAILS and not name.endswith(("_log", "_logit")):
            yield from ((f"{name}_{tail}", [(variate[0], []), *rest]) for tail in ("lcdf", "lccdf"))
    yield "log_mix", [PROBABILITY, VARIATE, VARIATE]
    yield "log1p", [(0.5, [-1.1])]
    yield "log1m", [(0.5, [1.1])]
    yield "acosh", [(1.5, [0.9])]
    yield "atanh", [(0.5, [-1.1, 1.1])]
    yield "Phi", [VARIATE]
    yield "inv_Phi", [PROBABILITY]
    yield "lbeta", [(0.5, [-1]), (0.5, [-1])]
    yield "lchoose", [(3.0, [-2]), (1.0, [-2, 5])]
    yield "choose", [(40, [-1]), (2, [-1, 20])]
    yield "gamma_p", [(0.5, [0]), (0.5, [-1])]


SIGNATURES = dict(signatures())

# A statement, and the message with which it is rejected.
STATEMENTS = {
    "y = normal_lpdf(0 | 0, -1);": "normal_lpdf: the scale is -1, but must be positive",
    "y = cauchy_lpdf(0 | 0, [1, -2]);": "the scale is -2, but must be positive and finite",
    "y = bernoulli_lpmf(2 | 0.5);": "the outcome is 2, but must be 0 or 1",
    "y = categorical_lpmf(3 | [0.5, 0.5]');": "the category is 3, but must be between 1 and 2",
    "y = categorical_lpmf({1} | [0.5, 0.75]');": "has a sum of 1.25",
    "y = categorical_logit_lpmf({0} | [1, 2]');": "the category is 0",
    "y = categorical_logit_lpmf(1 | log([0, 0]'));": "log odds is -inf, but must be finite",
    "y = categorical_logit_rng([0, not_a_number()]');": "categorical_logit_rng: the log_sum_exp",
    "y = multinomial_logit_lpmf({1, 1} | -log([0, 1]'));": "log odds is inf, but must be finite",
    "y = ordered_logistic_lpmf(1 | 0, [2, 1]');": "must increase, but element 2 is 1, after 2",
    "y = ordered_probit_lpmf(4 | 0, [1, 2]');": "the category is 4, but must be between 1 and 3",
    "y = dirichlet_lpdf([0.5, 0.5] | [1, 0]);": "a concentration is 0",
    "y = multinomial_lpmf({1, -1} | [0.5, 0.5]');": "a count is -1",
    "y = multi_normal_lpdf([0, 0] | [0, 0], [[1, 2], [2, 1]]);": "is not positive definite",
    "y = multi_normal_lpdf([0, 0] | [0, 0], [[1, 0], [0.5, 1]]);": "must be symmetric",
    "y = lkj_corr_cholesky_lpdf([[1, 0.5], [0, 1]] | 2);": "must be lower triangular",
    "y = lkj_corr_lpdf([[1, 0], [0, 1]] | 0);": "the shape is 0",
    "y = wishart_lpdf([[1, 0], [0, 1]] | 1, [[1, 0], [0, 1]]);": "must be greater than 1",
    "y = von_mises_cdf(4 | 0, 1);": "von_mises_cdf: the variate is 4, but must be between",
    "y = wiener_lpdf(0.5 | 1, 0.5, 0.5, 1);": "the variate is 0.5, but must be greater than 0.5",
    "y = wiener_lpdf(1 | 1, 0, 0.5, 1);": "the non-decision time is 0, but must be positive",
    "y = wiener_lpdf(1 | 1, 0, 1, 1, 1);": "the bias is 1, but must be strictly between",
    "y = wiener_lpdf(1 | 1, 0, 0.75, 1, 1, 0.5, 0);": "the bias is 0.5, but must be less than 0.5",
    "y = wiener_lcdf_unnorm(1, 0, 0, 0.5, 1);": "wiener_lcdf_unnorm: the boundary separation is 0",
    "y = hmm_marginal([[0], [0]], [[1, 0], [1, 1]], [1, 0]');": "transition matrix has a sum of 2",
    "y = hmm_latent_rng([[log(0)]], [[1]], [1]')[1];": "the observations is -inf",
    "y = multi_gp_lpdf([[1]] | [[1]], [0]');": "an inverse scale is 0",
    "y = gaussian_dlm_obs_lpdf([[1]] | [[1]], [[1]], [1]', [[-1]], [0]', [[1]]);": "the system's",
    "y = poisson_rng(2e9);": "poisson_rng: the rate is 2",
    "y = lower_upper_bound_constrain(0, 2, 1);": "the lower bound is 2, but must be less than 1",
    "y = unit_vector_constrain([0, 0]')[1];": "must be positive and finite",
}

# A declaration, a value that meets it, and values that do not.
IDENTITY = [[1, 0], [0, 1]]
DECLARATIONS = {
    "vector<lower=0>[2]": ([0, 1], [1, -1], [nan, 1]),
    "vector<upper=0>[2]": ([0, -1], [1, -1]),
    "vector<lower=0, upper=1>[2]": ([0, 1], [0, 2], [-1, 1]),
    "ordered[2]": ([-1, 1], [1, 1], [1, nan]),
    "positive_ordered[2]": ([0, 1], [-1, 1], [2, 1]),
    "simplex[2]": ([0, 1 + 1e-9], [0, 1 + 1e-7], [-0.5, 1.5]),
    "unit_vector[2]": ([0.6, -0.8], [0.6, 0.7]),
    "sum_to_zero_vector[2]": ([2, -2], [2, -1]),
    "sum_to_zero_matrix[2, 2]": ([[1, -1], [-1, 1]], [[1, -1], [1, -1]], [[1, 1], [-1, -1]]),
    "row_stochastic_matrix[2, 2]": ([[1, 0], [1, 0]], [[1, 1], [0, 0]], [[2, -1], [1, 0]]),
    "column_stochastic_matrix[2, 2]": ([[1, 1], [0, 0]], [[1, 0], [1, 0]], [[2, 1], [-1, 0]]),
    "cholesky_factor_cov[2]": ([[2, 0], [-1, 3]], [[2, 1], [0, 3]], [[2, 0], [1, 0]]),
    "cholesky_factor_corr[2]": ([[1, 0], [0.6, 0.8]], [[1, 0], [1, 1]], [[1, 0], [0.6, -0.8]]),
    "cov_matrix[2]": ([[2, 1], [1, 3]], [[2, 1], [0, 3]], [[1, 2], [2, 1]]),
    "corr_matrix[2]": (IDENTITY, [[2, 0], [0, 1]], [[1, 1], [1, 1]], [[1, 0.5], [0, 1]]),
}


def rejections(generated, rows):
    """Runs the generated quantities on each row of the data `table`, which they see as `a`, with
    its first element as `which`. Gives the message for each row, or None if it was accepted."""
    text = program(
        data=[f"array[{len(rows)}, 5] real table;"],
        parameters=["real row_number;"],
        generated_quantities=[
            "array[4] real a = table[to_int(row_number), 2:5];",
            "int which = to_int(table[to_int(row_number), 1]);",
            *generated,
        ],
    )
    table = [[*row, *[0] * (5 - len(row))] for row in rows]
    run = run_logp(text, {"table": table}, [[k + 1] for k in range(len(rows))])
    assert len(json.loads(run.stdout)) == len(rows)
    messages = dict(re.findall(r"point (\d+):\n(.*)", run.stderr))
    return [messages.get(str(k + 1)) for k in range(len(rows))]


@cache
def argument_outcomes():
    """By function: the arguments and the message of each call, the good one first."""
    lines, rows = ["real y;"], []
    for k, (name, signature) in enumerate(SIGNATURES.items()):
        good = [value for value, _ in signature]
        texts = [f"{'to_int' * isinstance(x, int)}(a[{j + 1}])" for j, x in enumerate(good)]
        lines.append(f"if (which == {k}) y = {call(name, texts)};")
        rows.append([k, *good])
        for j, (_, bad) in enumerate(signature):
            rows += [[k, *good[:j], x, *good[j + 1 :]] for x in bad]
    lines += [f"if (which == {-1 - k}) {text}" for k, text in enumerate(STATEMENTS)]
    rows += [[-1 - k] for k in range(len(STATEMENTS))]
    names, outcomes = [*SIGNATURES, *reversed(STATEMENTS)], {}
    for (k, *arguments), message in zip(rows, rejections(lines, rows), strict=True):
        outcomes.setdefault(names[k], []).append((arguments, message))
    return outcomes


@pytest.mark.parametrize("name", SIGNATURES)
def test_a_bad_argument_is_rejected_by_the_function_that_was_called(name):
    (_, complaint), *bad = argument_outcomes()[name]
    assert complaint is None
    for arguments, message in bad:
        assert re.search(f"{name}: .* but must be", message or ""), (arguments, message)


@pytest.mark.parametrize("statement", STATEMENTS)
def test_the_message_names_the_cause(statement):
    ((_, message),) = argument_outcomes()[statement]
    assert STATEMENTS[statement] in message


@cache
def declaration_outcomes():
    lines, rows = [], []
    for k, (declared, values) in enumerate(DECLARATIONS.items()):
        is_matrix = isinstance(values[0][0], list)
        given = "[[a[1], a[2]], [a[3], a[4]]]" if is_matrix else "[a[1], a[2]]'"
        good = f"{values[0]}" + "'" * (not is_matrix)
        lines.append(f"{declared} x{k} = which == {k} ? {given} : {good};")
        rows += [[k, *(value[0] + value[1] if is_matrix else value)] for value in values]
    messages = rejections(lines, rows)
    return [
        [message for row, message in zip(rows, messages, strict=True) if row[0] == k]
        for k in range(len(DECLARATIONS))
    ]


@pytest.mark.parametrize("k", range(len(DECLARATIONS)), ids=list(DECLARATIONS))
def test_a_value_outside_its_constraint_is_rejected_by_name(k):
    complaint, *messages = declaration_outcomes()[k]
    assert complaint is None
    for message in messages:
        assert re.search(rf"\bx{k}\b.*(must|away from|not positive definite)", message or "")


@pytest.mark.parametrize(
    ("expression", "message"),
    [
        ("mean(zeros_vector(n))", "mean: the argument is empty"),
        ("sum(head([1, 2], n - 1))", "head: the length is -1, but must be at least 0"),
        ("determinant(rep_matrix(x, 2, n + 3))", "has 2 rows and 3 columns, but must be square"),
    ],
)
def test_a_wrong_size_ends_the_run(expression, message):
    text = program(data=["int n;"], parameters=["real x;"], model=[f"target += x * {expression};"])
    run = run_logp(text, {"n": 0}, [[1]], status=None)
    assert run.returncode in (1, 2)
    assert message in run.stderr


def test_a_sampling_statement_keeps_the_limits_of_the_support():
    """Where the rest of a density is constant, or the variate is data, its term is not dropped."""
    text = program(
        data=["vector[2] y;"],
        parameters=["vector[4] x;"],
        model=[
            "x[1] ~ uniform(0, 2);",
            "y ~ uniform(0, x[2]);",
            "y ~ pareto(x[3], 2);",
            "if (x[4] > 1) y - 1 ~ lognormal(x[4], 1);",
        ],
    )
    points = [[1, 4, 0.5, 0], [3, 4, 0.5, 0], [1, 2, 0.5, 0], [1, 4, 2, 0], [1, 4, 0.5, 2]]
    inside, *outside = (answer["lp"] for answer in logp(text, {"y": [1, 3]}, points))
    assert inside > -inf
    assert outside == [-inf] * 4
