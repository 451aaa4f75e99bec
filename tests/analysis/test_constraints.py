import os
from pathlib import Path

import numpy as np
import pytest
from scipy.optimize import linprog

import mdpc
from mdpc.analysis.randomised.pricing import Pricing

CASES = Path(__file__).parents[1] / "cases" / "amounts"
SEEDS = range(int(os.environ.get("MDPC_SEEDS", "3")))
N, A, HORIZON = 6, 3, 4
CRITERIA = {
    "discounted": "discount 0.9",
    "total": "discount 1",
    "horizon": f"horizon {HORIZON}",
    "average": "average",
    "multichain": "average",
}


def random_model(seed, kind):
    """The text, the probabilities P[s, a, t], and the reward and three amounts as [k, s, a]."""
    rng = np.random.default_rng([seed, list(CRITERIA).index(kind)])
    counts = np.zeros((N, A, N + 1))
    for pair in counts.reshape(-1, N + 1):
        pair[rng.choice(N, 2, replace=False)] = rng.integers(1, 5, 2)
    counts[:, :, N] = kind == "total"  # the terminal state
    counts[:, :, 0] += kind == "average"
    if kind == "multichain":
        for first in (2, 4):
            counts[first : first + 2] = 0
            counts[first : first + 2, :, first : first + 2] = rng.integers(0, 3, (2, A, 2))
            counts[first, :, first + 1] += counts[first].sum(axis=1) == 0
            counts[first + 1, :, first] += counts[first + 1].sum(axis=1) == 0
    amounts = rng.integers(-3, 10, (4, N, A))
    sense = rng.choice(["reward", "cost"])
    lines = [CRITERIA[kind], f"states {', '.join(map(str, range(N + 1)))}", "actions 0, 1, 2"]
    lines += ["start 0 prob 0.5", "start 1 prob 0.5", f"terminal {N}"]
    for s, a, t in np.argwhere(counts):
        named = " ".join(f"count {amounts[k, s, a]} as c{k}" for k in (1, 2, 3))
        paid = amounts[0, s, a] * (1 if sense == "reward" else -1)
        chance = f"{counts[s, a, t]}/{counts[s, a].sum()}"
        lines.append(f"{s}, {a} -> {t} prob {chance} {sense} {paid} {named}")
    chances = (counts / counts.sum(axis=2, keepdims=True))[:, :, :N]
    return "\n".join(lines), chances, amounts


def linear_program(kind, chances, amounts, limits, aim=(1, 0, 0, 0)):
    """Over occupation measures (Puterman, sections 6.9 and 9.3)."""
    own, onward = np.repeat(np.eye(N), A, axis=1), chances.reshape(-1, N).T
    start, totals = np.array([0.5, 0.5, 0, 0, 0, 0]), amounts.reshape(4, -1)
    if kind == "horizon":
        flow = np.kron(np.eye(HORIZON), own) - np.kron(np.eye(HORIZON, k=-1), onward)
        start, totals = np.pad(start, (0, N * (HORIZON - 1))), np.tile(totals, HORIZON)
    elif CRITERIA[kind] == "average":
        flow = np.block([[own - onward, 0 * own], [own, own - onward]])
        start, totals = np.pad(start, (N, 0)), np.hstack([totals, 0 * totals])
    else:
        flow = own - (0.9 if kind == "discounted" else 1) * onward
    return linprog(-(aim @ totals), totals[1 : 1 + len(limits)], limits, flow, start)


@pytest.mark.parametrize("kind", CRITERIA)
@pytest.mark.parametrize("seed", SEEDS)
def test_the_optimum_is_the_linear_programs_and_the_printed_policy_attains_it(seed, kind, tmp_path):
    text, chances, amounts = random_model(seed, kind)
    free = list(mdpc.solve(mdpc.loads(text)).totals.values())[: 1 + seed % 3]
    limits = [round(total - 0.1237 * (0.1 + abs(total)) * (1 + seed % 4), 4) for total in free]
    model = mdpc.loads(text, subject_to=[f"c{k} <= {x}" for k, x in enumerate(limits, 1)])
    expected = linear_program(kind, chances, amounts, limits)
    if not expected.success:
        with pytest.raises(mdpc.SpecError, match="no policy meets"):
            mdpc.solve(model)
        return
    best = expected.fun if model.minimise else -expected.fun
    try:
        solution = mdpc.solve(model)
    except mdpc.SpecError as fault:
        assert kind == "multichain"
        (note,) = fault.diagnostics[0].notes
        assert float(note.split(", ")[1]) == pytest.approx(best, abs=1e-4)
        return
    assert abs(solution.start_value - best) <= solution.error_bound + 1e-9 <= 1e-6
    prices = [each.price for each in solution.constraints]
    assert prices == pytest.approx(-expected.ineqlin.marginals, abs=1e-6)
    solution.save(path := tmp_path / ("p.json" if seed % 2 else "p.csv"))
    printed = mdpc.evaluate(model, path)
    assert printed.start_value == pytest.approx(best, abs=1e-6)
    assert min(each.slack for each in printed.constraints) >= -1e-9


