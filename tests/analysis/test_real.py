"""Real models on grids. Expected values are closed forms, or simulations of the real model."""

import json
import math
import pickle
import re
from pathlib import Path

import numpy as np
import pytest
from scipy import stats

import mdpc
from benchmarks.closed_forms import known_model
from mdpc import limits

SPECS = Path(__file__).parents[2] / "specs"
NORMAL = stats.norm(0.5, 2)

REGULATOR = """
discount 0.9
var x: real(-10, 10) = 2
action steer(u: real(-5, 5)) {
    noise ~ normal(0, 0.5)
    x' = clamp(x + u + noise, -10, 10)
    cost x ** 2 as distance
    cost 2 * u ** 2 as effort
}
"""
# The root of Riccati's equation p = 1 + 0.9 p - (0.9 p) ** 2 / (2 + 0.9 p).
P = (0.7 + math.sqrt(0.49 + 7.2)) / 1.8
GAIN = 0.9 * P / (2 + 0.9 * P)


def squares_under(gain):
    """The discounted total of x ** 2 under u = -gain * x."""
    return (4 + 9 * 0.25) / (1 - 0.9 * (1 - gain) ** 2)


@pytest.fixture(scope="module")
def regulator():
    return mdpc.solve(mdpc.loads(REGULATOR))


def assert_covers(result, value, within=1e-3):
    assert abs(result.start_value - value) <= result.error_estimate <= within * abs(value)


@pytest.mark.parametrize("seed", [2, 6, 8, 9, 1054])
def test_the_estimate_covers_a_closed_form(seed):
    known = known_model(seed)
    assert_covers(mdpc.solve(mdpc.loads(known.text)), known.value)


def test_the_result_claims_no_proof(regulator):
    assert_covers(regulator, 6.25 * P)
    answer = json.loads(regulator.to_json(summary=True))
    assert answer["error_bound"] is None
    assert answer["grid"]["x"] == regulator.grid["x"].tolist()
    printed = re.search(r"start value +(12\.\d{2,3}) \(approximate\)", repr(regulator))[1]
    assert abs(float(printed) - 6.25 * P) <= regulator.error_estimate


def test_the_policy_acts_between_the_points_of_both_grids(regulator):
    action = regulator.act(x=1.2345)
    assert action.arguments["u"] == pytest.approx(-GAIN * 1.2345, abs=3e-3)
    assert str(action).startswith("steer(-0.5")
    assert regulator.value(x=1.2345) == pytest.approx(P * (1.2345**2 + 2.25), rel=1e-3)
    env = regulator.model.env()
    taken = regulator.act(env.reset(seed=0)[0])
    assert env.action_space.contains(taken)
    assert taken[0] == pytest.approx(-GAIN * 2, abs=3e-3)
    assert pickle.loads(pickle.dumps(regulator)).act(x=1.2345) == action


@pytest.mark.parametrize(
    ("arguments", "words"),
    [({"x": 11}, "cannot be 11"), ({"y": 1}, "no variable `y`"), ({}, "every variable"),
     ({"x": "a"}, "cannot be 'a'"), ({"x": 1, "step": 2}, "no horizon")],
)  # fmt: skip
def test_a_state_that_is_none_is_refused(regulator, arguments, words):
    with pytest.raises(mdpc.SpecError, match=words):
        regulator.act(**arguments)


def test_totals(regulator):
    squares = squares_under(GAIN)
    expected = {"distance": squares, "effort": 2 * GAIN**2 * squares}
    assert regulator.totals == pytest.approx(expected, rel=1e-2)


@pytest.mark.parametrize("name", ["policy.csv", "policy.json"])
def test_a_policy_file_acts_as_the_solution_did(regulator, tmp_path, name):
    regulator.save(tmp_path / name)
    runs = [mdpc.simulate(regulator.model, p, 3) for p in (regulator, tmp_path / name)]
    assert runs[1].returns == pytest.approx(runs[0].returns, rel=2e-3)


