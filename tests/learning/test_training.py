import numpy as np
import pytest

import mdpc
from mdpc.learning.settings import METHODS

CONTROL = [name for name, method in METHODS.items() if method.family in ("control", "gradient")]
HUGE = """
discount 0.9
var xs[12]: 0..9 = 0
action bump(i: 0..11) { xs'[i] ~ uniform(0..9); reward i == 7 }
"""
# The optimum is to pay 3 for the exit that costs nothing, rather than 1 for the one that costs 8.
TOLL = """
discount 0.5
states gate, hall, cheap, dear
actions enter, left, right
start gate
terminal cheap
terminal dear cost 8
gate, enter -> hall cost 2
hall, left -> dear cost 1
hall, right -> cheap cost 3
"""
# Against the current lies a large reward, and downstream a small one.
RIVER = """
discount 0.95
var x: 0..5 = 0
action drift { x' = max(0, x - 1); reward 5 * (x == 0) }
action swim { d ~ {1: 0.3, 0: 0.6, -1: 0.1}; x' = clamp(x + d, 0, 5); reward 10000 * (x + d == 6) }
"""


def spec(name, **options):
    return mdpc.load(f"specs/{name}.mdp", **options)


def share_closed(run):
    random = mdpc.evaluate(run.model, "random").start_value
    return (run.policy_value - random) / (run.optimal_value - random)


@pytest.mark.parametrize("method", ["q-learning", "sarsa"])
@pytest.mark.parametrize("name", ["frozen_lake", "inventory", "taxi"])
def test_the_defaults_come_close_to_the_optimum(name, method):
    assert share_closed(mdpc.learn(spec(name), method, checkpoints=1)) >= 0.98


def test_sarsa_finds_bold_play_among_the_gamblers_many_stakes():
    assert share_closed(mdpc.learn(spec("gambler"), "sarsa", seed=3, checkpoints=1)) >= 0.95


@pytest.mark.parametrize("method", ["q-learning", "sarsa"])
def test_the_defaults_look_past_a_small_reward_at_the_start(method):
    run = mdpc.learn(mdpc.loads(RIVER), method, checkpoints=1)
    assert {row["action"] for row in run.rows()} == {"swim"}


def test_the_defaults_predict_long_episodes():
    model = mdpc.loads(
        "discount 1\naction wait { cost 1; over ~ bernoulli(1/2000); if over { terminate } }"
    )
    assert mdpc.learn(model, "td", checkpoints=1).values[0] == pytest.approx(2000, rel=0.1)


def test_traces_do_not_diverge_at_the_default_step_size():
    model = mdpc.loads("discount 0.99\naction stay { paid ~ bernoulli(0.5); reward paid }")
    run = mdpc.learn(model, "td", lambda_=0.95, steps=200_000, checkpoints=200)
    assert run.curve.mean.max() < 50  # the value is 50, and every return lies from 0 to 100


@pytest.mark.parametrize("method", CONTROL)
def test_every_method_learns(method):
    run = mdpc.learn(spec("world_4x3"), method, steps=300_000, checkpoints=1)
    assert run.optimal_value == pytest.approx(0.705308, abs=1e-6)
    assert share_closed(run) >= 0.95


@pytest.mark.parametrize("exploration", ["boltzmann", "ucb", "exploring-starts"])
def test_every_way_to_explore_learns(exploration):
    run = mdpc.learn(spec("world_4x3"), exploration=exploration, steps=300_000, checkpoints=1)
    assert share_closed(run) >= 0.95


@pytest.mark.parametrize(
    "options", [{}, {"n": 3}, {"lambda_": 0.8}, {"method": "monte-carlo"}], ids=str
)
def test_prediction_finds_the_random_walk(options):
    run = mdpc.learn(spec("random_walk"), **{"method": "td"} | options, steps=500_000)
    values = [row["value"] for row in run.rows("0 < position < 6")]
    errors = np.array(values) - np.arange(1, 6) / 6
    assert run.rms_error == pytest.approx(np.sqrt(np.mean(errors**2)), abs=1e-6)
    assert run.rms_error < 0.01


