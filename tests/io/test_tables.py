"""CSV and TSV as spreadsheets, R and pandas save them, and how columns become variables."""

import gzip

import numpy as np
import pytest

BLOCK = """int N; int J; vector[N] x; array[N] int<lower=0, upper=1> y;
           array[N] int<lower=1, upper=J> g;"""
CLEAN = "x,y,g\n1.5,1,north\n-2000.25,0,east\n3,1,north\n"
VARIABLES = {"x": [1.5, -2000.25, 3], "y": [1, 0, 1], "g": [2, 1, 2], "g.labels": ["east", "north"]}
EXPECTED = {"N": 3, "J": 2, **VARIABLES}
GERMAN = CLEAN.replace(",", ";").replace(".", ",")
UNTIDY = {
    "clean": CLEAN,
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "semicolons": CLEAN.replace(",", ";"),
    "decimal commas": GERMAN,
    "thousands": GERMAN.replace("-2000", "\u22122.000"),
    "en dash": CLEAN.replace("-", "\u2013"),
    "quoted thousands": CLEAN.replace("-2000.25", '"-2,000.25"'),
    "quoted decimal commas": CLEAN.replace("1.5", '"1,5"').replace("-2000.25", '"-2000,25"'),
    "excel": "\ufeffsep=;\r\n" + GERMAN.replace("\n", "\r\n") + ";;\r\n",
    "old mac": CLEAN.replace("\n", "\r"),
    "blank rows": "\n" + CLEAN.replace("\n", "\n\n,,\n"),
    "padded title": "Survey,,\n,,\n" + CLEAN,
    "title": "Survey, 2024\n" + GERMAN,
    "spaces": CLEAN.replace(",", " , ").replace("east", "east\u00a0"),
    "booleans": CLEAN.replace(",1,", ",TRUE,").replace(",0,", ",False,"),
    "trailing commas": CLEAN.replace("\n", ",\n"),
    "no last break": CLEAN[:-1],
    "write.csv": '"","x","y","g"\n"1",+1.5,1,"north"\n"2",-2.00025e3,0,"east"\n"3",3.,1.0,north\n',
    "write.table": '"x" "y" "g"\n"1" 1.5 1 "north"\n"2" -2000.25 0 "east"\n"3" 3 1 "north"\n',
    "row names": '"x","y","g"\r\n"1",1.5,1,north\r\n"2",-2000.25,0,east\r\n"3",3,1,north\r\n',
    "aligned": "  x        y  g\n  1.5      1  north\n -2000.25  0  east\n  3        1  north\n",
    "psql": "   x    | y |   g\n--------+---+-------\n"
    + CLEAN[6:].replace(",", " | ")
    + "(3 rows)\n",
    "markdown": "| x | y | g |\n|--:|---|---|\n"
    + "".join(f"|{row}|\n" for row in CLEAN.replace(",", "|").split()[1:]),
    "comments": "# by hand, in May\n" + CLEAN.replace("\n3", "\n# the second day\n3") + "#end\n",
    "joined files": CLEAN.replace("\n3", '\n\ufeff"x","y","g"\n3').replace("\n-", "\nx,y,g\n-"),
    "gzip": gzip.compress(CLEAN[:9].encode()) + gzip.compress(CLEAN[9:].encode()),
}


@pytest.mark.parametrize("form", UNTIDY)
def test_an_untidy_table_reads_as_a_clean_one(convert, form):
    assert convert({"table": UNTIDY[form]}, BLOCK) == EXPECTED
    assert convert({"table": UNTIDY[form]}) == VARIABLES


def test_the_program_finds_its_header_and_columns(convert):
    rows = '1.5,1,north,5" pipe\n-2000.25,0,east,"two\nlines, ""quoted"""\n3,1,north,NA\n'
    table = 'Results,of,wave,two\nN,3\n" X ",Y,G,note\n' + rows
    assert convert({"t.csv": table}, BLOCK) == EXPECTED
    assert "the header is on line 3" in convert.notes
    assert "row 4 (line 8)" in convert.refusal({"t.csv": table + ",1,east,\n"}, BLOCK)


def test_what_is_skipped_or_doubtful_is_told(convert):
    convert({"t.csv": CLEAN.replace("\n3", "\n,,\n3")[:-1]}, BLOCK)
    assert "skipped 1 blank row, from line 4" in convert.notes
    assert "row 3, the last, has no line break" in convert.notes


