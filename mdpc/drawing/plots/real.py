"""Plots of a real model: its values are interpolated, and its policy acts, on an even mesh."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.cm import ScalarMappable
from matplotlib.colors import ListedColormap, Normalize
from matplotlib.patches import Patch
from matplotlib.ticker import MaxNLocator

from mdpc import ir
from mdpc.analysis.real.policy import LookaheadPolicy, check_step
from mdpc.analysis.real.solution import GridSolution
from mdpc.analysis.reporting.columns import argument_columns, slots
from mdpc.codegen.states import fixed_slots
from mdpc.diagnostics import error
from mdpc.drawing.charts import Chart, escape_math, mark_infinite
from mdpc.drawing.plots.maps import ValuePalette, colour_bar, colour_scale
from mdpc.drawing.style import rounded
from mdpc.ir.visit import fixed_step
from mdpc.language.spelling import suggestion
from mdpc.matrices import FloatArray, Int64Array
from mdpc.reports.table import shown

_POINTS_OF_A_LINE, _POINTS_OF_A_SIDE = 400, 160
_MOST_LINES = 6
_MOST_NAMED_ACTIONS = 12


class _Axis(NamedTuple):
    name: str
    slot: int | None  # None for the step
    domain: ir.Domain
    places: np.ndarray  # values of a real slot, or else positions in the domain

    @property
    def is_real(self) -> bool:
        return isinstance(self.domain, ir.Interval)

    def label(self, place: float) -> str:
        return rounded(place) if self.is_real else shown(self.domain.values[int(place)])

    def mark(self, axis: Axis) -> None:
        """Positions are drawn as they are, and labelled with the values that they stand for."""
        axis.set_label_text(escape_math(self.name))
        if not self.is_real:
            ticks = MaxNLocator(8, integer=True).tick_values(self.places[0], self.places[-1])
            ticks = np.intersect1d(ticks, self.places).tolist()
            axis.set_ticks(ticks, [escape_math(self.label(tick)) for tick in ticks])


@dataclass
class Mesh:
    """The states over one or two axes. Other variables keep their value in `held`."""

    solution: GridSolution
    axes: list[_Axis]
    held: Int64Array  # a position for each slot
    condition: ir.Expr | None

    @cached_property
    def points(self) -> tuple[Int64Array, Int64Array]:
        """Each state, and its step. The first axis varies fastest."""
        columns = [each.ravel() for each in np.meshgrid(*(axis.places for axis in self.axes))]
        positions = np.tile(self.held, (len(columns[0]), 1))
        steps = np.full(len(positions), self.step)
        for axis, column in zip(self.axes, columns, strict=True):
            if axis.slot is None:
                steps = column
            else:
                positions[:, axis.slot] = (column + 0.0).view(np.int64) if axis.is_real else column
        return self.solution.model.layout.pack(positions), steps

    @cached_property
    def step(self) -> int:
        """For a mesh with no axis for the step."""
        check_step(self.solution.model, step := fixed_step(self.condition) or 0)
        return step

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
        is_shown = ~np.isnan(self.values).reshape(-1, len(self.axes[0].places))
        if is_shown.all():
            return self
        axes = []
        for axis, kept in zip(self.axes, (is_shown.any(0), is_shown.any(1)), strict=False):
            places = axis.places[kept]
            if axis.is_real and len(places) > 1:
                places = np.linspace(places[0], places[-1], len(axis.places))
            axes.append(axis._replace(places=places))
        return Mesh(self.solution, axes, self.held, self.condition)


def mesh_of(
    solution: GridSolution, x: str | None, y: str | None, condition: ir.Expr | None
) -> tuple[Mesh, list[str]]:
    """Also the variables that it holds at their start, as `name == value`."""
    model, (starts, probabilities) = solution.model, solution.level.starts
    layout, horizon = model.layout, model.objective.horizon
    found = []
    for slot, (name, domain) in enumerate(slots(model)):
        if isinstance(domain, ir.Interval):
            points = solution.grid[name.partition("[")[0]]
            found.append(_Axis(name, slot, domain, points[[0, -1]]))
        else:
            places = np.linspace(0, domain.size - 1, min(domain.size, _POINTS_OF_A_LINE))
            found.append(_Axis(name, slot, domain, places.round().astype(np.int64)))
    if horizon:
        steps = np.unique(np.linspace(0, horizon - 1, _POINTS_OF_A_SIDE).round().astype(np.int64))
        found.append(_Axis("step", None, ir.Domain(type=ir.INT, high=horizon - 1), steps))
    pinned = fixed_slots(condition, layout)
    one_step = fixed_step(condition) is not None
    free = [a for a in found if a.slot not in pinned and not (a.slot is None and one_step)]
    axes = _chosen(found, free, x, y)
    count = _POINTS_OF_A_SIDE if len(axes) > 1 else _POINTS_OF_A_LINE
    axes = [
        a._replace(places=np.linspace(a.places[0], a.places[1], count)) if a.is_real else a
        for a in axes
    ]
    positions = layout.positions(starts)
    held = positions[probabilities.argmax()].copy()
    for slot in layout.intervals:
        mean = float(probabilities @ positions[:, slot].view(np.float64))
        held[slot] = np.float64(float(f"{round(mean, 12):.4g}") + 0.0).view(np.int64)
    held[list(pinned)] = list(pinned.values())
    fixed = []
    for axis in (each for each in free if each.name not in [a.name for a in axes]):
        place = (
            0 if axis.slot is None else (held.view(np.float64) if axis.is_real else held)[axis.slot]
        )
        fixed.append(f"{axis.name} == {axis.label(place)}")
    return Mesh(solution, axes, held, condition).narrowed(), fixed


def _chosen(found: list[_Axis], free: list[_Axis], x: str | None, y: str | None) -> list[_Axis]:
    """By default the first two that vary, with real variables before the step and the others."""
    by_name = {axis.name: axis for axis in reversed(found)}
    for name in (each for each in (x, y) if each is not None and each not in by_name):
        hint = suggestion(name, by_name) or f"the model has {', '.join(by_name) or 'none'}"
        raise error(f"there is no variable `{name}` to plot over", hint=hint)
    if x is not None and x == y:
        raise error(f"{x} cannot be on both axes")
    rest = [axis for axis in free if axis.name != y and len(axis.places) > 1]
    rest.sort(key=lambda axis: (not axis.is_real, axis.slot is not None))
    axes = [by_name[x]] if x else rest[: 1 if y else 2]
    if not axes:
        raise error("there is no variable to plot over", hint="`mdpc solve` gives the best action")
    if y:
        return [*axes, by_name[y]]
    return axes[::-1] if axes[-1].slot is None else axes


class _Layer(NamedTuple):
    """One panel's numbers. With `names` they are codes, and otherwise amounts."""

    title: str
    numbers: FloatArray
    names: list[str] | None = None


