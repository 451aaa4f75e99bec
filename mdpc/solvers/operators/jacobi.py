"""The synchronous Bellman operator, which reads only the values from before the backup."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from mdpc.jit import PreboundArg, kernel
from mdpc.matrices import FloatArray, IndexArray
from mdpc.parallel import run, run_each
from mdpc.solvers.linear.iterative import bicgstab
from mdpc.solvers.operators import Backup, Evaluation
from mdpc.solvers.problem import (
    NOISE,
    ROUNDOFF,
    Problem,
    UIntArray,
    blocks,
    dot,
    offsets,
    parallel_for,
)
from mdpc.solvers.results import record

TIE = 64 * ROUNDOFF  # relative to a value: closer actions count as tied
_UNMEASURED = 4  # sweeps between two measurements of the residual
_LONG_ROW = 16  # entries, beside which it costs little to keep a bound on the row's Q-value
_SLOW_MIXING = 150  # backups; with more work left than that, Gauss-Seidel repays its set-up


def expected_values(problem: Problem, values: FloatArray) -> FloatArray:
    """P V, with an entry for each row. To end the episode counts as 0."""
    means = np.empty(problem.n_rows)
    parallel_for(_expected_values, problem, values, means)
    return means


class BackupLog(NamedTuple):
    """What each of a series of backups did, for the error bound of backward induction."""

    lowest: FloatArray  # of its values
    highest: FloatArray
    conceded: FloatArray  # the most that a chosen row is below the best


def back_up(
    problem: Problem, values: FloatArray, rows: IndexArray, times: int, magnitude: float = 0.0
) -> BackupLog:
    """Replaces V by T V that many times, and leaves the last greedy policy in `rows`.

    States without rows keep their values. Each value carries the rounding of `magnitude`.
    """
    record("synchronous backups", times)
    parts = blocks(0, problem.n_states, problem.size)
    logs, spare = np.zeros((len(parts), 3, times)), values.copy()
    each = [(BackupLog(*log), *part) for log, part in zip(logs, parts, strict=True)]
    if len(parts) == 1:
        log = BackupLog(*logs[0])
        run(_back_up_often, times * problem.size, problem, values, spare, rows, magnitude, log)
        return log
    later, shared = values, PreboundArg(problem)
    for step in range(times):
        given = shared, later, spare, rows, magnitude, step, step == times - 1
        run_each(back_up_states, problem.size, [(*given, *part) for part in each])
        later, spare = spare, later
    if later is not values:
        values[:] = later
    return BackupLog(logs[:, 0].min(0), logs[:, 1].max(0), logs[:, 2].max(0))


class JacobiOperator:
    """The operator of value iteration."""

    def __init__(self, problem: Problem, tolerance: float = 0.0) -> None:
        self._problem, self.size, self._tolerance = problem, problem.size, tolerance
        self._rows = np.empty(problem.n_states, np.int32)

    def backup(self, values: FloatArray, times: int = 1) -> Backup:
        """The residual is that of the last of the backups."""
        if times > 1:
            back_up(self._problem, values, self._rows, times - 1)
        before = values.copy()
        back_up(self._problem, values, self._rows, 1)
        # Where signs mix, the rounding in a small value comes from large ones that cancel.
        noise = NOISE * (np.abs(values) + max(0, min(values.max(), -values.min())))
        excess = (np.abs(values - before) - noise).max() - self._tolerance
        return Backup(excess if excess > 0 else 0.0, True)


class _PolicyRows(NamedTuple):
    """A copy of one row a state, for sweeps to read in sequence. Each has room for any other."""

    rows: IndexArray
    begin: UIntArray
    end: UIntArray
    indices: UIntArray
    data: FloatArray
    reward: FloatArray


class MacQueenOperator:
    """The synchronous operator of a discounted problem that never ends, with extrapolation.

    An error that all states share stays shared, so each backup can take it out (MacQueen, 1966;
    Puterman, section 6.6.3). What remains, the span, falls as fast as the chain mixes, whatever
    the discount. The operator gives up where that is slow. It is also that of its greedy policy.
    """

    def __init__(self, problem: Problem, tolerance: Callable[[FloatArray], float]) -> None:
        self._problem, self._tolerance_for = problem, tolerance
        n, longest = problem.n_states, np.empty(problem.n_states, problem.indptr.dtype)
        parallel_for(_longest_rows, problem, longest)
        begin = offsets(longest, problem.indptr.dtype)
        entries = np.empty(begin[-1], np.uint32), np.empty(begin[-1])
        self._policy = _PolicyRows(np.full(n, -1, np.int32), begin, longest, *entries, np.empty(n))
        self._sweep_size = int(begin[-1]) + 2 * n
        self.backup_cost = problem.size / self._sweep_size
        self.reduction = min(max(self.backup_cost, 4.0), 16.0)
        has_long_rows = len(problem.data) >= _LONG_ROW * problem.n_rows
        self._q_bounds = np.full(problem.n_rows if has_long_rows else 0, np.inf)
        self._previous, self._spare, self._growth = np.zeros(n), np.empty(n), 0.0
        self.backups = 0

    def backup(self, values: FloatArray) -> Backup:
        record("synchronous backups with MacQueen's extrapolation")
        problem, self.backups = self._problem, self.backups + 1
        if len(self._q_bounds):
            self._growth += problem.discount * float((values - self._previous).max())
        self._previous[:] = values
        given = self._previous, values, self._q_bounds, self._growth
        changed = any(parallel_for(_back_up_and_copy, problem, *given, self._policy))
        middle, half_span = self._change(self._previous, values)
        values += middle * problem.discount / problem.discount_rate
        # What is large in the values is their common level, so any one of them shows the rounding.
        self._tolerance = max(self._tolerance_for(values), NOISE * abs(values[0]))
        return Backup(half_span - self._tolerance if half_span > self._tolerance else 0.0, changed)

    def fix_policy(self) -> "MacQueenOperator":
        return self

    def evaluate(self, values: FloatArray, residual: float, sweeps: float) -> Evaluation:
        residual = max(residual, self._tolerance / 2)
        # Long rows make BiCGSTAB's work on whole vectors negligible.
        if self._sweep_size > _LONG_ROW * len(values) and self._krylov(values, residual, sweeps):
            return Evaluation(residual)
        first = half_span = self._sweep(values)
        done = _UNMEASURED
        while half_span > residual and done < sweeps:
            half_span, done = self._sweep(values), done + _UNMEASURED
        if half_span > residual:
            affordable = _SLOW_MIXING * self.backup_cost / (done - _UNMEASURED)
            if not half_span * min(half_span / first, 1) ** affordable < self._tolerance:
                return Evaluation(np.inf, done)
        return Evaluation(half_span or residual, done)

    def _krylov(self, values: FloatArray, residual: float, sweeps: float) -> bool:
        """Solves up to a constant, which the next backup settles. Says whether it converged."""

        def change(policy: PreboundArg, x: FloatArray) -> FloatArray:
            self._apply(policy, x, self._spare)
            difference = self._spare - x
            return difference - difference.mean()

        homogeneous = PreboundArg(self._policy._replace(reward=np.zeros(len(values))))
        first = change(PreboundArg(self._policy), values)
        step, reached = bicgstab(lambda v: -change(homogeneous, v), first, residual, sweeps)
        values += step
        return reached <= residual

    def _sweep(self, values: FloatArray) -> float:
        """Gives half the span of the last change."""
        record("synchronous sweeps", _UNMEASURED)
        policy, one, other = map(PreboundArg, (self._policy, values, self._spare))
        for _ in range(_UNMEASURED // 2):
            self._apply(policy, one, other)
            self._apply(policy, other, one)
        return self._change(self._spare, values)[1]

    def _apply(self, policy: PreboundArg, x: object, result: object) -> None:
        parts = blocks(0, len(self._spare), self._sweep_size)
        calls = [(policy, self._problem.discount, x, result, *part) for part in parts]
        run_each(_sweep, self._sweep_size, calls)

    def _change(self, before: FloatArray, values: FloatArray) -> tuple[float, float]:
        """The middle of the range of the change, and half its width."""
        change = np.subtract(values, before, out=self._spare)
        low, high = change.min(), change.max()
        return float(low + high) / 2, float(high - low) / 2


@kernel
def _expected_value(problem: Problem, row: int, values: FloatArray) -> float:
    return dot(problem.data, problem.indices, problem.indptr[row], problem.indptr[row + 1], values)


@kernel
def _expected_values(
    problem: Problem, values: FloatArray, means: FloatArray, first: int, last: int
) -> None:
    for row in range(problem.first_row[first], problem.first_row[last]):
        means[row] = _expected_value(problem, row, values)


@kernel
def _greedy(
    problem: Problem,
    state: int,
    later: FloatArray,
    magnitude: float,
    q_bounds: FloatArray,
    growth: float,
    held: int,
    held_value: float,
) -> tuple[float, int, float]:
    """The state's best Q-value, the first row that ties with it, and that row's Q-value.

    `q_bounds`, if not empty, has each row's last Q-value less the `growth` of the values until
    then. A row is skipped while that shows that it cannot be best (action elimination; Hastings,
    1976). The row `held` by the last policy is likely to be best, so its value is given.
    """
    begin, end = problem.first_row[state], problem.first_row[state + 1]
    best = chosen_value = -np.inf if begin < end else later[state]
    chosen = np.int64(begin) if begin < end else np.int64(-1)
    for row in range(begin, end):
        if len(q_bounds) and row == held:
            value = held_value
        elif len(q_bounds) and q_bounds[row] + growth < max(best, held_value):
            continue
        else:
            value = problem.reward[row] + problem.discount * _expected_value(problem, row, later)
        if len(q_bounds):
            q_bounds[row] = value - growth
        better = value - TIE * (abs(value) + magnitude) > chosen_value
        chosen += (np.int64(row) - chosen) * better  # the processor could not predict a branch
        best, chosen_value = max(best, value), value if better else chosen_value
    return best, chosen, chosen_value  # type: ignore[return-value]


@kernel
def back_up_states(
    problem: Problem,
    later: FloatArray,
    values: FloatArray,
    rows: IndexArray,
    magnitude: float,
    step: int,
    choosing: bool,
    log: BackupLog,
    first: int,
    last: int,
) -> None:
    """values = T later. Unless it is `choosing` rows, the compiler drops the code for that."""
    lowest, highest, conceded, none = np.inf, -np.inf, 0.0, later[:0]
    for state in range(np.uint32(first), np.uint32(last)):
        if choosing:
            best, rows[state], chosen = _greedy(problem, state, later, magnitude, none, 0.0, 0, 0.0)
            conceded = max(conceded, best - chosen)
        else:
            best = _greedy(problem, state, later, magnitude, none, 0.0, 0, 0.0)[0]
        values[state], lowest, highest = best, min(lowest, best), max(highest, best)
    log.lowest[step], log.highest[step], log.conceded[step] = lowest, highest, conceded


@kernel
def _back_up_often(
    problem: Problem,
    values: FloatArray,
    spare: FloatArray,
    rows: IndexArray,
    magnitude: float,
    log: BackupLog,
) -> None:
    n, times = len(problem.first_row) - 1, len(log.lowest)
    for step in range(times):
        back_up_states(problem, values, spare, rows, magnitude, step, step == times - 1, log, 0, n)
        for state in range(n):
            values[state] = spare[state]


@kernel
def _back_up_and_copy(
    problem: Problem,
    later: FloatArray,
    values: FloatArray,
    q_bounds: FloatArray,
    growth: float,
    policy: _PolicyRows,
    first: int,
    last: int,
) -> bool:
    """Copies each new greedy row while it is still in the cache. Says whether there was one."""
    changed = False
    for state in range(np.uint32(first), np.uint32(last)):
        held = policy.rows[state]
        if len(q_bounds):
            known = -np.inf if held < 0 else _policy_value(policy, problem.discount, later, state)
            values[state], row, _ = _greedy(
                problem, state, later, 0.0, q_bounds, growth, held, known
            )
        else:
            values[state], row, _ = _greedy(problem, state, later, 0.0, later[:0], 0.0, 0, 0.0)
        if row != held:
            end = policy.begin[state]
            for entry in range(problem.indptr[row], problem.indptr[row + 1]):
                policy.indices[end], policy.data[end] = problem.indices[entry], problem.data[entry]
                end = type(end)(end + 1)
            policy.rows[state], policy.end[state] = row, end
            policy.reward[state], changed = problem.reward[row], True
    return changed


@kernel
def _policy_value(policy: _PolicyRows, discount: float, later: FloatArray, state: int) -> float:
    mean = dot(policy.data, policy.indices, policy.begin[state], policy.end[state], later)
    return policy.reward[state] + discount * mean


@kernel
def _longest_rows(problem: Problem, longest: UIntArray, first: int, last: int) -> None:
    for state in range(first, last):
        longest[state] = 0
        for row in range(problem.first_row[state], problem.first_row[state + 1]):
            longest[state] = max(longest[state], problem.indptr[row + 1] - problem.indptr[row])


@kernel
def _sweep(
    policy: _PolicyRows,
    discount: float,
    later: FloatArray,
    values: FloatArray,
    first: int,
    last: int,
) -> None:
    for state in range(np.uint32(first), np.uint32(last)):
        values[state] = _policy_value(policy, discount, later, state)


MACQUEEN_KERNELS = _longest_rows, _back_up_and_copy, _sweep
