"""Solves many points of a small model at once, with their constants as run-time parameters.

The points are the disjoint parts of one model, so it is checked, compiled and solved once. Whatever
cannot be done so, such as a constant in a domain or a point with a fault, is left for `Job.run`.
"""

from collections.abc import Generator, Iterator, Sequence
from dataclasses import replace
from itertools import pairwise
from typing import Any

import numpy as np

from mdpc import progress, solvers
from mdpc.analysis.evaluation import evaluate
from mdpc.analysis.measures import measure_by_state
from mdpc.analysis.policies import TabularPolicy
from mdpc.analysis.solution import Solution
from mdpc.analysis.solver_messages import accuracy_warnings
from mdpc.analysis.solving import solve
from mdpc.analysis.totals import paying
from mdpc.diagnostics import Source, SpecError
from mdpc.experiments.job import Job, Point, Row, policy_digest
from mdpc.language import analyse
from mdpc.matrices import FloatArray
from mdpc.model import Model
from mdpc.solvers import Method

_FEWEST = 8  # points that are worth a batch
_MOST_STATES = 5_000  # of one point; a larger model takes longer to solve than to compile
_SPARE = 1e-3  # of the tolerance, so that the one bound of a batch serves its small values too
_BATCH = 4_000_000  # transitions, and values of a state at a step

Numbered = tuple[int, Point]


def batched(job: Job, model: Model, points: Sequence[Numbered]) -> Iterator[tuple[int, Row]]:
    """The rows of those points that can be solved together. `model` is one like theirs."""
    if len(points) < _FEWEST or not (size := _batch_size(job, model, points)):
        return
    groups: dict[Any, list[Numbered]] = {}
    for number, point in points:
        policy = next((value for kind, _, value in point if kind == "policy"), None)
        groups.setdefault(policy, []).append((number, point))
    for policy, group in groups.items():
        for first in range(0, len(group), size):
            yield from _rows(job, group[first : first + size], policy)


def _batch_size(job: Job, model: Model, points: Sequence[Numbered]) -> int:
    spec, objective = model.spec, model.objective
    if not isinstance(job.spec, Source) or job.learns or job.max_states:
        return 0
    if spec.is_real or spec.evidence or objective.constraints or objective.temperature:
        return 0
    parts = (part for _, point in points for part in point if part[0] != "policy")
    if any(kind != "const" or isinstance(value, str) for kind, _, value in parts):
        return 0
    try:
        _stacked(job, [points[0], points[-1]])
        model.explore(_MOST_STATES)
    except SpecError:
        return 0
    if model.factored:
        return 0
    steps, entries = objective.horizon or 1, sum(len(b.data) for b in model.stages.blocks())
    return _BATCH // (entries + steps * len(model.states))


def _stacked(job: Job, points: Sequence[Numbered]) -> Model:
    assert isinstance(job.spec, Source)
    values: dict[str, list[Any]] = {}
    for _, point in points:
        for kind, name, value in point:
            if kind == "const":
                values.setdefault(name, []).append(value)
    if not values:
        raise SpecError
    return Model(analyse(job.spec, job.overrides, values), 4 * _MOST_STATES * len(points))


def _rows(
    job: Job, points: Sequence[Numbered], policy: Any
) -> Generator[tuple[int, Row], None, bool]:
    """Says whether the batch could be solved. A sampling job ends at its first fault, so there
    bisection solves the points before that."""
    if len(points) < _FEWEST:
        return False
    try:
        with progress.listening(None):
            rows = _Batch(_stacked(job, points), len(points)).rows(job, policy, **job.settings)
    except (SpecError, solvers.NoValue):
        half = len(points) // 2
        if job.is_sample and (yield from _rows(job, points[:half], policy)):
            return (yield from _rows(job, points[half:], policy))
        return False
    yield from ((number, row) for (number, _), row in zip(points, rows, strict=True) if row)
    return True


