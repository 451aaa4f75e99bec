"""The rules that learn from each step as it comes. They differ only in their target."""

from math import sqrt
from typing import NamedTuple

import numpy as np

from mdpc.jit import kernel
from mdpc.learning.settings import scheduled
from mdpc.learning.tabular.agent import (
    REWEIGHTED,
    Agent,
    Blank,
    Estimates,
    Move,
    active,
    backup,
    estimate,
    feature,
    move_towards,
    note,
    random_below,
    refresh,
    rows_of,
)
from mdpc.learning.tabular.exploration import expected_value, greedy, highest
from mdpc.matrices import FloatArray, IndexArray, Int64Array


@kernel
def reweighted(agent: Agent, row: int, ratio: float, target: float) -> float:
    """ρ·target + (1 − ρ)·V(S), which makes the error of an off-policy step ρ·δ."""
    if ratio == 1:
        return target
    target = ratio * target + (1 - ratio) * estimate(agent.q, row)
    note(agent.log, REWEIGHTED, row, ratio, target)
    return target


@kernel
def sarsa(agent: Agent, _: None, move: Move) -> None:
    """Q(S, A) towards R + γ·Q(S', A'). With one row a state, this is TD(0)."""
    target = backup(agent, move.reward, agent.q.value[move.next_row])
    move_towards(agent, agent.q, move.row, reweighted(agent, move.row, move.ratio, target))


@kernel
def expected_sarsa(agent: Agent, _: None, move: Move) -> None:
    """Q(S, A) towards R + γ·Σ π(a|S')·Q(S', a)."""
    later = expected_value(agent, move.next_state)
    move_towards(agent, agent.q, move.row, backup(agent, move.reward, later))


@kernel
def q_learning(agent: Agent, _: None, move: Move) -> None:
    """Q(S, A) towards R + γ·max Q(S', a)."""
    later = highest(agent, agent.q.value, move.next_state)
    move_towards(agent, agent.q, move.row, backup(agent, move.reward, later))


class DoubleQTables(NamedTuple):
    first: Estimates
    second: Estimates

    @classmethod
    def of(cls, blank: Blank) -> "DoubleQTables":
        return cls(blank.by_row(), blank.by_row())


@kernel
def double_q(agent: Agent, tables: DoubleQTables, move: Move) -> None:
    """Q₁(S, A) towards R + γ·Q₂(S', argmax Q₁(S', a)), or the other way round. Q is their mean."""
    one, other = tables
    if random_below(agent, 2):
        one, other = other, one
    refresh(agent, one, move.next_state)
    later = estimate(other, greedy(agent, one.value, move.next_state))
    move_towards(agent, one, move.row, backup(agent, move.reward, later))
    for k in active(one.features):
        j, _ = feature(one.features, move.row, k)
        agent.q.weights[j] = (one.weights[j] + other.weights[j]) / 2


class DynaModel(NamedTuple):
    """Dyna's sample model. It keeps each row's latest outcomes, so it suits stochastic models."""

    size: Int64Array  # one number
    rows: Int64Array  # the first `size` are in the model
    entry: Int64Array  # by row: its place in `rows` plus 1, or 0
    reward: FloatArray  # (entries, outcomes kept), a ring buffer for each entry
    next_state: IndexArray
    clock: Int64Array  # one number: the steps taken
    last_tried: Int64Array  # by row, on that clock

    @classmethod
    def of(cls, blank: Blank) -> "DynaModel":
        rows, entry, last_tried = np.zeros((3, blank.capacity.rows), np.int64)
        size, clock = np.zeros((2, 1), np.int64)
        shape = blank.capacity.tried, blank.remembered
        return cls(size, rows, entry, np.zeros(shape), np.zeros(shape, np.int32), clock, last_tried)


@kernel
def dyna_q(agent: Agent, past: DynaModel, move: Move) -> None:
    """Q-learning on the step, and then on remembered outcomes of rows drawn at random.

    Dyna-Q+ adds κ·√τ to a remembered reward, where the row was last tried τ steps ago.
    """
    q_learning(agent, None, move)
    _remember(agent, past, move.row, move.reward, move.next_state)
    past.clock[0] += 1
    past.last_tried[move.row] = past.clock[0]
    kappa = scheduled(agent.parameters.kappa, past.clock[0], agent.remaining[0])
    for _ in range(agent.parameters.planning):
        entry = random_below(agent, past.size[0])
        row = past.rows[entry]
        i = random_below(agent, min(int(agent.tries[row]), past.reward.shape[1]))
        reward = past.reward[entry, i]
        if kappa:
            reward += kappa * sqrt(past.clock[0] - past.last_tried[row])
        q_learning(agent, None, Move(-1, row, reward, past.next_state[entry, i], -1, False, 1.0))


@kernel
def dyna_q_plus(agent: Agent, past: DynaModel, move: Move) -> None:
    """Dyna-Q, whose model says of an action never tried that it stays put and pays nothing."""
    if agent.visits[move.state] == 1:
        for row in rows_of(agent, move.state):
            _remember(agent, past, row, 0.0, move.state)
    dyna_q(agent, past, move)


@kernel
def _remember(agent: Agent, past: DynaModel, row: int, reward: float, next_state: int) -> None:
    if not past.entry[row]:
        past.rows[past.size[0]] = row
        past.size[0] += 1
        past.entry[row] = past.size[0]
    entry, i = past.entry[row] - 1, max(int(agent.tries[row]) - 1, 0) % past.reward.shape[1]
    past.reward[entry, i], past.next_state[entry, i] = reward, next_state
