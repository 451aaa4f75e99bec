"""Solves a real model on ever finer grids, until the error estimate is within the tolerance.

Each level is a finite model, and begins with the values of the last (Chow and Tsitsiklis, 1991).
Its residuals say which of the variables, the parameters and the draws to refine, and the states
and arguments that the policy visits say where to put the points.
"""

import math
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from mdpc import ir, limits
from mdpc.analysis.real.estimate import Estimate
from mdpc.analysis.real.grids import Grids, Sources
from mdpc.analysis.real.residuals import finer_rules, residuals
from mdpc.analysis.solution import Solution, run_solver
from mdpc.diagnostics import SpecError, TooLarge, error
from mdpc.ir.passes import build
from mdpc.ir.passes.amounts import paying, without_counts
from mdpc.ir.passes.discretisation import Extent, Grid, discretised, for_lookahead
from mdpc.ir.passes.quadrature import NODES
from mdpc.ir.passes.thresholds import with_thresholds
from mdpc.matrices import FloatArray, Int64Array
from mdpc.model import Model
from mdpc.model.interpolation import ValueTable, value_table, values_at
from mdpc.model.lookahead import Lookahead, with_pinned_start
from mdpc.solvers import Settings

RELATIVE_TOLERANCE = 1e-3  # of the start value, unless a tolerance is given

_SMALLEST_STEP, _LARGEST_STEP = 1.4, 4.0  # factors on the number of points from level to level
_LEAST_WORK = 1e6  # in measuring residuals
_LOOSEST_BOUND = 1e-4  # for the finite solver, whose error should never be seen
_ROUNDING = 1e-9  # of the values: what no refinement need resolve
_RULES_COMPILED = 1024, 16384, NODES[-1]  # the largest rule in a lookahead's code


@dataclass(frozen=True, eq=False)
class Level:
    """A solution on one grid, and how far it is from the real model's."""

    on_grid: Solution
    lookahead: Lookahead
    starts: tuple[Int64Array, FloatArray]  # the start, by quadrature: states and probabilities
    estimate: Estimate
    has_draws: bool
    extent: Extent

    @property
    def grid(self) -> Grid:
        return self.lookahead.grid


def spec_to_solve(model: Model, amount: str | None = None) -> ir.Spec:
    """The spec to discretise, which may pay one named `amount` alone. All of a model's have the
    same thresholds, and so the same states on a grid."""
    spec = model.program.written or model.spec
    # Only the enumerator can split a cell at a threshold.
    if model.operator != "factored" and not Grids(model).begins_beyond_budget:
        spec = with_thresholds(spec)
    if model.program.written:
        spec = paying(spec, amount) if amount else without_counts(spec)
    if amount and model.reads_step:  # then each step has states of its own, whatever is paid
        step = ir.Convert(
            operand=ir.Step(type=ir.INT, span=spec.span), type=ir.REAL, span=spec.span
        )
        nothing = ir.Pay(amount=build.binary(step, "*", 0.0), span=spec.span)
        spec = spec.model_copy(update={"after": (*spec.after, nothing)})
    return spec.model_copy(update={"variables": with_pinned_start(model).variables})


