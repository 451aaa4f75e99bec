"""A learner's estimates, and the few operations from which every update rule is made.

An estimate is linear in features: Q(s, a) = Σ wₖ·xₖ(s), with weights of its own for each action. A
table is the case in which each state has one feature of its own, and is compiled as such.

Each state gets a row for each available action. To predict a given policy's values it gets a single
row, which turns a control method into the prediction method with the same target. Learners always
maximise, so costs are negated.
"""

from typing import Any, NamedTuple

import numpy as np

from mdpc.jit import kernel
from mdpc.learning.settings import Schedule, scheduled
from mdpc.matrices import FloatArray, IndexArray, Int64Array
from mdpc.model.simulator import Core, uniform

END = 0  # the absorbing state and its row, whose value is 0 in every table


class Capacity(NamedTuple):
    """What the tables have room for."""

    states: int
    rows: int
    tried: int  # rows that have been taken
    episode: int  # steps of one episode
    features: int = 0  # that have weights; 0 for a table


class Features(NamedTuple):
    """The active features of the latest states, and how an estimate finds its weights."""

    number: Int64Array  # (states, active features)
    x: FloatArray  # the same shape
    state: Int64Array  # by estimate
    column: IndexArray  # by estimate: which of a feature's weights it uses
    columns: int


class Estimates(NamedTuple):
    value: FloatArray  # by row or by state; with features, as `estimate` last worked it out
    weights: FloatArray  # in a table, the same array
    updates: FloatArray  # how often each weight was updated: the n of the step size
    features: Features | None

    @classmethod
    def of(
        cls, size: int, initial: float, features: Features | None = None, count: int = 0
    ) -> "Estimates":
        """`initial` is every weight. With `features`, there are weights for `count` of them."""
        if features is None:
            value = np.full(size, initial)
            value[END] = 0
            return cls(value, value, np.zeros(size), None)
        weights = np.full(count * features.columns, initial)
        return cls(np.zeros(size), weights, np.zeros(len(weights)), features)


class Blank(NamedTuple):
    """Makes the tables that a rule keeps."""

    capacity: Capacity
    initial: float = 0.0
    features: Features | None = None  # of the rows
    remembered: int = 1  # outcomes of each row, in Dyna's model

    def by_row(self) -> Estimates:
        return Estimates.of(self.capacity.rows, self.initial, self.features, self.capacity.features)

    def by_state(self) -> Estimates:
        size, features = self.capacity.states, self.features
        if features is not None:
            features = Features(*features[:2], np.arange(size), np.zeros(size, np.int32), 1)
        return Estimates.of(size, self.initial, features, self.capacity.features)

    @property
    def weights(self) -> int:
        features = self.features
        return self.capacity.features * features.columns if features else self.capacity.rows


class Parameters(NamedTuple):
    gamma: float
    alpha: Schedule
    exploration: int  # one of the constants of `exploration`
    rate: Schedule  # of exploration: ε, a temperature, or the weight of UCB's bonus
    beta: Schedule  # the weight of the count bonus
    n: int
    lambda_: float
    planning: int
    kappa: Schedule
    policy_alpha: Schedule
    gain_rate: float  # the gain's step size as a share of alpha; 0 except for the average reward
    bonus_gamma: float  # the discount with which a count bonus is passed back


class Agent(NamedTuple):
    parameters: Parameters
    q: Estimates  # by row: action values, or a policy gradient's preferences
    first_row: Int64Array  # state s owns the rows first_row[s]:first_row[s + 1]
    action: IndexArray  # by row
    tries: FloatArray  # by row
    visits: FloatArray  # by state
    probabilities: FloatArray  # by row: the probabilities of a softmax, or values with a bonus
    bonus: FloatArray  # by row, under `count-bonus` exploration
    gain: FloatArray  # one number: the estimated reward per step
    remaining: FloatArray  # one number: the share of the run that is still to come
    random: Core  # only for its random numbers
    log: Any = None  # an `UpdateLog`, while the kernels run as Python to show their arithmetic


class Move(NamedTuple):
    """One step of experience. A terminal state's worth is part of the reward that reaches it."""

    state: int
    row: int
    reward: float
    next_state: int  # END if the episode terminated, but not if it was only cut short
    next_row: int  # the next action, for the rules that look ahead to it
    last: bool  # whether the episode terminated or was truncated here
    ratio: float = 1.0  # π(A|S) / b(A|S), in off-policy prediction


# Numba leaves out a branch on whether an argument is None, so a table pays nothing for these.


@kernel
def is_linear(features: Features | None) -> bool:
    return features is not None


@kernel
def active(features: Features | None) -> range:
    if features is None:
        return range(1)
    return range(features.x.shape[1])


@kernel
def feature(features: Features | None, i: int, k: int) -> tuple[int, float]:
    """The k-th active feature of estimate i: the place of its weight, and its value."""
    if features is None:
        return i, 1.0
    state = features.state[i]
    return features.number[state, k] * features.columns + features.column[i], features.x[state, k]


@kernel
def note(log: Any, event: int, i: int, a: float = 0.0, b: float = 0.0, c: float = 0.0) -> None:
    if log is not None:
        log.add(event, i, a, b, c)


# What `note` tells the log.
MET, BACKED_UP, REWEIGHTED, MOVED, TRACED, ASCENDED = range(6)


@kernel
def estimate(table: Estimates, i: int) -> float:
    """Σ wₖ·xₖ, with the weights as they are now."""
    if is_linear(table.features):
        total = 0.0
        for k in active(table.features):
            j, x = feature(table.features, i, k)
            total += table.weights[j] * x
        table.value[i] = total
    return table.value[i]


@kernel
def rows_of(agent: Agent, state: int) -> range:
    return range(agent.first_row[state], agent.first_row[state + 1])


@kernel
def refresh(agent: Agent, table: Estimates, state: int) -> None:
    """Brings the values of a state's rows up to date with the weights."""
    if is_linear(table.features):
        for row in rows_of(agent, state):
            estimate(table, row)


@kernel
def random_below(agent: Agent, count: int) -> int:
    """A uniformly random integer from 0 to count − 1."""
    return int(uniform(agent.random) * count)


@kernel
def backup(agent: Agent, reward: float, later: float) -> float:
    """R + γ·later, or in the differential form R − R̄ + later."""
    note(agent.log, BACKED_UP, 0, reward, agent.gain[0], later)
    return reward - agent.gain[0] + agent.parameters.gamma * later


@kernel
def step_size(agent: Agent, table: Estimates, j: int) -> float:
    """Counts an update of weight j and gives its α."""
    table.updates[j] += 1
    return scheduled(agent.parameters.alpha, table.updates[j], agent.remaining[0])


@kernel
def move_towards(agent: Agent, table: Estimates, i: int, target: float) -> float:
    """w ← w + α·δ·x, where δ = target − estimate is returned.

    In the differential form, R̄ moves by η times as much as the estimate does.
    """
    before, rate = estimate(table, i), 0.0
    delta = target - before
    for k in active(table.features):
        j, x = feature(table.features, i, k)
        if x:
            alpha = step_size(agent, table, j)
            table.weights[j] += alpha * delta * x
            rate += alpha * x * x
    if agent.parameters.gain_rate:
        agent.gain[0] += agent.parameters.gain_rate * (rate * delta)
    note(agent.log, MOVED, i, before, rate, target)
    return delta
