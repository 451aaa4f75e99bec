"""A learner's own estimates, and the probabilities π(a|s) of the policy that it follows."""

from dataclasses import dataclass
from math import ceil

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap
from matplotlib.ticker import MaxNLocator

from mdpc import ir
from mdpc.analysis.reporting.columns import slots
from mdpc.diagnostics import error
from mdpc.drawing.charts import Chart, chart, escape_math, legend_beside
from mdpc.drawing.pictures import cannot_draw
from mdpc.language.spelling import suggestion
from mdpc.learning.results import Run
from mdpc.learning.state_table import Learned, StateTable
from mdpc.matrices import FloatArray

_POINTS = 120  # along a real variable
_MOST_ACTIONS = 8  # with more, their probabilities give way to the greedy action
_MOST_NAMES = 24  # along an axis
_COLUMNS = 3


@dataclass(frozen=True)
class _Coordinate:
    """A variable, an element of an array, or the step."""

    name: str
    column: int  # among the positions of the slots, which the step follows
    domain: ir.Domain

    def numbers(self, positions: np.ndarray) -> np.ndarray:
        own, domain = np.ascontiguousarray(positions[:, self.column]), self.domain
        if isinstance(domain, ir.Interval):
            return own.view(np.float64)
        return np.array(domain.numbers)[own] if domain.numbers else own + domain.low

    def spread(self, met: np.ndarray) -> np.ndarray:
        """Positions across its whole range, or else across that which was met."""
        if not isinstance(domain := self.domain, ir.Interval):
            return np.unique(np.linspace(0, domain.size - 1, _POINTS).round().astype(np.int64))
        numbers = self.numbers(met)
        ends = domain.ends if domain.is_bounded else (numbers.min(), numbers.max())
        return (np.unique(np.linspace(ends[0], ends[1], _POINTS)) + 0.0).view(np.int64)


def plot_estimates(
    run: Run,
    *,
    x: str | None = None,
    y: str | None = None,
    where: str | None = None,
    theme: str = "light",
) -> Chart:
    """The values that the first seed's learner holds, and its policy, over one or two variables.

    Any other variable is held at a usual value, among the states that satisfy `where`.
    """
    if not isinstance(run, Run):
        raise cannot_draw("plot_estimates", run)
    coordinates, listed = _coordinates(run), run.listed_states(where)
    if not len(listed) or not coordinates:
        raise error("there is no state or variable to plot the estimates over")
    met = _positions(run, run.points)[listed]
    across = _chosen(coordinates, met, x, y)
    others = [each for each in coordinates if each not in across and np.ptp(met[:, each.column])]
    usual = _usual(met, others)
    points, learned = (
        _slice(run, across, met, usual) if run.model.layout.intervals else (run.points, run.learned)
    )
    positions, held = _positions(run, points), [each.column for each in others]
    shown = np.flatnonzero((positions[:, held] == usual[held]).all(axis=1))
    shown = shown if run.model.layout.intervals else np.intersect1d(shown, listed)
    places = [each.numbers(positions[shown]) for each in across]
    panels = {name: by_state[shown] for name, by_state in _panels(run, points, learned).items()}
    with chart(theme) as figure:
        (_draw_lines if len(across) == 1 else _draw_maps)(figure, across, places, panels)
        terms = (f"{each.name}={_written(each, usual)}" for each in others[:6])
        fixed = " and ".join(filter(None, [where, *terms]))
        title = f"{run.model.name}: what {run.method} holds after {run.steps:,} steps"
        figure.suptitle(escape_math(title) + f"\nwhere {escape_math(fixed)}" * bool(fixed))
    figure.inputs = run.inputs
    return figure


def _coordinates(run: Run) -> list[_Coordinate]:
    named = list(slots(run.model))
    if horizon := run.model.objective.horizon:
        named.append(("step", ir.Domain(type=ir.INT, high=horizon - 1)))
    return [_Coordinate(name, column, domain) for column, (name, domain) in enumerate(named)]


def _positions(run: Run, points: StateTable) -> np.ndarray:
    steps = points.keys[:, run.model.layout.words :]
    return np.hstack([run.model.layout.positions(points.states), steps])


def _chosen(
    coordinates: list[_Coordinate], met: np.ndarray, x: str | None, y: str | None
) -> list[_Coordinate]:
    """Those that are named, or else the first two that vary. Rows go up or down the page."""
    by_name = {each.name: each for each in coordinates}
    for name in {x, y} - {None, *by_name}:
        hint = suggestion(str(name), by_name) or f"the model has {', '.join(list(by_name)[:12])}"
        raise error(f"there is no variable `{name}` to plot over", hint=hint)
    if x and x == y:
        raise error(f"{x} cannot be on both axes")
    free = [each for each in coordinates if each.name != y and np.ptp(met[:, each.column])]
    first = [by_name[x]] if x else sorted(free[: 1 if y else 2], key=lambda c: c.name == "row")
    return [*first, *([by_name[y]] if y else [])] or coordinates[:1]


