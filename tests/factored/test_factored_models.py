"""Models that factor, from the text to each command's answer."""

import json
from pathlib import Path
from unittest import mock

import numpy as np
import pytest

import mdpc
from benchmarks import by_hand
from mdpc.codegen.abi import Workspace
from mdpc.model import counting, memory

MODELS = Path(by_hand.__file__).parent / "models"
SMALL = {
    "perishable_pipeline": {"life": 2},
    "lost_sales": {"lead": 3, "room": 20},
    "ring": {"n": 7},
    "household": {"points": 40, "levels": 5},
    "three_lots": {"room": 5, "most": 2},
    "two_products": {"life": 2, "most_a": 4, "most_b": 2},
    "building_sites": {"sites": 3, "size": 6},
    "dual_sourcing": {"lead": 3, "most": 4, "low": -5, "high": 8},
    "fleet": {"vans": 3, "worst": 3},
    "network_fares": {"steps": 6, "seats": 2},
}
SHOP = """
const room = 6
var a: 0..room = 0
var b: 0..room = 0
action order(n: 0..room - a, m: 0..2) when b + m <= room {
    x ~ poisson(2)
    y ~ binomial(3, 0.4)
    a' = max(a + n - x, 0)
    b' = max(b + m - y, 0)
    reward 3 * min(x, a + n) + 2 * min(y, b + m) as sales
    reward -n - m - 0.1 * a'
    count n + m as ordered
}
policy mixed = if a < 3 then {order(2, 0): 0.75, order(0, 0): 0.25} else order(0, 0)
"""
CRITERIA = [
    "discount 0.9",
    "average",
    "horizon 4\nfinal reward a",
    "discount 1\nterminal when a == 1 reward 5\nafter { chance { 0.1 -> terminate; else -> {} } }",
]


def both(text):
    return [mdpc.loads(text, operator=operator) for operator in ("stored", "factored")]


def assert_alike(one, other):
    if isinstance(one, dict):
        ignored = {"error_bound", "start_bound", "bias_bound", "total_bounds", "diagnostics"}
        assert one.keys() == other.keys()
        for key in one.keys() - ignored:
            assert_alike(one[key], other[key])
    elif isinstance(one, list):
        for pair in zip(one, other, strict=True):
            assert_alike(*pair)
    else:
        assert one == (pytest.approx(other, abs=5e-6) if isinstance(one, float) else other)


@pytest.mark.parametrize("name", SMALL)
def test_values_are_those_of_a_program_written_by_hand(name):
    model = mdpc.load(MODELS / f"{name}.mdp", SMALL[name], operator="factored")
    solution = mdpc.solve(model, summary=True)
    assert solution.result.is_factored
    assert solution.error_bound <= 1e-6
    expected = getattr(by_hand, name)(**SMALL[name])
    assert solution.start_value == pytest.approx(expected, abs=solution.error_bound + 1e-6)


@pytest.mark.parametrize("criterion", CRITERIA)
def test_reports_are_those_of_stored_matrices(criterion):
    def reports(model):
        yield mdpc.solve(model).to_json(q=True, where="b == 2")
        yield mdpc.explain(model, "a == 2 and b == 1").to_json()
        for policy in ("mixed", "random"):
            yield mdpc.evaluate(model, policy).to_json(measures=["a + b"], where="b == 0")

    stored, factored = both(criterion + SHOP)
    for one, other in zip(reports(stored), reports(factored), strict=True):
        assert_alike(json.loads(one), json.loads(other))
    assert factored.factored._latest is None  # no matrices were built


def test_the_matrices_are_built_on_request_in_the_order_of_the_states():
    stored, factored = both("discount 0.9" + SHOP)
    places = factored.find(stored.states)
    for model, order in ((stored, np.arange(len(places))), (factored, places)):
        matrices, solution = model.matrices(), mdpc.solve(model)
        q = matrices.R + 0.9 * matrices.P @ solution.values
        np.testing.assert_allclose(q, solution.q_values(), atol=1e-9)
        np.testing.assert_allclose(solution.values[order], mdpc.solve(stored).values, atol=2e-6)


