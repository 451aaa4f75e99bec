"""The synchronous Bellman operator of a model that is given by routines, and not by matrices.

Values lie in a dense array with a cell for each valuation. Only the cells of states that act are
ever changed: a terminal state's holds its worth, and one that cannot be reached holds 0.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal, NamedTuple, Protocol

import numpy as np

from mdpc.jit import kernel
from mdpc.matrices import BoolArray, FloatArray, IndexArray
from mdpc.parallel import run_each
from mdpc.solvers.linear.iterative import bicgstab
from mdpc.solvers.operators import Backup, Evaluation
from mdpc.solvers.problem import NOISE, ROUNDOFF, blocks
from mdpc.solvers.results import record

_DAMPING = 0.9  # of a relative value's change, which breaks up cycles (Puterman, section 8.5.4)
_CHEAP_BACKUP = 2.0  # policy sweeps; up to here, partial evaluation saves nothing
_SLOW = 0.25  # the share of the residual that is left after _RECENT sweeps
_RECENT = 20
_CELL_WORK = 4  # in matrix entries, for a pass over the values
_STALLED = 1_000  # sweeps in which the residual of an average has not fallen by a tenth


class GaveUp(Exception):
    """The factored operator cannot answer, for a reason that completes "because ..."."""


class FactoredModel(Protocol):
    """`operator` is a `factored.Transitions`, and `survey` describes its expected rewards."""

    operator: Any
    survey: Any
    minimise: bool
    cells: IndexArray  # of each state
    start: FloatArray  # the probabilities of the first states
    has_terminals: bool

    @property
    def may_end(self) -> bool: ...

    @property
    def varies(self) -> bool: ...

    def by_cell(self, by_state: np.ndarray, elsewhere: float = 0) -> np.ndarray: ...

    def acting_by_cell(self, step: int) -> BoolArray: ...

    def terminals(self, step: int) -> tuple[BoolArray, FloatArray]: ...

    def final_values(self) -> FloatArray: ...

    def visited_often(self, pick: Callable[[int, list[int]], int]) -> int: ...


class Choice(NamedTuple):
    """By cell, an action or -1, and its probability unless that is 1."""

    actions: IndexArray
    probabilities: FloatArray | None = None


# Given the step, a decision rule: the choices among which it draws, or all actions alike.
Rule = Sequence[Choice] | Literal["uniform"]
Amounts = Callable[[int], FloatArray]  # by state, given the step


@dataclass(frozen=True, eq=False)
class FactoredProblem:
    """In terms of rewards. With `amounts`, the model's own are replaced by the first of them for
    each decision, and by the second where an episode ends."""

    model: FactoredModel
    discount: float
    policy: Callable[[int], Rule] | None = None
    is_random: bool = False  # whether the policy may draw its action
    amounts: tuple[Amounts, Amounts] | None = None

    @property
    def discount_rate(self) -> float:
        return 1 - self.discount

    @property
    def size(self) -> int:
        return int(self.model.operator.work)

    @property
    def sign(self) -> float:
        return -1.0 if self.model.minimise and not self.amounts else 1.0

    def initial_values(self, step: int = 0) -> FloatArray:
        model = self.model
        if not model.has_terminals:
            return np.zeros(model.operator.cells)
        is_terminal, worth = model.terminals(step)
        return model.by_cell(
            is_terminal * self.amounts[1](step) if self.amounts else self.sign * worth
        )

    def final_values(self, horizon: int) -> FloatArray:
        own = self.amounts[1](horizon) if self.amounts else self.sign * self.model.final_values()
        return self.model.by_cell(own)

    @cached_property
    def _first_amounts(self) -> FloatArray:
        assert self.amounts
        return self.model.by_cell(self.amounts[0](0))

    def apply(
        self,
        later: FloatArray,
        values: FloatArray,
        actions: IndexArray,
        step: int = 0,
        paid: bool = True,
    ) -> None:
        """values = T later. Without a policy, `actions` gets a greedy one."""
        operator, own = self.model.operator, (self.discount, step, paid and not self.amounts)
        if self.policy is None:
            operator.best(later, values, actions, *own)
        elif isinstance(rule := self.policy(step), str):
            operator.mean(later, values, *own)
        elif rule[0].probabilities is None:
            operator.follow(later, values, rule[0].actions, *own)
        else:
            values[:] = 0.0
            for chosen, probabilities in rule:
                operator.follow(later, q := np.zeros(len(values)), chosen, *own)
                values += q if probabilities is None else probabilities * q
        if paid and self.amounts:
            values += self.model.by_cell(self.amounts[0](step)) if step else self._first_amounts

    def note_likeliest(self, later: FloatArray, actions: IndexArray, step: int = 0) -> None:
        """Makes `actions` the first of those that the policy takes most often."""
        assert self.policy
        if isinstance(rule := self.policy(step), str):
            self.first_within(later, np.zeros(len(later)), actions, 1e300, step)
            return
        actions[:], greatest = rule[0]
        for chosen, probabilities in rule[1:]:
            assert probabilities is not None and greatest is not None
            wins = (probabilities > greatest) | ((probabilities == greatest) & (chosen < actions))
            actions[wins], greatest = chosen[wins], np.maximum(greatest, probabilities)

    def first_within(
        self, later: FloatArray, best: FloatArray, actions: IndexArray, window: float, step: int = 0
    ) -> None:
        """Makes `actions` the first within `window` of the `best`, which is overwritten."""
        cap = best - window
        self.model.operator.best(later, best, actions, self.discount, step, True, cap)

    def rounding_error(self, magnitude: float, paid: bool = True) -> float:
        """Of T V - V in any state, if no value before or after is larger than `magnitude`.

        A Q-value is a sum of products, so its error is at most the operator's count of roundings
        times the sum of the terms' magnitudes (Higham, Accuracy and Stability of Numerical
        Algorithms, section 3.1). Those add up to at most |Q| + 2 |V| and what cancels within the
        reward. This bound grows with |Q| so slowly that the best action's covers the maximum.
        """
        model, roundings, terms = self.model, self.model.operator.roundings, 4 * magnitude
        if paid and not self.amounts:
            terms += model.survey.cancelled
        if self.is_random:  # a mean of Q-values may be far smaller than they are
            roundings += model.operator.action_count + 4
            terms += (paid and not self.amounts) * max(
                0.0, -model.survey.least, model.survey.greatest
            )
        return 1.01 * roundings * ROUNDOFF * terms


class Change(NamedTuple):
    """Of the acting states' values, in one backup."""

    low: float
    high: float
    magnitude: float  # the largest, before or after

    @property
    def middle(self) -> float:
        return (self.low + self.high) / 2


