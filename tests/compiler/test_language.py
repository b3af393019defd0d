"""What Stan's constructs evaluate to. All cases share one program, in which each fills a generated
quantity `r`. The expected values follow from the reference manual."""

import json
import re

import numpy as np
import pytest
from running import at, files

import support

FUNCTIONS = """
real kind(int x) { return 1; }
real kind(real x) { return 2; }
real kind(array[] real x) { return 3; }
real kind(tuple(real, real) x) { return 4; }
real kind(real x, vector y) { return 5; }
int first_above(array[] real xs, real bound) {
  for (i in 1:size(xs)) {
    int k = 0;
    while (1) { k += 1; if (k > 2) break; if (xs[i] > bound) return i; }
  }
  return 0;
}
tuple(vector, int) positives(vector x) {
  int n = 0;
  vector[rows(x)] kept;
  for (item in x) if (item > 0) { n += 1; kept[n] = item; }
  if (n == 0) return (x[1:0], 0);
  return (kept[:n], n);
}
tuple(real, real) sorted(tuple(real, real) p) { if (p.1 > p.2) return (p.2, p.1); return p; }
array[] tuple(int, real) numbered(array[] real xs) {
  array[size(xs)] tuple(int, real) pairs;
  for (i in 1:size(xs)) pairs[i] = (i, xs[i]);
  return pairs;
}
array[] vector no_vectors() { array[0] vector[0] none; return none; }
vector job(vector shared, vector own, data array[] real reals, data array[] int ints) {
  return rep_vector(shared[1] * own[1] + reals[1], ints[1]);
}
real never(array[] real part, int start, int end) { reject("called"); return 1; }
"""
V = np.array([10, 20, 30, 40])
M = np.arange(1, 13).reshape(3, 4)
A = np.arange(1, 25).reshape(2, 3, 4)
DATA = {"v": V.tolist(), "m": M.tolist(), "a": A.tolist(), "picks": [3, 1, 3], "Z": 0, "none": []}
HEAD = """
data {
  vector[4] v; matrix[3, 4] m; array[2] matrix[3, 4] a; array[3] int picks;
  int Z; array[Z] int none;
}
parameters { real one; }
"""
PICKS = [2, 0, 2]


def changed(array, index, value):
    result = array.copy()
    result[index] = value
    return result


