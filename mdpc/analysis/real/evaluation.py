"""`evaluate` for a model with real quantities."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

from mdpc import ir
from mdpc.analysis.policies import ExpressionPolicy, Policy, UniformPolicy
from mdpc.analysis.real.policy import LookaheadPolicy
from mdpc.analysis.real.refinement import Refinement, spec_to_solve
from mdpc.analysis.real.report import GridListing, grid_facts, grid_report
from mdpc.analysis.real.solution import GridSolution, solve_on_grids, warnings_of
from mdpc.diagnostics import error
from mdpc.ir.passes.fixed_policy import following
from mdpc.model import Model
from mdpc.reports import Report, number
from mdpc.reports.numbers import bound
from mdpc.solvers import Settings


def evaluate_on_grids(
    model: Model, policy: Policy, settings: Settings, tolerance: float | None, solved: object
) -> "GridEvaluation":
    """`solved` is what the policy came from. If that is the model's solution, it is the optimum."""
    if not isinstance(policy, ExpressionPolicy | UniformPolicy | LookaheadPolicy):
        message = f"{policy.name} cannot be evaluated on a grid"
        raise error(message, hint="`mdpc simulate` gives its value, with an interval")
    if isinstance(policy, LookaheadPolicy):
        refinement = Refinement(model, settings, tolerance)
        level, warnings = refinement.simulated(policy.lookahead), []
    else:
        spec = _following(spec_to_solve(model), policy)
        refinement = Refinement(model.after_pass(spec), settings, tolerance, spec)
        level = refinement.solve()
        if not refinement.is_met(level):
            better = min(level.estimate, level.estimate.of_policy(), key=lambda each: each.error)
            level = replace(level, estimate=better)
        warnings = warnings_of(model, refinement, level)
    route = tuple(refinement.route)
    evaluation = GridEvaluation(model, level, route, warnings, policy, settings, tolerance)
    if type(solved) is GridSolution and solved.model is model:
        evaluation.optimum = solved
    return evaluation


def _following(spec: ir.Spec, policy: Policy) -> ir.Spec:
    return following(spec, policy.rule if isinstance(policy, ExpressionPolicy) else None)


@dataclass(eq=False, repr=False)
class GridEvaluation(GridSolution):
    followed: Policy
    settings: Settings = field(repr=False)
    tolerance: float | None = None

    @cached_property
    def optimum(self) -> GridSolution:
        """The model's solution, found on first use."""
        return solve_on_grids(self.model, self.settings, self.tolerance)

    @property
    def optimal_value(self) -> float:
        return self.optimum.start_value

    @property
    def gap(self) -> float:
        """How much worse than the optimum the start value is, to within both estimates."""
        if self.optimal_value == self.start_value:
            return 0.0
        return max(
            (self.optimal_value - self.start_value) * (-1 if self.model.minimise else 1), 0.0
        )

    @cached_property
    def totals(self) -> dict[str, float]:
        """A policy that looks ahead has none, except as the model's solution."""
        if not isinstance(self.followed, LookaheadPolicy):
            return super().totals
        return self.optimum.totals if self.followed.name == "optimal" else {}

    def _as_solved(self, spec: ir.Spec) -> ir.Spec:
        return (
            spec if isinstance(self.followed, LookaheadPolicy) else _following(spec, self.followed)
        )

    def as_policy(self) -> Policy:
        return self.followed

    def act(self, observation: Any = None, /, **variables: Any) -> Any:
        raise error(
            "an evaluation has values, but does not act", hint="`solve` gives one that does"
        )

    def listing(self, where: str | None, q: bool, summary: bool) -> GridListing:
        # A policy that looks ahead is simulated from the start, which gives no other values.
        summary |= isinstance(self.followed, LookaheadPolicy)
        return GridListing(self.on_grid, where, q, summary, self.error_estimate)

    def report(
        self,
        where: str | None = None,
        *,
        q: bool = False,
        summary: bool = False,
        measures: tuple[str, ...] | list[str] = (),
        compare: bool = True,
    ) -> Report:
        if measures:
            hint = (
                "make the measure the reward, or take it from the rows of `mdpc simulate --show N`"
            )
            raise error("--measure needs a finite model", hint=hint)
        fields: dict[str, Any] = {"policy": self.followed.name}
        facts = fields | grid_facts(self.level)
        if compare:
            estimate = self.optimum.error_estimate
            both = estimate + self.error_estimate
            fields |= {"optimal_value": self.optimal_value, "gap": self.gap}
            facts["optimum"] = _with_estimate(self.optimal_value, estimate)
            facts["gap"] = f"{_with_estimate(self.gap, both)} at the start"
        listing = self.listing(where, q, summary)
        return grid_report(
            self.model, self.level, listing, self.warnings, self.totals, fields, facts
        )


def _with_estimate(value: float, estimate: float) -> str:
    """The value has the digits of its estimate, or rounding could move it by more than that."""
    return f"{number(value, estimate / 100)} ± {bound(estimate)}"
