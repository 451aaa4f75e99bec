"""`plot_trace`: the convergence of value iteration or policy iteration."""

from itertools import pairwise
from textwrap import shorten

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from mdpc.analysis.evaluation import Evaluation
from mdpc.analysis.solution import Solution
from mdpc.diagnostics import error
from mdpc.drawing.charts import Chart, chart, escape_math, legend_beside
from mdpc.drawing.pictures import cannot_draw
from mdpc.drawing.plots.dimensions import Dimension, dimensions_of
from mdpc.drawing.style import Theme
from mdpc.matrices import FloatArray

_VISIBLE_SHARE = 1e-3  # of the initial error; a smaller one looks flat
_MOST_LINES = 7  # states that get a line each
_SHORT_LABEL, _LONGEST_LABEL = 20, 120  # characters; a longer legend stands below the plot


def plot_trace(solution: Solution, theme: str = "light") -> Chart:
    """Plots the values after each sweep, and their distance from the final values."""
    solution = getattr(solution, "on_grid", solution)  # of a real model, the last grid
    if not isinstance(solution, Solution):
        raise cannot_draw("plot_trace", solution)
    if not solution.trace:
        horizon = solution.model.objective.horizon is not None
        hint = "`mdpc plot` shows the values at each step" if horizon else "solve with trace=True"
        raise error("this solution has no sweeps to draw", hint=hint)
    noun = "iteration" if solution.settings.method == "policy-iteration" else "sweep"
    with chart(theme, (10, 3.6)) as figure:
        values, errors = figure.subplots(1, 2, width_ratios=[1.25, 1])
        dimensions = dimensions_of(solution.model)
        if len(dimensions) == 1 and dimensions[0].numeric and len(solution.values) > _MOST_LINES:
            _profiles(values, solution, dimensions[0], noun, figure.theme)
        else:
            _histories(figure, values, solution, noun)
        _errors(errors, solution, noun)
        for axes in (values, errors):
            axes.grid(axis="y")
            axes.xaxis.set_major_locator(MaxNLocator(8, integer=True, steps=[1, 2, 5, 10]))
        method = "policy" if noun == "iteration" else "value"
        is_evaluation = isinstance(solution, Evaluation)
        method = "iterative policy evaluation" if is_evaluation else f"{method} iteration"
        figure.suptitle(escape_math(f"{solution.model.name}: {method}"))
    figure.inputs = solution.inputs
    return figure


def _profiles(axes: Axes, solution: Solution, x: Dimension, noun: str, theme: Theme) -> None:
    """Draws the value function over one variable after a few of the sweeps."""
    model, last = solution.model, len(solution.trace) - 1
    states = np.flatnonzero(~model.matrices().terminal)
    along = x.numbers(model.layout.positions(model.states)[states, 0])
    states, along = states[np.argsort(along)], np.sort(along)
    for sweep in sorted({1, 2, 3, round(last**0.6)} & set(range(last))):
        axes.plot(along, solution.trace[sweep][states], linewidth=1.1, label=f"{noun} {sweep}")
    final = solution.trace[last][states]
    axes.plot(along, final, "-", color=theme.foreground, label=f"{noun} {last}, the last")
    axes.set(xlabel=escape_math(x.name), ylabel="value")
    legend_beside(axes)


def _histories(figure: Chart, axes: Axes, solution: Solution, noun: str) -> None:
    """Draws the values of a few states, spread over the whole range, against the sweep."""
    model = solution.model
    states = np.flatnonzero(~model.matrices().terminal)
    if len(states) > _MOST_LINES:
        ranks = np.linspace(len(states) - 1, 0, 5).astype(int)
        states = states[np.argsort(solution.trace[-1][states], kind="stable")[ranks]]
    values = np.array([sweep[states] for sweep in solution.trace])
    away = [_distance(sweep, values[-1]) for sweep in values]
    visible = np.flatnonzero(np.greater(away, _VISIBLE_SHARE * np.nanmax([0, *away])))
    lines = axes.plot(values[: visible.max(initial=0) + 3])
    axes.set(xlabel=noun, ylabel="value")
    labels = [model.layout.label(state) for state in model.states[states]]
    labels = [escape_math(shorten(label, _LONGEST_LABEL, placeholder=" …")) for label in labels]
    if max(map(len, labels), default=0) <= _SHORT_LABEL:
        legend_beside(axes, lines, labels)
    else:
        figure.legend(lines, labels, loc="outside lower center")
        figure.set_figheight(figure.get_figheight() + 0.2 * len(labels))


def _errors(axes: Axes, solution: Solution, noun: str) -> None:
    trace = solution.trace
    changes = [np.nan, *(_distance(new, old) for old, new in pairwise(trace))]
    axes.plot([_distance(sweep, trace[-1]) for sweep in trace], label="distance from the last")
    axes.plot(changes, label=f"change in one {noun}")
    if len(trace) < 30:
        for line in axes.lines:
            line.set(marker="o", markersize=3.5)
    if np.isfinite(changes).any():
        axes.set_yscale("log")
    axes.set(xlabel=noun, ylabel="largest over the states")
    axes.legend(loc="lower center", bbox_to_anchor=(0.5, 1), ncols=2, columnspacing=1)


def _distance(one: FloatArray, other: FloatArray) -> float:
    """The maximum norm of the difference, or NaN for 0, which a logarithmic axis cannot show."""
    finite = np.isfinite(one) & np.isfinite(other)
    return float(np.abs(one[finite] - other[finite]).max(initial=0)) or np.nan