@pytest.mark.parametrize(
    ("table", "expected"),
    [
        (CLEAN.replace("-2000.25", ""), 'row 2 (line 3) of column "x" is empty'),
        (CLEAN.replace(",0,", ",NA,"), 'row 2 (line 3) of column "y" is NA'),
        (CLEAN.replace("east", "NA"), 'row 2 (line 3) of column "g" is NA'),
        (CLEAN.replace(",0,", ",O,"), 'column "y" is "O", but line 2 has "1": it mixes'),
        (
            CLEAN.replace("g\n", "g\nkg,count,name\n"),
            "line 2 has text above the columns of numbers",
        ),
        (CLEAN.replace("g\n", "g\nkg,,name\n"), 'row 1 (line 2) of column "x" is "kg"'),
        (CLEAN.replace("east", "#DIV/0!"), 'column "g" is #DIV/0!, and Stan has no missing'),
        (CLEAN + "\nSource: census,,\n", "from line 6 only the first cell is filled"),
        ("id,x,y,g\n1,2,0,a\n#2,3,1,b\n3,4,1,a\n", "line 3 begins with # like a comment"),
        ("x,y,g\n$5,1,a\n\u20ac6,1,a\n", 'is "\u20ac6", but line 2 has "$5"'),
        ("a,Y,2\nb,N,3\nc,N,4\n", "line 1 looks like an observation"),
        ("N,Y,1.5\nY,Y,2.5\nN,N,0.5\n", "line 1 looks like an observation"),
        (CLEAN.replace(",1,", ",yes,").replace(",0,", ",no,"), "of model.stan declares it from 0"),
        (CLEAN.replace(",0,", ",0.5,"), "y[2] is 0.5, but the program declares an int"),
        ("x,y,g\n5%,1,a\n", "may mean a percentage or a fraction"),
        (CLEAN.replace("1.5", "1,5"), 'row 1 (line 2), which begins with "1", has 4 cells'),
        ("x,y,g\n1,5,1,a\n2,5,0,b\n", "a cell with a comma needs quotes"),
        (CLEAN[:-7], "has 2 cells, but the header on line 1 calls for 3; is the file truncated?"),
        (CLEAN + "Source: census\n", 'row 4 (line 5), which begins with "Source: census"'),
        (CLEAN.replace("east", '"east'), "line 3 has a quote that is never closed"),
        (CLEAN.replace(",north", ',"north'), "line 2 has a quote that is not closed"),
        ('x,y,g\n"1,234",1,a\n', "may be decimal or may separate thousands; pass --decimal"),
        ("x;y;g\n1.234;1;a\n", "may be decimal or may separate thousands"),
        ("x;y;g\n1.234;1;a\n0,5;1;a\n", "the decimal marks differ"),
        ("x,y,g,x\n1,1,a,2\n", 'x is given twice, as "x" in t.csv and as "x" in t.csv'),
        ("z,y,g\n1,1,a\n", 'x is missing from t.csv; the columns are "z", "y", "g", and --bind x='),
        ("1,2,3\n4,5,6\n", "must begin with the names of its columns"),
        ("x,y,g\n", "no rows below its header"),
        ("\n", "the file is empty"),
        (CLEAN.replace("east", "süd").encode("latin-1"), 'column "g" is not UTF-8'),
        (CLEAN.encode("utf-16"), "save it as UTF-8"),
        (gzip.compress(CLEAN.encode())[:-6], "the gzip file is truncated"),
        (gzip.compress(CLEAN.encode())[:-8] + bytes(8), "the gzip file is damaged"),
        (b"PK\3\4" + bytes(30), "save it as CSV"),
    ],
    ids=lambda value: value[-24:] if isinstance(value, str) else "bytes",
)
def test_refusals(convert, table, expected):
    assert expected in convert.refusal({"t.csv": table}, BLOCK)


def test_decimal_marks(convert):
    files = {"t.csv": "x\ty\n1,234\t2.500\n"}
    assert convert(files, None, "--decimal", "point") == {"x": [1234], "y": [2.5]}
    assert convert(files, None, "--decimal", "comma") == {"x": [1.234], "y": [2500]}
    assert convert({"t.csv": "x\ty\n1,234\t0,5\n"}) == {"x": [1.234], "y": [0.5]}
    grouped = "x\ty\n20,000\t1,200\n1,234.5\t7\n"
    for table in [grouped, grouped.translate(str.maketrans(",.", ".,"))]:
        assert convert({"t.csv": table}) == {"x": [20000, 1234.5], "y": [1200, 7]}


def test_a_table_of_one_column(convert):
    assert convert({"t.csv": '"y"\n1,5\n2,25\n\n'}) == {"y": [1.5, 2.25]}
    assert convert({"t.csv": "g\nNew York\nLos Angeles\n"})["g.labels"][0] == "Los Angeles"
    assert "row 2 (line 3) is empty" in convert.refusal({"t.csv": "y\n1\n\n2\n"})
    assert "row 2 (line 3)" in convert.refusal({"t.csv": 'y\n1\n""\n'})


