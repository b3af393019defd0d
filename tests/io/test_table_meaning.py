"""Tables whose cells could be read in two ways: which row is the header, which mark is decimal,
whether NA is a label, and whether a row is an observation."""

import csv

import numpy as np
import pandas as pd
import pytest

Y = "int N; vector[N] y;"
G = "int N; int J; array[N] int<lower=1, upper=J> g;"
GY = G + "vector[N] y;"


def labels_of(got):
    return [got["g.labels"][i - 1] for i in got["g"]]


@pytest.mark.parametrize(
    "table",
    [
        '"id","smoker","treated","y"\n1,"N","N",2.5\n2,"Y","N",3.5\n3,"N","Y",1.5\n',
        "a,b,c,y\nY,Y,Y,2.5\nN,y,n,3.5\nY,N,Y,1.5\n",
        "Trial,of,the,year\na,b,c,y\nY,Y,Y,2.5\nN,y,n,3.5\nY,N,Y,1.5\n",
        "a,b,y\nY,Y,2.5\n1,2,3.5\n3,4,1.5\n",
        "N,3\nsource,y\nY,2.5\nY,3.5\nN,1.5\n",
        "country,1990,2000,y\nY,1,2,2.5\nN,3,4,3.5\nY,5,6,1.5\n",
        '"a" "b" "y"\n"1" "Y" "Y" 2.5\n"2" "N" "Y" 3.5\n"3" "Y" "N" 1.5\n',
        "# y,x\n2.5,1\n3.5,7\n1.5,2\n",
        "# x y\n1 2.5\n7 3.5\n2 1.5\n",
        "sep=;\ny\n2,5\n3,5\n1,5\n",
    ],
    ids=range(10),
)
def test_cells_do_not_outvote_the_header(convert, table):
    assert convert({"t.csv": table}, Y) == {"N": 3, "y": [2.5, 3.5, 1.5]}


def test_the_header_of_a_table_of_text(convert):
    for title in ["", "Answers,by,person\n"]:
        table = title + "g,b,c\nN,G,G\nY,N,N\nG,J,G\n"
        assert labels_of(convert({"t.csv": table}, G)) == ["N", "Y", "G"]
    assert "y is missing" in convert.refusal({"t.csv": "a,b,z\nN,N,1\nN,Y,2\nY,N,3\n"}, Y)
    assert labels_of(convert({"t.csv": "g,h\na,b\ng,h\nc,d\n"}, G)) == ["a", "c"]
    assert "in another order" in convert.refusal({"t.csv": "g,home\na,b\nhome,g\nc,d\n"}, G)


def test_columns_that_pandas_has_numbered(convert):
    files = {"t.csv": pd.DataFrame([[1.5, 2], [3, 4]]).to_csv()}
    assert convert(files, "matrix[2, 2] X;", "--bind", "X=0,1") == {"X": [[1.5, 2], [3, 4]]}


def test_currency(convert):
    assert convert({"t.csv": 'y\n"$1,200.50"\n-$3.00\n$4\n'}, Y)["y"] == [1200.5, -3, 4]
    assert convert({"t.csv": "a;y\nb;1.200 €\nc;1.000,5\u00a0€\n"}, Y)["y"] == [1200, 1000.5]
    assert labels_of(convert({"t.csv": "g\n$5\n$10\n5%\n"}, G)) == ["$5", "$10", "5%"]


def beside(delimiter, y, **others):
    columns = {"y": y, **others}
    frame = pd.DataFrame({name: cells.split() for name, cells in columns.items()})
    return {"t.csv": frame.to_csv(sep=delimiter, index=False)}


POINTS, COMMAS = "1.234 12.345 567", "1,234 12,345 567"
THOUSANDS, DECIMALS = [1234, 12345, 567], [1.234, 12.345, 567]