@pytest.mark.parametrize(
    "body",
    [
        "s ~ poisson(3); a' = max(a + n - s, 0); t ~ poisson(2); b' = max(b + n - t, 0)",
        "s ~ poisson(3); t ~ poisson(2); a' = max(a - s + n, 0); b' = max(n + (b - t), 0)",
        "let left = [a + n, b + n]\n"
        "for i in 0..1 { s ~ poisson(3 - i); left[i] = less(left[i], s) }\n"
        "a' = left[0]; b' = left[1]",
        "a' = a + n; b' = b + n\n"
        "chance { 0.5 -> { s ~ poisson(3); a' = less(a', s) }; else -> {} } }\n"
        "after { t ~ poisson(2); b' = less(b', t)",
    ],
)
def test_the_post_decision_state_is_found_however_it_is_written(body):
    text = (
        "discount 0.9\nvar a: 0..60 = 0\nvar b: 0..60 = 0\ndef less(x, y) = max(x - y, 0)\n"
        f"action buy(n: 0..40) when max(a, b) + n <= 60 {{ reward a - n\n{body} }}"
    )
    structure = mdpc.check(mdpc.loads(text, operator="factored")).structure
    assert "in 2 stages, for 10,201 post-decision states" in structure[1]


@pytest.mark.parametrize(
    "head", ["while age < 2 and unmet > 0 {", "while age < 2 { if unmet == 0 { break }"]
)
def test_a_loop_that_counts_its_rounds_and_may_end_early_is_unrolled(head):
    text = (MODELS / "perishable_pipeline.mdp").read_text()
    text = (
        text[: text.index("    for age")]
        + f"""
        let left = stock
        let age = 0
        {head}
            let sold = min(unmet, left[age])
            left[age] = left[age] - sold
            unmet = unmet - sold
            age = age + 1
        }}
        stock' = [left[1], coming]
        coming' = n
        cost 3 * n + 5 * unmet + 7 * left[0] + left[1]
    }}"""
    )
    solution = mdpc.solve(mdpc.loads(text, {"life": 2}, operator="factored"))
    assert solution.start_value == pytest.approx(by_hand.perishable_pipeline(life=2), abs=2e-6)


def test_declarations_share_the_draws_of_after():
    model = mdpc.load(MODELS / "fleet.mdp", {"vans": 3}, operator="factored")
    assert mdpc.check(model).structure[1].startswith("`wait`, `overhaul` has 2,048 state-action")


def test_a_large_model_is_factored_unasked_and_a_small_one_is_not():
    large, small = (mdpc.load(MODELS / "ring.mdp", {"n": n}) for n in (12, 4))
    assert (mdpc.check(large).operator, mdpc.check(small).operator) == ("factored", "stored")
    assert len(large.states) == 2**12 - 1
    assert "analysis" not in vars(small.selector)


def test_a_fault_comes_with_a_shortest_path():
    text = (
        "discount 0.9\nvar x: 0..9 = 0\nvar y: 0..5 = 0\n"
        "action go(n: 1..2) { x' ~ uniform(x..x + n); y' ~ uniform(0..5) }"
    )
    with pytest.raises(mdpc.SpecError, match="`x'` ends up as 10") as raised:
        mdpc.solve(mdpc.loads(text, operator="factored"))
    notes = raised.value.diagnostics[0].notes
    assert notes[0].startswith("state:  x=8")
    assert notes[-1].count("--go(2)-->") == 4


def test_what_does_not_factor_says_why():
    loop = "while true { d ~ uniform(0..1)\nif d == 1 { break } }"
    text = f"discount 0.9\nvar x: 0..3 = 0\naction a {{ {loop} }}"
    with pytest.raises(mdpc.SpecError, match=r"cannot be factored, because a `while` loop"):
        mdpc.solve(mdpc.loads(text, operator="factored"))


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        ("discount 1\naction stay {}\naction go { reward 1; terminate }", "may never end"),
        ("discount 1\nvar x: 0..1\naction a { cost 1; if x == 0 { terminate } }", "may never end"),
        ("average\nvar x: 0..1\naction stay { reward x }", "differ from state to state"),
    ],
)
def test_a_criterion_that_needs_the_graph_is_refused(text, reason):
    with pytest.raises(mdpc.SpecError, match=reason):
        mdpc.solve(mdpc.loads(text, operator="factored"))


