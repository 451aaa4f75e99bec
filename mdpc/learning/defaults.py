"""The default settings of the learners, from the model's size, discount and rewards.

docs/learning.md gives the formulas, with their reasons and sources.
"""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from mdpc import ir, solvers
from mdpc.learning import features
from mdpc.learning.features import Kind, Sight, observation_of
from mdpc.learning.scoring import Scorer, restricted_to
from mdpc.learning.settings import EXPLORING_STARTS, Schedule, Settings
from mdpc.matrices import Int64Array, Matrices
from mdpc.model import Model

_PILOT_STEPS = 1000
_UNDISCOUNTED_HORIZON = 100
_LONGEST_EPISODE = 10_000
_MANY_ACTIONS = 10
_OWN_STEPS = 200_000
_LINEAR_STEPS = 3_000_000
_OFF_POLICY = ("q-learning", "double-q", "dyna-q", "dyna-q+", "dqn")
_SARSAS = ("sarsa", "expected-sarsa")
_FROM_RETURNS = ("monte-carlo", "monte-carlo-control", "reinforce")

# Steps, and the first learning rate.
_NEURAL = {
    "dqn": (150_000, 2e-3),
    "ppo": (200_000, 3e-3),
    "trpo": (200_000, 3e-3),
    "vpg": (300_000, 5e-3),
    "ddpg": (100_000, 3e-3),
    "sac": (100_000, 3e-3),
}


class ModelStats(NamedTuple):
    """What the defaults depend on. The last two fields are known only if the model is built."""

    effective_horizon: int  # about how many steps a decision affects
    longest_horizon: int  # a generous estimate of the same
    reward: float  # the size of a typical reward
    actions: float  # the mean number that are available
    can_end: bool  # whether an episode is known to be able to end
    met: Int64Array  # the keys of the states in which the pilot acted
    pairs: int | None = None  # the number of state-action pairs
    has_zero_reward_cycle: bool = False  # looked for only under the total reward criterion

    @property
    def value(self) -> float:
        """The size of a typical return."""
        return _rounded(self.reward * self.effective_horizon**0.5)


def model_stats(model: Model, scorer: Scorer | None) -> ModelStats:
    rewards, episodes, met, actions = _pilot(model)
    discount, length = model.objective.discount, _PILOT_STEPS / episodes
    effective = round(min(length, 1 / (1 - discount) if discount < 1 else _UNDISCOUNTED_HORIZON))
    # A short pilot cannot tell a long episode from a very long one.
    longest = round({"total": 10 * length, "average": length}.get(model.objective.kind, effective))
    reward, can_end, pairs, cycle = np.sqrt(np.mean(np.square(rewards))), episodes > 1, None, False
    if scorer:
        if factored := model.factored:
            survey, can_end = factored.survey, factored.may_end
            largest = max(-survey.least, survey.greatest)
        else:
            m = model.matrices()
            largest, can_end = np.abs(m.R).max(initial=0), bool(m.terminal.any() or m.ends.any())
            cycle = model.objective.kind == "total" and _has_zero_reward_cycle(m)
        rare = max(largest, np.abs(model.worth()).max(initial=0)) / 10
        reward, pairs = max(reward, rare), len(scorer.points.actions)
    return ModelStats(
        effective, longest, _rounded(reward or 1), actions, can_end, met, pairs, cycle
    )


def _has_zero_reward_cycle(m: Matrices) -> bool:
    free = m.R == 0
    return not solvers.always_ends(
        replace(restricted_to(m, free), ends=np.where(free, m.ends, 1.0))
    )


def _pilot(model: Model) -> tuple[list[float], int, Int64Array, float]:
    """A short run of the random policy: absolute rewards, episodes, states, mean actions."""
    simulator, rewards, episodes, ended = model.simulator(0), [], 0, True
    met = np.zeros((_PILOT_STEPS, len(simulator.core.key)), np.int64)
    acted = available = 0
    for _ in range(_PILOT_STEPS):
        if ended:
            simulator.reset()
            episodes += 1
        actions, worth = simulator.options()
        if worth is None:
            met[acted], acted, available = simulator.core.key, acted + 1, available + len(actions)
            reward, ended = simulator.step(simulator.choose())
        else:
            reward, ended = worth, True
        rewards.append(min(abs(reward), 1e150))  # their squares must not overflow
    return rewards, episodes, met[:acted], available / max(acted, 1)


