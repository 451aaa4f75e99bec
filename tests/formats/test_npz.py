from pathlib import Path

import numpy as np
import pytest
from scipy import sparse

import mdpc
from tests import shipped

HERE = Path(__file__).parent
SPECS = [path.name for path in shipped.FINITE]


@pytest.mark.parametrize("name", SPECS)
def test_solving_the_archive_gives_the_same_rows(cli, name):
    assert cli("compile", f"specs/{name}", "-o", "m.npz").status == 0
    original, again = (cli("solve", f, "--format", "json").json for f in (f"specs/{name}", "m.npz"))
    for key in ("model", "criterion", "states"):
        assert again[key] == original[key]
    assert again["start_value"] == pytest.approx(original["start_value"], abs=2e-6)
    for key in ("value", "bias"):
        numbers = ([row.pop(key, 0) for row in answer["rows"]] for answer in (again, original))
        np.testing.assert_allclose(*numbers, atol=1e-5)
    assert again["rows"] == original["rows"]


def test_a_version_1_file_still_opens():
    """Never write this file again: it stands for the files that users have.

    Its spec has discount 0.5 and costs. From `level` 0, `up(n)` costs n and climbs n; level 2 is
    terminal and costs 8; `quit` costs 4.5 and terminates. It has a variable of every kind.
    """
    model = mdpc.load(HERE / "version_1.npz")
    assert list(model.actions) == ["up(1)", "up(2)", "quit"]
    expected = {"level": 0, "side": "left", "flags": [False, True], "rate": 0.5}
    assert model.layout.valuation(model.states[0]) == expected
    assert mdpc.solve(model).start_value == pytest.approx(1 + 4.5 / 2)
    assert mdpc.evaluate(model, "climb").start_value == pytest.approx(1 + 1 / 2 + 8 / 4)


def test_other_programs_can_read_it(cli):
    cli("compile", "specs/recycling_robot.mdp", "-o", "m.npz")
    np.testing.assert_allclose(sparse.load_npz("m.npz").toarray()[:2], [[0.8, 0.2], [1, 0]])
    arrays = dict(np.load("m.npz", allow_pickle=False))
    assert arrays["state_names"].tolist() == ["high", "low"]
    assert arrays["action_names"].tolist() == ["search", "wait", "recharge"]


def test_options_are_kept_and_can_be_given_again(cli):
    cli("compile", "specs/inventory.mdp", "--set", "capacity=1", "--horizon", 1, "-o", "m.npz")
    assert cli("solve", "m.npz", "--format", "json").json["start_value"] == pytest.approx(2.5)
    cli("compile", "specs/forest.mdp", "-o", "m.npz")
    answer = cli("solve", "m.npz", "--discount", 0, "--start", "true", "--format", "json").json
    assert answer["start_value"] == pytest.approx(5 / 3)


SHOP = """discount 0.5
const cap = 1; const price = 1; const bonus = {false: 0, true: 0}
var stock: 0..3 = 0
var open: bool = false
def full = stock == cap
action wait { stock' = min(stock + 1, cap); reward price * stock + bonus[open] }
"""


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ([], 4.5),
        (["--where", "full and cap > 1"], 4.5),
        (["--set", "price=1"], 1.5),
        (["--start", "stock == 3 and open"], 15),
        (["--horizon", 3, "--discount", 1], 9),
        (["--average"], 6),
    ],
)
def test_the_archive_answers_as_its_spec_did(cli, options, expected):
    Path("shop.mdp").write_text(SHOP)
    Path("data.json").write_text('{"price": 3}')
    cli("compile", "shop.mdp", "--set", "cap=1+1", "--data", "data.json", "-o", "first.npz")
    cli("compile", "first.npz", "-o", "m.npz")
    answer = cli("solve", "m.npz", *options, "--format", "json").json
    assert answer["start_value"] == pytest.approx(expected)


def test_constants_from_python_are_kept(tmp_path):
    model = mdpc.loads(
        SHOP, {"bonus": {False: 2, True: 0}, "price": np.int8(0)}, horizon=2, discount=1
    )
    mdpc.export(model, tmp_path / "m.npz")
    assert mdpc.solve(mdpc.load(tmp_path / "m.npz")).start_value == pytest.approx(4)


def test_a_model_that_reads_the_step_keeps_needing_a_horizon(cli):
    Path("a.mdp").write_text("horizon 3\nvar x: bool\naction a { reward step }")
    cli("compile", "a.mdp", "-o", "m.npz")
    done = cli("solve", "m.npz", "--horizon", "none")
    assert done.status == 1 and "only in a model with a horizon" in done.err


def test_an_archive_without_a_spec_has_no_constants(tmp_path):
    mdpc.export(mdpc.from_arrays([[[1.0]]], [2.0], horizon=3), path := tmp_path / "m.npz")
    assert mdpc.solve(mdpc.load(path)).start_value == pytest.approx(6)
    with pytest.raises(mdpc.SpecError, match="already compiled"):
        mdpc.load(path, {"alpha": 0.5})


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"mdpc_version": 3}, "newer"),
        ({"mdpc_version": None}, "cannot tell which array"),
        ({"header": b"{}"}, "damaged"),
        ({"R": None}, "damaged"),
        ({"R": np.array([print], object)}, "damaged"),
        ({"R": np.full(5, np.nan)}, "damaged"),
        ({"indices": np.full(7, 2)}, "indices"),
        ({"indptr": [0, 9, 2, 3, 4, 7]}, "indptr"),
        ({"a_indices": [0, 0, 0, 1, 2]}, "a_indices"),
        ({"data": np.full(7, 0.3)}, "data"),
        ({"start": [2.0, -1.0]}, "start"),
        ({"valuations": [[0], [2]]}, "valuations"),
        ({"valuations": [[1], [1]]}, "valuations"),
    ],
)
def test_a_changed_archive_is_refused(cli, change, words):
    cli("compile", "specs/recycling_robot.mdp", "-o", "m.npz")
    arrays = dict(np.load("m.npz")) | change
    np.savez("m.npz", **{name: array for name, array in arrays.items() if array is not None})
    done = cli("solve", "m.npz")
    assert done.status == 1 and words in done.err


def test_damaged_bytes_are_refused_or_harmless(tmp_path):
    whole, path = (HERE / "version_1.npz").read_bytes(), tmp_path / "m.npz"
    flipped = [whole[:at] + b"\xff" + whole[at + 1 :] for at in range(0, len(whole), 211)]
    refused = 0
    for data in [b"", b"discount 0.9", whole[:-30], *flipped]:
        path.write_bytes(data)
        try:
            assert mdpc.load(path).matrices().R.tolist() == [1, 2, 4.5, 1, 4.5]
        except mdpc.SpecError:
            refused += 1
    assert refused > len(flipped) / 2


@pytest.mark.parametrize("kept_characters", [0, 1_000_000])
def test_the_archive_keeps_what_a_learner_observes(tmp_path, monkeypatch, kept_characters):
    monkeypatch.setattr("mdpc.formats.npz._KEPT_CHARACTERS", kept_characters)
    table = "discount 0.5\nstates a, b\nactions go\na, go -> b reward 1\nb, go -> a\n"
    mdpc.export(mdpc.loads(table + "features 1, state == a"), tmp_path / "m.npz")
    seen = mdpc.load(tmp_path / "m.npz").spec.observation
    assert seen.linear and len(seen.values) == 2