# name: the type of r, the statements that fill it, and its value.
CASES = {
    "open_ranges": ("vector[4]", "r = append_row(v[3:], v[:2]);", [30, 40, 10, 20]),
    "row_and_column": ("real", "r = m[2] * v + sum(m[:, 1]) + sum(m[, 2]);", 700 + 15 + 18),
    "list_by_list": ("matrix[3, 2]", "r = m[picks, {4, 1}];", M[np.ix_(PICKS, [3, 0])]),
    "list_by_single": ("vector[3]", "r = m[picks, 2];", M[PICKS, 1]),
    "single_by_range": ("row_vector[2]", "r = m[2, 2:3];", M[1, 1:3]),
    "through_array": ("array[2] vector[2]", "r = a[:, 2:3, 4];", A[:, 1:3, 3]),
    "array_of_scalars": ("array[2] real", "r = a[{2, 1}, 3, 2];", A[[1, 0], 2, 1]),
    "chained": ("real", "r = a[2][2:][picks[2:2]][1][2:3][2];", A[1, 1, 2]),
    "list_of_list": ("vector[3]", "r = v[picks[picks]];", [30, 30, 30]),
    "of_expression": ("real", "r = (m * v)[2] + {1, 2, 3}[3] + [[1, 2], [3, 4]][2, 1];", 706),
    "empty_ranges": ("int", "r = rows(v[3:2]) + rows(v[5:]) + cols(m[:, 1:0]) + rows(v[none]);", 0),
    "assign_list": ("vector[4]", "r = v; r[picks] = [1, 2, 3]';", [2, 20, 3, 40]),
    "assign_overlap": ("vector[4]", "r = v; r[2:] = r[:3];", [10, 10, 20, 30]),
    "assign_permuted": ("vector[4]", "r = v; r[{2, 1, 4, 3}] = r;", [20, 10, 40, 30]),
    "assign_block": (
        "matrix[3, 4]",
        "r = m; r[{3, 1}, 2:3] = r[1:2, 1:2];",
        changed(M, np.ix_([2, 0], [1, 2]), M[:2, :2]),
    ),
    "assign_row_to_column": (
        "matrix[3, 4]",
        "r = m; r[:, 2] = r[1, :3]';",
        changed(M, (slice(None), 1), M[0, :3]),
    ),
    "assign_nested": (
        "array[2] matrix[3, 4]",
        "r = a; r[2][1][2:3] = [0, 0]; r[:, 3, 4] = {7, 8};",
        changed(changed(A, (1, 0, slice(1, 3)), 0), (slice(None), 2, 3), [7, 8]),
    ),
    "update_list": ("vector[4]", "r = v; r[picks] += [1, 2, 3]';", [12, 20, 33, 40]),
    "updates": (
        "matrix[2, 2]",
        "r = m[:2, :2]; r *= r; r -= 1; r ./= [[2, 1], [1, 5]]; r[1] .*= [2, 2]; r /= 2;",
        [[5, 13], [17, 4.5]],
    ),
    "ints": ("array[5] int", "r = {-7 %/% 2, -7 % 3, 7 % -3, !2, 2 && 3};", [-3, -1, 1, 0, 1]),
    "dims": (
        "array[3, 2] int",
        "r = {dims(v), dims(v'), dims({v, v})[{1, 3}]};",
        [[4, 1], [1, 4], [2, 1]],
    ),
    "powers": ("array[3] real", "r = {2 ^ -1, -2 ^ 2, 2 ^ 3 ^ 2};", [0.5, -4, 512]),
    "skipped_operands": ("int", "r = (Z && v[9] > 0) + (!Z || v[9] > 0) + (Z ? picks[9] : 2);", 3),
    "overloads": (
        "array[5] real",
        "r = {kind(1), kind(1.0), kind(picks), kind((1, 2)), kind(1, v)};",
        [1, 2, 3, 4, 5],
    ),
    "each_of_matrix": ("real", "r = 0; for (x in m[:2, :2]) r = 10 * r + x;", 1526),
    "each_of_array": ("real", "r = 0; for (x in a) for (y in x[1, :2]) r = 100 * r + y;", 1021314),
    "each_follows_variable": (
        "real",
        "vector[3] w = v[:3]; r = 0; for (x in w) { w[3] = 1; r += x; }",
        31,
    ),
    "each_copies_expression": (
        "real",
        "vector[3] w = v[:3]; r = 0; for (x in w[2:]) { w[3] = 1; r += x; }",
        50,
    ),
    "each_copies_item": (
        "real",
        "array[1] vector[4] w = {v}; for (x in w) { w[1, 1] = 1; r = x[1]; }",
        10,
    ),
    "bound_shrinks": ("int", "int n = 5; r = 0; for (i in 1:n) { n -= 1; r += i; }", 6),
    "bound_grows": (
        "int",
        """int n = 2; r = 0;
        for (i in n:n) { if (i < 6) n += 1; if (i == 3) continue; r += i; if (i == 5) break; }""",
        11,
    ),
    "backwards_range": ("int", "r = 0; for (i in 5:2) r += 1; for (i in -2:0) r += i;", -3),
    "break_and_continue": (
        "int",
        """r = 0;
        for (i in 1:4) { if (i == 2) continue; for (j in 1:9) { if (j > i) break; r += j; } }""",
        17,
    ),
    "return_from_loops": ("int", "r = first_above(to_array_1d(v), 25 * one);", 3),
    "profile": ("real", 'r = 1; profile("p") { real local = 2; r += local; }', 3),
    "unassigned": ("int", "real x; int i; r = is_nan(x) + (i < -2147483647);", 2),
    "declared_from_itself": ("int", "vector[2] w = [3, w[1]]'; r = (w[1] == 3) + is_nan(w[2]);", 2),
    "tuple_promoted": ("tuple(real, array[2] real)", "r = (1, {2, 3});", {"1": 1, "2": [2, 3]}),
    "tuple_swapped": (
        "tuple(vector[2], vector[2])",
        "r = (v[:2], v[3:]); r = (r.2, r.1 + r.2);",
        {"1": [30, 40], "2": [40, 60]},
    ),
    "tuple_nested": (
        "tuple(int, array[2] tuple(real, vector[1]))",
        "r.1 = 1; r.2 = {(2, [3]'), (4.5, [5]')}; r.2[1].2[1] += r.2[2].1; r.2[2].1 = 0;",
        {"1": 1, "2": [{"1": 2, "2": [7.5]}, {"1": 0, "2": [5]}]},
    ),
    "tuple_array": (
        "array[3] tuple(int, real)",
        "r = numbered({5, 6, 7}); r = r[{3, 1, 2}]; r[2:] = r[:2];",
        [{"1": 3, "2": 7}, {"1": 3, "2": 7}, {"1": 1, "2": 5}],
    ),
    "tuple_each": ("real", "r = 0; for (p in numbered({5, 6})) r += p.1 * p.2;", 17),
    "tuple_unpacked": (
        "vector[4]",
        "real n; real k; r = v; ((r[3:], n), k) = (positives(v - 25 * one), 9); r[1:2] = [n, k]';",
        [2, 9, 5, 15],
    ),
    "tuple_exchanged": (
        "vector[2]",
        "vector[2] w = v[:2]; r = v[3:]; (r, w) = (w, r); r += 2 * w;",
        [70, 100],
    ),
    "tuple_of_scalars": ("tuple(real, real)", "r = sorted((3 * one, 2));", {"1": 2, "2": 3}),
    "tuple_chosen": ("real", "r = sum((one > 2 ? (1, v) : (2.5, v[:2])).2) + (3, 4).1;", 33),
    "tuple_empty": ("int", "r = positives(-v).2 + rows(positives(-v).1);", 0),
    "no_tuples": ("array[Z] tuple(int, real)", "r = numbered(none);", []),
    "empty_assigned": ("array[Z] vector[3]", "r = no_vectors();", []),
    "empty_product": ("matrix[2, 1]", "r = m[:2, none] * m[none, :1];", [[0], [0]]),
    "empty_reduced": ("real", "r = sum(v[none]) + prod(none) + normal_lpdf(v[none] | 0, 1);", 1),
    "empty_joined": ("matrix[1, 4]", "r = append_row(m[none], m[1]);", M[:1]),
    "empty_each": ("int", "r = 0; for (x in none) r += 1; for (x in m[:, none]) r += 1;", 0),
    "empty_reduce_sum": ("real", "r = reduce_sum(never, to_array_1d(v[none]), 1);", 0),
    "ragged_jobs": (
        "vector[3]",
        "r = map_rect(job, [2]', {[1]', [2]', [3]'}, {{0.5}, {0.}, {1.}}, {{1}, {0}, {2}});",
        [2.5, 7, 7],
    ),
    "no_jobs": (
        "vector[Z]",
        "r = map_rect(job, v, rep_array(v, Z), rep_array(0., Z, 1), rep_array(1, Z, 1));",
        [],
    ),
}