def test_written_and_random_policies_and_the_solved_one_are_evaluated(regulator):
    model = regulator.model
    written = mdpc.evaluate(model, "steer(-0.3 * x)")
    assert_covers(written, (1 + 2 * 0.09) * squares_under(0.3))
    written.optimum = regulator
    assert re.search(r"gap +1\.1.*x +value\n", repr(written), re.S)
    assert_covers(mdpc.evaluate(model, regulator), 6.25 * P)
    choice = """
        discount 1
        action flat when false { reward 100; terminate }
        action pay(n: 1..2, u: real(0, 3)) { reward n * u ** 2; terminate }
        action stop { reward 6; terminate }
    """
    assert mdpc.evaluate(mdpc.loads(choice), "random").start_value == pytest.approx(5)
    with pytest.raises(mdpc.SpecError, match="not available"):
        mdpc.evaluate(model, "steer(3 * x)")


def test_the_printed_gap_covers_the_true_one():
    model = mdpc.loads("""discount 0.9; var w: real(0.01, 10) = 1
        action eat(c: real(0.01 * w, 0.99 * w)) {
            z ~ lognormal(0, 0.1); w' = clamp(z * (w - c) ** 0.4, 0.01, 10); reward log(c)
        }""")
    # In Brock and Mirman's model, saving the share s is worth this, and 0.36 is optimal.
    best, half = (10 * (math.log(1 - s) + 0.36 / 0.64 * math.log(s)) for s in (0.36, 0.5))
    heading = "\n".join(mdpc.evaluate(model, "eat(w / 2)").report().heading)
    gap, error = map(float, re.search(r"gap +(\S+) ± (\S+)", heading).groups())
    assert abs(gap - (best - half)) <= error


def test_the_average_criterion():
    # Riccati's equation without a discount has the root 2.
    assert_covers(mdpc.solve(mdpc.loads(REGULATOR, average=True)), 2 * 0.25, within=3e-3)


@pytest.mark.parametrize("method", ["value-iteration", "policy-iteration"])
def test_each_method(method):
    assert_covers(mdpc.solve(mdpc.load(SPECS / "job_search.mdp"), method), 1381.484693671)


def test_an_option_is_exercised_by_the_step():
    solution = mdpc.solve(mdpc.load(SPECS / "put_option.mdp"))
    assert_covers(solution, 4.4778111)
    assert [solution.act(price=36, step=t).name for t in (1, 48)] == ["hold", "exercise"]
    explained = mdpc.explain(solution.model, "price == 30.5 and step == 9", solution)
    taken = next(row for row in explained.rows() if row["taken"])
    assert (taken["action"], taken["q"]) == ("exercise", 9.5)


@pytest.mark.parametrize("operator", ["stored", "factored"])
def test_a_model_that_reads_the_step_is_solved_on_the_whole_grid_at_every_step(operator):
    """With logarithmic utility, the share that is eaten is that of the weights still to come."""
    text = """
        horizon 6
        var cake: real grid geomspace(0.001, 10, 150) = 10
        var rainy: bool = false
        action eat(share: real(0.2, 0.9)) {
            reward (1 + step) * log(share * cake)
            count rainy as rain
            cake' = cake - share * cake
            rainy' ~ bernoulli(0.5)
        }
        final reward 7 * log(cake)"""
    solution = mdpc.solve(mdpc.loads(text, operator=operator))
    action = solution.act(cake=10, rainy=True, step=4)
    assert action.arguments["share"] == pytest.approx(5 / (5 + 6 + 7), abs=0.02)
    assert solution.value(cake=10, rainy=True, step=5) == pytest.approx(
        6 * math.log(60 / 13) + 7 * math.log(70 / 13), rel=1e-3
    )
    assert solution.totals["rain"] == pytest.approx(2.5)


@pytest.mark.parametrize("operator", ["stored", "factored"])
def test_a_fault_at_a_point_that_a_later_step_cannot_have_does_not_count(operator):
    text = """
        horizon 4
        var x: real(0, 1) = 0.5
        action go when step == 0 or x > 0.4 {
            reward x
            x' = 0.5 + x / 2
            if step == 2 { terminate }
        }"""
    assert_covers(mdpc.solve(mdpc.loads(text, operator=operator)), 0.5 + 0.75 + 0.875)


