"""A learner's own estimates, and the probabilities π(a|s) of the policy that it follows."""

from heapq import nlargest

import numpy as np

from mdpc.diagnostics import error
from mdpc.drawing.charts import Chart, chart
from mdpc.drawing.pictures import cannot_draw
from mdpc.drawing.plots import set_figure_title
from mdpc.drawing.plots.dimensions import Dimension, axes_named, dimensions_of
from mdpc.drawing.plots.layers import Layer, Side, draw_lines, draw_maps, lattice
from mdpc.drawing.policy_overlay import value_name
from mdpc.learning.results import Run
from mdpc.learning.state_table import Learned, StateTable, keys_of
from mdpc.model import Model

_POINTS = 120  # along a real variable
_MOST_ACTIONS = 8  # with more, their probabilities give way to the greedy action

Places = dict[Dimension, np.ndarray]  # of some states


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
    model, points, learned, shown = run.model, run.points, run.learned, run.listed_states(where)
    if not len(shown) or not dimensions_of(model):
        raise error("there is no state or variable to plot the estimates over")
    met = _places(model, points, shown)
    across = _chosen(met, *axes_named(model, x, y))
    usual = _usual({each: own for each, own in met.items() if each not in across})
    held = [each for each in usual if np.ptp(met[each])]
    if model.layout.intervals:
        points, learned = _on_lattice(run, [_side(each, met[each]) for each in across], usual)
        shown = np.arange(len(points.states))
    else:
        shown = shown[np.all([met[each] == usual[each] for each in usual], axis=0)].ravel()
    places = _places(model, points, shown)
    sides = [Side(each, np.unique(places[each])) for each in across]
    cells = np.full([len(side.places) for side in sides[::-1]], -1)  # -1 where there is no state
    cells[*(side.places.searchsorted(places[side.dimension]) for side in sides[::-1])] = shown
    acts = (cells >= 0) & (np.diff(points.first_row)[cells] > 0)
    layers = [
        layer._replace(numbers=np.where(acts, layer.numbers[..., cells], np.nan))
        for layer in _layers(model, points, learned, as_lines=len(sides) == 1)
    ]
    with chart(theme) as figure:
        if len(sides) == 1:
            draw_lines(figure, sides[0], layers)
        else:
            draw_maps(figure, sides[0], sides[1], layers)
        fixed = [where, *(f"{each.name} == {each.label(usual[each])}" for each in held[:6])]
        title = f"{model.name}: what {run.method} holds after {run.steps:,} steps"
        set_figure_title(figure, title, fixed)
    figure.inputs = run.inputs
    return figure


def _places(model: Model, points: StateTable, kept: np.ndarray) -> Places:
    positions = model.layout.positions(points.states)
    return {each: each.places(positions, points.steps)[kept] for each in dimensions_of(model)}


def _chosen(met: Places, x: Dimension | None, y: Dimension | None) -> list[Dimension]:
    """Those that are named, or else the two with the most values. Rows go down the page."""
    sizes = {each: min(len(np.unique(own)), _POINTS) for each, own in met.items() if each != y}
    largest = nlargest(1 if y else 2, sizes, key=sizes.__getitem__)
    varying = [each for each in sizes if each in largest and sizes[each] > 1]
    first = [x] if x else sorted(varying, key=lambda each: each.name == "row")
    return [*first, *filter(None, [y])] or [*met][:1]


def _usual(met: Places) -> dict[Dimension, float]:
    """Each dimension's median, among the states that are left by the finite ones before."""
    usual, kept = {}, np.True_
    for each, own in met.items():
        left = np.sort(own[kept].ravel())
        usual[each] = left[len(left) // 2]
        kept = kept if each.is_real else kept & (own == usual[each])
    return usual


def _side(dimension: Dimension, met: np.ndarray) -> Side:
    """Across its whole range, or without one across that which was met."""
    bounded = dimension.is_real and np.isfinite(dimension.values).all()
    return Side(dimension, dimension.spread(_POINTS, dimension.values if bounded else np.sort(met)))


def _on_lattice(
    run: Run, sides: list[Side], usual: dict[Dimension, float]
) -> tuple[StateTable, Learned]:
    held, step = np.zeros((1, len(run.model.layout.sizes)), np.int64), np.zeros(1, np.int64)
    for each, place in usual.items():
        each.places(held, step)[:] = place
    states, steps = lattice(run.model, sides, held, step[0])
    return run.estimates_at(keys_of(states, steps if run.model.objective.horizon else None))


def _layers(model: Model, points: StateTable, learned: Learned, as_lines: bool) -> list[Layer]:
    """Their numbers are by state. As lines, the probabilities share one panel."""
    actions, policy, layers = model.actions, learned.policy, []
    if not np.isnan(learned.values[points.acting]).all():
        layers.append(Layer(f"estimated {value_name(model)}", learned.values, "value"))
    if policy is None:
        return layers
    if learned.arguments is not None and len(actions) == 1:
        named = zip(actions.decode(0)[0].real_parameters, learned.arguments.T, strict=True)
        return layers + [Layer(each.name, numbers, "amount") for each, numbers in named]
    if len(actions) > _MOST_ACTIONS:
        return [*layers, Layer("greedy action, by its number", policy.astype(float), "amount")]
    greedy = points.actions == policy[points.owner]
    chances = greedy if learned.probabilities is None else learned.probabilities
    shares = {
        actions[a]: points.total(chances * (points.actions == a)) for a in range(len(actions))
    }
    if as_lines:
        return [
            *layers,
            Layer("π(a|s)", np.array([*shares.values()]), "probability", (), [*shares]),
        ]
    return layers + [Layer(f"π({name})", own, "probability") for name, own in shares.items()]