@pytest.mark.parametrize("kind", CRITERIA)
def test_the_frontier_is_the_linear_programs_at_every_price(kind):
    text, chances, amounts = random_model(0, kind)
    model = mdpc.loads(text, subject_to=["c2 <= -1000", "c1 <= 1000"])
    found = mdpc.frontier(model, "c2")
    values = -found.values if model.minimise else found.values
    for price in (-50, -1, -0.3, 0, 0.2, 0.7, 3):
        expected = linear_program(kind, chances, amounts, [1000], np.array([1, 0, price, 0]))
        assert max(values + price * found.totals) == pytest.approx(-expected.fun)


def test_a_coin_meets_the_limit(cli):
    answer = cli("solve", CASES / "shortcut.mdp", "--format", "json").json
    assert answer["rows"][0]["probabilities"] == pytest.approx({"ford": 0.25, "bridge": 0.75})
    assert (answer["start_value"], answer["constraints"][0]["price"]) == pytest.approx((7, 40))


def test_even_a_summary_says_where_the_policy_draws(cli):
    told = "the policy draws its action in 1 state\n  bank  ford 0.25, bridge 0.75\n"
    assert cli("solve", CASES / "shortcut.mdp", "--summary").out.endswith(told)


@pytest.mark.parametrize(
    ("limits", "value", "prices"),
    [
        (["accidents <= 0"], 9, [0, 40]),
        (["accidents >= 0.02", "0.02 >= accidents"], 8.2, [0, 0, 40]),
        (["-(2 * accidents - 0.1) / 4 >= +0.02"], 8.6, [0, 80]),
    ],
)
def test_limits_at_the_edge_of_what_is_feasible(limits, value, prices):
    solution = mdpc.solve(mdpc.load(CASES / "shortcut.mdp", subject_to=limits))
    assert solution.start_value == pytest.approx(value)
    assert [each.price for each in solution.constraints] == pytest.approx(prices)


def test_a_tiny_risk_keeps_its_digits():
    solution = mdpc.solve(mdpc.load(CASES / "shortcut.mdp", subject_to="accidents <= 1e-12"))
    assert solution.totals["accidents"] == pytest.approx(1e-12, rel=1e-6, abs=0)


def test_waiting_for_ever_does_not_meet_a_limit():
    text = (
        (CASES / "shortcut.mdp").read_text().replace("-> across          cost 9", "-> bank cost 1")
    )
    with pytest.raises(mdpc.SpecError, match="infinite total"):
        mdpc.solve(mdpc.loads(text))


def test_a_constraint_may_read_step_and_the_final_state():
    # Each coin is worth its step, and half a coin may be kept on average.
    model = mdpc.loads(
        "horizon 3\nvar kept: 0..3 = 0\nfinal count kept as held\nsubject to held <= 1.5\n"
        "action keep { kept' = kept + 1; reward 1 + step }\naction leave {}"
    )
    solution = mdpc.solve(model, summary=True)
    assert (solution.start_value, solution.constraints[0].price) == pytest.approx((3 + 2 / 2, 2))


def test_the_matrices_of_all_steps_are_kept_only_if_they_fit(monkeypatch):
    """The five best of the eight steps pay 3 + 4 + 5 + 6 + 7."""
    from mdpc.model import explorer, memory, stages

    text = """
        horizon 8
        action work { reward step; count 1 as days }
        action rest {}
        subject to days <= 5"""
    build, built = explorer.Explorer.expand_steps, []
    monkeypatch.setattr(stages, "BLOCK_SIZE", 16)
    monkeypatch.setattr(explorer.Explorer, "expand_steps", lambda *a: built.append(1) or build(*a))

    def blocks_built():
        built.clear()
        model = mdpc.loads(text)
        assert mdpc.solve(model).start_value == pytest.approx(25)
        assert not model.stages._kept
        return len(built)

    with_room = blocks_built()
    monkeypatch.setattr(memory, "spare_memory", lambda: 0)
    assert blocks_built() > 3 * with_room