def _usual(met: np.ndarray, others: list[_Coordinate]) -> np.ndarray:
    """A state that has each other variable's median, among those left by the ones before."""
    usual = met[0].copy()
    for each in others:
        middle = met[np.argsort(each.numbers(met))[len(met) // 2], each.column]
        usual[each.column] = middle
        if not isinstance(each.domain, ir.Interval):
            met = met[met[:, each.column] == middle]
    return usual


def _slice(
    run: Run, across: list[_Coordinate], met: np.ndarray, usual: np.ndarray
) -> tuple[StateTable, Learned]:
    """The estimates on a lattice through the state `usual`."""
    lattice = np.meshgrid(*(each.spread(met) for each in across))
    positions, count = np.tile(usual, (lattice[0].size, 1)), len(run.model.layout.sizes)
    for each, own in zip(across, lattice, strict=True):
        positions[:, each.column] = own.ravel()
    states = run.model.layout.pack(positions[:, :count])
    return run.estimates_at(np.hstack([states, positions[:, count:]]))


def _written(coordinate: _Coordinate, positions: np.ndarray) -> str:
    if isinstance(coordinate.domain, ir.Interval):
        return f"{coordinate.numbers(positions[None])[0]:.3g}"
    return str(coordinate.domain.values[positions[coordinate.column]])


def _panels(run: Run, points: StateTable, learned: Learned) -> dict[str, FloatArray]:
    """Figures by state, under their titles. A state in which no action is taken has NaN."""
    actions, acts = run.model.actions, np.diff(points.first_row) > 0
    worth = "bias" if learned.gain is not None else "cost to go" if run.model.minimise else "value"
    panels = {} if np.isnan(learned.values[acts]).all() else {f"estimated {worth}": learned.values}
    if learned.policy is not None and learned.arguments is not None and len(actions) == 1:
        names = (each.name for each in actions.decode(0)[0].real_parameters)
        panels |= dict(zip(names, learned.arguments.T, strict=True))
    elif learned.policy is not None and len(actions) > _MOST_ACTIONS:
        panels["greedy action, by its number"] = learned.policy.astype(float)
    elif learned.policy is not None:
        greedy = points.actions == learned.policy[points.owner]
        chances = greedy if learned.probabilities is None else learned.probabilities
        for action in range(len(actions)):
            panels[f"π({actions[action]})"] = points.total(chances * (points.actions == action))
    return {name: np.where(acts, by_state, np.nan) for name, by_state in panels.items()}


def _draw_lines(
    figure: Chart,
    across: list[_Coordinate],
    places: list[np.ndarray],
    panels: dict[str, FloatArray],
) -> None:
    """The probabilities share one pair of axes."""
    order = np.argsort(places[0])
    labels = {name: "π(a|s)" if name.startswith("π(") else name for name in panels}
    rows = list(dict.fromkeys(labels.values()))
    figure.set_size_inches(6.8, 1 + 2.1 * len(rows))
    stack = dict(
        zip(rows, figure.subplots(len(rows), sharex=True, squeeze=False).flat, strict=True)
    )
    for name, figures in panels.items():
        axes, dotted = stack[labels[name]], "o" * (len(order) <= _MOST_NAMES)
        axes.plot(
            places[0][order], figures[order], marker=dotted, ms=4, label=escape_math(name[2:-1])
        )
        axes.set_ylabel(escape_math(labels[name]))
    if axes := stack.get("π(a|s)"):
        axes.set_ylim(-0.04, 1.04)
        legend_beside(axes)
    _label(stack[rows[-1]], "x", across[0])


def _draw_maps(
    figure: Chart,
    across: list[_Coordinate],
    places: list[np.ndarray],
    panels: dict[str, FloatArray],
) -> None:
    (xs, column), (ys, row) = (np.unique(each, return_inverse=True) for each in places)
    columns = 2 if len(panels) == 4 else min(len(panels), _COLUMNS)
    rows = ceil(len(panels) / columns)
    figure.set_size_inches(3.9 * columns, 0.5 + 3 * rows)
    table = figure.subplots(rows, columns, squeeze=False).flat
    for axes, (name, figures) in zip(table, panels.items(), strict=False):
        cells, is_share = np.full((len(ys), len(xs)), np.nan), name.startswith("π(")
        cells[row, column] = figures
        theme = figure.theme
        colours = (theme.faint, theme.accent) if is_share else theme.scale
        scale = LinearSegmentedColormap.from_list(name, colours)
        low, high = (0, 1) if is_share else (None, None)
        mesh = axes.pcolormesh(xs, ys, cells, cmap=scale, vmin=low, vmax=high, rasterized=True)
        figure.colorbar(mesh, ax=axes)
        axes.set_title(escape_math(name), size=10)
        _label(axes, "x", across[0])
        _label(axes, "y", across[1])
        axes.yaxis.set_inverted(across[1].name == "row")
    for axes in list(table.base.flat)[len(panels) :]:
        axes.set_axis_off()


def _label(axes: Axes, which: str, coordinate: _Coordinate) -> None:
    axis, domain = getattr(axes, f"{which}axis"), coordinate.domain
    axis.set_label_text(escape_math(coordinate.name))
    if domain.type not in (ir.INT, ir.REAL) and domain.size <= _MOST_NAMES:
        axis.set_ticks(range(domain.size), [escape_math(value) for value in domain.values])
    elif domain.type != ir.REAL:
        axis.set_major_locator(MaxNLocator("auto", integer=True))