def program():
    quantities = "\n".join(
        re.sub(r"\br\b", f"{name}_r", f"{kind} r; {{ {code} }}")
        for name, (kind, code, _) in CASES.items()
    )
    return f"functions {{{FUNCTIONS}}}{HEAD}generated quantities {{\n{quantities}\n}}\n"


@pytest.fixture(scope="module")
def values(tmp_path_factory):
    folder = tmp_path_factory.mktemp("language")
    done = support.leapshard("logp", *files(folder, program(), DATA), *at(folder, [[1]]))
    return json.loads(done.stdout)[0]["values"]


@pytest.mark.parametrize("name", CASES)
def test_value(values, name):
    expected = CASES[name][2]
    assert values[f"{name}_r"] == (expected.tolist() if hasattr(expected, "tolist") else expected)


def test_print_and_reject_show_containers_and_tuples(tmp_path):
    shown = 'm[:2, :2], " ", (a[:, 1, 1], (1.5, v[none]))'
    text = "[[1,2],[5,6]] ([1,13],(1.5,[]))"
    code = f"""{HEAD}
    transformed parameters {{ if (one < -1) reject("long ", a); }}
    model {{ if (one < 0) reject("short ", {shown}); }}
    generated quantities {{ print("printed ", {shown}, {{(1, [2]), (3, [4])}}); }}"""
    arguments = [*files(tmp_path, code, DATA), *at(tmp_path, [[1], [-0.5], [-2]])]
    error = support.leapshard("logp", *arguments).stderr
    assert f"printed {text}[(1,[2]),(3,[4])]\n" in error
    assert f"short {text}\n" in error
    assert "long [[[1,2,3,4],[5,6,7,8],[9,10,11,12]],[[13,14,15,16],[17,18,19,20],...]]\n" in error