class _Batch:
    def __init__(self, model: Model, count: int) -> None:
        self._model, self._count = model, count
        self._positions = model.layout.positions(model.states)
        self._point = self._positions[:, -1]
        start = model.matrices().start
        self._starts = np.flatnonzero(start)
        totals = np.bincount(self._point, start, count)
        if not totals.all():
            raise SpecError
        self._shares = start[self._starts] / totals[self._point[self._starts]]

    def rows(self, job: Job, policy: Any, method: Method, tolerance: float) -> list[Row | None]:
        """None stands for a point whose value is too small for the batch's bound."""
        model = self._model
        settings: dict[str, Any] = {"method": method, "tolerance": tolerance * _SPARE}
        settings["summary"] = model.objective.horizon is None
        if isinstance(policy, TabularPolicy):
            policy = self._at_every_point(policy)
        solution: Any = (
            solve(model, **settings) if policy is None else evaluate(model, policy, **settings)
        )
        if solution.warnings != accuracy_warnings(solution.result, tolerance * _SPARE):
            raise SpecError  # each point must give its own warning
        values = self._at_start(solution.values)
        roundoff = (len(self._starts) / self._count + 2) * np.finfo(float).eps
        bounds = solution.error_bound + roundoff * self._at_start(abs(solution.values))
        columns: dict[str, Any] = {"start_value": values, "error_bound": bounds}
        columns["states"] = np.bincount(self._point)
        columns |= {f"totals.{name}": self._total(solution, name) for name in job.amounts}
        columns |= {f"measures.{text}": self._mean(solution, text) for text in job.measures}
        columns = {name: column.tolist() for name, column in columns.items()}
        if policy is None:
            columns |= self._policies(solution)
        is_close = bounds <= tolerance * np.minimum(abs(values), 1)
        rows = (dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True))
        return [row if fine else None for row, fine in zip(rows, is_close, strict=True)]

    def _at_start(self, values: FloatArray) -> FloatArray:
        weighted = np.atleast_2d(values)[0, self._starts] * self._shares
        return np.bincount(self._point[self._starts], weighted, self._count).astype(float)

    def _total(self, solution: Solution, name: str) -> FloatArray:
        rewards, settings = paying(self._model, name), replace(solution.settings, bias=False)
        objective = self._model.objective.model_copy(update={"endless": None})
        found: Any
        if objective.horizon is None:
            found = solvers.solve(rewards.matrices(0), objective, settings, solution.weights())
        else:
            arguments = rewards, objective, settings, solution.weights
            found = solvers.backward_induction(*arguments, summary=True)
        return self._at_start(found.values)

    def _mean(self, solution: Solution, text: str) -> FloatArray:
        by_state = measure_by_state(solution.as_policy(), text, solution.settings)
        total, length = map(self._at_start, by_state)
        if not (np.isfinite(length) & (length > 0)).all():
            raise SpecError
        return total / length

    def _policies(self, solution: Solution) -> dict[str, list[Any]]:
        positions, labels = self._positions[:, :-1], self._model.actions
        order = np.lexsort((*positions.T[::-1], self._point))
        policy, positions = solution.policy[..., order], positions[order]
        known: dict[tuple[bytes, bytes], str] = {}
        digests = []
        for first, last in pairwise(np.append(0, np.cumsum(np.bincount(self._point))).tolist()):
            own, where = policy[..., first:last], positions[first:last]
            if (key := (own.tobytes(), where.tobytes())) not in known:
                known[key] = policy_digest(labels, own, where)
            digests.append(known[key])
        by_chance = self._starts[np.lexsort((-self._shares, self._point[self._starts]))]
        likeliest = by_chance[np.unique(self._point[by_chance], return_index=True)[1]]
        actions = np.atleast_2d(solution.policy)[0, likeliest].tolist()
        names = {action: labels[action] if action >= 0 else None for action in set(actions)}
        return {"start_action": list(map(names.get, actions)), "policy": digests}

    def _at_every_point(self, policy: TabularPolicy) -> np.ndarray:
        """The policy of one point's model, as an array over the states of the batch."""
        model, theirs = self._model, policy.model
        numbers = theirs.find(theirs.layout.join(self._positions[:, :-1]))
        table = np.full((model.objective.horizon or 1, len(theirs.states) + 1), -1)
        table[0 if policy.steps is None else policy.steps, theirs.find(policy.states)] = (
            policy.actions
        )
        used, codes = np.unique(table, return_inverse=True)
        found = [model.actions.find(theirs.actions[a]) if a >= 0 else None for a in used.tolist()]
        table = np.array([-1 if action is None else action for action in found])[codes][:, numbers]
        return table if model.objective.horizon else table[0]