def test_prediction_is_scored_only_where_the_policy_goes():
    run = mdpc.learn(spec("cliff_walking"), "td", policy="optimal", episodes=50, alpha=1)
    assert run.rms_error < 1e-6


def test_costs_terminal_worths_and_availability():
    run = mdpc.learn(mdpc.loads(TOLL), steps=200, alpha=1, epsilon=1)
    assert run.q.tolist() == [2 + 3 / 2, 1 + 8 / 2, 3]
    assert run.values.tolist() == [3.5, 3, 0, 8]
    assert [row["action"] for row in run.rows()] == ["enter", "right", None, None]
    assert run.policy_value == pytest.approx(3.5)


def test_a_time_limit_is_not_an_end():
    model = mdpc.loads("discount 0.5\naction stay { reward 1 }")
    for method in ("q-learning", "sarsa", "monte-carlo"):
        run = mdpc.learn(model, method, steps=120, max_steps=2, alpha=1)
        assert (run.values[0], run.episodes) == (pytest.approx(2), 60)


def test_a_horizon_gives_each_step_its_own_values():
    run = mdpc.learn(
        mdpc.loads("horizon 3\nfinal reward 10\naction go { reward step }"), steps=30, alpha=1
    )
    assert [(row["step"], row["value"]) for row in run.rows()] == [(0, 13), (1, 13), (2, 12)]


def test_episodes_that_are_over_before_they_begin():
    text = "discount 1\nvar x: bool\nstart { x' = true }\nterminal when x reward 10\naction go {}"
    model = mdpc.loads(text)
    assert mdpc.learn(model, steps=100).policy_value == 10


def test_the_average_is_learned_in_differential_form():
    run = mdpc.learn(spec("access_control"), steps=2_000_000, checkpoints=1)
    assert share_closed(run) >= 0.95
    assert run.learned.gain == pytest.approx(2.747642, rel=0.05)


def test_what_has_no_differential_form_is_refused():
    with pytest.raises(mdpc.SpecError, match="learns from returns"):
        mdpc.learn(spec("access_control"), "reinforce")
    with pytest.raises(mdpc.SpecError, match="without a discount"):
        mdpc.learn(spec("access_control"), gamma=0.9)
    with pytest.raises(mdpc.SpecError, match="never ends"):
        mdpc.learn(spec("world_4x3", average=True), steps=1000)


def test_ties_are_broken_at_random():
    model = mdpc.loads("discount 1\naction pick(i: 0..3) { terminate }")
    tries = mdpc.learn(model, epsilon=0, steps=2000).learned.tries
    assert tries == pytest.approx([500] * 4, rel=0.15)


def test_regret_on_a_bandit():
    run = mdpc.learn(spec("bandit"), epsilon=1, steps=40_000)
    assert run.regret == pytest.approx(40_000 * (0.3 + 0.1 + 0.15) / 4, rel=0.02)
    assert mdpc.learn(spec("student"), steps=100).regret is None


def test_a_model_too_large_to_build_is_learned_but_not_scored():
    model = mdpc.loads(HUGE, max_states=1000)
    run = mdpc.learn(model, steps=50_000, max_steps=3)
    assert (run.policy_value, run.optimal_value) == (None, None)
    assert "too large" in run.warnings[0].message
    assert 1000 < len(run.values) < 50_000
    assert next(iter(run.rows()))["action"] == "bump(7)"
    stub = mdpc.learn(model, steps=3)
    assert "had no action" in mdpc.simulate(model, stub, 50).warnings[0].message


def test_a_seed_gives_one_result_whatever_the_cores_and_checkpoints(monkeypatch):
    model, found = spec("frozen_lake"), []
    for cores, checkpoints in ((1, 1), (3, 7)):
        monkeypatch.setenv("MDPC_THREADS", str(cores))
        run = mdpc.learn(model, steps=200_000, runs=3, seed=5, checkpoints=checkpoints)
        found.append((run.q.tolist(), [trial.score for trial in run.trials]))
    assert found[0] == found[1]
    assert run.policy_value == pytest.approx(np.mean(found[0][1]))
    assert run.spread == pytest.approx(np.std(found[0][1], ddof=1))
    assert mdpc.learn(model, steps=200_000, seed=7).policy_value == found[0][1][2] != found[0][1][0]


