"""A learner of one's own, and the policies that it may yield."""

import numpy as np
import pytest

import mdpc

# Waiting costs 1 a step, and so 2 in all. Leaving costs 3 from x = 0, and 1 from x = 1.
DOOR = """
discount 0.5
var x: 0..1
action wait { cost 1 }
action leave { cost 3 - 2 * x; terminate }
action fly when false { terminate }
"""
REAL = """
discount 0.5
var x: real(0, 1) = 0.25
action move(u: real(-1, 3)) { cost abs(u - x) }
"""


def greedy(env, bias=0.0):
    q = np.zeros((env.observation_space.n, env.action_space.n))
    while True:
        state, _ = env.reset()
        action = int(env.np_random.integers(2))
        following, reward, terminated, *_ = env.step(action)
        q[state, action] = reward + bias + 0.5 * q[following, :2].max() * (not terminated)
        yield q


@pytest.mark.parametrize(
    ("policy", "value"),
    [
        (np.array([[-2.0, -3, 0], [-2, -1, 0]]), 1.5),  # the highest that is available
        (np.array([[-2, -3, 0], [-2, -1, 0]]), 1.5),
        ([[0.5, 0.5, 0], [0, 1, 0]], (8 / 3 + 1) / 2),
        (lambda x: "leave" if x else "wait", 1.5),
        (lambda s: s.x, 1.5),
        (lambda state: 1 - state["x"], 2.5),
        (lambda s: np.array([0, 1])[s], 1.5),
        (lambda observation: 1 - observation, 2.5),
    ],
)
def test_tables_and_functions_are_policies(policy, value):
    model = mdpc.loads(DOOR)
    assert mdpc.evaluate(model, policy).start_value == pytest.approx(value)
    assert mdpc.simulate(model, policy, 2000).mean_return == pytest.approx(value, abs=0.08)


def test_under_a_horizon_a_table_has_the_environments_rows():
    model = mdpc.loads(DOOR, horizon=2, discount=1)
    q = np.zeros((model.env().observation_space.n, 3))
    q[2:4, 1] = 5  # leave at the second step
    assert mdpc.evaluate(model, q).start_value == pytest.approx(1 + 2)
    assert mdpc.evaluate(model, lambda step: step).start_value == pytest.approx(1 + 2)
    drawing = np.tile([0.5, 0.5, 0], (len(q), 1))
    assert mdpc.evaluate(model, drawing).start_value == pytest.approx(1.5 + 1.5 / 2)


def test_a_function_acts_in_a_real_model():
    simulation = mdpc.simulate(mdpc.loads(REAL), lambda x: [x + 1], 300, max_steps=2, show=2)
    assert simulation.returns == pytest.approx([1.5] * 300)
    assert (simulation.steps, simulation.truncated) == (600, 300)
    rows = [(row["episode"], row["action"]) for row in simulation.rows()]
    assert rows == [(i, action) for i in (0, 1) for action in ("move(1.25)", "move(1.25)", None)]


@pytest.mark.parametrize(
    ("policy", "words"),
    [
        (np.zeros((5, 3)), "5 rows"),
        (np.zeros((2, 2)), "a column for each"),
        ([[0.5, 0.5, 0], [0.5, 0.05, 0]], "in the state x=1: row 1 sums to 0.55"),
        ([[0.5, 0.5, 0], [0, 0, 0]], "row 1 sums to 0"),
        ([[0.5, 0.5, 0], [1.5, -0.5, 0]], "row 1 has a negative entry"),
        ([[0.5, 0.5, 0], [np.nan, 1, 0]], "row 1 sums to nan"),
        (np.full((2, 3), 0.33), "row 0 sums to 0.99"),
        (lambda s: "run", "no action"),
        (lambda s: 0.5, "no action"),
        (lambda x, y: 0, "`y` is not a variable"),
    ],
)
def test_what_is_no_policy(policy, words):
    with pytest.raises(mdpc.SpecError, match=words):
        mdpc.evaluate(mdpc.loads(DOOR), policy)