@pytest.mark.parametrize(
    ("delimiter", "y", "others", "expected"),
    [
        ("\t", POINTS, {"rate": "1,5 2,25 3,5"}, THOUSANDS),
        (";", POINTS, {"rate": "1,5 2,5 3,5"}, THOUSANDS),
        (",", POINTS, {"rate": "0,5 2 3"}, THOUSANDS),
        ("\t", POINTS, {"share": "1,5% 2% NA"}, THOUSANDS),
        ("\t", POINTS, {"people": "1.234.567 12.345.678 9"}, THOUSANDS),
        ("\t", COMMAS, {"rate": "1,5 2,25 3,5"}, DECIMALS),
        (",", COMMAS, {"rate": "1.5 2.25 3"}, THOUSANDS),
        (";", POINTS, {"rate": "-1.5 2.25 3"}, DECIMALS),
        (";", POINTS, {"rate": "0.5 2.25 3"}, DECIMALS),
        (";", POINTS, {"rate": "1.5 2.5 3", "size": "12.5 7.25 3"}, DECIMALS),
        (";", COMMAS, {"rate": "-1.5 2.25 3"}, THOUSANDS),
        # These only look like numbers.
        (";", COMMAS, {"day": "24.12 13.01 15.11"}, DECIMALS),
        (";", COMMAS, {"day": "24.12.2020 13.01.2021 15.11.2021"}, DECIMALS),
        (";", COMMAS, {"v": "1.9 1.10 2.0"}, DECIMALS),
        (";", COMMAS, {"v": "1.9 1.9.1 2.0"}, DECIMALS),
        (";", COMMAS, {"appVersion": "1.8 1.9 2.0"}, DECIMALS),
        (";", POINTS, {"v": "1.8 1.9 2.0", "rate": "1,5 2,5 3,5"}, THOUSANDS),
        (",", POINTS, {"answers": "1,2 3,1 1,2,4"}, DECIMALS),
        ("\t", POINTS, {"passport": "12.345.678 23.456.789 34.567.890"}, DECIMALS),
        (",", POINTS, {"answers": "1,2 2,4 3", "rate": "1.5 2.25 3"}, DECIMALS),
        ("\t", "1.5 12.345 567", {"rate": "0,5 2,25 3,5"}, [1.5, 12.345, 567]),
        # These leave it open.
        ("\t", POINTS, {"answers": "1,2 2,4 3"}, None),
        ("\t", POINTS, {"a": "0,5 1 2", "b": "-0.5 1 2"}, None),
        (";", COMMAS, {"rate": "1.5 2.25 3"}, None),
        (",", COMMAS, {"version": "1.8 1.9 2.0"}, None),
    ],
)
def test_other_columns_show_the_decimal_mark(convert, delimiter, y, others, expected):
    files = beside(delimiter, y, **others)
    if expected:
        assert convert(files, Y)["y"] == expected
    else:
        assert "pass --decimal" in convert.refusal(files, Y)


def test_a_mark_that_shows_late(convert):
    start = "y\trate\n" + "7\t1\n8\t2\n" * 600
    assert "pass --decimal" in convert.refusal({"t.csv": start + "1.234\t1\n5\t0,5\n"}, Y)
    got = convert({"t.csv": start.replace("\t1\n", "\t0,5\n", 1) + "1.234\t1\n"}, Y)
    assert got["y"][-2:] == [8, 1234]


@pytest.mark.parametrize(
    ("table", "expected"),
    [
        ('"","g","y"\n"1","NA",1\n"2","north",5\n', ["NA", "north"]),  # R
        ('g,y\nnorth,1\n"NA",NA\n', ["north", "NA"]),  # readr
        ('"g"\n"""a"""\n"b ""c"" d"\n"NA"', ['"a"', 'b "c" d', "NA"]),
        ('"g","y"\n"EU","1"\n"NA","5"\n', ["EU", "NA"]),
        ('"g","y"\n"north","1"\n"NA",""\n', ["north", "NA"]),
        ('"g","y"\n"north",1\nNA,5\n', "put it in quotes"),
        ('"a ""b""",g\n"c",north\n"""",NA\n', "put it in quotes"),
        ('"g","y"\n"north","1"\n"NA","5"\n', "quote only text"),
        ('"g","y"\n"EU",1\n"NA",5\n"AS","NA"\n', "is NA, and Stan has no missing values"),
        ('"g"\n"NA"\n1\n2\n', "is NA, and Stan has no missing values"),
    ],
    ids=range(10),
)
def test_na_in_quotes(convert, table, expected):
    if isinstance(expected, list):
        assert labels_of(convert({"t.csv": table}, G)) == expected
    else:
        assert expected in convert.refusal({"t.csv": table}, G)


def test_na_that_is_listed_as_a_label(convert):
    files = {"t.csv": "region,h\nNA,a\nEU,NA\n"}
    for name in ["g", "J"]:
        flags = ["--bind", "g=region", "--levels", f"{name}=NA,EU"]
        assert convert(files, G, *flags)["g"] == [1, 2]
    assert 'column "h" is NA' in convert.refusal(files, G + "array[N] int h;", *flags)


def test_quotes_are_followed_from_piece_to_piece(convert):
    g = np.random.default_rng(1).choice(["NA", 'a "b"', '"', "EU"], 30_000)
    table = pd.DataFrame({"g": g}).to_csv(quoting=csv.QUOTE_NONNUMERIC)
    assert labels_of(convert({"t.csv": table}, G)) == g.tolist()


def sales():
    rng = np.random.default_rng(2)
    return pd.DataFrame(
        {
            "g": rng.choice(["east", "north", "south", "west"], 50),
            "h": rng.choice([2020, 2021], 50),
            "y": rng.normal(10, 3, 50).round(2),
        }
    )


