"""What a plot shows: the states as points, and the variables for its axes and its panels."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from itertools import islice
from math import ceil, sqrt
from typing import Any

import numpy as np

from mdpc import ir
from mdpc.diagnostics import error
from mdpc.drawing.plots.arrows import RIGHT, UP, ActionDrift, Direction
from mdpc.drawing.plots.dimensions import Dimension, dimensions_of
from mdpc.drawing.plots.worlds import World, agent_position, covered_cells, declared_directions
from mdpc.drawing.policy_overlay import EvaluatedPolicy
from mdpc.drawing.views.scenes import Scenes, names_in, runs_down
from mdpc.language.spelling import excerpt
from mdpc.matrices import BoolArray, FloatArray
from mdpc.model import Model

MOST_CELLS = 1000  # along a side; beyond that, one point represents its neighbours
_MOST_PANELS = 6
_MOST_IN_A_TITLE = 3  # variables
_MOST_ARROW_PANELS = 24  # each of these shows both the values and the policy


@dataclass(frozen=True, eq=False)
class Points:
    positions: np.ndarray  # of all the model's states, (states, slots)
    state: np.ndarray
    step: np.ndarray
    value: FloatArray
    action: np.ndarray  # -1 where the episode has ended

    def __len__(self) -> int:
        return len(self.state)

    def __getitem__(self, kept: np.ndarray) -> "Points":
        names = ("state", "step", "value", "action")
        return replace(self, **{name: getattr(self, name)[kept] for name in names})

    def along(self, dimension: Dimension) -> np.ndarray:
        """Each point's place among the dimension's values."""
        return self.step if dimension.slot is None else self.positions[self.state, dimension.slot]


@dataclass(frozen=True)
class Amounts:
    """The parameter of a model whose one action has one numeric parameter, such as `order(n)`."""

    name: str
    numbers: FloatArray  # by action

    @classmethod
    def of(cls, model: Model) -> "Amounts | None":
        [family, *others] = model.spec.actions
        if others or len(family.parameters) != 1:
            return None
        parameter = family.parameters[0]
        if type(parameter.domain.values[0]) not in (int, float):
            return None
        return cls(f"{family.name}({parameter.name})", np.array(parameter.domain.values, float))


def points_of(solved: EvaluatedPolicy, condition: ir.Expr | None) -> Points:
    model = solved.model
    columns = []
    for step, reached in enumerate(_reached_by_step(model)):
        present, values, actions = solved.at(step)
        states = np.flatnonzero(present & reached)
        if condition:
            states = states[model.evaluate(condition, model.states[states], step) != 0]
        steps = np.full(len(states), step)
        columns.append((states, steps, values[states], actions[states]))
    positions = model.layout.positions(model.states)
    points = Points(positions, *map(np.concatenate, zip(*columns, strict=True)))
    if not len(points):
        hint = "only states that can be reached from the start have values"
        raise error("there is no state to plot", condition.span if condition else None, hint)
    return points


def _reached_by_step(model: Model) -> Iterator[BoolArray]:
    """The states in which an episode can be at each step; without a horizon, all of them once."""
    horizon = model.objective.horizon
    if horizon and model.factored:
        yield from islice(model.factored.reached_by_step(), horizon)
        return
    reached = model.start_probabilities > 0 if horizon else np.ones(len(model.states), bool)
    yield reached
    for step in range((horizon or 1) - 1):
        matrices = model.matrices(step)
        entries = np.repeat(reached, np.diff(matrices.indptr[matrices.first_row]))
        reached = np.bincount(matrices.indices[entries], minlength=len(reached)) > 0
        yield reached


@dataclass(frozen=True)
class View:
    x: Dimension
    y: Dimension | None
    x_reversed: bool  # from left to right
    y_reversed: bool  # from bottom to top
    directions: dict[int, Direction]  # of the actions that are drawn as arrows
    panels: dict[str, Points]  # by title
    columns: int  # of panels, if they are set out as a table
    fixed: list[str]  # the variables that are fixed, as `name == value`
    worlds: dict[str, World] = field(default_factory=dict)  # by title


def view_of(model: Model, points: Points, x: Dimension | None, y: Dimension | None) -> View:
    if (declared := model.program.view) and (found := _over_world(model, declared, points)):
        axes = [d.name if d else None for d in (found.x, found.y)]
        if [d.name if d else None for d in (x, y)] in (axes, [None, None], [None, axes[1]]):
            return found
    dimensions = dimensions_of(model)
    sizes = {dimension: len(np.unique(points.along(dimension))) for dimension in dimensions}
    drift = ActionDrift.of(model, points.positions)
    right, up = drift.towards(RIGHT), drift.towards(UP)
    if x is None:
        x, y = _default_axes(sizes, y, right, up)
    if x == y:
        raise error(f"{x.name} cannot be on both axes")
    directions = drift.directions(x.slot, y.slot if y else None)
    y_reversed = y is not None and (up == (y.slot, True) if up else y.name == "row")
    view = View(x, y, right == (x.slot, True), y_reversed, directions, {}, 0, [])
    return _with_panels(model, view, points, [d for d in dimensions if d not in (x, y)])


def _with_panels(model: Model, view: View, points: Points, others: list[Dimension]) -> View:
    sizes = {dimension: len(np.unique(points.along(dimension))) for dimension in others}
    most = _MOST_ARROW_PANELS if view.directions and view.y else _MOST_PANELS
    points, others, fixed = _fix_variables(model, points, [d for d in others if sizes[d] > 1], most)
    panels = _panels(points, others)
    columns = sizes[others[-1]] if len(others) > 1 else 0
    if not 2 < columns <= _MOST_PANELS or len(panels) % columns:
        columns = len(panels) if len(panels) <= 4 else ceil(sqrt(len(panels)))
    return replace(view, panels=panels, columns=columns, fixed=fixed)


def _over_world(model: Model, declared: ir.View, points: Points) -> View | None:
    """The arrangement whose axes are the position of the view's agent, if that suits a map."""
    position = agent_position(declared)
    reads = [names_in(expr) & {"step", *model.layout.variables} for expr in position or ()]
    if not position or not reads[0] or "step" in reads[0] | reads[1]:
        return None
    scenes = Scenes(model, frozenset(reads[0] | reads[1]))

    def scene_of(points: Points) -> list[Any]:
        return scenes.of(model.states[points.state[0]], int(points.step[0]))

    axes, positions = [], points.positions
    covered = [covered_cells(mark) for mark in scene_of(points)]
    for side, expr in enumerate(position):
        numbers = model.evaluate(expr, model.states).astype(np.int64)
        ends = [
            end for cells in covered if cells[side] for end in (cells[side][0], cells[side][-1])
        ]
        values = range(min([numbers.min(), *ends]), max([numbers.max(), *ends]) + 1)
        if len(values) > MOST_CELLS:
            return None
        axes.append(Dimension(excerpt(expr.span), values, positions.shape[1], is_of_world=True))
        positions = np.column_stack([positions, numbers - values.start])
    points, x, y = replace(points, positions=positions), axes[0], axes[1]
    cells = points.along(x) * MOST_CELLS + points.along(y)
    others = [d for d in dimensions_of(model) if not _is_function(cells, points.along(d))]
    directions = declared_directions(model, declared)
    if not reads[1]:  # a corridor, whose values are a line
        return _with_panels(
            model, View(x, None, False, False, directions or {}, {}, 0, []), points, others
        )
    if directions is None:
        directions = ActionDrift.of(model, positions).directions(x.slot, y.slot)
    view = View(x, y, False, runs_down(declared), directions, {}, 0, [])
    view = _with_panels(model, view, points, others)
    sides: Any = x.values, y.values
    worlds = {title: World(scene_of(panel), *sides) for title, panel in view.panels.items()}
    return replace(view, worlds=worlds)