def change_of(before: FloatArray, after: FloatArray, acting: BoolArray) -> Change:
    parts = blocks(0, len(before), work := _CELL_WORK * len(before))
    found = np.empty((len(parts), 3))
    calls = [(before, after, acting, own, *part) for own, part in zip(found, parts, strict=True)]
    run_each(_measure, work, calls)
    low, (_, high, magnitude) = float(found[:, 0].min()), map(float, found.max(0))
    return Change(low, high, magnitude) if low != np.inf else Change(0.0, 0.0, magnitude)


def move(
    values: FloatArray, to: FloatArray, acting: BoolArray, shift: float, share: float = 1.0
) -> None:
    """Takes the acting states' values that share of the way to `to` - `shift`."""
    parts = blocks(0, len(values), work := _CELL_WORK * len(values))
    run_each(_move, work, [(values, to, acting, shift, share, *part) for part in parts])


class FactoredOperator:
    """The operator of modified policy iteration, and also that of its greedy policy.

    Where no episode ends the values are relative: what a backup adds to all states alike is left
    out (MacQueen, 1966; White, 1963), and only the span of the change has to vanish. A backup that
    converges leaves the values as they were, with T V in `backed_up` and T V - V in `change`.
    """

    def __init__(
        self,
        problem: FactoredProblem,
        tolerance: Callable[[FloatArray, Change], float],
        patience: float,
    ) -> None:
        """It gives up after the work of `patience` backups."""
        self._problem, self._tolerance_for, self._patience = problem, tolerance, patience
        self.is_relative, self.acting = not problem.model.may_end, problem.model.acting_by_cell(0)
        self._share = _DAMPING if self.is_relative and problem.discount == 1 else 1.0
        self.backed_up, self.actions = (
            np.zeros(len(self.acting)),
            np.zeros(len(self.acting), np.int32),
        )
        self.backup_cost = 1.0 if problem.policy else problem.model.operator.backup_cost
        self.reduction = min(max(self.backup_cost, 4.0), 16.0)
        self._residuals: list[float] = []
        self._is_slow, self._work, self._least = False, 0.0, (np.inf, 0.0)

    def residual(self, change: Change) -> float:
        return (change.high - change.low) / 2 if self.is_relative else max(-change.low, change.high)

    def measure(self, values: FloatArray) -> float:
        record("factored backups")
        self._problem.apply(values, self.backed_up, self.actions)
        self.change = change_of(values, self.backed_up, self.acting)
        return self.residual(self.change)

    def backup(self, values: FloatArray) -> Backup:
        residual = self.measure(values)
        self._tolerance = max(
            self._tolerance_for(values, self.change), NOISE * self.change.magnitude
        )
        self.has_converged = residual <= self._tolerance
        if self.has_converged:
            return Backup(0.0, True)
        self._work += 1
        if residual < 0.9 * self._least[0]:
            self._least = residual, self._work
        if not residual < np.inf:
            raise GaveUp("its values overflow")
        if self._work > self._patience:
            raise GaveUp("its values converge too slowly")
        if self._share < 1 and self._work > self._least[1] + _STALLED:
            raise GaveUp("its gain may differ from state to state")
        self._advance(values, self.change)
        return Backup(residual - self._tolerance, True)

    def _advance(self, values: FloatArray, change: Change) -> None:
        move(values, self.backed_up, self.acting, change.middle * self.is_relative, self._share)
        self._residuals.append(latest := self.residual(change))
        if len(self._residuals) > 2 * _RECENT:
            self._is_slow |= latest > _SLOW * self._residuals[-_RECENT]

    def fix_policy(self) -> "FactoredOperator":
        return self

    def _sweep(self, later: FloatArray, paid: bool = True) -> FloatArray:
        problem = self._problem
        self._work += 1 / self.backup_cost
        if problem.policy:
            problem.apply(later, self.backed_up, self.actions, paid=paid)
        else:
            problem.model.operator.follow(
                later, self.backed_up, self.actions, problem.discount, 0, paid
            )
        return self.backed_up

    def evaluate(self, values: FloatArray, residual: float, sweeps: float) -> Evaluation:
        residual, latest, done = max(residual, self._tolerance / 2), self._residuals[-1], 0
        if self._is_slow:
            return Evaluation(self._krylov(values, residual, sweeps) or residual, int(sweeps))
        while self.backup_cost > _CHEAP_BACKUP and latest > residual and done < sweeps:
            record("factored sweeps")
            self._advance(values, change_of(values, self._sweep(values), self.acting))
            latest, done = self._residuals[-1], done + 1
        return Evaluation(latest or residual, done)

    def _krylov(self, values: FloatArray, residual: float, sweeps: float) -> float:
        """BiCGSTAB on the policy's equations; for relative values, up to a constant."""
        acting, count = self.acting, np.count_nonzero(self.acting)

        def change(x: FloatArray, paid: bool) -> FloatArray:
            difference = np.subtract(self._sweep(x, paid), x, where=acting, out=np.zeros(len(x)))
            level = difference.sum() / count * self.is_relative
            return np.subtract(difference, level, where=acting, out=difference)

        step, reached = bicgstab(
            lambda x: -change(x, False), change(values, True), residual, sweeps
        )
        values += step
        return reached


@kernel
def _measure(
    before: FloatArray,
    after: FloatArray,
    acting: BoolArray,
    found: FloatArray,
    first: int,
    last: int,
) -> None:
    low, high, magnitude, is_number = np.inf, -np.inf, 0.0, True
    for cell in range(np.uint32(first), np.uint32(last)):
        size = abs(before[cell])
        if acting[cell]:
            change, size = after[cell] - before[cell], max(size, abs(after[cell]))
            low, high = min(low, change), max(high, change)
            is_number &= change == change
        magnitude = max(magnitude, size)
    found[0], found[1], found[2] = (
        low if is_number else -np.inf,
        high if is_number else np.inf,
        magnitude,
    )


@kernel
def _move(
    values: FloatArray,
    to: FloatArray,
    acting: BoolArray,
    shift: float,
    share: float,
    first: int,
    last: int,
) -> None:
    for cell in range(np.uint32(first), np.uint32(last)):
        if acting[cell]:
            values[cell] = share * (to[cell] - shift) + (1 - share) * values[cell]