def test_stored_matrices_take_over_where_they_fit():
    model = mdpc.loads("discount 0.9" + SHOP, operator="factored")
    model.explore()
    model.operator = "auto"  # as if it had been large enough to be chosen
    factored, stored = mdpc.solve(model), mdpc.solve(model, "policy-iteration")
    assert (factored.result.is_factored, stored.result.is_factored) == (True, False)
    np.testing.assert_allclose(factored.values, stored.values, atol=2e-6)


def test_a_model_too_large_for_both_is_refused_with_the_estimate(monkeypatch):
    monkeypatch.setattr(memory, "free_memory", lambda: 10**9)
    text = (
        "discount 0.9\nvar x[3]: 0..9999 = 0\naction a { for i in 0..2 { x'[i] ~ uniform(0..49) } }"
    )
    with pytest.raises(mdpc.SpecError, match=r"transitions, which would take(.|\n)*valuations"):
        mdpc.solve(mdpc.loads(text))


def test_states_with_few_successors_are_counted_and_not_stored(monkeypatch):
    monkeypatch.setattr(memory, "free_memory", lambda: 10**8)
    text = (
        "discount 0.9\nvar x: 0..999_999 = 0\nvar y: 0..9_999 = 0\n"
        "action east { x' = min(x + 1, 999_999) }\naction north { y' = min(y + 1, 9_999) }"
    )
    with pytest.raises(mdpc.SpecError, match=r"the 735,295 states found so far"):  # of 136 bytes
        mdpc.check(mdpc.loads(text))


