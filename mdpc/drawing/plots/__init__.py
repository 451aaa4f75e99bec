"""`plot`: values and policies over one or two variables, arranged in panels on one figure.

`view` chooses the axes and the panels, and `maps` and `lines` draw them. For a real model, `real`
works out the `layers` of a lattice.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from math import ceil
from textwrap import shorten, wrap

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from mdpc import ir
from mdpc.analysis.evaluation import solution_for
from mdpc.analysis.policies import HasPolicy, PolicyLike
from mdpc.drawing.charts import Chart, chart, draw_mark, escape_math, legend_beside
from mdpc.drawing.plots import lines
from mdpc.drawing.plots.dimensions import Dimension, axes_named, dimensions_of
from mdpc.drawing.plots.grids import Grid, Scale
from mdpc.drawing.plots.maps import MARKS, ActionPalette, Panel, ValuePalette, stationary_actions
from mdpc.drawing.plots.view import Amounts, Points, View, points_of, view_of
from mdpc.drawing.policy_overlay import (
    Estimate,
    EvaluatedPolicy,
    model_and_policy,
    policy_called,
)
from mdpc.drawing.style import rounded, text_width
from mdpc.files import inputs_of
from mdpc.model import Model

_LETTERS_AN_INCH = 10

_LINE_WIDTH = 5.6  # inches across a plot over one variable
_TITLE_SIZE = 10  # points
_SHORT_NAME = 0.35  # inches; the usual margin holds a name of this length


def plot(
    subject: Model | HasPolicy,
    policy: PolicyLike | None = None,
    *,
    x: str | None = None,
    y: str | None = None,
    where: str | None = None,
    theme: str = "light",
) -> Chart:
    """A policy (by default the optimal one) and its values, over the variables `x` and `y`.

    With `x` alone the values are lines. Variables that `where` leaves free become panels; if those
    would be too many some are held fixed, and the chart's `notes` say which.
    """
    model, policy = model_and_policy("plot", subject, policy)
    condition = model.program.condition(where) if where else None
    policy = "optimal" if policy is None else policy
    with chart(theme) as figure:
        draw = _draw_real if model.spec.is_real else _draw_finite
        heading, fixed = draw(figure, model, policy, axes_named(model, x, y), condition)
        set_figure_title(figure, heading, [where, *fixed])
    if fixed:
        held = shorten(" and ".join(fixed), 200)
        figure.notes = (f'This shows the states with "{held}". Choose others with --where.',)
    return figure


def _draw_finite(
    figure: Chart,
    model: Model,
    policy: PolicyLike,
    axes: list[Dimension | None],
    condition: ir.Expr | None,
) -> tuple[str, list[str]]:
    """Gives the heading, and the variables that are held fixed."""
    solved, fixed, remark = EvaluatedPolicy.of(model, policy), [], ""
    if dimensions_of(model):
        view = view_of(model, points_of(solved, condition), *axes)
        FigureLayout(figure, solved, view).draw()
        fixed = view.fixed
        remark = ", by its likeliest action" * (solved.random and not view.directions)
        if model.objective.constraints:
            is_shown = any(solved.draws(p.state, p.step).any() for p in view.panels.values())
            remark = ", which draws its action in states not shown" * (
                solved.random and not is_shown
            )
    else:
        lines.action_bars(figure.subplots(), solved, figure.theme)
    figure.inputs = inputs_of(solved.solution)
    return f"{model.name}: {solved.name}{remark}{solved.gain_remark}", fixed


def _draw_real(
    figure: Chart,
    model: Model,
    policy: PolicyLike,
    axes: list[Dimension | None],
    condition: ir.Expr | None,
) -> tuple[str, list[str]]:
    from mdpc.drawing.plots.real import draw_mesh, mesh_of

    solution = solution_for(model, policy)
    mesh, fixed = mesh_of(solution, axes, condition)
    draw_mesh(figure, mesh)
    figure.inputs = inputs_of(solution)
    return f"{model.name}: {policy_called(solution.as_policy().name)}, approximately", fixed


def set_figure_title(figure: Chart, heading: str, conditions: Sequence[str | None]) -> None:
    where = " and ".join(filter(None, conditions))
    width = int(figure.get_figwidth() * _LETTERS_AN_INCH)
    title = [heading, where and f"where {where}"]
    rows = [escape_math(line) for text in title for line in wrap(text, width, max_lines=3)]
    figure.suptitle("\n".join(rows))
    figure.set_figheight(figure.get_figheight() + 0.2 * (len(rows) - 1))


@dataclass
class FigureLayout:
    figure: Chart
    solved: EvaluatedPolicy
    view: View
    also: Sequence[Points] = ()  # of an animation's other frames, which share the keys

    def draw(self) -> None:
        view = self.view
        if view.y is None:
            keys = self._over_one()
        elif view.directions and len(view.panels) > 2:
            keys = self._overlaid(Scale.of(view.y, self._points, view.y_reversed))
        else:
            keys = self._paired(Scale.of(view.y, self._points, view.y_reversed))
        if keys := [*keys, *self._draw_key()]:
            labels = [str(key.get_label()) for key in keys]
            self.figure.legend(keys, labels, loc="outside lower center", ncols=min(len(keys), 4))
            self.figure.set_figheight(self.figure.get_figheight() + 0.2 * ceil(len(keys) / 4))

    @cached_property
    def _points(self) -> list[Points]:
        return list(self.view.panels.values())

    @cached_property
    def _x(self) -> Scale:
        return Scale.of(self.view.x, self._points, self.view.x_reversed)

    @cached_property
    def _values(self) -> ValuePalette:
        values = np.concatenate([points.value for points in (*self._points, *self.also)])
        return ValuePalette(values, self.figure.theme, self.solved.quantity)

    @cached_property
    def _actions(self) -> ActionPalette:
        actions = np.concatenate([points.action for points in (*self._points, *self.also)])
        return ActionPalette(self.solved.model, actions, self.figure.theme)

    @property
    def _has_choice(self) -> bool:
        return len(self.solved.model.actions) > 1

    def _panels(self, grid: Grid) -> list[Panel]:
        theme, worlds = self.figure.theme, self.view.worlds
        return [Panel(grid, p, theme, worlds.get(title)) for title, p in self.view.panels.items()]

    def _paired(self, y: Scale) -> Sequence[Artist]:
        """A map of the values and a map of the policy, for each panel."""
        count, kinds = len(self._points), 1 + self._has_choice
        wide = len(self._x) > 2 * len(y)
        if count == 1:
            grid = Grid.fitted(self._x, y, 6.4 if wide else 3.9, 3.9)
            table = self._axes(grid, *((kinds, 1) if wide else (1, kinds))).reshape(kinds, 1)
        elif wide:
            grid = Grid.fitted(self._x, y, 4.6, 2)
            table = self._axes(grid, count, kinds).T
        else:
            grid = Grid.fitted(self._x, y, min(3.3, 11 / count), 3.3)
            table = self._axes(grid, kinds, count)
        panels = self._panels(grid)
        for panel, title, axes in zip(panels, self.view.panels, table[0], strict=True):
            panel.heat(axes, self._values)
            _set_title(axes, title or self.solved.quantity, grid)
        self._values.key(self.figure, list(table[0]))
        keys: Sequence[Artist] = []
        if self._has_choice:
            best = "greedy" if isinstance(self.solved, Estimate) else "best"
            arrows = f"{best} actions" if self.solved.optimal else "actions"
            heading = arrows if self.view.directions else "policy"
            for title, axes in zip(self.view.panels, table[1], strict=True):
                _set_title(axes, title or heading, grid)
            keys = self._policies(panels, list(table[1]))
        for axes in table.flat:
            _hide_inner_labels(axes, grid)
        return keys

    def _overlaid(self, y: Scale) -> Sequence[Artist]:
        """Many small maps, with the arrows on top of the values."""
        count = len(self._points)
        columns = self.view.columns
        side = min(3, 6.8 / columns)
        grid = Grid.fitted(self._x, y, side, side)
        table = self._axes(grid, ceil(count / columns), columns, margin=0.45)
        marked: set[int] = set()
        for axes, title, panel in zip(
            table.flat, self.view.panels, self._panels(grid), strict=False
        ):
            ground = panel.heat(axes, self._values, numbers=False)
            marked |= panel.arrows(axes, self.solved, self.view.directions, ground)
            panel.draws(axes, self.solved)
            _set_title(axes, title, grid, size=8)
            axes.label_outer()
        for axes in table.flat[count:]:
            axes.set_axis_off()
        self._values.key(self.figure, list(table.flat))
        return self._mark_keys(marked)

    def _over_one(self) -> Sequence[Artist]:
        """Draws the values over one variable, and below them the policy as a line or as strips."""
        view, theme = self.view, self.figure.theme
        amounts = Amounts.of(self.solved.model) if view.x.numeric and not view.directions else None
        below = [1.9] if amounts else [0.42] * len(view.panels)
        heights = [2.7, *(below if self._has_choice else [])]
        titles = max(map(text_width, view.panels)) / 8  # inches, beside the strips and in a legend
        margins = 1 + (titles and 0.7 + titles * (1 if amounts else 2))
        height = sum(heights) + 0.3 * len(heights) + 0.8 + self._x.slant_depth(_LINE_WIDTH)
        self.figure.set_size_inches(_LINE_WIDTH + margins, height)
        top, *rest = self.figure.subplots(len(heights), height_ratios=heights, squeeze=False).flat
        if view.x.numeric:
            lines.value_lines(top, view.x, view.panels, theme)
        else:
            lines.value_bars(top, self._x, view.panels, theme)
            self._x.mark(top.xaxis, _LINE_WIDTH)
        if self.also:
            low, high = self._values.range
            top.set_ylim(low - (high - low) / 20, high + (high - low) / 20)
        top.set(ylabel=self.solved.quantity, xlabel="" if rest else escape_math(view.x.name))
        if any(top.get_legend_handles_labels()):
            legend_beside(top)
        if amounts and rest:
            rest[0].sharex(top)
            lines.amount_lines(rest[0], view.x, view.panels, amounts)
            lines.drawn_amounts(rest[0], view.x, self._points, amounts, self.solved, theme)
            if len(view.panels) == 1 and not self.solved.model.objective.constraints:
                lines.tied_amounts(rest[0], view.x, self._points[0], amounts, self.solved)
            if self.also and len(used := amounts.numbers[self._actions.used]):
                rest[0].set_ylim(used.min() - 0.5, used.max() + 0.5)
            rest[0].set_xlabel(escape_math(view.x.name))
            return []
        return self._strips(top, rest) if rest else []

    def _strips(self, top: Axes, strips: list[Axes]) -> Sequence[Artist]:
        grid = Grid(self._x, None, _LINE_WIDTH, 0.42)
        keys = self._policies(self._panels(grid), strips)
        for axes, title in zip(strips, self.view.panels, strict=True):
            axes.set_box_aspect(None)
            axes.set_ylabel(escape_math(title or "policy"), rotation=0, ha="right", va="center")
            axes.label_outer()
        if span := self._x.span() if self.view.x.numeric else strips[0].get_xlim():
            top.set_xlim(span)
            top.tick_params(bottom=False, labelbottom=False)
        return keys

    def _policies(self, panels: list[Panel], table: list[Axes]) -> Sequence[Artist]:
        if not self.view.directions:
            for panel, axes in zip(panels, table, strict=True):
                panel.regions(axes, self._actions)
                panel.draws(axes, self.solved)
            return self._actions.key(self.figure, table)
        marked: set[int] = set()
        for panel, axes in zip(panels, table, strict=True):
            marked |= panel.arrows(axes, self.solved, self.view.directions, panel.squares(axes))
            panel.draws(axes, self.solved)
        return self._mark_keys(marked)

    def _draw_key(self) -> list[Line2D]:
        """Of the states in which a constrained policy draws; of a single one, with its chances."""
        solved, label = self.solved, "draws its action"
        drawing = [points[solved.draws(points.state, points.step)] for points in self._points]
        places = [place for each in drawing for place in zip(each.state, each.step, strict=True)]
        if len(places) == 1:
            [(state, step)], actions = places, solved.model.actions
            chances = solved.choices(solved.model.states[state], step).items()
            label = "draws " + ", ".join(f"{actions[a]} {rounded(p)}" for a, p in chances)
        style = draw_mark(self.figure.theme)
        return [Line2D([], [], label=escape_math(label), **style)] * bool(places)

    def _mark_keys(self, marked: set[int]) -> list[Line2D]:
        labels, colour = self.solved.model.actions, self.figure.theme.foreground
        still = stationary_actions(self.solved, self.view.directions)
        return [
            Line2D([], [], color=colour, marker=marker, ls="", label=escape_math(labels[action]))
            for action, marker in zip(still, MARKS, strict=False)
            if action in marked
        ]

    def _axes(self, grid: Grid, rows: int, columns: int, margin: float = 0.8) -> np.ndarray:
        """The figure grows to hold long names, so that the cells keep the size they were given."""
        beside = max(0, grid.y.widest - _SHORT_NAME) if grid.y else 0
        titles = max(text_width(line) for title in self.view.panels for line in title.split(", "))
        width = columns * max(grid.width + margin, titles * _TITLE_SIZE / 72 + 0.3)
        height = rows * (grid.height + margin) + grid.x.slant_depth(grid.width)
        self.figure.set_size_inches(width + beside + 1.1, height + 0.5)
        return self.figure.subplots(rows, columns, squeeze=False)


def _hide_inner_labels(axes: Axes, grid: Grid) -> None:
    """Long tick labels are shown only along the left and the bottom of the figure."""
    place = axes.get_subplotspec()
    assert place
    if grid.y and grid.y.widest > _SHORT_NAME and not place.is_first_col():
        axes.set(ylabel="", yticks=[])
    if grid.x.slant_depth(grid.width) and not place.is_last_row():
        axes.set(xlabel="", xticks=[])


def _set_title(axes: Axes, title: str, grid: Grid, size: int = _TITLE_SIZE) -> None:
    fits = text_width(title) * size / 72 <= grid.width + 0.3
    axes.set_title(escape_math(title).replace(", ", ", " if fits else "\n"), size=size)
