"""Plots of a real model: its values are interpolated, and its policy acts, on an even mesh."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from mdpc import ir
from mdpc.analysis.real.policy import LookaheadPolicy, check_step
from mdpc.analysis.real.solution import GridSolution
from mdpc.analysis.reporting.columns import argument_columns
from mdpc.codegen.start import fixed_slots
from mdpc.diagnostics import error
from mdpc.drawing.charts import Chart
from mdpc.drawing.plots.dimensions import Dimension, dimensions_of
from mdpc.drawing.plots.layers import Layer, Side, draw_lines, draw_maps, lattice
from mdpc.drawing.policy_overlay import value_name
from mdpc.ir.visit import fixed_step
from mdpc.matrices import FloatArray, Int64Array

_POINTS_OF_A_LINE, _POINTS_OF_A_SIDE = 400, 160
_MOST_LINES = 6
_MOST_NAMED_ACTIONS = 12


@dataclass
class Mesh:
    """The states over one or two axes. Other variables keep their value in `held`."""

    solution: GridSolution
    sides: list[Side]
    held: Int64Array  # a position for each slot
    condition: ir.Expr | None

    @cached_property
    def points(self) -> tuple[Int64Array, Int64Array]:
        check_step(self.solution.model, step := fixed_step(self.condition) or 0)
        return lattice(self.solution.model, self.sides, self.held, step)

    @cached_property
    def values(self) -> FloatArray:
        """NaN where the condition fails, or where the solution has no value."""
        (states, steps), model = self.points, self.solution.model
        values = np.full(len(states), np.nan)
        for step in np.unique(steps).tolist():
            here = np.flatnonzero(steps == step)
            if self.condition:
                here = here[model.evaluate(self.condition, states[here], step) != 0]
            values[here] = self.solution.level.lookahead.values(states[here], step)
        if np.isnan(values).all():
            hint = "give each variable that is not drawn one value, as in `x == 0.5`"
            span = self.condition.span if self.condition else None
            raise error("there is no state to plot", span, hint)
        return values

    def narrowed(self) -> "Mesh":
        """The mesh over the smallest box that holds its values, as fine as before."""
        is_shown = ~np.isnan(self.values).reshape(-1, len(self.sides[0].places))
        if is_shown.all():
            return self
        sides = []
        for axis, (each, places) in enumerate(self.sides):
            inside = places[is_shown.any(axis)]
            sides.append(Side(each, each.spread(len(places), inside) if each.is_real else inside))
        return Mesh(self.solution, sides, self.held, self.condition)


def mesh_of(
    solution: GridSolution, axes: list[Dimension | None], condition: ir.Expr | None
) -> tuple[Mesh, list[str]]:
    """Also the variables that it holds at their start, as `name == value`."""
    model, (starts, probabilities) = solution.model, solution.level.starts
    pinned, one_step = fixed_slots(condition, model.layout), fixed_step(condition) is not None
    free = [
        each
        for each in dimensions_of(model)
        if each.slot not in pinned and not (each.slot is None and one_step)
    ]
    chosen = _chosen(free, *axes)
    count = _POINTS_OF_A_SIDE if len(chosen) > 1 else _POINTS_OF_A_LINE
    sides = [Side(d, d.spread(count, solution.grid.get(d.name.partition("[")[0]))) for d in chosen]
    positions = model.layout.positions(starts)
    held = positions[probabilities.argmax()].copy()
    for slot in model.layout.intervals:
        mean = float(probabilities @ positions[:, slot].view(np.float64))
        held.view(np.float64)[slot] = float(f"{round(mean, 12):.4g}") + 0.0
    held[list(pinned)] = list(pinned.values())
    others = (each for each in free if each not in chosen)
    fixed = [f"{each.name} == {each.label(each.places(held[None], [0])[0])}" for each in others]
    return Mesh(solution, sides, held, condition).narrowed(), fixed


def _chosen(free: list[Dimension], x: Dimension | None, y: Dimension | None) -> list[Dimension]:
    """By default the first two that vary, with real variables before the step and the others."""
    rest = [each for each in free if each != y and len(each.values) > 1]
    rest.sort(key=lambda each: (not each.is_real, each.slot is not None))
    chosen = [x] if x else rest[: 1 if y else 2]
    if not chosen:
        raise error("there is no variable to plot over", hint="`mdpc solve` gives the best action")
    if y:
        return [*chosen, y]
    return chosen[::-1] if chosen[-1].slot is None else chosen


def _policy_layers(mesh: Mesh, policy: LookaheadPolicy) -> list[Layer]:
    """Which action is taken, if there is a choice, and each numeric argument."""
    model, (states, steps) = policy.model, mesh.points
    actions, shown_here = np.full(len(states), -1), ~np.isnan(mesh.values)
    actions[shown_here], found = policy.looking.decide(states[shown_here], steps[shown_here])
    reals = np.full((len(states), found.shape[1]), np.nan)
    reals[shown_here] = found
    used, offsets = np.unique(actions[actions >= 0]), model.spec.action_offsets
    by_family = len(used) > _MOST_NAMED_ACTIONS
    families = np.searchsorted(offsets, actions, "right") - 1
    kinds, codes = np.unique(families if by_family else actions, return_inverse=True)
    names = [
        str(model.spec.actions[k].name) if by_family else model.actions[k] for k in kinds if k >= 0
    ]
    taken = np.where(actions < 0, np.nan, codes - (kinds[0] < 0))
    has_choice = len(model.spec.actions if by_family else model.actions) > 1
    layers = [Layer("policy", taken, "code", names)] if has_choice and names else []
    finite = argument_columns(model, actions) if by_family else {}
    for family in np.unique(families[actions >= 0]).tolist():
        action = model.spec.actions[family]
        amounts = dict(zip((p.name for p in action.real_parameters), reals.T, strict=False))
        for parameter in action.parameters if by_family else ():
            if parameter.domain.type in (ir.INT, ir.REAL) and parameter.name not in amounts:
                amounts[parameter.name] = np.array(finite[parameter.name].tolist(), float)
        for name, numbers in amounts.items():
            own = np.where(families == family, numbers, np.nan)
            layers.append(Layer(f"{action.name}({name})", own, "amount"))
    return layers


def draw_mesh(figure: Chart, mesh: Mesh) -> None:
    """A second side with a few finite values gives a line for each."""
    layers = [Layer(value_name(mesh.solution.model), mesh.values, "value")]
    if isinstance(policy := mesh.solution.as_policy(), LookaheadPolicy):
        layers += _policy_layers(mesh, policy)
    across, *others = mesh.sides
    if not others:
        return draw_lines(figure, across, layers)
    up, places = others[0]
    if up.is_real or not across.dimension.is_real or len(places) > _MOST_LINES:
        return draw_maps(figure, across, others[0], layers)
    lines = [f"{up.name}={up.label(place)}" for place in places]
    return draw_lines(figure, across, [layer._replace(lines=lines) for layer in layers])
