"""Learning curves: a line for each method or setting, with a band for the spread over seeds."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import EngFormatter, MaxNLocator

from mdpc.diagnostics import error
from mdpc.drawing.charts import Chart, chart, escape_math, mark_infinite
from mdpc.drawing.pictures import cannot_draw
from mdpc.learning.results import Comparison, Run, mean_and_spread, quantile
from mdpc.learning.settings import Schedule, Settings, option_name

_PLOT_WIDTH = 5.4  # inches, beside the legend
_EARLY_SHARE = 0.1  # of a curve; this part may run off the picture
_LEAST_SPAN = 0.02  # of the values; a curve that has converged then looks flat
_DOTTED = 12  # points; a line through more has no dots
_MEASURES = {"length": "steps per episode", "regret": "regret so far"}

Band = tuple[np.ndarray, np.ndarray, Any]  # x, the lower and the upper ends, and a colour


def plot_learning(
    result: Run | Comparison, theme: str = "light", *, against: str | None = None
) -> Chart:
    """The curves, or with `against` each curve's mean as a point over that setting's value.

    A band is the 95% confidence interval of the mean over the seeds. Where some seeds have infinite
    scores, as when a greedy policy loops, the lines are medians and the bands are the quartiles.
    """
    if not isinstance(result, Run | Comparison):
        raise cannot_draw("plot_learning", result)
    comparison = result if isinstance(result, Comparison) else Comparison([result], [])
    first = comparison.runs[0]
    if all(np.isnan(run.curve.mean).all() for run in comparison.runs):
        hint = "without a score, --curve return or length can still be drawn once episodes end"
        raise error(f"there is no {first.settings.curve} to draw", hint=hint)
    robust = not against and any(np.isinf(run.curve.mean).any() for run in comparison.runs)
    with chart(theme) as figure:
        axes = figure.subplots()
        if against:
            bands = _draw_parameter_study(axes, comparison, against)
        else:
            bands = _draw_curves(axes, comparison, robust)
        is_value = first.settings.curve in ("score", "exploring", "return")
        optimum = first.optimal_value if is_value else None
        best = "solved policy" if first.model.spec.is_real else "optimum"
        best += ", seeing all" * bool(first.model.spec.observation)
        if optimum is not None and np.isfinite(optimum):
            axes.axhline(optimum, color=figure.theme.muted, lw=1, ls="-", label=best, zorder=1.5)
        limits = _limit_y_range(axes)
        for x, ends, colour in bands:  # an infinite quartile reaches the edge
            axes.fill_between(x, *ends.clip(*limits), color=colour, alpha=0.18, lw=0)
        for line in list(axes.lines):
            x, y = np.array(line.get_data(), float)
            mark_infinite(axes, x, y, line.get_color())
        seeds = f": {'median' if robust else 'mean'} of {len(first.trials):,} runs"
        seeds *= len(first.trials) > 1
        axes.set_title(escape_math(first.model.name + seeds), pad=10)
        axes.set_ylabel("mean " * bool(against) + _measure(first))
        axes.grid(axis="y")
        _add_legend(figure)
    figure.inputs = result.inputs
    return figure


def axis_values(variants: Iterable[Settings], name: str) -> list[float]:
    """Each variant's value of the setting `name`, which must be a constant number."""
    given = [
        {option_name(k): v for k, v in vars(variant).items()}.get(option_name(name))
        for variant in variants
    ]
    values: list[Any] = [
        v.first if isinstance(v, Schedule) and v == Schedule(v.first, v.first) else v for v in given
    ]
    if not all(isinstance(value, int | float) for value in values):
        hint = "give it several numbers, as in --alpha 0.1,0.2,0.4 --against alpha"
        raise error(f"`{name}` is not a setting that is a number in every run", hint=hint)
    return values


def _draw_curves(axes: Axes, comparison: Comparison, robust: bool) -> list[Band]:
    unit, bands = "episodes" if comparison.runs[0].settings.episodes else "steps", []
    for run in comparison.runs:
        curve = run.curve
        label = _label(run, comparison.distinction(run))
        line = _mean_and_band(curve.mean, curve.spread, len(run.trials))
        if robust:
            measures = np.array([trial.checkpoints for trial in run.trials])[:, :, -1]
            line = quantile(measures, [0.5, 0.25, 0.75])
        bands.append(_draw_line(axes, getattr(curve, unit), line, label))
    axes.set_xlabel(unit)
    axes.set_xlim(0, 1.03 * max(getattr(run.curve, unit)[-1] for run in comparison.runs) or 1)
    axes.xaxis.set_major_locator(MaxNLocator(7, integer=True, steps=[1, 2, 5, 10]))
    axes.xaxis.set_major_formatter(EngFormatter(sep=""))
    return bands


