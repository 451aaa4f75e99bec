import copy
import subprocess
import sys
from pathlib import Path

import gymnasium
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env
from gymnasium.utils.passive_env_checker import env_render_passive_checker

import mdpc

SPECS = sorted(Path("specs").glob("*.mdp"))
LADDER = """
discount 0.5
var x: 1..3 = 1
terminal when x == 3 cost 8
action go(n: 0..4) when n in [1, 3] { x' = x + 1; cost n }
"""


@pytest.mark.filterwarnings("ignore:.*(value is -?infinity|symmetric and normalized space)")
@pytest.mark.filterwarnings("error", "ignore:.* is not available in the state")
@pytest.mark.parametrize("spec", SPECS, ids=lambda path: path.stem)
def test_every_shipped_spec_passes_the_checker(spec):
    made = gymnasium.make("mdpc.gym:Spec-v0", spec=spec).unwrapped
    # The checker's own tests of rendering and closing would each compile and explore it again.
    check_env(made, skip_render_check=True, skip_close_check=True)
    for observation, mode in [("vector", "ansi"), ("mixed", "rgb_array")]:
        env = made.model.env(observation=observation, render_mode=mode)
        check_env(env, skip_render_check=True)
        env.reset()
        env_render_passive_checker(env)
        env.close()
        env.close()


@pytest.mark.parametrize(
    ("imports", "module"),
    [("gymnasium, mdpc", "mdpc"), ("mdpc; assert 'gymnasium' not in sys.modules", "mdpc.gym")],
)
def test_make_works_whichever_is_imported_first(imports, module):
    make = f"gymnasium.make('{module}:Spec-v0', spec='specs/taxi.mdp').reset()"
    script = f"import sys, {imports}; import gymnasium; {make}"
    subprocess.run([sys.executable, "-c", script], check=True)


def test_costs_are_negated_and_a_terminal_worth_is_discounted():
    env = mdpc.loads(LADDER).env(observation="vector")
    assert env.reset()[0].tolist() == [1]
    assert env.step(1)[1:4] == (-1, False, False)
    observation, *outcome, info = env.step(3)
    assert (observation.tolist(), outcome) == ([3], [-3 - 0.5 * 8, True, False])
    assert not info["action_mask"].any()
    assert env.step(1)[1:3] == (0, True)


def test_an_unavailable_action_becomes_the_nearest_available_one(recwarn):
    env, taken = mdpc.loads(LADDER).env(), []
    for action in range(5):
        _, info = env.reset()
        assert info["action_mask"].tolist() == env.action_masks().tolist() == [0, 1, 0, 1, 0]
        taken.append(env.step(action)[4]["action"])
    assert taken == [1, 1, 1, 3, 3]
    [warning] = recwarn
    assert "go(0) is not available in the state x=1" in str(warning.message)
    for action in (-1, 5):
        with pytest.raises(mdpc.SpecError, match="there is no action"):
            env.step(action)


@pytest.mark.filterwarnings("ignore:.* is not available in the state")
@pytest.mark.parametrize(
    ("criterion", "guard"),
    [("discount 0.5", "n != 2"), ("horizon 4", "n != 2"), ("horizon 4", "n != step")],
)
def test_evaluate_gives_a_policy_the_return_that_it_has_in_the_environment(criterion, guard):
    model = mdpc.loads(f"""
        {criterion}
        var x: 0..5 = 0
        terminal when x == 5
        action go(n: 0..6) when {guard} and n + x < 7 {{ x' = min(x + 1 + n % 2, 5); reward n }}""")
    env, warned = model.env(), 0
    for policy in np.random.default_rng(0).integers(7, size=(8, env.observation_space.n)):
        (state, _), rewards, ended = env.reset(), [], False
        while not ended:
            state, reward, ended, _, _ = env.step(policy[state])
            rewards.append(reward * model.objective.discount ** len(rewards))
        evaluation = mdpc.evaluate(model, policy)
        assert evaluation.start_value == pytest.approx(sum(rewards))
        warned += any("unavailable action" in each.message for each in evaluation.warnings)
    assert warned


def test_a_time_limit_truncates_and_a_horizon_terminates():
    env = mdpc.load("specs/gridworld.mdp").env(max_steps=2)
    env.reset()
    assert [env.step(0)[2:4] for _ in range(2)] == [(False, False), (False, True)]
    env = mdpc.loads("horizon 2\nfinal reward 5\nvar x: 0..1 = 0\naction flip { x' = 1 - x }").env()
    assert env.reset()[0] == 0
    assert [env.step(0)[:4] for _ in range(2)] == [(3, 0, False, False), (4, 5, True, False)]


def test_an_index_is_the_state_of_a_solution():
    model = mdpc.load("specs/cliff_walking.mdp")
    env, policy, rewards, ended = model.env(), mdpc.solve(model).policy, [], False
    state, _ = env.reset()
    while not ended:
        state, reward, ended, _, _ = env.step(policy[state])
        rewards.append(reward)
    assert rewards == [-1] * 13


@pytest.mark.parametrize(
    ("observation", "expected"),
    [
        ("vector", [1, 1, 7, 0]),
        ("scaled", [0, 1, -1, 0, 1]),
        ("one-hot", [0, 1, 0, 0, 1, 0, 1, 1, 0]),
    ],
)
def test_observations(observation, expected):
    text = (
        "horizon 1\nenum E = a, b\nvar x: 0..2 = 1\nvar e: E = b\nvar y: [5, 7] = 7\naction go {}"
    )
    assert mdpc.loads(text).env(observation=observation).reset()[0].tolist() == expected


def test_a_huge_model_is_not_explored():
    env = mdpc.loads("discount 0.9\nvar xs[12]: 0..9 = 0\naction go { xs'[0] = 9 }").env()
    env.reset()
    assert env.step(0)[0].tolist() == [9] + [0] * 11


def test_a_copy_goes_on_alike_and_apart():
    env = mdpc.load("specs/car_rental.mdp").env(observation="vector")
    env.reset(seed=3)
    twin = copy.deepcopy(env)
    rewards = [[own.step(5)[1] for _ in range(20)] for own in (env, twin)]
    assert rewards[0] == rewards[1]
    assert np.std(rewards[0]) > 0


def test_a_new_generator_takes_effect_in_mid_episode():
    env = mdpc.load("specs/car_rental.mdp").env(observation="vector")
    env.reset(seed=3)

    def rewards(seed):
        twin = gymnasium.Wrapper(copy.deepcopy(env))
        twin.np_random = np.random.default_rng(seed)
        return [twin.step(5)[1] for _ in range(20)]

    assert rewards(1) == rewards(1) != rewards(2)


def test_a_vector_environment_takes_episodes_that_are_over_at_the_start():
    model = mdpc.loads("""
        discount 0.5
        var x: 0..1
        start { x' ~ uniform(0..1) }
        terminal when x == 1
        action stay {}""")
    envs = gymnasium.vector.SyncVectorEnv([model.env] * 8)
    states, _ = envs.reset(seed=0)
    assert set(states) == {0, 1}
    assert envs.step(np.zeros(8, int))[4]["action"].tolist() == (-states).tolist()