class Refinement:
    def __init__(
        self, model: Model, settings: Settings, tolerance: float | None, spec: ir.Spec | None = None
    ) -> None:
        """`spec` stands in for the model's own `spec_to_solve`."""
        self._model, self._settings, self._tolerance = model, settings, tolerance
        self._spec, self.grids = spec or spec_to_solve(model), Grids(model)
        if self.grids.draws > limits.REAL_DRAWS:
            message = f"a transition has more real draws than the limit of {limits.REAL_DRAWS}"
            hint = "draw a sum as one, or round the draws; `mdpc simulate` takes any number"
            raise error(message, model.spec.span, hint)
        self._lookahead_models: dict[int, Model] = {}
        extents: list[Extent] = ["every step"] if model.reads_step else []
        extents += ["first step", "start"]
        # What is tried in turn: whether the ends are inset, and which points are solved.
        self._coverages = [(is_inset, each) for each in extents for is_inset in (False, True)]
        self.route: list[str] = []

    def target(self, level: Level) -> float:
        """As for a finite model, a given tolerance is both absolute and relative."""
        size = abs(level.estimate.value)
        return self._tolerance * min(size, 1) if self._tolerance else RELATIVE_TOLERANCE * size

    def is_met(self, level: Level) -> bool:
        return (
            level.estimate.error <= max(self.target(level), 4 * _rounding(level.on_grid)) < math.inf
        )

    def solve(self) -> Level:
        level = self._level(self.grids.first(), None)
        factors = self._second_factors(level)
        while factors := factors or (None if self.is_met(level) else self._factors(level)):
            grid = self.grids.refined(
                level.grid, level.on_grid.policy, level.estimate.residuals, factors
            )
            try:
                finer = self._level(grid, level)
            except TooLarge:
                break
            level, factors = (
                replace(finer, estimate=finer.estimate.after(level.estimate, factors)),
                None,
            )
        return level

    def simulated(self, lookahead: Lookahead) -> Level:
        """The value of a lookahead's policy itself."""
        level = self._level(self.grids.first(lookahead.grid.variables), None)
        states, probabilities = self._starts
        is_average = self._model.objective.kind == "average"
        value = 0.0 if is_average else float((lookahead.values(states) * probabilities).sum())
        estimate = self._estimate(level.on_grid, lookahead, value, 20 * _LEAST_WORK)
        return replace(level, lookahead=lookahead, estimate=estimate.of_policy())

    def lookahead_on(self, points: dict[str, FloatArray], table: ValueTable) -> Lookahead:
        """For values that come without the rest of their grid."""
        grid = self.grids.inset(self.grids.first(points))._replace(variables=points)
        nodes = max(finer_rules(grid.nodes, self.grids.draws))
        return self._lookahead(grid._replace(nodes=nodes), table)

    def _lookahead(self, grid: Grid, table: ValueTable) -> Lookahead:
        return Lookahead(self._lookahead_model(grid.nodes), grid, table, self.grids.draws)

    def _lookahead_model(self, nodes: int) -> Model:
        """One serves many levels, since it holds all the quadrature rules up to some size."""
        needed = max(finer_rules(nodes, self.grids.draws))
        most = min(each for each in _RULES_COMPILED if each >= needed)
        if most not in self._lookahead_models:
            self._lookahead_models[most] = self._model.after_pass(for_lookahead(self._spec, most))
        return self._lookahead_models[most]

    @cached_property
    def _starts(self) -> tuple[Int64Array, FloatArray]:
        states, probabilities = self._lookahead_model(NODES[0]).starts(limits.OUTCOMES)
        return np.ascontiguousarray(states[:, : self._model.layout.words]), probabilities

    def _explored(self, grid: Grid) -> tuple[Model, Grid]:
        """The finite model. A fault at the very end of an axis, as in log(0), or at a point that
        the start does not lead to, is not one of the real model's paths, and so is avoided."""
        while True:
            is_inset, extent = self._coverages[0]
            used = self.grids.inset(grid) if is_inset else grid
            finite = self._model.after_pass(discretised(self._spec, used, extent))
            try:
                stages = finite.stages
                if finite.objective.final_reward:
                    stages.final_values()
                return finite, used
            except SpecError as fault:
                if isinstance(fault, TooLarge) or len(self._coverages) == 1:
                    raise
                del self._coverages[0]

    def _level(self, grid: Grid, last: Level | None) -> Level:
        (finite, grid), layout = self._explored(grid), self._model.layout
        allowed = (self.target(last) if last else 0) / 1000 or Settings.tolerance
        settings = replace(self._settings, tolerance=min(allowed, _LOOSEST_BOUND))
        guess = None
        if last and finite.objective.kind in ("discounted", "total") and not settings.trace:
            states = layout.from_columns(finite.layout.columns(finite.states))
            guess = values_at(last.lookahead.table, states)
        on_grid = Solution(finite, run_solver(finite, settings, guess=guess), settings)
        self.route += [f"grid of {len(finite.states):,} states", *on_grid.route]
        table = table_of(self._model, grid, on_grid, on_grid.values)
        states, probabilities = self._starts
        if on_grid.bias is None:
            lookahead = self._lookahead(grid, table)
            at_start = lookahead.values(states)
        else:
            lookahead = self._lookahead(grid, table_of(self._model, grid, on_grid, on_grid.bias))
            at_start = values_at(table, states)
        value = float((at_start * probabilities).sum()) + 0.0
        estimate = self._estimate(on_grid, lookahead, value, self.grids.work(finite, grid) / 4)
        return Level(
            on_grid, lookahead, self._starts, estimate, self.grids.draws > 0, self._coverages[0][1]
        )

    def _estimate(
        self, on_grid: Solution, lookahead: Lookahead, value: float, work: float
    ) -> Estimate:
        gain = value if self._model.objective.kind == "average" else 0.0
        found = residuals(lookahead, self._starts, gain, max(work, _LEAST_WORK))
        sign = -1.0 if self._model.minimise else 1.0
        return Estimate.of(value, sign, found, on_grid.values, _rounding(on_grid))

    def _second_factors(self, first: Level) -> Sources | None:
        """One level alone may miss a narrow feature altogether, so there is always a second. If it
        cannot be the last, it is small, and only shows where the third's points should go."""
        needed = np.array((not self.is_met(first) and self._factors(first)) or (1.0, 1.0, 1.0))
        least = 2.0, 2.0, 1.0 if any(self.grids.powers[:2]) else 2.0
        most = 2.0 if np.isclose(needed, _LARGEST_STEP).any() else _LARGEST_STEP
        return self._affordable(first, Sources(*needed.clip(least, most).tolist()))

    def _factors(self, level: Level) -> Sources | None:
        """By how much to refine each source, taking errors to fall as the square of the spacing."""
        estimate, powers, target = level.estimate, np.array(self.grids.powers), self.target(level)
        errors = np.array(estimate.errors)
        errors[0] += estimate.policy_error
        fixed = errors[powers == 0].sum() + estimate.other_errors
        errors[powers == 0] = 0
        # Nothing is gained by refining far below the errors that must stay.
        room = max(target - fixed, fixed / 4, target / 4)
        if not np.isfinite([*errors, room]).all() or not room:
            return self._affordable(level, Sources(2.0, 2.0, 2.0))
        if errors.sum() <= room:
            return None
        if errors[:2].sum() > room:  # the next level will test the same rule again
            errors[2] = estimate.measured_draws_error
        # The least work for a given error has each source's error in proportion to its power.
        shares = powers * (errors > room / 10)
        needed = np.sqrt(errors / (0.7 * room * np.maximum(shares / shares.sum(), 0.1)))
        factors = np.where(needed > 1, needed.clip(_SMALLEST_STEP), 1.0)
        if not (whole := self._affordable(level, Sources(*factors.tolist()))):
            return None
        return self._affordable(level, Sources(*np.minimum(whole, _LARGEST_STEP).tolist()))

    def _affordable(self, level: Level, wanted: Sources) -> Sources | None:
        return self.grids.affordable(
            level.on_grid.model, level.grid, level.estimate.residuals, wanted
        )


def table_of(model: Model, grid: Grid, on_grid: Solution, values: FloatArray) -> ValueTable:
    """For numbers that belong to the states of a grid model."""
    positions = on_grid.model.layout.positions(on_grid.model.states)
    return value_table(model.layout, grid.variables, positions, np.atleast_2d(values))


def _rounding(on_grid: Solution) -> float:
    values = np.atleast_2d(on_grid.values)[:1]
    largest = float(np.abs(values).max(initial=0, where=np.isfinite(values)))
    return _ROUNDING * largest + on_grid.error_bound