def _policy_layers(mesh: Mesh, policy: LookaheadPolicy) -> list[_Layer]:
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
    layers = [_Layer("policy", taken, names)] if has_choice and names else []
    finite = argument_columns(model, actions) if by_family else {}
    for family in np.unique(families[actions >= 0]).tolist():
        action = model.spec.actions[family]
        amounts = dict(zip((p.name for p in action.real_parameters), reals.T, strict=False))
        for parameter in action.parameters if by_family else ():
            if parameter.domain.type in (ir.INT, ir.REAL) and parameter.name not in amounts:
                amounts[parameter.name] = np.array(finite[parameter.name].tolist(), float)
        for name, numbers in amounts.items():
            layers.append(
                _Layer(f"{action.name}({name})", np.where(families == family, numbers, np.nan))
            )
    return layers


def draw_mesh(figure: Chart, mesh: Mesh) -> None:
    model, policy = mesh.solution.model, mesh.solution.as_policy()
    quantity = "cost to go" if model.minimise else "value"
    layers = [_Layer("bias" if model.objective.kind == "average" else quantity, mesh.values)]
    if isinstance(policy, LookaheadPolicy):
        layers += _policy_layers(mesh, policy)
    across, *up = mesh.axes
    if not up or (across.is_real and not up[0].is_real and len(up[0].places) <= _MOST_LINES):
        _lines(figure, mesh, layers)
    else:
        _maps(figure, mesh, layers)


