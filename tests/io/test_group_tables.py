"""A table with a row for each group is joined to the rows by its key."""

import itertools
import json
import re

import numpy as np
import pytest

from support import LEAPSHARD, leapshard, run

BLOCK = "int N, J; array[N] int<lower=1, upper=J> g; vector[N] y; vector[J] u;"
ROWS = "g,y\nwest,1\neast,2\nnorth,3\nwest,4\n"
NUMBERED = "g,y\n3,1\n1,2\n2,3\n3,4\n"


def files(groups, rows=ROWS):
    return {"rows.csv": rows, "groups.csv": groups}


@pytest.mark.parametrize(
    "groups",
    [
        "g,u\nwest,30\neast,10\nnorth,20\n",
        "u,G\n20,north\n30,west\n10,east\n",
        "coast,u,name\nwest,20,north\nwest,30,west\neast,10,east\n",
        ",u\nwest,30\neast,10\nnorth,20\n",
        '"u"\n"west" 30\n"east" 10\n"north" 20\n',
        "name,same,u\nwest,west,30\neast,east,10\nnorth,north,20\n",
        "name,u,y\nwest,30,0\neast,10,0\nnorth,20,0\n",
        "code,u\n369,NA\nwest,30\n,\nsouth,n.a.\neast,10\nnorth,20\nsouth,1\n",
    ],
)
def test_the_key_is_found_by_its_values(convert, groups):
    for order in itertools.permutations(files(groups).items()):
        got = convert(dict(order), BLOCK)
        assert (got["J"], got["g"], got["u"]) == (3, [3, 1, 2, 3], [10, 20, 30])
        assert got["y"] == [1, 2, 3, 4]


@pytest.mark.parametrize(
    ("groups", "expected"),
    [
        ("name,u\nwest,30\neast,10\n", 'is missing 1 label of g: "north"'),
        ("name,u\nwest,3\neast,1\nnorth,2\neast,1\n", '"east" is repeated, in rows 2 and 4'),
        ("name,u\nWest,30\nEast,10\nNorth,20\n", "has no key: no column holds the labels of g"),
        ("name,u\nwest,30\neast,10\nNorth,20\n", '"north"; it has "North", with other'),
        ("u\n30\n10\n20\n", "--levels g=east,north,west"),
        ("name,u\nsouth,1\nwest,NA\neast,1\nnorth,2\n", 'row 2 (line 3) of column "u" is NA'),
        ("name,next,u\nwest,east,3\neast,north,1\nnorth,west,2\n", "--key COLUMN"),
        ("g,next,u\nwest,east,3\neast,north,1\neast,west,2\n", '"east" is repeated'),
    ],
)
def test_a_key_that_is_missing_repeated_or_in_doubt_is_refused(convert, groups, expected):
    assert expected in convert.refusal(files(groups), BLOCK)


def test_an_option_or_a_use_settles_which_column_is_the_key(convert):
    groups = files("next,name,u\neast,west,3\nnorth,east,1\nwest,north,2\n")
    assert convert(groups, BLOCK, "--key", "name")["u"] == [1, 2, 3]
    got = convert(groups, BLOCK + "array[J] int<lower=1, upper=J> next;")
    assert (got["u"], got["next"]) == ([1, 2, 3], [2, 3, 1])


def test_groups_without_rows_stay_if_they_are_asked_for(convert):
    groups = files("name,u\nwest,4\nsouth,3\neast,1\nnorth,2\n")
    got = convert(groups, BLOCK, "--set", "J=4")
    assert (got["g"], got["u"]) == ([4, 1, 2, 4], [1, 2, 3, 4])
    got = convert(groups, BLOCK, "--levels", "g=south,west,north,east")
    assert (got["g"], got["u"]) == ([2, 4, 3, 2], [3, 4, 2, 1])


@pytest.mark.parametrize(
    ("rest", "is_kept"),
    [
        ("model { u ~ normal(a, 1); }", True),
        ("model { for (j in 1:J) target += normal_lpdf(log(u[j]) | a[j], 1); }", True),
        ("transformed data { vector[J] z = u / sd(u); } model { z ~ normal(a, 1); }", True),
        ("generated quantities { real t = dot_product(u, a); }", True),
        ("generated quantities { real t = u' * a; }", True),
        ("generated quantities { real t = sum(a .* u); }", True),
        ("generated quantities { real t = 0; for (j in 1:J) t += u[j] * a[j]; }", True),
        ("transformed data { vector[J] z = u - mean(u); } model { a ~ normal(z, 1); }", False),
        ("model { real t = 0; for (j in 1:J) t += normal_lpdf(a[j] | u[j], 1); }", False),
        ("model { for (j in 1:J) { real m = 1; m += u[j]; a[j] ~ normal(m, 1); } }", False),
        ("model { vector[J] b = a + u; sum(b) ~ normal(0, 1); }", False),
        ("model { (y - u[g]) ~ normal(sum(u[g]), 1); }", False),
    ],
)
def test_rows_that_are_observed_or_added_up_all_stay(convert, rest, is_kept):
    before, block, after = re.split("(model|generated)", rest, maxsplit=1)
    text = f"data {{ {BLOCK} }} {before} parameters {{ vector[J] a; }} {block}{after}"
    groups = files("name,u\nwest,4\nsouth,3\neast,1\nnorth,2\n")
    assert convert(groups, text)["u"] == ([1, 2, 3, 4] if is_kept else [1, 2, 4])
    assert convert(groups, text, "--set", "J=3")["u"] == [1, 2, 4]