def with_margins():
    """Tables by name, each with the number of its last rows that are margins."""
    rows = sales()

    def pivot(index, aggfunc):
        return rows.pivot_table("y", index, aggfunc=aggfunc, margins=True)

    def below(*margins):
        return rows.to_csv(index=False) + "".join(f"{line}\n" for line in margins), len(margins)

    y = rows.y
    described = pd.concat([rows[["y"]], rows[["y"]].describe()])
    return {
        "sums": (pivot("g", "sum").to_csv(), 1),
        "means by two keys": (pivot(["g", "h"], "mean").to_csv(), 1),
        "medians by numbers": (pivot("h", "median").to_csv(), 1),
        "numbered again": (pivot("g", "sum").reset_index().to_csv(), 1),
        "described": (described.to_csv(), 8),
        "rounded mean": below(f"Mean,2020.5,{y.mean():.2f}"),
        "several": below(f"Median,,{y.median()}", f"Average:,,{y.mean():.1f}", f"SD,,{y.std()}"),
        "second column": below(f",TOTAL,{y.sum():.2f}"),
        "excel": ("Row Labels,y\na,1.5\nb,4\nGrand Total,2.1\n", 1),
        "german": ("g;y\na;1.200,5\nb;4\nGesamtergebnis;1.204,5\n", 1),
        "addmargins": ('"x","y","Sum"\n"a",1,2,3\n"b",3,5,8\n"Sum",4,7,11\n', 1),
        "after a state": ("g,y\nND,4\nSC,9\nSD,5\nTotal,18\n", 1),
    }


@pytest.mark.parametrize("name", with_margins())
def test_margins_at_the_end_are_left_out(convert, name):
    table, n_margins = with_margins()[name]
    got = convert({"t.csv": table}, Y)
    assert got["N"] == table.count("\n") - 1 - n_margins
    assert convert.notes.count("a margin of the rows above") == n_margins
    assert got == convert({"t.csv": "".join(table.splitlines(True)[:-n_margins])}, Y)


def test_a_margin_leaves_no_label(convert):
    got = convert({"t.csv": "g,y\nb,1.5\na,4\nAll,5.5\n"}, GY)
    assert got == {"N": 2, "J": 2, "g": [2, 1], "g.labels": ["a", "b"], "y": [1.5, 4]}


def test_the_margin_of_a_long_table(convert):
    y = np.random.default_rng(3).normal(size=15_000)
    table = "g,y\n" + "".join(f"a,{x}\n" for x in y)
    assert convert({"t.csv": f"{table}Mean,{y.mean()}\n"}, Y)["y"] == y.tolist()
    assert convert({"t.csv": f"{table}Average,0.25\n"}, Y)["y"] == [*y, 0.25]
    assert "the last, is the total" in convert.refusal({"t.csv": f"{table}Jumlah,{y.sum()}\n"}, Y)


@pytest.mark.parametrize(
    "table",
    [
        sales().pivot_table("y", "g", margins=True).to_csv(),
        sales().pivot_table("y", "g", aggfunc="std", margins=True).to_csv(),
        pd.crosstab(sales().g, sales().h, margins=True).stack().rename("y").to_csv(),
        "g,y\na,16\nb,23\nc,22\nd,19\nAll,55\n",
        "g,y\nTotal,60\na,10\nb,20\nc,30\n",
        "g,y\na,10\nb,25\nTotal,50\n",
        "g,y\na,10\na,25\na Total,35\nb,1\nb,5\nb Total,6\nGrand Total,41\n",
        "g,y\na,1.5\nb,2.25\na,6\nMean,3.25\nError,1.39\n",
        "g,y\na,1.5\nb,2.25\na,6\n,9.75\n",
        "x,y\n120,1.5\n75,2.25\n310,6\n505,9.75\n",
        "g,y\na,1\nb,2\na,6\nb,3\nAverage,3\n",
        "g,y\na,1\nb,2\na,6\nb,3\nMean,4.5\n",
        "g,y\na,1.5\nb,2.25\nc,6\nMean of all,3.25\n",
        "g,y\na,11\nb,13\nc,11\nEverything,35\n",
    ],
    ids=range(14),
)
def test_margins_within_or_in_doubt_are_refused(convert, table):
    assert "margin" in convert.refusal({"t.csv": table}, Y)


@pytest.mark.parametrize(
    "table",
    [
        "g,y\nAll,1\nSome,5\nNone,3\nAll,3\n",
        "g,y\nSome,1.5\nNone,4\nSome,2\nAll,3\n",
        "g,y\nNone,1.5\nSome,4\nAll,9\n",
        "g,y\nPoor,1\nAverage,2\nGood,3\nAverage,2\n",
        "id,g,y\n1,Good,5.5\n2,Poor,1.5\n3,Average,3.1\n",
        "g,y\nBP,31\nShell,45\nTotal,28\n",
        "g,y\nPartial,3\nTotal,4\nPartial,1\nTotal,6\n",
        "g,y\nAnn,170\nBob,181\nMax,185\n",
        "g,y\nE,1\nS,2\nN,2\n",
        "g,y\nAll,3\nb,1\nc,5\n",
        "g,y\na,1700000000.12345\nb,1700000001.54321\nc,1700000000.97531\n",
        "g,y\na,-250000\nb,250000\nc,0\n",
        "g,y\nPartial,1\nPartial,3\nTotal,4\nTotal,2\nTotal,7\n",
        "g,y\nPoor,1.5\nGood,4.5\nAverage,3.1\nAverage,2.8\n",
    ],
    ids=range(14),
)
def test_observations_with_such_labels_are_kept(convert, table):
    rows = [line.split(",")[-2:] for line in table.split()[1:]]
    got = convert({"t.csv": table}, GY)
    assert list(zip(labels_of(got), got["y"], strict=True)) == [(g, float(y)) for g, y in rows]
