"""Real variables and parameters, from the text to the simulator and the environment."""

import copy
import math
import pickle

import numpy as np
import pytest
from gymnasium import spaces
from gymnasium.utils.env_checker import check_env
from scipy import stats

import mdpc

SAVER = """
horizon 5
enum Job = idle, busy
var job: Job = idle
var wealth: real(0, 10) = 4
var years: 0..9 = 0
var marks[2]: real(-1, inf) = [-0.0, 0.5]
action spend(eat: real(0, wealth), times: 1..2, give: real(0, (wealth - eat) / times)) {
    wealth' = wealth - eat - times * give
    marks'[times - 1] = give
    reward eat
}
action top_up(amount: real(7, 10 - wealth)) { wealth' = wealth + amount; years' = years + 1 }
action rest { job' = busy }
policy half = spend(wealth / 2, 2, wealth / 8)
"""


def fault(run):
    with pytest.raises(mdpc.SpecError) as caught:
        run()
    return str(caught.value)


def test_real_and_finite_variables_share_a_state():
    model = mdpc.loads(SAVER)
    rows = list(mdpc.simulate(model, "half", episodes=1).rows())
    assert rows[0]["action"] == "spend(2.0,2,0.5)"
    assert rows[1]["state"] == {"job": "idle", "wealth": 1, "years": 0, "marks": [0, 0.5]}
    assert [row["state"]["wealth"] for row in rows] == [4 / 4**t for t in range(6)]
    columns = {"job": ["busy"], "wealth": [0.1], "years": [9], "marks": [[-1, 1e300]]}
    (state,) = states = model.layout.from_columns(columns)
    assert {name: c.tolist() for name, c in model.layout.columns(states).items()} == columns
    assert model.layout.from_vectors([1, 0.1, 9.2, -1.01, 1e300]).tolist() == [state.tolist()]


def test_ends_read_the_state_and_earlier_parameters():
    model = mdpc.loads(SAVER)
    assert list(model.actions) == [
        "spend(eat,1,give)", "spend(eat,2,give)", "top_up(amount)", "rest"
    ]  # fmt: skip
    simulator = model.simulator(0)
    simulator.reset()
    assert simulator.options().actions == [0, 1, 3]  # 7 is above 10 - wealth
    assert simulator.place(1, [0.25, 7]).tolist() == [1, 1.5]
    assert simulator.core.highs.tolist() == [4, 1.5]
    assert simulator.step(1) == (1, False)
    assert simulator.options().actions == [0, 1, 2, 3]
    message = fault(lambda: simulator.step(2, [6.5]))
    assert "`amount` is 6.5, outside its domain real(7, 10)" in message
    assert "action: top_up(6.5)" in message


def test_the_random_policy_and_the_start_are_uniform_between_the_ends():
    text = "horizon 1; var x: real(2, 5); action go(u: real(-x, 2 * x)) { reward %s }"
    for paid, low, width in (("x", 2, 3), ("u / x", -1, 3)):
        returns = mdpc.simulate(mdpc.loads(text % paid), episodes=5000).returns
        assert stats.kstest(returns, stats.uniform(low, width).cdf).pvalue > 1e-3


def test_a_condition_fixes_or_narrows_the_start():
    text = "horizon 1; var x: real(0, 4); var y: real = 0; action go { reward x + y }"
    returns = mdpc.simulate(mdpc.loads(text, start="x > 3 and y == -3")).returns
    assert 0 < returns.min() < 0.01 < 0.99 < returns.max() <= 1
    assert "`y` needs a start" in fault(lambda: mdpc.simulate(mdpc.loads(text, start="x == 1")))


@pytest.mark.parametrize(
    ("domain", "value", "message"),
    [
        ("real(0, 1)", "1 + 1e-12", "ends up as 1.000000000001, outside its domain real(0, 1)"),
        ("real(0, inf)", "-1e-300", "outside its domain real(0, inf)"),
        ("real", "exp(1000)", "ends up as inf, outside its domain of finite numbers"),
        ("real(0, 1)", "log(-1)", "ends up as nan"),
    ],
)
def test_leaving_the_domain_is_a_fault_that_check_finds(domain, value, message):
    model = mdpc.loads(f"discount 0.9; var x: {domain} = 0; action go {{ x' = {value} }}")
    assert message in fault(lambda: mdpc.check(model))


def test_rounding_does_not_take_a_real_past_its_end():
    assert 0.1 + 0.2 > 0.3
    text = "horizon 2; var x: real(0, 0.3) = 0.1; action go { x' = 0.1 + 0.2; reward x == 0.3 }"
    assert mdpc.simulate(mdpc.loads(text), episodes=1).mean_return == 1


@pytest.mark.parametrize("total", ["3 * x - 0.3", "0.3 - 3 * x", "x + 0.2 - 0.3"])
def test_a_sum_that_is_0_on_paper_is_0(total):
    body = f"reward 1e20 * ({total}) + 1e15 * (x - 0.099999999999999); terminate"
    model = mdpc.loads(f"discount 1\nvar x: real = 0.1\naction go {{ {body} }}")
    assert mdpc.simulate(model, episodes=1).mean_return == pytest.approx(1, rel=0.02)