def test_a_large_model_has_a_small_gap_and_simulates_to_its_totals():
    model = mdpc.loads(
        "discount 0.95\nvar x: 0..199 = 100\nvar y: 0..199 = 100\nsubject to fuel <= 4\n"
        "action drift { x' ~ uniform(max(x - 1, 0)..min(x + 1, 199)); y' = min(y + 1, 199) }\n"
        "action push { count 1 + x / 99 as fuel; y' ~ uniform(max(y - 2, 0)..y) }\n"
        "after { cost y * y / 1000 + sqrt(x) }"
    )
    solution = mdpc.solve(model)
    assert solution.error_bound <= 1e-6
    played = mdpc.simulate(model, solution, 2000)
    assert played.totals["fuel"] == pytest.approx(
        4, abs=4 * played.total_standard_errors["fuel"] + 1e-4
    )


QUEUES = """
discount 0.5
var a: 0..39 = 0
var b: 0..9 = 0
terminal when b == 9 cost 30 as spoilt
action serve(fast: bool) {
    cost a + 3 * b as waiting
    count fast * (1 + a / 7) as effort
    chance {
        0.15 -> a' = min(a + 1, 39)
        0.1 + 0.6 * fast -> a' = max(a - 1, 0)
        0.1 - 0.05 * fast -> b' = b + 1
        else -> b' = max(b - 1, 0)
    }
}
"""


@pytest.mark.parametrize("most", [0.02, 0.5])
def test_a_search_in_the_envelope_ends_at_the_linear_programs_optimum(most, monkeypatch):
    monkeypatch.setattr("mdpc.analysis.totals.FEW_STATES", 0)
    found, search = [], Pricing._in_envelope
    monkeypatch.setattr(Pricing, "_in_envelope", lambda *a: found.append(search(*a)) or found[-1])
    model = mdpc.loads(QUEUES, subject_to=f"effort <= {most}")
    solution, m = mdpc.solve(model), model.matrices()
    assert any(found)
    effort = m.a_indices * (1 + model.layout.columns(model.states)["a"][m.s_indices] / 7)
    flow = (np.eye(m.n_states)[m.s_indices] - 0.5 * m.P)[:, ~m.terminal].T
    costs, options = m.R + 0.5 * m.P @ m.worth, {"primal_feasibility_tolerance": 1e-10}
    expected = linprog(costs, [effort], [most], flow, m.start[~m.terminal], options=options)
    assert solution.start_value == pytest.approx(expected.fun, abs=1e-6)
    assert solution.totals["effort"] == pytest.approx(most, abs=1e-6)


def test_a_policy_that_breaks_a_constraint_has_no_gap(cli):
    done = cli("evaluate", CASES / "shortcut.mdp", "--policy", "ford")
    assert "misses `accidents <= 0.05` by 0.15" in done.err
    assert "gap" not in done.out


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("filled >= 6", "the best has filled = 5, and misses it by 1"),
        ("filled / wanted >= 0.9", "multiply through"),
        ("filled * wanted >= 0.9", "not linear"),
        ("max(filled, 1) >= 0.9", "not linear"),
        ("filed >= 4", "did you mean `filled`"),
        ("net >= 4", "count net as NAME"),
        ("filled == 4", "one comparison"),
        ("1 <= 2", "reads no named amount"),
        ("filled / 0 <= 2", "division by zero"),
    ],
)
def test_mistakes(cli, text, words):
    done = cli("solve", CASES / "reorder.mdp", "--subject-to", text)
    assert (done.status, words in done.err) == (1, True), done.err


def test_what_cannot_keep_to_a_constraint_refuses_it(cli):
    spec = CASES / "shortcut.mdp"
    assert "cannot keep to" in cli("learn", spec).err
    assert "no constraints" in cli("compile", spec, "-o", "m.drn").err
    assert "without constraints" in cli("solve", spec, "--rule").err
    assert "cannot go with" in cli("solve", spec, "--temperature", 1).err
    assert "real quantities" in cli("solve", "specs/growth.mdp", "--temperature", 1).err
    cli("compile", spec, "-o", "m.npz", "--subject-to", "accidents <= 0")
    assert cli("solve", "m.npz", "--format", "json").json["start_value"] == pytest.approx(9)
