import json
from dataclasses import replace
from fractions import Fraction
from pathlib import Path

import numpy as np
import pytest

import mdpc
from mdpc.diagnostics import Source
from mdpc.language.ide import Document
from mdpc.solvers.linear.occupation import discounted_visits

CASES = Path(__file__).parents[1] / "cases" / "amounts"

WALK = """
var x: 0..4 = 1
terminal when x == 0 cost 7 as ruin count 1 as falls
terminal when x == 4 count 2 as falls
action slow { cost 1 as effort; count x as height; x' ~ {x + 1: 0.6, x - 1: 0.4} }
action fast {
    n ~ poisson(1.5)
    cost 2 * n as effort
    if n > 3 { count n as falls; terminate }
    x' = min(x + n, 4)
}
after { cost 0.5 * (x' > x) as toll }
policy coin = {slow: 0.7, fast: 0.3}
"""
TABLE = """
states 1, 2, 3
actions a, b
start 1
terminal 3 cost 5 as end count state as height
1, a -> 2 prob 0.5 cost 1 as effort count state as height
1, a -> 1 prob 0.5 count 2 as falls
1, b -> 3 cost 9 as effort
2, a -> 3 prob 0.25 cost 2 as effort count 1 as falls
2, a -> 3 prob 0.25 cost 2 as effort count 3 as falls
2, a -> 1 prob 0.5 count state as height
policy coin = if state == 1 then {a: 0.7, b: 0.3} else a
"""


def test_an_inventory_has_the_totals_of_its_stationary_distribution():
    solution = mdpc.solve(mdpc.load(CASES / "reorder.mdp"))
    expected = json.loads((CASES / "expected.json").read_text())[0]["fields"]
    answer = json.loads(solution.to_json())
    assert {f"totals.{n}": v for n, v in answer["totals"].items()} == pytest.approx(expected)
    assert max(answer["total_bounds"].values()) <= 1e-6


@pytest.mark.parametrize("summary", [False, True])
def test_a_cohort_has_its_published_totals(summary):
    totals = mdpc.solve(mdpc.load(CASES / "cohort.mdp"), summary=summary).totals
    assert (totals["drugs"], totals["life_years"]) == pytest.approx((13288.1934586, 7.991206646))


@pytest.mark.parametrize("text", [WALK, TABLE], ids=["rules", "table"])
@pytest.mark.parametrize(
    "criterion",
    ["discount 0.8", "discount 1", "horizon 3\nfinal cost 4 as left count step as falls"],
)
def test_totals_agree_with_simulation_and_the_paid_ones_add_up(text, criterion):
    model = mdpc.loads(f"{criterion}\n{text}")
    exact = mdpc.evaluate(model, "coin")
    played = mdpc.simulate(model, "coin", 20_000, seed=1)
    for name, total in exact.totals.items():
        allowed = 4 * played.total_standard_errors[name] + 1e-9
        assert played.totals[name] == pytest.approx(total, abs=allowed), name
    paid = [name for name in model.amounts if name not in ("falls", "height")]
    assert sum(exact.totals[name] for name in paid) == pytest.approx(exact.start_value)
    assert sum(played.amounts[name] for name in paid) == pytest.approx(played.returns)


@pytest.mark.parametrize(
    "text",
    [
        "var x: 0..1 = 0\naction a { count step * step as s; x' = 1 - x }",
        "states p\nactions a\np, a -> p count step * step as s",
    ],
)
def test_a_count_may_be_all_that_reads_step(text):
    assert mdpc.solve(mdpc.loads(f"horizon 4\n{text}")).totals == {"s": 0 + 1 + 4 + 9}


@pytest.mark.parametrize("discount", [0.5, 1 - 2**-20, 1])
def test_a_total_from_the_visits_is_within_its_bound(discount):
    model = mdpc.loads(
        "discount 1\nvar x: 0..2 = 0\nterminal when x == 2 reward 8\n"
        "action go { reward x; chance { 1/4 -> x' = x + 1; 1/8 -> terminate; else -> x' = 0 } }\n"
        "action stay { reward -3; chance { 1/8 -> terminate; else -> x' = x } }"
    )
    m, g = model.matrices(), Fraction(discount)
    # With a coin, V0 = -3/2 + g (3/4 V0 + 1/8 V1) and V1 = -1 + g (5/16 V0 + 7/16 V1 + 1).
    own, other = 1 - g * 3 / 4, 1 - g * 7 / 16
    exact = (g / 8 * (g - 1) - other * 3 / 2) / (own * other - g * g * 5 / 128)
    visits = discounted_visits(m, np.full(4, 0.5), discount, 1e4)
    value, bound = visits.total(m)
    assert abs(Fraction(value) - exact) <= bound < 1e-11
    assert visits.total(replace(m, R=0 * m.R, worth=0 * m.worth)) == (0, 0)
    assert discounted_visits(m, np.full(4, 0.5), discount, 1) is None