def test_an_area_without_neighbours_is_an_observation(convert):
    text = """data { int N, E; array[N] int y; array[E] int<lower=1, upper=N> from, to; }
        parameters { vector[N] p; } model { y ~ poisson_log(p); p[from] ~ normal(p[to], 1); }"""
    got = convert(files("area,y\nc,3\nisle,4\na,1\nb,2\n", "from,to\na,b\nc,b\n"), text)
    assert (got["y"], got["from"], got["to"]) == ([1, 2, 3, 4], [1, 3], [2, 2])


def test_a_shorter_table_leaves_no_observation_out(convert):
    text = "data { int J; vector[J] y, u; } parameters { real b; } model { y ~ normal(b * u, 1); }"
    tables = files("name,u\nB,20\nA,10\n", "school,y\nC,3\nA,1\nB,2\n")
    assert "rows.csv: every row counts" in convert.refusal(tables, text)


def test_days_without_rows_stay_in_a_series(convert):
    days = "day,u\n2024-01-04,4\n2024-01-02,2\n2024-01-09,NA\n2024-01-03,3\n"
    text = f"data {{ {BLOCK} }} model {{ y ~ normal(cumulative_sum(u)[g], 1); }}"
    got = convert(files(days, "g,y\n2024-01-04,1\n2024-01-02,1\n"), text)
    assert (got["g"], got["u"]) == ([3, 1], [2, 3, 4])


def test_matrices_and_nested_levels(convert):
    block = """int N, J, S, K; array[N] int<lower=1, upper=J> g; vector[N] y; matrix[J, K] U;
        array[J] int<lower=1, upper=S> state; vector[S] w; matrix[2, J] T;"""
    tables = {
        "states.csv": "state,w\nz,26\nq,NA\nb,2\n",
        "groups.csv": "name,p,state\nwest,3,b\nsouth,9,q\neast,1,z\nnorth,2,b\n",
        "more.csv": "place,q\nnorth,20\nwest,30\neast,10\n",
        "rows.csv": ROWS,
    }
    flags = "--bind", "U=p,q", "T=q,p", "--transpose", "T"
    for order in tables.items(), reversed(tables.items()):
        got = convert(dict(order), block, *flags)
        assert got["U"] == [[1, 10], [2, 20], [3, 30]]
        assert got["T"] == [[10, 20, 30], [1, 2, 3]]
        assert (got["S"], got["state"], got["w"]) == (2, [2, 1, 1], [2, 26])


def test_a_square_table_is_matched_both_ways(convert):
    groups = files(",west,east,north\nnorth,23,21,22\nwest,33,31,32\neast,13,11,12\n")
    block = BLOCK.replace("vector[J] u", "matrix[J, J] D")
    got = convert(groups, block, "--bind", "D=west,east,north")
    assert got["D"] == [[11, 12, 13], [21, 22, 23], [31, 32, 33]]


@pytest.mark.parametrize(
    "groups",
    [
        "g,u\n3,30\n1,10\n2,20\n",
        "u,county_id\n30,3\n10,1\n20,2\n",
        "county,rank,u\n3,1,30\n1,3,10\n2,2,20\n",
        '"","u","id"\n"1",30,3\n"2",10,1\n"3",20,2\n',
        '"","county","u"\n"1",3,30\n"2",1,10\n"3",2,20\n',
        ",county,u\n0,3,30\n1,1,10\n2,2,20\n",
        "u\n10\n20\n30\n",
        "id,u\n1001,10\n1003,20\n1002,30\n",
    ],
)
def test_numbered_groups(convert, groups):
    assert convert(files(groups, NUMBERED), BLOCK)["u"] == [10, 20, 30]


@pytest.mark.parametrize(
    ("groups", "expected"),
    [
        ("u,rank\n10,3\n20,1\n30,2\n", "if it is their key, pass --key"),
        ("Size rank,u\n3,10\n1,20\n2,30\n", "if it is their key, pass --key"),
        ("id,u\n3,30\n1,10\n1,20\n", 'the key "1" is repeated'),
        ("g,u\n3,30\n1,10\n4,20\n", "is missing 1 label of g: 2"),
    ],
)
def test_numbered_groups_in_doubt(convert, groups, expected):
    assert expected in convert.refusal(files(groups, NUMBERED), BLOCK)


