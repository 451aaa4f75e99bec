import pickle
import random
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import mdpc
from mdpc import limits
from mdpc.analysis.inputs.constant_tables import CsvConstant
from mdpc.files import text_source

CASES = Path(__file__).parents[1] / "cases" / "data"
SPEC = "discount 0.5\nenum E = lo, hi\nconst c = {}\naction a {{}}\n"
AGES = ((60, 0.5), (61, 0.25))
GRID = (("lo", (("lo", 0.5), ("hi", 1.5))), ("hi", (("lo", 2.0), ("hi", 3.0))))


def constant(written, data, *headings):
    if isinstance(data, str):
        data = CsvConstant(text_source("t.csv", data), headings)
    return mdpc.loads(SPEC.format(written), {"c": data}).spec.constants[0].value


@pytest.mark.parametrize(
    ("written", "data", "expected"),
    [
        ("{1: 0.1}", "age,qx\n60,0.5\n61,0.25\n", AGES),
        ("{1: 0.1}", "60,0.5\n61,25%", AGES),
        ("{1: 0.1}", "Deaths, 2020\n\nage,qx\n60,0.5\n\n61,0.25\n", AGES),
        ("{1: 0.1}", "\ufeffTitle;\r\n;\r\nAge;qx\r\n60;0,5\r\n61;0,25\r\n", AGES),
        ("{1: 0.1}", ",age,qx\n0,60,0.5\n1,61,0.25\n", AGES),
        ("{1: 0.1}", "age,lx,c\n60,9,0.5\n61,8,0.25\n", AGES),
        ("{1: 0.1}", pd.Series([0.5, 0.25], [60, 61]), AGES),
        ("{1: 0.1}", pd.DataFrame({"age": [59, 60, 61], "qx": [1, 0.5, 0.25]})[1:], AGES),
        ("{1: 0.1}", "qx,age\n0.5,60\n0.25,61\n", AGES),
        ("{1: 0.1}", "age,qx,note\n60,0.5,low\n61,0.25,\n", AGES),
        ("{lo: {lo: 0.1}}", "lo,hi,from\n0.5,1.5,lo\n2,3,hi\n", GRID),
        ("[1]", "# From a survey, 2020\nn\n3\n4\n5\n", (3, 4, 5)),
        ("[1, 2]", "3\n\n4\n", (3, 4)),
        ("{lo: 1}", "Hi\t3\nlo\t4\n", (("hi", 3), ("lo", 4))),
        ('{"x": true}', "name,open\nA b,yes\nc,no\n", (("A b", True), ("c", False))),
        ("[1]", "3\n4\n", (3, 4)),
        ("[1]", "3,4,5\n", (3, 4, 5)),
        ("[1.0]", "Title\nqx\n0,5\n1,25\n", (0.5, 1.25)),
        ("[1.0]", "i,qx\n0,0.5\n1,1.25\n", (0.5, 1.25)),
        ("[lo]", "level\nhi\nlo\n", ("hi", "lo")),
        ("[1.0]", pd.Series([0.1 + 0.2, 1.125], [7, 3]), (0.1 + 0.2, 1.125)),
        ("[[1]]", "1,2\n3,4\n", ((1, 2), (3, 4))),
        ("[[1]]", ",0,1\n0,1,2\n1,3,4\n", ((1, 2), (3, 4))),
        ("[[1]]", "from,a,b\na,1,2\nb,3,4\n", ((1, 2), (3, 4))),
        ("[[1]]", pd.DataFrame([[1, 2], [3, 4]]), ((1, 2), (3, 4))),
        ("[[1]]", np.array([[1, 2], [3, 4]]), ((1, 2), (3, 4))),
        ("{lo: [1]}", "lo,1,2\nhi,3,4\n", (("lo", (1, 2)), ("hi", (3, 4)))),
        ("{lo: {lo: 0.1}}", "from,lo,hi\nlo,0.5,1.5\nhi,2,3\n", GRID),
        ("{lo: {lo: 0.1}}", "a,b,v\nlo,lo,0.5\nlo,hi,1.5\nhi,lo,2\nhi,hi,3\n", GRID),
        ("{lo: {lo: 0.1}}", pd.DataFrame([[0.5, 1.5], [2, 3]], ["lo", "hi"], ["lo", "hi"]), GRID),
        ("[{lo: 1}]", "lo,hi\n1,2\n", ((("lo", 1), ("hi", 2)),)),
        ("1.0", "rate\n5%\n", 0.05),
    ],
)
def test_shapes(written, data, expected):
    assert repr(constant(written, data)) == repr(expected)


def test_columns_are_picked_by_heading():
    assert constant("{1: 0.1}", "qx,lx,Age\n0.5,9,60\n0.25,x,61\n", "age", "qx") == AGES