def _lines(figure: Chart, mesh: Mesh, layers: list[_Layer]) -> None:
    across, *up = mesh.axes
    labels = [f"{up[0].name}={up[0].label(place)}" for place in up[0].places] if up else [""]
    heights = [2.7] + [1.5] * (len(layers) - 1)
    figure.set_size_inches(6.6 + 1.2 * bool(up), sum(heights) + 1.2)
    panels = figure.subplots(len(layers), sharex=True, height_ratios=heights, squeeze=False)[:, 0]
    for panel, layer in zip(panels, layers, strict=True):
        for label, numbers in zip(labels, layer.numbers.reshape(len(labels), -1), strict=True):
            style = "steps-mid" if layer.names or not across.is_real else "default"
            panel.plot(across.places, numbers, drawstyle=style, label=escape_math(label))
            mark_infinite(panel, across.places, numbers, figure.theme.foreground)
        panel.set_ylabel(escape_math(layer.title))
        panel.grid(axis="y")
        if layer.names:
            panel.set_yticks(range(len(layer.names)), list(map(escape_math, layer.names)))
            panel.set_ylim(-0.5, len(layer.names) - 0.5)
        elif layer is not layers[0]:  # from 0, so that the search's last digits do not show
            panel.update_datalim([(across.places[0], 0)])
            panel.autoscale_view()
    if up:
        panels[0].legend(loc="upper left", bbox_to_anchor=(1, 1))
    across.mark(panels[-1].xaxis)


def _maps(figure: Chart, mesh: Mesh, layers: list[_Layer]) -> None:
    (across, up), theme = mesh.axes, figure.theme
    figure.set_size_inches(4.7 * len(layers), 4.2)
    keys = []
    for panel, layer in zip(figure.subplots(1, len(layers), squeeze=False)[0], layers, strict=True):
        colours = _colours(figure, panel, layer, layer is layers[0])
        numbers = layer.numbers.reshape(len(up.places), -1).clip(*colours.get_clim())
        look = {"cmap": colours.cmap, "norm": colours.norm, "rasterized": True}
        panel.pcolormesh(across.places, up.places, numbers, shading="nearest", **look)
        panel.set(title=escape_math(layer.title), facecolor=theme.faint)
        across.mark(panel.xaxis)
        up.mark(panel.yaxis)
        for code, name in enumerate(layer.names or ()):
            keys.append(Patch(color=colours.cmap(code), label=escape_math(name)))
    if keys:
        figure.legend(handles=keys, loc="outside lower center", ncols=min(len(keys), 4))


def _colours(figure: Chart, panel: Axes, layer: _Layer, is_value: bool) -> ScalarMappable:
    theme = figure.theme
    if layer.names:
        series = (theme.series + theme.more_series) * len(layer.names)
        count = len(layer.names)
        return ScalarMappable(Normalize(-0.5, count - 0.5), ListedColormap(series[:count]))
    palette = ValuePalette(layer.numbers, theme, layer.title)
    colours, (low, high) = palette.scale, palette.range
    if not is_value:
        signed, reach = low < 0 < high, max(-low, high)
        norm = Normalize(-reach, reach) if signed else Normalize(low, high)
        colours = ScalarMappable(
            norm, colour_scale(theme.signed if signed else theme.amounts, theme)
        )
    panel.set_title(escape_math(layer.title))
    colour_bar(figure, [panel], colours, layer.title)
    return colours