@pytest.mark.parametrize(("room", "is_exact"), [(100, True), (2100, False)])
def test_a_tiny_total_gets_multiprecision_only_with_few_states(room, is_exact, monkeypatch):
    """An M/M/1 queue is full for the share (1 - ρ) ρ ** K / (1 - ρ ** (K + 1)) of the time."""
    from mdpc.solvers import multiprecision

    load = 1e-50 ** (1 / room)
    text = f"""
        average
        var queue: 0..{room} = 0
        action serve {{
            cost queue per time
            count queue == {room} per time as full
            race {{ {load} -> queue' = min(queue + 1, {room}); 1 -> queue' = max(queue - 1, 0) }}
        }}"""
    solution = mdpc.solve(mdpc.loads(text), summary=True)
    if not is_exact:
        monkeypatch.setattr(multiprecision, "_Run", None)
    allowed = {"rel": 1e-6, "abs": 0} if is_exact else {"abs": 1e-12}
    assert solution.totals["full"] == pytest.approx((1 - load) * 1e-50, **allowed)


def test_a_count_is_not_paid_and_may_have_no_limit():
    solution = mdpc.solve(mdpc.loads("discount 1\naction a { count 1 as steps }"))
    assert (solution.start_value, solution.totals) == (0, {"steps": np.inf})


def test_the_new_keywords_may_still_be_names():
    model = mdpc.loads(
        "discount 0.5\nvar count: 0..1 = 1\nconst as = 3\n"
        "action a { count' = count; count count * as as count }"
    )
    assert mdpc.solve(model).totals == pytest.approx({"count": 6})


def test_names_survive_compiling_and_sweeping(tmp_path):
    mdpc.export(mdpc.loads(f"discount 0.8\n{TABLE}"), tmp_path / "m.npz")
    model = mdpc.load(tmp_path / "m.npz", discount=0)
    assert mdpc.solve(model).totals["falls"] == 1
    assert mdpc.sweep(model, {"discount": [0]}, jobs=1).column("totals.effort") == [0.5]


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("discount 1\naction a { count 1 }", "count 1 as NAME"),
        ("discount 1\nendless cost inf as x\naction a {}", "takes only"),
        ("discount 0.5\nvar x: 0..1 = 0\naction a { count 1 / x as y }", "zero"),
    ],
)
def test_mistakes(text, words):
    with pytest.raises(mdpc.SpecError, match=words):
        mdpc.check(mdpc.loads(text))


@pytest.mark.parametrize(
    ("expression", "mean"),
    [("x' - x", 0), ("x' > x", 1 / 3), ("n", 2 / 3), ("action == down", 2 / 3), ("x' * x", 2 / 3)],
)
def test_a_measure_reads_the_next_state_and_the_action(expression, mean):
    model = mdpc.loads(
        "average\nvar x: 0..2 = 0\n"
        "action up(n: 1..2) when x == 0 { x' = n }\naction down when x > 0 { x' = x - 1 }"
    )
    evaluation = mdpc.evaluate(model, "if x == 0 then up(2) else down")
    assert evaluation.measure(expression).mean == pytest.approx(mean)


@pytest.mark.parametrize("criterion", ["discount 1", "horizon 200"])
def test_a_measure_of_transitions_in_a_table_adds_up_over_an_episode(criterion):
    measured = mdpc.evaluate(mdpc.loads(f"{criterion}\n{TABLE}"), "a").measure("state' == 2")
    assert (measured.total, measured.at_end) == (pytest.approx(2), None)


@pytest.mark.parametrize("path", sorted(CASES.glob("*.mdp")), ids=lambda path: path.stem)
def test_the_formatter_restores_the_layout(path):
    text = path.read_text()
    assert mdpc.format(text.replace(" as ", "  as   ").replace("    ", "  ")) == text


def test_an_editor_finds_where_an_amount_is_named():
    text = "discount 1\naction a { count 1 as trips }\nsubject to trips <= 2"
    document = Document(Source("a.mdp", text))
    word = document.word_at(text.rindex("trips"))
    assert document.hover(word) == "trips  # named amount"
    assert document.definition(word).start == text.index("trips")
    assert "trips" in document.completions(len(text))


def test_a_long_table_may_have_names_among_its_plain_rows():
    rows = [
        f"{s}, a -> {s + 1} cost 1" + " as fuel count 2 as c" * (s % 100 == 0) for s in range(2000)
    ]
    head = (
        f"discount 1\nstates {', '.join(map(str, range(2001)))}\nactions a\nstart 0\nterminal 2000"
    )
    solution = mdpc.solve(mdpc.loads(mdpc.format("\n".join([head, *rows]))))
    assert solution.totals == pytest.approx({"fuel": 20, "c": 40})
