"""Lines and bars: values, and amounts such as a stake, over one variable or none."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from mdpc.diagnostics import error
from mdpc.drawing.charts import draw_mark, escape_math, legend_beside, mark_infinite
from mdpc.drawing.plots.dimensions import Dimension
from mdpc.drawing.plots.grids import Scale
from mdpc.drawing.plots.view import Amounts, Points
from mdpc.drawing.policy_overlay import EvaluatedPolicy
from mdpc.drawing.style import Theme

_MOST_MARKERS = 40
_MOST_BARS = 1000
_MOST_DOTTED = 300


def value_lines(axes: Axes, x: Dimension, panels: dict[str, Points], theme: Theme) -> None:
    """Draws a line for each panel. Terminal states are separate squares."""
    for title, points in panels.items():
        along, points = _in_order(x, points)
        going = points.action >= 0
        marker = "o" if len(points) <= _MOST_MARKERS else ""
        axes.plot(along[going], points.value[going], marker=marker, ms=4, label=escape_math(title))
        if not going.all():
            ended = {"marker": "s", "ls": "", "ms": 5, "mfc": theme.faint, "color": theme.muted}
            axes.plot(along[~going], points.value[~going], **ended)  # type: ignore[arg-type]
        mark_infinite(axes, along, points.value, theme.foreground)
    _number_axis(axes, x)


def value_bars(axes: Axes, scale: Scale, panels: dict[str, Points], theme: Theme) -> None:
    width = 0.7 / len(panels)
    for place, (title, points) in enumerate(panels.items()):
        index = np.unique(scale.cells(points), return_index=True)
        along, values = index[0] + width * (place + 0.5) - 0.35, points.value[index[1]]
        finite = np.isfinite(values)
        colour = theme.series[place]
        axes.bar(along[finite], values[finite], width, color=colour, label=escape_math(title))
        mark_infinite(axes, along, values, theme.foreground)
    axes.axhline(0, color=theme.muted, linewidth=0.8)
    axes.set_xlim(-0.5, len(scale) - 0.5)


def action_bars(axes: Axes, solved: EvaluatedPolicy, theme: Theme) -> None:
    """Draws the Q-value of each action of a model with one state, such as a bandit."""
    model, values = solved.model, solved.solution.q_values()
    actions = model.pairs().a_indices
    if not 0 < len(actions) <= _MOST_BARS:
        raise error(f"a model without variables is plotted only with 1 to {_MOST_BARS} actions")
    along, taken = np.arange(len(actions)), np.isin(actions, solved.possible_actions(0, 0))
    kinds = [
        (taken, theme.accent, "best" if solved.optimal else "taken"),
        (~taken, theme.faint, ""),
    ]
    for kept, colour, label in kinds:
        kept = kept & np.isfinite(values)
        axes.bar(
            along[kept], values[kept], 0.7, color=colour, edgecolor=theme.muted, lw=0.5, label=label
        )
    mark_infinite(axes, along, values, theme.foreground)
    names = Dimension("action", [model.actions[action] for action in actions.tolist()], None)
    Scale(names, along).mark(axes.xaxis, 5.6)
    axes.axhline(0, color=theme.muted, linewidth=0.8)
    axes.set_ylabel("Q-value")
    legend_beside(axes)


def amount_lines(axes: Axes, x: Dimension, panels: dict[str, Points], amounts: Amounts) -> None:
    for points in panels.values():
        along, points = _in_order(x, points[points.action >= 0])
        axes.plot(along, amounts.numbers[points.action], drawstyle="steps-mid")
    axes.set_ylabel(escape_math(amounts.name))
    axes.yaxis.set_major_locator(MaxNLocator(5, integer=True, steps=[1, 2, 5, 10]))
    _number_axis(axes, x)


def tied_amounts(
    axes: Axes, x: Dimension, points: Points, amounts: Amounts, solved: EvaluatedPolicy
) -> None:
    """A dot for each other amount that ties, or that the policy may also take."""
    if len(points) > _MOST_DOTTED:
        return
    taken = _amounts_taken(x, points, solved)
    dots = [(along, amounts.numbers[action]) for along, action, chosen in taken if action != chosen]
    if 0 < len(dots) <= 10 * _MOST_DOTTED:
        label = "ties" if solved.optimal else "also taken"
        axes.plot(*np.transpose(dots), "o", ms=1.8, color="C1", zorder=1.9, label=label)
        legend_beside(axes, markerscale=2, handletextpad=0)


def drawn_amounts(
    axes: Axes,
    x: Dimension,
    panels: list[Points],
    amounts: Amounts,
    solved: EvaluatedPolicy,
    theme: Theme,
) -> None:
    """Marks each amount that a constrained policy draws among."""
    for points in panels:
        if dots := _amounts_taken(x, points[solved.draws(points.state, points.step)], solved):
            along, actions, _ = np.transpose(dots)
            axes.plot(along, amounts.numbers[actions.astype(int)], **draw_mark(theme))


def _amounts_taken(
    x: Dimension, points: Points, solved: EvaluatedPolicy
) -> list[tuple[float, int, int]]:
    """Each possible action of each point, between its place and the point's own action."""
    columns = x.numbers(points.along(x)), points.state, points.step, points.action
    return [
        (along, action, chosen)
        for along, state, step, chosen in zip(*columns, strict=True)
        for action in solved.possible_actions(state, step)
    ]


def _in_order(x: Dimension, points: Points) -> tuple[np.ndarray, Points]:
    points = points[np.argsort(points.along(x), kind="stable")]
    return x.numbers(points.along(x)), points


def _number_axis(axes: Axes, x: Dimension) -> None:
    axes.xaxis.set_major_locator(MaxNLocator(integer=type(x.values[0]) is int, steps=[1, 2, 5, 10]))
    axes.grid(axis="y")