def test_two_tables_with_no_index(convert):
    block, schools = "int J; vector[J] y, u;", "school,y\nC,3\nA,1\nB,2\n"
    for groups in "u,name\n10,A\n20,B\n30,C\n", "u,name\n10,A\nNA,D\n20,B\n30,C\n":
        assert convert(files(groups, schools), block)["u"] == [30, 10, 20]
    assert '"C"' in convert.refusal(files("u,name\n10,A\n20,B\n30,D\n", schools), block)
    got = convert(files("u,id\n10,101\n30,103\n", "y,id\n3,103\n1,101\n"), block)
    assert got["u"] == [30, 10]
    for groups in "u\n10\n20\n30\n", "colour,u\nred,10\ntan,20\nsky,30\n":
        assert convert(files(groups, schools), block)["u"] == [10, 20, 30]


def test_codes_as_labels(convert):
    tables = files("u,fips\n3,30\n9,25\n1,4\n", "g,y\n30,1\n4,2\n")
    got = convert(tables, BLOCK, "--factor", "g")
    assert (got["g"], got["u"]) == ([2, 1], [1, 3])


@pytest.mark.parametrize("spelling", ["{}", "{}.0", "{:05}"])
def test_codes_that_two_tools_spelt_differently(convert, spelling):
    rows = "g,y\n030,1\n004,2\n025,3\n"
    groups = "u,county\n" + "".join(f"{k / 10},{spelling.format(k)}\n" for k in (30, 4, 25))
    got = convert(files(groups, rows), BLOCK, "--factor", "g")
    assert (got["g"], got["u"]) == ([3, 1, 2], [0.4, 2.5, 3])
    got = convert(files(groups + "9,90\n", rows), BLOCK, "--factor", "g", "--set", "J=4")
    assert got["u"] == [0.4, 2.5, 3, 9]
    faulty = files(groups.replace("," + spelling.format(25), ",26"), rows)
    assert 'missing 1 label of g: "025"' in convert.refusal(faulty, BLOCK, "--factor", "g")


def test_codes_of_one_value_are_still_two(convert):
    got = convert(files("u,code\n2,1.10\n1,1.1\n", "g,y\n1.1,0\n1.10,0\n"), BLOCK, "--factor", "g")
    assert (got["g"], got["u"]) == ([1, 2], [1, 2])


@pytest.mark.parametrize(
    ("rows", "groups"),
    [
        (ROWS, "g,u\nwest,30\neast,10\nnorth,20\n"),
        (ROWS, "name,u\nwest,30\nsouth,0\neast,10\nnorth,20\n"),
        (NUMBERED, "id,u\n3,30\n1,10\n2,20\n"),
    ],
)
@pytest.mark.parametrize("converted", [["rows.csv"], ["groups.csv"], ["rows.csv", "groups.csv"]])
def test_tables_that_were_converted_without_a_program(convert, tmp_path, rows, groups, converted):
    tables = files(groups, rows)
    convert({name: tables.pop(name) for name in converted})
    (tmp_path / "out.h5").rename(tmp_path / "d.h5")
    got = convert({"d.h5": None, **tables}, BLOCK)
    assert (got["g"], got["u"]) == ([3, 1, 2, 3], [10, 20, 30])
    (tmp_path / "out.h5").rename(tmp_path / "joined.h5")
    assert convert({"joined.h5": None}, BLOCK) == got


def test_a_table_of_groups_from_a_pipe(convert, tmp_path):
    several_pieces = "".join(f"{'far' * 30}{i},NA\n" for i in range(50000))
    got = convert(files(f"name,u\nwest,30\n{several_pieces}east,10\nnorth,20\n"), BLOCK)
    assert got["u"] == [10, 20, 30]
    line = '"$0" convert model.stan --data rows.csv <(cat groups.csv) --output piped.h5'
    run(["bash", "-c", line, LEAPSHARD], cwd=tmp_path)
    assert convert({"piped.h5": None}, BLOCK) == got


def test_each_shard_reads_its_own_groups(tmp_path):
    order = np.random.default_rng(0).permutation(200)
    groups = "".join(f"{j * j},k{j:03},{j}\n" for j in order)
    (tmp_path / "groups.csv").write_text("q,name,p\n" + groups)
    (tmp_path / "rows.csv").write_text("g\n" + "".join(f"k{j:03}\n" for j in order if j % 7))
    (tmp_path / "at.json").write_text("[[0, 0]]")
    (tmp_path / "m.stan").write_text("""
        data { int N, J; array[N] int<lower=1, upper=J> g; matrix[J, 2] U; vector[J] p; }
        parameters { vector[2] b; }
        model { for (j in 1:J) target += p[j] * exp(U[j] * b); }
        generated quantities { vector[J] P = p; }""")
    words = ["--data", "rows.csv", "groups.csv", "--bind", "U=q,p", "--shards", 2]
    done = leapshard("logp", "m.stan", "--at", "at.json", *words, ranks=2, cwd=tmp_path)
    got, used = json.loads(done.stdout)[0], np.array([j for j in range(200) if j % 7])
    assert got["values"]["P"] == used.tolist()
    np.testing.assert_allclose(got["gradient"], [np.sum(used**3), np.sum(used**2)])