def test_check_tries_the_named_policies():
    model = mdpc.loads(SAVER + "policy rash = spend(wealth + step, 1, 0)")
    assert "`eat` is 1.0, outside its domain real(0, 0)" in fault(lambda: mdpc.check(model))


def test_check_says_that_it_simulated(cli):
    said = cli("check", "specs/growth.mdp").out
    assert said == "specs/growth.mdp: a real model, checked by simulation, 1 action\n"


def test_the_growth_models_closed_form(spec):
    simulation = mdpc.simulate(spec("growth"), "consume(1 - alpha * 0.96)", episodes=2000)
    ab = 0.4 * 0.96
    value = (math.log(1 - ab) + ab * math.log(ab) / (1 - ab)) / (1 - 0.96)
    assert abs(simulation.mean_return - value) < 4 * simulation.standard_error < 0.06


def test_a_grid_is_replaced_from_outside(spec):
    model = spec("growth", grid={"harvest": "linspace(alpha, 1, 3)", "share": np.int64(7)})
    assert model.spec.variables[0].domain.grid == (0.4, 0.7, 1)
    assert model.spec.actions[0].parameters[0].domain.grid == 7
    assert spec("growth", grid={"harvest": [2, 1]}).spec.variables[0].domain.grid == (1, 2)
    assert "did you mean `harvest`" in fault(lambda: spec("growth", grid={"harvst": 5}))
    assert "without two ends" in fault(lambda: spec("growth", grid={"harvest": 5}))


def test_the_new_words_may_still_be_names():
    model = mdpc.loads("""
        horizon 1
        const pi = 3
        const real = [1, 2]
        const beta = 0.5
        def sin(grid) = 2 * grid
        def normal(a, b) = {a: 0.5, b: 0.5}
        var prod: real = 2
        action go {
            let grid = [0, 1]
            grid[0] = 5
            z ~ normal(1, 3)
            w ~ ceil(beta(2, 2))
            reward sin(pi) + prod + grid[0] + z + beta * w
        }
    """)
    assert mdpc.solve(model).start_value == 6 + 2 + 5 + 2 + 0.5


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("prod(1..5) + prod([]) + prod(k / 2 for k in 1..n)", 121.75),
        ("sum(geomspace(1, 8, 4)) + linspace(-1, 1, 5)[n]", 15.5),
        ("{k: k * n for k in [2, 7]}[7] + {k + n: k for k in 0..3}[4]", 22),
        ("{a: {b: a * b for b in 1..a} for a in 1..4 if a != 2}[n][2]", 6),
        ("len({[a, b]: 0 for a in 0..2 for b in 0..a})", 6),
        ("atan2(n, -n) + asin(n / 3) + acos(n - 3) + atan(n - 2)", 2 * math.pi),
        ("sin(pi / 2 / n) + cos(pi / n) + tan(n * pi / 12) + sign(-n / 7)", 1),
        ("exp(lgamma(n + 2)) + tanh(log(n)) + erf(n - 3) + erf(9 * n)", 25.8),
    ],
)
def test_functions(text, value):
    for head in ("const n = 3", "var n: 0..3 = 3"):
        if "for a in 1..4" in text and "var" in head:
            head, text = f"{head}; const table = {text[:-6]}", "table[n][2]"
        model = mdpc.loads(f"horizon 1; {head}; action go {{ reward {text} }}")
        assert mdpc.solve(model).start_value == pytest.approx(value, rel=1e-14)


@pytest.mark.filterwarnings("ignore:.*infinity")
@pytest.mark.parametrize("observation", [None, "scaled", "one-hot", "mixed"])
def test_an_environment_with_several_actions(observation):
    env = mdpc.loads(SAVER).env(observation=observation)
    assert env.action_space == spaces.Tuple((spaces.Discrete(4), spaces.Box(0, 1, (2,))))
    check_env(env, skip_render_check=True)
    env.reset(seed=0)
    assert env.decode((2, [0.5, 0.5]))[0] == 1  # the nearest that is available
    seen, reward, *_ = env.step((0, [0.25, 1 / 3]))
    assert reward == 1
    if observation is None:
        assert seen.tolist() == [0, 2, 0, 1, 0.5, 1]
    if observation == "scaled":
        assert seen.tolist() == pytest.approx([-0.6, -1, 1, 0.5, -0.6, 1, 0])


def test_an_environment_clips_an_argument_and_can_be_copied(spec):
    env = spec("pendulum").env()
    env.reset(seed=0)
    twins = copy.deepcopy(env), pickle.loads(pickle.dumps(env))
    expected = env.step([2])[0].tolist()
    assert [twin.step(np.array([9.0]))[0].tolist() for twin in twins] == [expected] * 2
    assert "not a number" in fault(lambda: env.step([math.nan]))
    assert "does not have the form" in fault(lambda: env.step([1, 2]))
    assert "no index" in fault(lambda: spec("pendulum").env(observation="index"))


def test_a_table_of_actions_cannot_give_real_arguments(cli, tmp_path):
    (tmp_path / "m.mdp").write_text("horizon 1; var n: 0..0; action go(u: real(0, 1)) {}")
    (tmp_path / "p.csv").write_text("n,action\n0,go(u)\n")
    assert "a column called value" in cli("simulate", "m.mdp", "--policy", "p.csv").err