def _draw_parameter_study(axes: Axes, comparison: Comparison, against: str) -> list[Band]:
    lines: dict[str, list[tuple[float, ...]]] = {}
    places = axis_values((run.settings for run in comparison.runs), against)
    for run, place in zip(comparison.runs, places, strict=True):
        others = {k: v for k, v in comparison.distinction(run).items() if k != option_name(against)}
        by_checkpoint = np.array([trial.checkpoints for trial in run.trials])[:, :, -1].T
        mean, spread = mean_and_spread(mean_and_spread(by_checkpoint)[0])
        lines.setdefault(_label(run, others), []).append((place, mean, spread))
    runs, bands = len(comparison.runs[0].trials), []
    for label, points in lines.items():
        x, mean, spread = np.array(sorted(points)).T
        bands.append(_draw_line(axes, x, _mean_and_band(mean, spread, runs), label))
    axes.set_xlabel(option_name(against))
    return bands


def _mean_and_band(mean: Any, spread: Any, runs: int) -> np.ndarray:
    reach = 1.96 * spread / np.sqrt(runs)
    return np.array([mean, mean - reach, mean + reach])


def _draw_line(axes: Axes, x: Any, line_and_band: np.ndarray, label: str) -> Band:
    """Makes room for the band, which is filled once the limits are known."""
    known = ~np.isnan(line_and_band[0])
    x, mean, ends = x[known], line_and_band[0, known], line_and_band[1:, known]
    finite = np.pad(np.isfinite(mean), 1)
    # A point between two gaps has no line through it, so it gets a dot.
    dotted = finite[1:-1] & (~(finite[:-2] | finite[2:]) | (len(x) <= _DOTTED))
    (line,) = axes.plot(x, mean, label=escape_math(label), marker="o" * dotted.any().item(), ms=3)
    line.set_markevery(dotted.tolist())
    axes.update_datalim(np.column_stack([np.tile(x, 2), ends.ravel()]))
    return x, np.where(np.isfinite(mean), ends, np.nan), line.get_color()


def _add_legend(figure: Chart) -> None:
    """The figure grows, so that a long legend does not squeeze the curves."""
    legend = figure.legend(loc="outside right upper").get_window_extent()
    width, height = legend.width / figure.dpi, legend.height / figure.dpi
    figure.set_size_inches(_PLOT_WIDTH + width, max(figure.get_figheight(), height + 0.2))


def _limit_y_range(axes: Axes) -> tuple[float, float]:
    """Keeps a few extreme early values from flattening the rest of the curves."""
    lines = [np.asarray(line.get_ydata(), float) for line in axes.lines]
    later = np.concatenate([line[int(len(line) * _EARLY_SHARE) :] for line in lines])
    low, high = axes.get_ylim()
    if len(later := later[np.isfinite(later)]) and (room := np.ptp(later)):
        low, high = max(low, later.min() - room), min(high, later.max() + room)
    lacking = max(_LEAST_SPAN * abs(high) - (high - low), 0)
    return axes.set_ylim(low - lacking / 2, high + lacking / 2)


def _label(run: Run, distinction: dict[str, Any]) -> str:
    named = ("method", "exploration", "features")
    parts = [str(value) if k in named else f"{k} {value}" for k, value in distinction.items()]
    return ", ".join(parts) or run.method


def _measure(run: Run) -> str:
    noun, curve = run.model.objective.payment, run.settings.curve
    if curve == "return":
        per = "step" if run.model.objective.kind == "average" else "episode"
        return f"{noun} per {per} while learning"
    worth = "cost" if run.model.minimise else "value"
    if curve == "reward":
        return f"{noun} so far"
    which = "policy that explores" if curve == "exploring" else "greedy policy"
    how = "simulated" if run.model.spec.is_real else "exact"
    score = "RMS error" if run.predicts else f"{how} {worth} of the {which}"
    return _MEASURES.get(curve, score)