def test_the_settings_that_were_used_repeat_the_run():
    model = spec("recycling_robot")
    run = mdpc.learn(model, exploration="boltzmann", steps=20_000)
    assert mdpc.learn(model, **run.used()).q.tolist() == run.q.tolist()


def test_machine_code_and_python_agree(monkeypatch):
    model = spec("frozen_lake")
    monkeypatch.setattr("mdpc.jit.kernels.WORTH_LOADING", 0)
    monkeypatch.setattr("mdpc.jit.kernels.WORTH_COMPILING", 0)
    compiled = mdpc.learn(model, steps=3000, initial=1, score=False).q
    monkeypatch.setattr("mdpc.jit.kernels.WORTH_LOADING", 10**18)
    assert mdpc.learn(model, steps=3000, initial=1, score=False).q.tolist() == compiled.tolist()


def test_on_the_cliff_sarsa_earns_more_and_q_learning_finds_the_edge():
    options = {"alpha": 0.5, "epsilon": 0.1, "episodes": 500, "runs": 10, "checkpoints": 2}
    comparison = mdpc.compare(
        spec("cliff_walking"), ["sarsa", "q-learning"], curve="return", **options
    )
    sarsa, q_learning = comparison.runs
    assert sarsa.curve.mean[-1] > q_learning.curve.mean[-1] + 10
    assert q_learning.policy_value == pytest.approx(-13)


def test_a_setting_reaches_only_the_methods_that_use_it():
    comparison = mdpc.compare(spec("student"), ["q-learning", "dyna-q"], planning=[1, 2], steps=50)
    assert [comparison.distinction(run) for run in comparison.runs] == [
        {"method": "q-learning"},
        {"method": "dyna-q", "planning": 1},
        {"method": "dyna-q", "planning": 2},
    ]


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"method": "qlearning"}, "did you mean `q-learning`"),
        ({"show": 1}, "no setting `show`"),
        ({"alpah": 0.1}, "did you mean `alpha`"),
        ({"alpha": 1.5}, "between 0 and 1"),
        ({"alpha": "1/m"}, "cannot be `1/m`"),
        ({"epsilon": -0.1}, "cannot be"),
        ({"steps": 0}, "whole number"),
        ({"steps": 10**400}, "whole number"),
        ({"steps": 5, "episodes": 5}, "not both"),
        ({"planning": 3}, "no use in q-learning"),
        ({"exploration": "ucb", "epsilon": 0.1}, "no use"),
    ],
)
def test_bad_settings(settings, words):
    with pytest.raises(mdpc.SpecError, match=words):
        mdpc.learn(spec("student"), **settings)


@pytest.mark.parametrize(
    "option", [{"steps": 10}, {"episodes": 1}, {"steps": 9, "curve": "length"}]
)
def test_the_length_of_a_run_changes_nothing_else(option):
    model = spec("maze")
    default, used = (mdpc.learn(model, **given).used() for given in ({"checkpoints": 1}, option))
    changed = {name for name in default if default[name] != used.get(name)}
    assert changed <= {*option, "steps", "checkpoints"}


def test_a_count_bonus_finds_what_epsilon_greedy_does_not():
    model = spec("deep_sea", constants={"N": 24})
    assert mdpc.learn(model, steps=2_000_000, checkpoints=1).policy_value == pytest.approx(0.99)
    blind = mdpc.learn(model, steps=2_000_000, checkpoints=1, epsilon=0.1)
    assert blind.policy_value == 0
    assert "has not converged" in blind.warnings[0].message


def test_the_exploring_policy_is_scored_too():
    model = mdpc.loads("horizon 2\naction pick(i: 0..3) { reward i }")
    run = mdpc.learn(model, epsilon=0.2, alpha=1, steps=1000)
    assert (run.policy_value, run.exploring_value) == pytest.approx((6, 2 * (0.8 * 3 + 0.2 * 1.5)))
    assert run.probabilities[:4] == pytest.approx([0.05, 0.05, 0.05, 0.85])
    assert mdpc.learn(model, steps=1000).exploring_value is None