def _is_function(arguments: np.ndarray, values: np.ndarray) -> bool:
    """Whether equal arguments always come with equal values."""
    _, first, inverse = np.unique(arguments, return_index=True, return_inverse=True)
    return bool((values[first][inverse] == values).all())


def _default_axes(
    sizes: dict[Dimension, int],
    y: Dimension | None,
    right: tuple[int, bool] | None,
    up: tuple[int, bool] | None,
) -> tuple[Dimension, Dimension | None]:
    """The variables that the actions move or that are named like axes, or else the largest."""
    free = sorted((d for d in sizes if d != y), key=lambda d: -sizes[d])
    varying = [d for d in free if sizes[d] > 1] or free[:1] or list(sizes)
    x = _preferred(varying, right, ("x", "col", "column", "step"))
    y = y or _preferred([d for d in varying if d != x], up, ("y", "row"))
    rest = [d for d in varying if d not in (x, y)]
    if x is None and y is None and len(rest) > 1:
        # As in a matrix, the first variable names the rows, unless it is much the longer.
        y, x = sorted(rest[:2], key=list(sizes).index)
        return (y, x) if sizes[y] > 1.5 * sizes[x] else (x, y)
    if x is None:
        return (rest[0], y) if rest else (varying[0], None)
    return x, y or next(iter(rest), None)


def _preferred(
    dimensions: list[Dimension], move: tuple[int, bool] | None, names: tuple[str, ...]
) -> Dimension | None:
    moved = [d for d in dimensions if move and d.slot == move[0]]
    return next(iter(moved + [d for name in names for d in dimensions if d.name == name]), None)


def _fix_variables(
    model: Model, points: Points, others: list[Dimension], most: int
) -> tuple[Points, list[Dimension], list[str]]:
    """Fixes variables at one value, the last first, until the rest make few enough panels."""
    start = model.start_probabilities
    others, fixed = list(others), list[str]()
    while len(others) > _MOST_IN_A_TITLE or not _few_combinations(points, others, most):
        dimension = others.pop()
        places = points.along(dimension)
        found, codes = np.unique(places, return_inverse=True)
        # Prefer the value at the start, unless another one keeps far more states.
        weight = np.bincount(codes) * (1 + 3 * np.bincount(codes, start[points.state]).clip(0, 1))
        place = found[weight.argmax()]
        points = points[places == place]
        fixed.insert(0, f"{dimension.name} == {dimension.label(place)}")
    return points, others, fixed


def _few_combinations(points: Points, dimensions: list[Dimension], most: int) -> bool:
    codes = np.zeros(len(points), np.int64)
    for dimension in dimensions:
        found, places = np.unique(points.along(dimension), return_inverse=True)
        combinations, codes = np.unique(codes * len(found) + places, return_inverse=True)
        if len(combinations) > most:
            return False
    return True


def _panels(points: Points, dimensions: list[Dimension]) -> dict[str, Points]:
    if not dimensions:
        return {"": points}
    first, places = dimensions[0], points.along(dimensions[0])
    return {
        ", ".join(filter(None, [f"{first.name}={first.label(place)}", title])): panel
        for place in np.unique(places).tolist()
        for title, panel in _panels(points[places == place], dimensions[1:]).items()
    }