def test_bindings(convert):
    files = {"t.csv": "X,Age,Log income,outcome,y\n1,30,1.5,7,0\n2,40,2.5,8,0\n3,50,3.5,9,0\n"}
    block = "int N; int K; matrix[N, K] X; array[N] int y; vector[N] age; matrix[N, 1] Z;"
    binds = ["--bind", "X=age, log_income", "y=outcome", "--bind", "Z=age"]
    assert convert(files, block, *binds) == {
        "N": 3,
        "K": 2,
        "X": [[30, 1.5], [40, 2.5], [50, 3.5]],
        "y": [7, 8, 9],
        "age": [30, 40, 50],
        "Z": [[30], [40], [50]],
    }
    got = convert(files, "array[2] vector[3] X;", "--bind", "X=age,outcome", "--transpose", "X")
    assert got == {"X": [[30, 40, 50], [7, 8, 9]]}
    assert set(convert(files, None, *binds)) == {"X", "y", "Z"}
    for flags, expected in {
        ("--bind", "X=age,outcom"): 'no column "outcom"; did you mean "outcome"?',
        ("--bind", "Y=outcome"): "--bind names Y, which is not in the program's data block",
        ("--bind", "y=age", "y=outcome"): "y is given twice",
        ("--bind", "X"): "--bind takes NAME=COLUMN,...",
        (*binds, "--set", "age=[1,2,3]", "K=3"): "X has size 3 x 2, but in the program it has size",
    }.items():
        assert expected in convert.refusal(files, block, *flags)


@pytest.mark.parametrize("header", ["n,r", "N,R"])
def test_a_column_is_not_taken_for_the_size_that_is_spelt_like_it(convert, header):
    got = convert({"t.csv": header + "\n5,1\n6,2\n"}, "int N; array[N] int n, r;")
    assert got == {"N": 2, "n": [5, 6], "r": [1, 2]}


def test_indices_with_one_bound_share_their_labels(convert, tmp_path):
    files = {"t.csv": "home,away\nZürich,Bern\nBern,Aarau\n"}
    block = "int N; int J; array[N] int<lower=1, upper=J> home, away;"
    labels = ["Aarau", "Bern", "Zürich"]
    expected = {"N": 2, "J": 3, "home": [3, 2], "away": [2, 1]}
    expected |= {"home.labels": labels, "away.labels": labels}
    assert convert(files, block) == expected
    assert "J is 4, but home, which it bounds, has 3" in convert.refusal(files, block, "--set=J=4")
    assert convert(files)["home"] == [2, 1]
    (tmp_path / "out.h5").rename(tmp_path / "apart.h5")
    assert convert({"apart.h5": None}, block) == expected


@pytest.mark.parametrize("twin", ["café", "Café.", "\uff23afé", "東北"])
def test_labels_that_look_alike_are_pointed_out(convert, twin):
    assert len(convert({"t.csv": f"g\nCafé\n北京\n{twin}\n"})["g.labels"]) == 3
    assert ("look alike" in convert.notes) == (twin != "東北")


def test_one_label_in_two_unicode_forms_is_refused(convert):
    message = convert.refusal({"t.csv": "g\nCafe\nCafe\u0301\n北京\nCafé\n"})
    assert '"Café" in two Unicode forms' in message
    assert convert({"t.csv": "g\nCafe\u0301\nCafe\nCrème\n"})["g"] == [2, 1, 3]


def test_factors(convert):
    files = {"t.csv": "id,code\n1010,7\n99,b\n1010,10\n"}
    assert convert(files, None, "--factor", "id,code") == {
        "id": [2, 1, 2],
        "id.labels": ["99", "1010"],
        "code": [2, 3, 1],
        "code.labels": ["10", "7", "b"],
    }


def test_a_table_of_many_pieces(convert):
    rng = np.random.default_rng(1)
    x, g = rng.normal(size=(120_000, 5)), rng.integers(0, 300, 120_000)
    lines = [f'{",".join(map(repr, row))},"g{i:03}"' for row, i in zip(x.tolist(), g, strict=True)]
    table = "a,b,c,d,e,g\r\n" + "\r\n".join(lines) + "\r\n"
    got = convert({"t.csv": table}, None, "--bind", "X=a,b,c,d,e")
    assert got["X"] == x.tolist()
    assert got["g"] == (g + 1).tolist()
    message = convert.refusal({"t.csv": table + "1,2,3,4,,g\r\n"})
    assert 'row 120001 (line 120002) of column "e" is empty' in message