@pytest.mark.parametrize(
    ("table", "name", "warning"),
    [
        ([[-2, -3, 0], [-2, -1, 0]], "the Q-table", ""),
        ([[60, 40, 0], [10, 90, 0]], "the Q-table", "the table is read as Q-values"),
        ([[0.5, 0.5, 0], [0, 1, 0]], "the table of probabilities", ""),
        ([[0.4, 0.4, 0.2], [0, 1, 0]], "the table of probabilities", "to unavailable actions"),
    ],
)
def test_the_result_says_how_a_table_was_read(table, name, warning):
    fields = mdpc.evaluate(mdpc.loads(DOOR), table).report().fields
    assert fields["policy"] == name
    assert [warning in each["message"] for each in fields["diagnostics"]] == [True] * bool(warning)


@pytest.mark.parametrize("table", [np.zeros((2, 3)), np.array([[1, 0, 0], [0.9, 0, 0]])])
def test_a_learners_q_table_may_look_like_faulty_probabilities(table):
    def waiting(env):
        while True:
            env.reset()
            env.step(0)
            yield table

    assert mdpc.learn(mdpc.loads(DOOR), waiting, steps=4).policy_value == pytest.approx(2)


def test_it_is_counted_scored_and_stopped():
    run = mdpc.learn(mdpc.loads(DOOR), greedy, steps=200, checkpoints=4)
    assert (run.method, run.steps, run.policy_value) == ("greedy", 200, pytest.approx(1.5))
    assert run.curve.steps.tolist() == [50, 100, 150, 200]
    assert run.values == pytest.approx([2, 1], abs=1e-3)


def test_a_seed_gives_one_result():
    model = mdpc.loads(DOOR)
    found = [mdpc.learn(model, greedy, steps=6, seed=seed).q.tolist() for seed in (1, 1, 2)]
    assert found[0] == found[1] != found[2]


def test_its_own_settings_are_compared_beside_built_in_methods():
    methods, model = [greedy, "sarsa"], mdpc.loads(DOOR)
    comparison = mdpc.compare(model, methods, bias=[0, 9], alpha=0.5, steps=300, runs=2)
    by_label = {str(comparison.distinction(run)): run.policy_value for run in comparison.runs}
    assert by_label == {
        "{'method': 'greedy', 'bias': 0}": pytest.approx(1.5),
        "{'method': 'greedy', 'bias': 9}": pytest.approx(2),
        "{'method': 'sarsa'}": pytest.approx(1.5),
    }
    with pytest.raises(mdpc.SpecError, match="alpha has no use in greedy"):
        mdpc.learn(model, greedy, alpha=0.5)


def test_a_policy_that_draws_is_scored_as_such():
    def even(env):
        yield np.tile([0.5, 0.5, 0], (2, 1))

    run = mdpc.learn(mdpc.loads(DOOR), even)
    assert run.policy_value == pytest.approx(2)
    assert mdpc.evaluate(run.model, run).start_value == pytest.approx(2)


def test_on_a_real_model_it_yields_a_function():
    def copying(env):
        while True:
            env.reset()
            env.step([0.0])
            yield lambda observation: observation + 1

    run = mdpc.learn(mdpc.loads(REAL), copying, steps=5, score=False)
    assert [row["action"] for row in run.rows()] == ["move(1.25)"]


def returning(env):
    return 0


def idle(env):
    while True:
        yield [0, 0]


def silent(env):
    env.reset()
    while env.step(0):
        pass
    yield [0, 0]


@pytest.mark.parametrize(
    ("learner", "words"),
    [(returning, "must yield"), (idle, "without taking a step"), (silent, "yielded no policy")],
)
def test_a_learner_that_would_never_finish(learner, words):
    with pytest.raises(mdpc.SpecError, match=words):
        mdpc.learn(mdpc.loads(DOOR), learner, steps=10, max_steps=5)