@pytest.mark.parametrize(
    ("written", "data", "words"),
    [
        ("{1: 0.1}", "age,qx\n60,n/a\n61,0.25\n", "'n/a' is not a number"),
        ("{1: 0.1}", "60,\n61,0.25\n", "a number is missing"),
        ("{1: 0.1}", "age,qx\n6o,0.5\n61,0.25\n", "'6o' is not a number"),
        ("{1: 0.1}", "age,qx\n60,0.5\n60,0.25\n", "60 has a row already"),
        ("{1: 0.1}", "age,lx,qx\n60,9,0.5\n", "takes 2 columns"),
        ("{1: 0.1}", "age;qx\n60;1.500\n", "decimals or thousands"),
        ("{1: 0.1}", "age,qx\n", "no rows"),
        ("{1: 0.1}", "\n", "empty"),
        ("{lo: 1}", "low,3\nhi,4\n", "'low' is not a member of E"),
        ("{lo: {lo: 1}}", "from,lo,hi\nlow,1,2\nhi,3,4\n", "'low' is not a member of E"),
        ("[1.0]", "qx\nNA\n0.5\n", "'NA' is not a number"),
        ("[1.0]", "age,qx\n60,0.5\n61,0.25\n", "takes one column"),
        ("[[1, 2]]", "0,1\n5,6\n", "header or data"),
        ("[1.0]", pd.Series([1, None]), "lack a value at the index 1"),
        ("[1.0]", "qx\n\n0.5\n0.25\n", "missing element"),
        ("[1.0]", "qx\nabout 5\n0.5\n", "'about 5' is not a number"),
        ("{1: 0.1}", "0.5,60\n0.25,61\n", "not whole"),
        ("{1: 0.1}", "age,qx\n60,0.5\ninf,1\n", "not a finite number"),
        ("{lo: {lo: 1}}", "lo,hi,x\nhi,hi,2\n", "not a number"),
        ("[[[1]]]", "1\n", "too many dimensions"),
        ("1", "1\n2\n", "single value"),
    ],
)
def test_faults(written, data, words):
    with pytest.raises(mdpc.SpecError, match=words):
        constant(written, data)


def test_the_limit(monkeypatch):
    monkeypatch.setattr(limits, "TABLE_CELLS", 5)
    with pytest.raises(mdpc.SpecError, match="limit of 5"):
        constant("[[1]]", "1,2\n3,4\n5,6\n")


def test_damaged_tables_are_read_or_refused():
    rng, refused = random.Random(0), 0
    shapes = [
        "{1: 0.1}",
        "[1]",
        "[[1.0]]",
        "{lo: {lo: 1}}",
        "{lo: [1]}",
        "[{lo: true}]",
        '{"": lo}',
    ]
    for _ in range(200):
        text = list(rng.choice(["k,lo,hi\nlo,1,2\nhi,3,4\n", "age;qx\n60;0,5\n61;1\n", "1\n2\n"]))
        for _ in range(rng.randrange(3)):
            text[rng.randrange(len(text))] = rng.choice(
                ['"', "", "\n", ",", ";", "\0", "inf", "1e999"]
            )
        try:
            constant(rng.choice(shapes), "".join(text))
        except mdpc.SpecError:
            refused += 1
    assert 0 < refused < 200


@pytest.mark.parametrize("table", ["life_table.csv", "life_table_saved.csv"])
def test_a_life_table_travels_with_the_model(cli, table):
    model, value = [CASES / "retirement.mdp", "--data", f"dying={CASES / table}"], 16.801913033
    assert cli("solve", *model, "--summary", "--format", "json").json[
        "start_value"
    ] == pytest.approx(value)
    cli("compile", *model, "-o", "kept.npz")
    kept = pickle.loads(pickle.dumps(mdpc.load("kept.npz")))
    assert mdpc.solve(kept).start_value == pytest.approx(value)


def test_an_output_never_replaces_a_table(cli):
    Path("t.csv").write_text("a,b\n1,0.5\n")
    done = cli("solve", "specs/recycling_robot.mdp", "--data", "alpha=t.csv:b", "-o", "t.csv")
    assert "would replace" in done.err


def test_every_result_gives_a_frame(spec, monkeypatch):
    model = spec("forest")
    solution = mdpc.solve(model)
    frame = solution.to_frame(q=True)
    assert list(frame) == solution.to_csv(q=True).splitlines()[0].split(",")
    assert frame["value"].tolist() == pytest.approx([26.244, 29.484, 33.484])
    assert len(solution.to_frame(summary=True)) == len(mdpc.check(model).to_frame()) == 1
    for result in (
        mdpc.evaluate(model, "random"),
        mdpc.explain(model, "true"),
        mdpc.simulate(model, "random", episodes=2),
        mdpc.learn(model, "q-learning", steps=50),
        mdpc.sweep(model, {"discount": [0.5, 0.6]}, jobs=1),
    ):
        assert len(result.to_frame()) == len(result.to_csv().splitlines()) - 1
    monkeypatch.setitem(sys.modules, "pandas", None)
    with pytest.raises(mdpc.SpecError, match="needs pandas"):
        solution.to_frame()
