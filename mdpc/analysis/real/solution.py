"""What `solve` returns for a model with real quantities."""

import math
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

from mdpc import ir
from mdpc.analysis.policies import TabularPolicy
from mdpc.analysis.real.policy import LookaheadPolicy, check_step, label_of, state_of
from mdpc.analysis.real.refinement import Level, Refinement, spec_to_solve, table_of
from mdpc.analysis.real.report import GridListing, grid_report
from mdpc.analysis.real.residuals import RANGE
from mdpc.analysis.reporting.columns import slots
from mdpc.analysis.reporting.result import Result
from mdpc.analysis.solution import Solution, run_solver
from mdpc.diagnostics import Diagnostic
from mdpc.ir.passes.discretisation import discretised
from mdpc.matrices import FloatArray
from mdpc.model import Model
from mdpc.model.interpolation import values_at
from mdpc.reports import Report, Rows
from mdpc.reports.numbers import bound
from mdpc.solvers import Settings

_OFTEN = 0.01  # of the steps


def solve_on_grids(model: Model, settings: Settings, tolerance: float | None) -> "GridSolution":
    refinement = Refinement(model, settings, tolerance)
    level = refinement.solve()
    if not refinement.is_met(level):
        level = replace(level, estimate=level.estimate.of_optimum())
    warnings = warnings_of(model, refinement, level)
    return GridSolution(model, level, tuple(refinement.route), warnings)


def warnings_of(model: Model, refinement: Refinement, level: Level) -> list[Diagnostic]:
    found = [] if math.isfinite(level.estimate.value) else list(level.on_grid.warnings)
    found += _leaving_warnings(model, refinement, level)
    if math.isfinite(level.estimate.value) and not refinement.is_met(level):
        errors = level.estimate.errors
        is_open = refinement.grids.powers[errors.index(max(errors))]
        cause = "the budget for grids" if is_open else "the given grid"
        message = (
            f"{cause} leaves the error estimate at {bound(level.estimate.error)}, "
            f"above the tolerance {refinement.target(level):.2g}"
        )
        hint = "give more points with --grid; `mdpc simulate --policy optimal` scores the policy"
        found.append(Diagnostic("warning", message, hint=hint))
    return found


def _leaving_warnings(model: Model, refinement: Refinement, level: Level) -> list[Diagnostic]:
    """Only listed points can fall short of a variable's ends by more than the inset."""
    names = [name.partition("[")[0] for name, _ in slots(model)]
    shares = dict.fromkeys(level.grid.variables, 0.0)
    for slot, share in zip(
        model.layout.intervals, level.estimate.residuals.outside.tolist(), strict=True
    ):
        shares[names[slot]] = max(shares[names[slot]], share)
    matters = level.estimate.residuals.size(RANGE) > refinement.target(level) / 2
    return [
        Diagnostic(
            "warning",
            f"the policy leaves the grid of `{name}`, from {level.grid.variables[name][0]:g} to "
            f"{level.grid.variables[name][-1]:g}, in {100 * share:.2g}% of its steps",
            model.layout.variables[name].span,
            "beyond the grid a state gets the value of the nearest point, so widen it",
        )
        for name, share in shares.items()
        if share > (0 if matters else _OFTEN) and refinement.grids.is_listed(name)
    ]


@dataclass(eq=False, repr=False)
class GridSolution(Result):
    """An approximation. `on_grid` solves the finite model that stands in for `model`."""

    model: Model
    level: Level
    route: tuple[str, ...]  # each grid, and the algorithms that ran on it
    warnings: list[Diagnostic]
    error_bound: None = field(default=None, init=False)

    @property
    def start_value(self) -> float:
        return self.level.estimate.value

    @property
    def error_estimate(self) -> float:
        """Of the distance from `start_value` to the real model's value, on the high side."""
        return self.level.estimate.error

    @property
    def on_grid(self) -> Solution:
        return self.level.on_grid

    @property
    def grid(self) -> dict[str, FloatArray]:
        """The points of each real variable, and of each real parameter as `action.parameter`."""
        return {**self.level.grid.variables, **self.level.grid.parameters}

    @cached_property
    def grid_model(self) -> Model:
        """The finite model from the real model's start, which can be exported like any other."""
        spec = discretised(self._as_solved(spec_to_solve(self.model)), self.level.grid)
        return self.model.after_pass(spec)

    @cached_property
    def totals(self) -> dict[str, float]:
        """Each named amount's total from the start, on the grid and under its policy."""
        return {name: self._total(name) for name in self.model.amounts}

    def _total(self, name: str) -> float:
        model, level, settings = self.model, self.level, replace(self.on_grid.settings, trace=False)
        paid = self._as_solved(spec_to_solve(model, name))
        finite = model.after_pass(discretised(paid, level.grid, level.extent))
        policy = self.on_grid.as_policy()
        assert isinstance(policy, TabularPolicy)
        found = Solution(
            finite, run_solver(finite, settings, replace(policy, model=finite)), settings
        )
        states, probabilities = level.starts
        table = table_of(model, level.grid, found, found.values)
        return float((values_at(table, states) * probabilities).sum()) + 0.0

    def _as_solved(self, spec: ir.Spec) -> ir.Spec:
        return spec

    @cached_property
    def _policy(self) -> LookaheadPolicy:
        return LookaheadPolicy(self.model, "optimal", self.level.lookahead)

    def as_policy(self) -> Any:
        return self._policy

    def act(self, observation: Any = None, /, **variables: Any) -> Any:
        """The best action in any state, by lookahead.

        Given an observation of `model.env()`, it is an action for that environment. Given the
        variables, and `step` under a horizon, it is an `Action`, or None if the episode is over.
        """
        if observation is not None:
            return self._policy.act_on_observation(observation)
        return self._policy.act(*self._split(variables))

    @property
    def start_action(self) -> str | None:
        """The label of the best action in the likeliest start state."""
        states, probabilities = self.level.starts
        [action], [reals] = self._policy.looking.decide(states[probabilities.argmax()][None])
        return label_of(self.model, action, reals) if action >= 0 else None

    def value(self, **variables: Any) -> float:
        """The interpolated value of any state; under the average criterion, its bias."""
        valuation, step = self._split(variables)
        check_step(self.model, step)
        return float(self.level.lookahead.values(state_of(self.model, valuation)[None], step)[0])

    def _split(self, variables: dict[str, Any]) -> tuple[dict[str, Any], int]:
        step = 0 if "step" in self.model.layout.variables else variables.pop("step", 0)
        return variables, step

    def without_trace(self) -> "GridSolution":
        return replace(self, level=replace(self.level, on_grid=self.on_grid.without_trace()))

    def listing(self, where: str | None, q: bool, summary: bool) -> GridListing:
        return GridListing(self.on_grid, where, q, summary, self.error_estimate, self._policy)

    def rows(self, where: str | None = None, *, q: bool = False) -> Rows:
        """A row for each point of the grid that satisfies `where`, and each step."""
        return self.listing(where, q, False).rows

    def report(self, where: str | None = None, *, q: bool = False, summary: bool = False) -> Report:
        listing = self.listing(where, q, summary)
        return grid_report(self.model, self.level, listing, self.warnings, self.totals)