def _rounded(number: float) -> float:
    """Rounds to two digits, so that a default can be printed and typed in again."""
    return float(f"{number:.2g}")


def kind_of(settings: Settings, model: Model) -> Kind:
    """Real numbers of a real state are tiled; anything else is looked up in a table."""
    declared = model.spec.observation
    if declared and declared.linear:
        return "features"
    values = observation_of(model).values if model.layout.intervals else ()
    if settings.tiles or settings.tilings or any(value.type == ir.REAL for value in values):
        return "tiles"
    return "observation" if declared else "state"


def sight(settings: Settings, model: Model, stats: ModelStats) -> Sight:
    """`settings` have their defaults filled in."""
    plain = Sight(model, kind_of(settings, model), observation_of(model))
    if not (settings.tiles and settings.tilings):
        return plain
    ends = features.extents(model, plain.observation, plain.seen(stats.met))
    return features.tiled(model, plain.observation, ends, settings.tiles, settings.tilings)


def with_defaults(settings: Settings, model: Model, stats: ModelStats) -> Settings:
    gamma, kind = _discount(settings, model, stats), kind_of(settings, model)
    if settings.family == "own":
        defaults: dict[str, Any] = {"steps": _OWN_STEPS}
    elif settings.family == "neural":
        defaults = _neural(settings, model)
    else:
        linear = kind in ("tiles", "features")
        if settings.family == "control":
            settings = replace(settings, exploration=_exploration(settings, linear))
        defaults = _tabular(settings, stats, gamma)
        defaults |= _linear(settings, model, stats, gamma) if linear else {}
    defaults |= {"max_steps": _time_limit(model, stats)}
    defaults |= {} if settings.family == "own" else {"gamma": gamma}
    if settings.episodes:
        del defaults["steps"]
    unset = (name for name in defaults if getattr(settings, name) is None and settings.takes(name))
    return replace(settings, **{name: defaults[name] for name in unset})


def _discount(settings: Settings, model: Model, stats: ModelStats) -> float:
    if settings.gamma is not None:
        return settings.gamma
    if stats.has_zero_reward_cycle and settings.method in (*_OFF_POLICY, *_SARSAS):
        # On a zero-reward cycle a state's target is its own highest estimate, so without a discount
        # an overestimate would never decay. SARSA's random actions already wear it down.
        share = 0.1 if settings.method in _SARSAS else 0.3
        return round(1 - share / max(stats.effective_horizon, 10), 4)
    return model.objective.discount


def _time_limit(model: Model, stats: ModelStats) -> int:
    """Episodes that can end are left to. In others, restarts spread the experience."""
    discount = model.objective.discount
    if model.objective.horizon is not None:
        return model.objective.horizon
    if discount == 1 or stats.can_end:
        return _LONGEST_EPISODE
    return min(max(round(10 / (1 - discount)), 100), _LONGEST_EPISODE)


def _tabular(settings: Settings, stats: ModelStats, gamma: float) -> dict[str, Any]:
    steps = 1_000_000 if stats.pairs is None else 5000 * stats.pairs * stats.effective_horizon
    steps = steps if stats.pairs is None else min(max(steps, 5_000_000), 30_000_000)
    planning = 10 if settings.planning is None else settings.planning
    bonus = _rounded(stats.reward * stats.effective_horizon)
    return {
        "steps": steps // (1 + planning) if settings.takes("planning") else steps,
        "alpha": _step_size(settings, stats, gamma),
        "epsilon": Schedule(_first_epsilon(settings, stats), 0.0),
        "temperature": Schedule(stats.value, 0.0),
        "bonus": Schedule(bonus, bonus),
        "count_bonus": Schedule(stats.reward if settings.family == "gradient" else bonus, 0.0),
        "planning": planning,
        "remember": 64,
        "kappa": Schedule(_rounded(stats.reward / 1000), 0.0),
        "policy_alpha": Schedule(_rounded(_policy_step(settings, stats)), 0.0),
    }


