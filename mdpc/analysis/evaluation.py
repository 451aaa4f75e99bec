"""`evaluate`: the exact values of any policy."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from mdpc import ir
from mdpc.analysis.measures import Measure, measure
from mdpc.analysis.policies import PolicyLike, StochasticPolicy, TabularPolicy, means_optimal
from mdpc.analysis.policy_io import as_policy
from mdpc.analysis.solution import PolicySolution, Solution, run_solver, settings_of, solve_finite
from mdpc.analysis.solving import on_cluster, solve
from mdpc.analysis.totals import Slack
from mdpc.diagnostics import Diagnostic, SpecError, error
from mdpc.matrices import FloatArray
from mdpc.model import Model
from mdpc.reports import Report, number
from mdpc.solvers import Method, Settings

if TYPE_CHECKING:
    from mdpc.analysis.real.evaluation import GridEvaluation


def evaluate(
    model: Model,
    policy: PolicyLike,
    method: Method = "auto",
    tolerance: float | None = None,
    *,
    trace: bool = False,
    summary: bool = False,
    scheduler: Any = None,
) -> "Evaluation | GridEvaluation":
    """The values of a policy, within a proved bound or, in a real model, an estimate.

    `tolerance`, `trace`, `summary` and `scheduler` are as for `solve`.
    """
    settings = settings_of(method, tolerance, trace, summary)
    model = on_cluster(model, scheduler, settings)
    if not model.spec.is_real:
        return evaluate_finite(model, policy, settings)
    from mdpc.analysis.real.evaluation import evaluate_on_grids

    if trace:
        raise error("the sweeps of an evaluation are kept only in a finite model")
    if means_optimal(model, policy):
        policy = solve(model, method, tolerance)
    settings = replace(settings, bias=True)
    return evaluate_on_grids(model, as_policy(model, policy), settings, tolerance, policy)


def evaluate_finite(
    model: Model, policy: PolicyLike, settings: Settings = Settings()
) -> "Evaluation":
    optimum = None
    if means_optimal(model, policy):
        policy = optimum = solve_finite(model, replace(settings, trace=False, bias=True))
    followed = as_policy(model, policy)
    evaluation = Evaluation(model, run_solver(model, settings, followed), settings, followed)
    if optimum:
        evaluation.optimum = optimum
    return evaluation


def solution_for(model: Model, policy: PolicyLike) -> Any:
    """The values to show for a policy in any model: a whole solution of it serves as it is."""
    if model.spec.is_real:
        from mdpc.analysis.real.solution import GridSolution

        is_whole = isinstance(policy, GridSolution)
    else:
        is_whole = isinstance(policy, Solution) and policy.steps == model.objective.horizon
    if is_whole and getattr(policy, "model", None) is model:
        return policy
    return solve(model) if means_optimal(model, policy) else evaluate(model, policy)


@dataclass(eq=False, repr=False)
class Evaluation(PolicySolution):
    def __post_init__(self) -> None:
        super().__post_init__()
        if isinstance(self.followed, TabularPolicy | StochasticPolicy):
            self.warnings += self.followed.warnings()
        for constraint, found in zip(
            self.model.objective.constraints, self.constraints, strict=True
        ):
            if self._breaks(constraint, found):
                message = (
                    f"the policy misses `{found.text}` by {number(-found.slack, found.slack_bound)}"
                )
                self.warnings.append(Diagnostic("warning", message, constraint.span))

    def _breaks(self, constraint: ir.Constraint, found: Slack) -> bool:
        return not found.slack >= -self.settings.tolerance * min(1.0, abs(constraint.constant) or 1)

    @cached_property
    def optimum(self) -> Solution | None:
        """The model's solution, found on first use. If there is none, a warning says why."""
        try:
            return solve_finite(self.model, replace(self.settings, trace=False))
        except SpecError as fault:
            cause = fault.diagnostics[0]
            message = f"there is no optimum to compare with: {cause.message}"
            warning = Diagnostic("warning", message, cause.span, notes=cause.notes)
            # Two threads may both get here.
            self.warnings = [each for each in self.warnings if each.message != message] + [warning]
            return None

    @property
    def optimal_value(self) -> float | None:
        return self.optimum.start_value if self.optimum else None

    @property
    def gap(self) -> float | None:
        """How much worse than the optimum the start value is. None if it breaks a constraint."""
        if any(map(self._breaks, self.model.objective.constraints, self.constraints)):
            return None
        return (
            float(_distance(self.start_value, self.optimum.start_value)) if self.optimum else None
        )

    @property
    def largest_gap(self) -> float | None:
        """The same in the state where it is largest; with a horizon, among the start states."""
        if self.optimum is None or self.model.objective.constraints:  # which hold at the start only
            return None
        own, best = (np.atleast_2d(values)[:1] for values in (self.values, self.optimum.values))
        among = True if self.steps is None else self.model.start_probabilities > 0
        return float(np.nanmax(_distance(own, best), initial=0.0, where=among))

    def measure(self, expression: str) -> Measure:
        """The mean of a state expression while the policy runs from the start."""
        return measure(self.followed, expression, replace(self.settings, trace=False))

    def report(
        self,
        where: str | None = None,
        *,
        q: bool = False,
        summary: bool = False,
        resamples: int | None = None,
        measures: tuple[str, ...] | list[str] = (),
        compare: bool = True,
    ) -> Report:
        from mdpc.analysis.reporting.solution import Listing, evaluation_report

        listing = Listing(self, where, q=q, summary=summary, resamples=resamples)
        return evaluation_report(self, listing, [*map(self.measure, measures)], compare)


def _distance(one: FloatArray | float, other: FloatArray | float) -> FloatArray:
    with np.errstate(invalid="ignore"):  # equal infinities are no distance apart
        return np.where(one == other, 0.0, np.abs(np.subtract(one, other)))
