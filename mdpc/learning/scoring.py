"""Measures a learner against the exact solution."""

from dataclasses import replace
from functools import cached_property
from math import nan
from threading import RLock

import numpy as np

from mdpc.analysis.evaluation import evaluate_finite
from mdpc.analysis.policies import Policy, UniformPolicy
from mdpc.analysis.solution import Solution, solve_finite
from mdpc.diagnostics import Diagnostic, SpecError
from mdpc.learning.state_table import Learned, table_of_states
from mdpc.matrices import BoolArray, FloatArray, Matrices
from mdpc.model import Model
from mdpc.solvers import Settings
from mdpc.solvers.chains import reachable

_REMEMBERED_BYTES = 50_000_000


class Scorer:
    """Scores estimates of `policy`'s values, or else a learned policy. It is thread-safe."""

    def __init__(self, model: Model, policy: Policy | None) -> None:
        self.model, self.policy, self.points = model, policy, table_of_states(model)
        self.warnings: list[Diagnostic] = []
        self._values: dict[bytes, float] = {}
        self._lock = RLock()
        self.exact = self._solve()

    def score(self, learned: Learned) -> float:
        """The policy's start value, or the prediction's RMS error; NaN if there is none."""
        with self._lock:
            if learned.policy is None:
                return self._rms_error(learned.values)
            if learned.draws:
                return self.exploring(learned)
            if len(self._values) * learned.policy.nbytes > _REMEMBERED_BYTES:
                self._values.clear()
            if (key := learned.policy.tobytes()) not in self._values:
                self._values[key] = self._start_value(
                    self.points.listed(self.model, learned.policy)
                )
            return self._values[key]

    def exploring(self, learned: Learned) -> float:
        """The start value of the policy that explores; NaN if it has no probabilities."""
        with self._lock:
            if learned.probabilities is None:
                return nan
            return self._start_value(self.points.drawing(self.model, learned.probabilities))

    @property
    def optimal_value(self) -> float | None:
        return self.exact.start_value if self.exact and not self.policy else None

    @cached_property
    def random_value(self) -> float:
        with self._lock:
            try:
                return evaluate_finite(
                    self.model, UniformPolicy(self.model), Settings(bias=False)
                ).start_value
            except SpecError:
                return nan

    def regret(self, learned: Learned) -> float:
        """The cumulative regret: the sum of V*(s) − Q*(s, a) over the actions taken so far."""
        with self._lock:
            if learned.tries is None or self.exact is None:
                return nan
            return float(learned.tries @ np.where(learned.tries > 0, self._regrets, 0))

    @cached_property
    def is_bandit(self) -> bool:
        """Whether no action has any effect beyond its reward."""
        if self.model.factored:
            return self.model.objective.horizon == 1
        m = self.model.matrices()
        alone = m.n_states == 1 and not m.ends.any()
        return alone or self.model.objective.horizon == 1 or bool(m.terminal[m.indices].all())

    def _solve(self) -> Solution | None:
        try:
            return (
                solve_finite(self.model)
                if self.policy is None
                else evaluate_finite(self.model, self.policy)
            )
        except SpecError as fault:
            if self.policy is not None:
                raise
            self._warn("there is no optimum to compare with", fault)
            return None

    def _start_value(self, policy: Policy) -> float:
        try:
            return evaluate_finite(self.model, policy, Settings(bias=False)).start_value
        except SpecError as fault:
            self._warn("a learned policy has no score", fault)
            return nan

    def _warn(self, what: str, fault: SpecError) -> None:
        cause = fault.diagnostics[0]
        if not any(warning.message.startswith(what) for warning in self.warnings):
            self.warnings.append(
                replace(cause, level="warning", message=f"{what}: {cause.message}")
            )

    def _rms_error(self, values: FloatArray) -> float:
        with np.errstate(all="ignore"):  # estimates may have diverged
            errors = (values - self._true_values)[self._counted]
            if self.model.objective.kind == "average":  # relative values, up to a constant
                errors -= errors.mean()
            return float(np.sqrt(np.mean(errors**2))) if len(errors) else 0.0

    @cached_property
    def _true_values(self) -> FloatArray:
        assert self.exact
        return self.exact.values[self.exact.present] if self.exact.bias is None else self.exact.bias

    @cached_property
    def _counted(self) -> BoolArray:
        """The non-terminal states that the policy can reach; all, if there are no matrices."""
        assert self.policy
        if (factored := self.model.factored) and not factored.stored_size.fits():
            return np.diff(self.points.first_row) > 0
        reached = _reached(self.model, self.policy)
        return reached & (np.diff(self.points.first_row) > 0)

    @cached_property
    def _regrets(self) -> FloatArray:
        optimum = self.exact
        assert optimum
        q = optimum.q_values() if self.points.steps is None else _q_by_step(optimum)
        q = -q if self.model.minimise else q
        best = self.points.highest(q)[self.points.owner]
        return np.subtract(best, q, out=np.zeros(len(q)), where=best != q)


def _q_by_step(optimum: Solution) -> FloatArray:
    owners = (optimum.model.pairs(step).s_indices for step in range(optimum.steps or 0))
    stages = [optimum.q_values(t)[optimum.present[t][owner]] for t, owner in enumerate(owners)]
    return np.concatenate([np.zeros(0), *stages])


def _reached(model: Model, policy: Policy) -> BoolArray:
    if (horizon := model.objective.horizon) is None:
        taken = policy.weights() > 0
        if taken.all() and model.spec.table is None:
            return np.ones(len(model.states), bool)
        return reachable(model.matrices(), taken)
    here, stages = model.matrices().start > 0, [np.zeros(0, bool)]
    for step in range(horizon):
        m = model.matrices(step)
        stages.append(here[model.stages.present(step)])
        successors = restricted_to(m, here[m.s_indices] & (policy.weights(step) > 0)).indices
        here = np.bincount(successors, minlength=m.n_states) > 0
    return np.concatenate(stages)


def restricted_to(m: Matrices, rows: BoolArray) -> Matrices:
    """The matrices with all other rows emptied."""
    lengths = np.diff(m.indptr)
    kept, indptr = np.repeat(rows, lengths), np.concatenate([[0], np.cumsum(lengths * rows)])
    return replace(
        m, indptr=indptr.astype(m.indptr.dtype), indices=m.indices[kept], data=m.data[kept]
    )