def test_greedy_policies_that_loop_leave_the_median():
    options = {"alpha": 0.5, "epsilon": 0.1, "episodes": 500, "runs": 21, "checkpoints": 2}
    run = mdpc.learn(spec("cliff_walking"), "sarsa", **options)
    scores = sorted(trial.score for trial in run.trials)
    assert run.median_value == scores[10] == pytest.approx(-17)
    assert run.looping_share == scores.count(-np.inf) / 21 > 0
    assert mdpc.plot_learning(run).axes[0].lines[0].get_ydata()[-1] == scores[10]


@pytest.mark.parametrize("options", [{}, {"n": 2}, {"lambda_": 0.5}, {"method": "monte-carlo"}])
def test_off_policy_prediction(options):
    policies = {"policy": "if state == gate then enter else right", "behaviour": "random"}
    run = mdpc.learn(mdpc.loads(TOLL), **{"method": "td"} | options, **policies, steps=4000)
    assert run.values[:2] == pytest.approx([3.5, 3], abs=0.2)  # the random policy has 4 and 4


def test_a_behaviour_must_cover_the_policy():
    with pytest.raises(mdpc.SpecError, match="never takes left in the state hall"):
        mdpc.learn(mdpc.loads(TOLL), "td", behaviour="optimal")


def test_the_first_updates_are_shown_with_their_arithmetic():
    options = {"policy": "optimal", "alpha": 0.5, "episodes": 2}
    run = mdpc.learn(mdpc.loads(TOLL), "td", show_updates=3, **options)
    assert run.updates == [
        (1, "V(gate)", "0 + 0.5 * (2 + 0.5 * 0 - 0) = 1"),
        (2, "V(hall)", "0 + 0.5 * (3 + 0.5 * 0 - 0) = 1.5"),
        (3, "V(gate)", "1 + 0.5 * (2 + 0.5 * 1.5 - 1) = 1.875"),
    ]
    assert run.values[0] == 1.875


def test_an_off_policy_update_shows_its_ratio():
    model = mdpc.loads("discount 0\naction paid { reward 3 }\naction unpaid {}")
    options = {"policy": "paid", "behaviour": "random", "alpha": 0.25, "steps": 20}
    run = mdpc.learn(model, "td", show_updates=20, **options)
    shown = [update.arithmetic for update in run.updates]
    assert "0 + 0.25 * 2 * (3 + 0 * 0 - 0) = 1.5" in shown
    assert any(" * 0 * (0 + " in line for line in shown)


def test_the_settings_stand_below_the_method_in_words():
    options = {"alpha": "10..2/(9+n)", "epsilon": "0.5..0", "max_steps": 2000, "steps": 5}
    lines = str(mdpc.learn(mdpc.loads(TOLL), "sarsa", **options)).splitlines()
    assert [" ".join(line.split()) for line in lines[1:6]] == [
        "method sarsa with epsilon-greedy exploration",
        "alpha 10/(9+n), falling to 2/(9+n), where n counts an estimate's updates",
        "epsilon 0.5, falling to 0",
        "gamma 0.5",
        "max-steps 2,000",
    ]


@pytest.mark.parametrize("method", CONTROL)
def test_every_method_shows_its_updates(method):
    run = mdpc.learn(mdpc.loads(TOLL), method, steps=20, show_updates=5)
    for _, _, arithmetic in run.updates:
        left, right = arithmetic.split(" = ")
        assert eval(left) == pytest.approx(float(right), rel=2e-3, abs=1e-3)
    assert len(run.updates) == 5


def test_snapshots_keep_the_estimates_of_their_time():
    model = mdpc.loads("discount 0\naction stay { reward 8 }")
    run = mdpc.learn(model, steps=3, alpha=0.5, checkpoints=3, snapshots=True)
    assert [(s.steps, s.learned.values[0]) for s in run.snapshots] == [(1, 4), (2, 6), (3, 7)]