@pytest.mark.parametrize("ruin", ["x < 1 / 7", "x <= 1 / 7", "1 / 7 >= x"])
def test_no_cell_is_interpolated_across_a_terminal_boundary(ruin):
    """With exponential steps of mean 1, it takes 1 + d steps to pass a distance d."""
    step = "loss ~ exponential(1); x' = max(x - loss, -0.7); reward 1"
    text = f"discount 1\nvar x: real(-0.7, 3) = 0.143\nterminal when {ruin}\naction go {{ {step} }}"
    solution = mdpc.solve(mdpc.loads(text))
    assert_covers(solution, 1 + 0.143 - 1 / 7)
    assert len(solution.grid["x"]) < 200


def test_a_threshold_is_found_beyond_the_loop_that_draws():
    loop = "let sum = 0.0; for i in 1..2 { w ~ normal(0.25, sqrt(2)); sum = sum + w }"
    text = f"horizon 1\naction go {{ {loop}; count sum > 0.7 as p; reward 1 }}"
    assert mdpc.solve(mdpc.loads(text)).totals["p"] == pytest.approx(NORMAL.sf(0.7), abs=5e-3)


def test_the_policy_does_not_stall_on_an_action_that_changes_nothing():
    """Bold play wins twice with probability 0.4 (Dubins and Savage). A stake of 0 ties with it."""
    text = """
        discount 1
        var x: real(0, 1) = 0.25
        terminal when x >= 1 reward 1
        terminal when x <= 0
        action bet(stake: real(0, min(x, 1 - x))) {
            chance { 0.4 -> x' = x + stake; else -> x' = x - stake }
        }"""
    solution = mdpc.solve(model := mdpc.loads(text))
    assert_covers(solution, 0.16, within=1e-2)
    returns = mdpc.simulate(model, solution, episodes=10_000, seed=0).returns
    assert returns.mean() == pytest.approx(0.16, abs=0.015)


def test_a_payment_that_jumps():
    bid = "rival ~ normal(50, 10); reward (70 - amount) * (rival < amount); terminate"
    amounts = np.linspace(40, 70, 100_001)
    best = ((70 - amounts) * stats.norm(50, 10).cdf(amounts)).max()
    model = mdpc.loads(f"discount 1\naction bid(amount: real(0, 90)) {{ {bid} }}")
    assert_covers(mdpc.solve(model), best)


def test_pricing_against_a_drawn_willingness_to_pay():
    """Gallego and van Ryzin's model: the best price is the mean plus the worth of a unit."""
    values = np.zeros(4)
    for _ in range(10):
        values[1:] += 2 * np.exp(-1 - np.diff(values) / 2)
    text = """
        horizon 10
        var left: 0..3 = 3
        terminal when left == 0
        action ask(price: real(0, 10)) {
            worth ~ exponential(0.5)
            if worth >= price { reward price; left' = left - 1 }
        }"""
    assert_covers(solution := mdpc.solve(model := mdpc.loads(text)), values[3])
    returns = mdpc.simulate(model, solution, episodes=400_000, seed=0).returns
    assert returns.mean() == pytest.approx(values[3], abs=4 * stats.sem(returns))


def test_the_paths_of_the_estimate_count_the_outcomes_that_merge(monkeypatch):
    """The cube hides the threshold, so the jump asks for more nodes than the budget has."""
    monkeypatch.setattr(limits, "GRID_OUTCOMES", 500_000)
    body = "w ~ uniform(real(0, 1)); reward p * (w ** 3 > p)"
    solution = mdpc.solve(mdpc.loads(f"discount 0.9\naction ask(p: real(0, 1)) {{ {body} }}"))
    assert_covers(solution, 10 * 27 / 64 / 4, within=0.2)
    residuals = solution.level.estimate.residuals
    assert solution.level.grid.nodes * 66 < residuals.least_work <= 2 * limits.GRID_OUTCOMES