@pytest.mark.parametrize("wide", ["", "var z[3]: 0..999_999_999 = 7"])
@pytest.mark.parametrize(("criterion", "states"), [("discount 0.9", 900), ("horizon 9", 55)])
def test_no_more_states_are_counted_than_can_be_reached(criterion, states, wide):
    model = mdpc.loads(
        f"{criterion}\n{wide}\nvar x: 0..999 = 0\nvar y: 0..999 = 0\n"
        "action east { x' = (x + 1) % 30 }\naction north { y' = (y + 1) % 30 }"
    )
    starts, _ = model.starts(1)
    assert counting.reaches(model._native, starts, states // 2)
    assert not counting.reaches(model._native, starts, states + 1)


def test_a_huge_row_is_not_built_to_choose_the_operator(monkeypatch):
    monkeypatch.setattr(
        Workspace, "grow", mock.create_autospec(Workspace.grow, side_effect=Workspace.grow)
    )
    model = mdpc.load(MODELS / "fleet.mdp", {"vans": 6, "worst": 8})
    assert model.factored
    assert max(len(call.args[0].outcomes) for call in Workspace.grow.call_args_list) < 9**6


def test_a_huge_first_row_alone_does_not_make_a_model_factored():
    text = (
        "discount 0.9\nvar x: 0..999 = 0\nvar y: 0..199 = 0\nvar dealt: bool = false\n"
        "action deal when not dealt { x' ~ uniform(0..999); y' ~ uniform(0..199); dealt' = true }\n"
        "action rest when dealt { reward x }"
    )
    assert mdpc.check(mdpc.loads(text)).operator == "stored"


@pytest.mark.parametrize(("waiting", "counts_steps"), [(1, False), (1e-9, True)])
def test_costs_bound_the_length_of_an_episode(waiting, counts_steps):
    """Each of 5 stages takes 4 attempts on average, or 10 if they are made slowly."""
    text = (
        "discount 1\nvar x: 0..6 = 6\nterminal when x == 0\n"
        f"action begin when x == 6 {{ cost {waiting}; x' = 5 }}\n"
        "action try(p: [0.1, 0.25]) when x < 6 { cost 3; ok ~ bernoulli(p); x' = x - ok }\n"
    )
    text += "action idle { cost 1 }" * (not counts_steps)  # a policy that never ends
    solution = mdpc.solve(mdpc.loads(text, operator="factored"))
    assert abs(solution.start_value - (60 + waiting)) <= solution.error_bound <= 1e-6
    assert any("length of an episode" in line for line in solution.route) == counts_steps


def test_the_grid_of_a_real_model_is_factored_where_that_is_cheaper():
    """Two linear-quadratic regulators, of which one has no control."""
    text = """
        discount 0.9
        var x: real(-6, 6) grid 61 = 1
        var y: real(-6, 6) grid 61 = -2
        action steer(u: real(-3, 3) grid 61) {
            cost x * x + y * y + u * u
            a ~ normal(0, 0.5)
            b ~ normal(0, 0.4)
            x' = clamp(0.9 * x + u + a, -6, 6)
            y' = clamp(0.5 * y + b, -6, 6)
        }"""
    p = max(np.roots([0.9, 1 - 0.9 - 0.9 * 0.81, -1]))  # Riccati's equation
    q = 1 / (1 - 0.9 * 0.25)
    solution = mdpc.solve(mdpc.loads(text), tolerance=0.1)
    assert solution.on_grid.result.is_factored
    assert solution.start_value == pytest.approx(p + 4 * q + 9 * (0.25 * p + 0.16 * q), rel=0.02)


def test_a_learner_is_scored_without_matrices():
    model = mdpc.loads("discount 0.9" + SHOP, operator="factored")
    run = mdpc.learn(model, "q-learning", steps=20_000, seed=0)
    assert run.optimal_value == pytest.approx(
        mdpc.solve(both("discount 0.9" + SHOP)[0]).start_value
    )
    assert model.factored._latest is None


def test_the_bytes_do_not_depend_on_the_threads(monkeypatch):
    from mdpc.factored import family

    monkeypatch.setattr(family, "_WORTH_A_THREAD", 1)
    model, found = mdpc.load(MODELS / "ring.mdp", {"n": 9}, operator="factored"), set()
    for threads in (1, 3):
        monkeypatch.setattr(family, "cores", lambda threads=threads: threads)
        found.add(mdpc.solve(model).values.tobytes())
    assert len(found) == 1


BOOKING = """
    horizon 60
    var booked[4]: 0..3 = 0
    var waiting: 0..4 = 0
    action book(day: 0..3, n: 0..min(waiting, 3 - booked[day])) {
        cost (day + step) * n + 4 * (waiting - n)
        for i in 0..2 { booked'[i] ~ binomial(booked[i + 1] + n * (i + 1 == day), 0.9) }
        booked'[3] = 0
        arrivals ~ binomial(2, 0.7)
        waiting' = min(waiting - n + arrivals, 4)
    }"""


@pytest.mark.parametrize("threads", [1, 3, 16])
def test_threads_share_the_search_and_a_loop_that_begins_with_a_parameter(monkeypatch, threads):
    from mdpc.factored import family, schedule

    monkeypatch.setattr(family, "_WORTH_A_THREAD", 1)
    monkeypatch.setattr(family, "cores", lambda: threads)
    monkeypatch.setattr(schedule, "_CACHED", 8)
    monkeypatch.setattr(schedule, "_WIDE", 1)
    model, stored = (mdpc.loads(BOOKING, operator=each) for each in ("factored", "stored"))
    [own] = model.factored.operator._families
    assert own.leading and own._decisions.outer[0] != own.leading[0]
    assert any(product.period for product in own._products)
    for step in range(7):
        found, wanted = (set(m.states[m.stages.present(step), 0]) for m in (model, stored))
        assert found == wanted
    assert mdpc.solve(model).start_value == pytest.approx(mdpc.solve(stored).start_value, abs=1e-9)