def _linear(settings: Settings, model: Model, stats: ModelStats, gamma: float) -> dict[str, Any]:
    """A step of α moves an estimate by α·‖x‖² of its error. Tiles have ‖x‖ = 1."""
    plain = Sight(model, kind_of(settings, model), observation_of(model))
    size, squared, tiling = len(plain.observation.values), 1.0, {}
    if plain.kind == "features":
        squared = np.square(plain.seen(stats.met)).sum(axis=1).max(initial=0) or 1.0
    else:
        tiling = {"tiles": max(32 // size, 8), "tilings": 1 << (4 * size - 1).bit_length()}
    # A trace adds up to 1 / (1 − γλ), and a longer return is noisier.
    share = max(1 - gamma * (settings.lambda_ or 0), 0.01) / (settings.n or 1) ** 0.5
    share /= 10 if settings.method in _FROM_RETURNS else 1
    return tiling | {
        "steps": _LINEAR_STEPS,
        "alpha": Schedule(_rounded(0.5 * share / squared), 0.0),
        "policy_alpha": Schedule(_rounded(_policy_step(settings, stats) / squared), 0.0),
        "epsilon": Schedule(0.1, 0.0),
        "count_bonus": None,
    }


def _policy_step(settings: Settings, stats: ModelStats) -> float:
    """Small beside the error that it multiplies, or one unlucky episode would settle π for good."""
    if settings.method in _FROM_RETURNS:
        return 0.1 / (stats.reward * stats.longest_horizon)
    return 0.1 / stats.value


def _exploration(settings: Settings, linear: bool) -> str:
    """A rate that is given names its strategy. Features keep no counts to give a bonus by."""
    named = settings.exploration or settings.epsilon or settings.explores_by != "epsilon-greedy"
    return settings.explores_by if named or linear else "count-bonus"


def _has_many_actions(settings: Settings, stats: ModelStats) -> bool:
    """Then each is seldom tried, and SARSA gives up on one whose noisy estimate is unlucky."""
    return settings.method in _SARSAS and stats.actions > _MANY_ACTIONS


def _first_epsilon(settings: Settings, stats: ModelStats) -> float:
    if settings.exploration == EXPLORING_STARTS:  # as in the textbook's method
        return 0.0
    if settings.exploration == "count-bonus":  # SARSA's last values still hold some of its ε
        if settings.method in _SARSAS:
            return 0.5 if _has_many_actions(settings, stats) else 0.25
        return 0.3
    if settings.method in _SARSAS:  # on-policy: they learn the values of the ε-greedy policy
        return 0.1
    return 1.0 if settings.method in _OFF_POLICY else 0.3


def _step_size(settings: Settings, stats: ModelStats, gamma: float) -> Schedule:
    """The generalised harmonic step size c/(c − 1 + n), which forgets sooner the higher c is.

    A reward needs about one round of updates for each step of the effective horizon to propagate,
    so c must be that large to forget the initial estimates. While the policy is still changing, c
    must be larger still.
    """
    h, predicts = stats.effective_horizon, settings.family == "prediction"
    if settings.method in _FROM_RETURNS:
        first, last = 1 if predicts else min(h, 10), 1
    elif _has_many_actions(settings, stats):
        first, last = 3 * h, 1
    else:
        first, last = (stats.longest_horizon, 1) if predicts else (10 * h - 9, h)
    # A trace adds up to 1 / (1 − γλ), so a first step of over 1 − γλ could diverge.
    first_step = max(1 - gamma * (settings.lambda_ or 0), 1 / first)
    return Schedule(float(first), float(last), round(first / first_step) - 1.0, 1.0)


def _neural(settings: Settings, model: Model) -> dict[str, Any]:
    steps, rate = _NEURAL[settings.method]
    alpha, epsilon = Schedule(rate, _rounded(rate / 10)), Schedule(1.0, 0.05)
    defaults = {"steps": steps, "alpha": alpha, "epsilon": epsilon, "features": "mixed"}
    defaults |= {"replay": 100_000, "target_every": 800, "n": 1}
    if model.layout.intervals:
        # One short step of a real state hardly tells the actions apart, and a network's errors
        # hide the difference. Longer returns show it, if they seldom hold a random action.
        n = 10 if settings.replay is None or settings.replay >= 1000 else 1
        defaults |= {"n": n, "epsilon": Schedule(0.5, 0.02)}
    return defaults