@pytest.mark.parametrize(
    ("body", "probability"),
    [
        ("count w > x as p", NORMAL.sf(0.7)),
        ("count 3 - 2 * w + x >= 1 as p", NORMAL.cdf(1.35)),
        ("count (w - x) / 4 < 0.1 as p", NORMAL.cdf(1.1)),
        ("count 1 / exp(w) > x as p", NORMAL.cdf(-math.log(0.7))),
        ("count abs(w - 1) < x as p", NORMAL.cdf(1.7) - NORMAL.cdf(0.3)),
        ("count 0.70 < w and w < x + 0.01 as p", NORMAL.cdf(0.71) - NORMAL.cdf(0.7)),
        ("count w > 10 as p", NORMAL.sf(10)),
        ("count beyond(w + ends[1]) as p", NORMAL.sf(-1.3)),
        ("let y = if x > 1 then w else w - x; y = max(y, -5); count y > 0 as p", NORMAL.sf(0.7)),
        ("let y = w; if x < 1 { y = y + x }; count y > 0 as p", NORMAL.sf(-0.7)),
        ("let y = x; let z = y; y = y + 1; count w + y > z as p", NORMAL.sf(-1)),
        ("v ~ normal(0.5, 2); count max(v, w) < x as p", NORMAL.cdf(0.7) ** 2),
        ("if x > 1 { count w > 1 / (x - 0.7) as p }; count w > x as p", NORMAL.sf(0.7)),
        ("if x > 1 { count w > ends[k] as p }; count w > x as p", NORMAL.sf(0.7)),
        ("count w * (x - 0.7) > 1 or w > x as p", NORMAL.sf(0.7)),
    ],
)
def test_an_event_has_its_probability_however_few_the_nodes(body, probability):
    text = f"""
        horizon 1
        const ends = [1.0, 2.0]
        var x: real(0, 2) grid [0, 0.7] = 0.7
        var k: 0..5 = 5
        def beyond(y) = y > x
        action go {{ w ~ normal(0.5, 2); {body}; reward 1 + k }}"""
    assert mdpc.solve(mdpc.loads(text)).totals["p"] == pytest.approx(
        probability, rel=1e-3, abs=1e-7
    )


@pytest.mark.parametrize(
    ("written", "demand"),
    [("gamma(2.5, 0.2)", stats.gamma(2.5, scale=0.2)), ("beta(2, 3)", stats.beta(2, 3))],
)
def test_a_draw_with_tabulated_nodes(written, demand):
    model = mdpc.loads(f"discount 0\naction sell {{ d ~ {written}; reward min(d, 0.5) }}")
    assert_covers(mdpc.solve(model), demand.expect(lambda d: min(d, 0.5)))


def test_a_saver_consumes_more_with_more_wealth_even_where_the_start_does_not_lead():
    solution = mdpc.solve(
        mdpc.loads("""discount 0.95; var w: real(0.1, 30) = 5
            action eat(c: real(0, w)) {
                pay ~ uniform([0.6, 1, 1.4]); w' = min(1.03 * (w - c) + pay, 30); reward -1 / c
            }""")
    )
    assert (np.diff([solution.act(w=w).arguments["c"] for w in range(1, 31)]) > 0).all()


def test_a_borrowing_limit_is_not_taken_for_leaving_the_grid():
    body = "reward log(1 + a - kept); a' = kept"  # log(0) makes the grids begin just above 0
    text = f"discount 0.5\nvar a: real(0, 1) = 1\naction save(kept: real(0, 1)) {{ {body} }}"
    solution = mdpc.solve(mdpc.loads(text))
    assert_covers(solution, math.log(2))
    assert not solution.warnings


def test_terminal_when_sees_the_exact_state():
    text = """
        discount 0.5
        var x: real(0, 1) grid 2 = 0
        action go { x' = min(x + 0.3, 1) }
        terminal when x > 0.25 reward 10 * x
    """
    assert mdpc.solve(mdpc.loads(text)).start_value == pytest.approx(1.5)


@pytest.mark.parametrize(("paid", "sign"), [("reward", 1), ("cost", -1)])
def test_a_rollout_finds_what_lies_between_the_points(paid, sign):
    model = mdpc.loads(f"""
        discount 0.5
        var x: real(0, 10) grid 2 = 0
        action stop {{ {paid} {sign}; terminate }}
        action walk {{ {paid} {5 * sign} * (x == 1); x' = min(x + 1, 10) }}
    """)
    solution, walk_twice_and_stop = mdpc.solve(model), sign * (0.5 * 5 + 0.25)
    assert [solution.act(x=x).name for x in (0, 1, 2)] == ["walk", "walk", "stop"]
    assert solution.start_value == pytest.approx(walk_twice_and_stop)
    rows = mdpc.explain(model, "x == 0", solution).rows()
    assert [row["q"] for row in rows] == pytest.approx([sign, walk_twice_and_stop])


def test_finite_variables_beside_real_ones():
    text = """
        discount 0.5
        var open: bool = true
        var level: real(0, 4)
        action wait { reward level * open; open' ~ bernoulli(0.25); level' = level / 2 }
    """
    assert mdpc.solve(mdpc.loads(text)).start_value == pytest.approx(2 + 0.25 * 2 / 3)


def test_a_coarse_grid_does_not_pass_for_a_good_one():
    solution = mdpc.solve(mdpc.load(SPECS / "cartpole.mdp"))
    assert mdpc.simulate(solution.model, solution, 20, max_steps=500).truncated == 20
    assert abs(solution.start_value - 100) <= solution.error_estimate
    assert solution.error_estimate > 10
    assert "the given grid" in solution.warnings[0].message


def test_leaving_an_unbounded_variables_grid_is_named_and_raises_the_estimate():
    text = "discount 0.9\nvar x: real grid [0, 1, 2] = 0\naction go { reward x; x' = x + 1 }"
    solution = mdpc.solve(mdpc.loads(text))
    assert abs(solution.start_value - 90) <= solution.error_estimate
    assert "leaves the grid of `x`" in solution.warnings[0].message
    with pytest.raises(mdpc.SpecError, match="`x` is unbounded"):
        mdpc.solve(mdpc.loads(text.replace(" grid [0, 1, 2]", "")))


def test_only_faults_on_the_models_paths_count():
    def solved(move):
        body = f"reward log(x - 2); x' = {move}"
        return mdpc.solve(
            mdpc.loads(f"discount 0.5\nvar x: real(0, 8) = 5\naction go {{ {body} }}")
        )

    assert_covers(solved("5"), 2 * math.log(3))
    with pytest.raises(mdpc.SpecError, match=r"`x'` ends up as 9.*real\(0, 8\)"):
        solved("x + 4")
    eat = "discount 0\naction eat(c: real(0, 1)) { reward log(c) + 3 * log(1 - c) }"
    assert_covers(mdpc.solve(mdpc.loads(eat)), math.log(0.25) + 3 * math.log(0.75))


def test_a_compiled_file_has_the_grids_matrices_and_opens_as_the_real_model(tmp_path):
    model = mdpc.load(SPECS / "job_search.mdp", grid={"wage": 41})
    mdpc.export(model, tmp_path / "model.npz")
    with np.load(tmp_path / "model.npz") as arrays:
        assert json.loads(arrays["header"].item())["approximate"]
        assert 1 < arrays["shape"][1] <= 41
    again = mdpc.solve(mdpc.load(tmp_path / "model.npz"))
    assert (again.error_bound, len(again.grid["wage"])) == (None, 41)


def test_a_sweep_gives_estimates():
    for row in mdpc.sweep(SPECS / "growth.mdp", {"alpha": [0.3, 0.5]}, jobs=1).rows:
        saved = 0.96 * row["alpha"]
        value = (math.log(1 - saved) + saved * math.log(saved) / (1 - saved)) / 0.04
        assert abs(row["start_value"] - value) <= row["error_estimate"] < 0.05
        assert "error_bound" not in row


def test_pictures(regulator):
    values, amounts = mdpc.plot(regulator, where="abs(x) <= 2").axes
    x, u = amounts.lines[0].get_data()
    assert u == pytest.approx(-GAIN * x, abs=0.05)
    assert values.lines[0].get_ydata() == pytest.approx(P * (x**2 + 2.25), rel=2e-3)
    source = mdpc.render(regulator, around="x=9.5").source
    assert "x=4.5" in source
    assert source.count("action chosen") == 1


def test_the_random_policy_leaves_out_an_action_whose_second_parameter_has_no_value():
    model = mdpc.loads("""
        discount 0.5
        var x: real(0, 1) = 0.25
        action go(a: real(0, 1), b: real(0.5, x)) { reward 5 }
        action stay { reward 1 }
    """)
    assert mdpc.evaluate(model, "random").start_value == pytest.approx(1 / (1 - 0.5))
