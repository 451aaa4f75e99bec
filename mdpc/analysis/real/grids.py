"""Where the points of a grid go, and how many of them the budget allows."""

import math
from collections.abc import Iterator, Mapping
from functools import cached_property
from typing import NamedTuple

import numpy as np

from mdpc import ir, limits
from mdpc.analysis.real.residuals import Residuals, shares
from mdpc.diagnostics import Span, error
from mdpc.ir.passes.discretisation import Grid, is_relative, parameter_key, real_variables
from mdpc.ir.passes.quadrature import NODES, real_draws
from mdpc.matrices import FloatArray, IndexArray
from mdpc.model import Model

# The first grid, by the number of real slots, of an action's real parameters, and of its draws.
_FIRST_POINTS = (0, 65, 25, 9, 7, 5, 3)
_FIRST_ARGUMENTS = (0, 17, 7, 5, 3)
_FIRST_NODES = (2, 12, 4, 3, 2)
_MOST_NODES = NODES[-5]  # leaves room for the rules that it is compared with
_LEAST_GROWTH = 1.2  # of the points on an axis; less is not worth another solve
_EVEN_SHARE = 0.4  # of the points of an axis, which are spread evenly whatever the policy visits
_OFF_PATHS = 1 / 8  # the weight of the arguments in all states, which gives half the density
_INSET = 1e-6  # of an axis


class Sources(NamedTuple):
    """A number for each thing that can be refined."""

    variables: float
    parameters: float
    draws: float


class _Axis(NamedTuple):
    ends: tuple[float, float]
    given: int | tuple[float, ...] | None  # by the spec
    dimensions: int  # how many axes multiply with it
    span: Span
    boundaries: tuple[float, ...] = ()  # the last values that are not terminal


class Grids:
    """The grids of one model."""

    def __init__(self, model: Model) -> None:
        self._model, spec = model, model.spec
        self.draws = max((real_draws(each.body + spec.after) for each in spec.actions), default=0)
        self._variables, self._parameters = {}, {}
        for variable in real_variables(spec):
            domain = variable.domain
            assert isinstance(domain, ir.Interval)
            count = len(model.layout.intervals)
            boundaries = () if domain.grid else tuple(_boundaries(spec, variable.name, domain.ends))
            axis = _Axis(domain.ends, domain.grid, count, variable.span, boundaries)
            self._variables[variable.name] = axis
        for action in spec.actions:
            for parameter in action.real_parameters:
                domain = parameter.domain
                assert isinstance(domain, ir.Interval)
                ends = (0.0, 1.0) if is_relative(parameter) else domain.ends
                axis = _Axis(ends, domain.grid, len(action.real_parameters), action.span)
                self._parameters[parameter_key(action, parameter)] = axis

    @cached_property
    def powers(self) -> Sources:
        """The power by which the work grows with each source, or 0 if it cannot be refined."""
        slots, parameters = self._model.layout.slots, self._parameters
        by_action = (
            sum(parameters[parameter_key(action, p)].given is None for p in action.real_parameters)
            for action in self._model.spec.actions
        )
        names = (name for name, axis in self._variables.items() if axis.given is None)
        return Sources(sum(len(slots[n]) for n in names), max(by_action, default=0), self.draws)

    @property
    def begins_beyond_budget(self) -> bool:
        """Whether the first grid may already have more outcomes than refinement allows."""

        def size(key: str, domain: ir.Domain, counts: tuple[int, ...]) -> int:
            axis = (self._variables | self._parameters).get(key)
            return _first_count(axis, counts) if axis else domain.size

        spec, corners = self._model.spec, 2 ** len(self._model.layout.intervals)
        states = (size(v.name, v.domain, _FIRST_POINTS) ** (v.length or 1) for v in spec.variables)
        actions = sum(
            math.prod(size(parameter_key(a, p), p.domain, _FIRST_ARGUMENTS) for p in a.parameters)
            for a in spec.actions
        )
        outcomes = self._first_nodes**self.draws * corners
        return math.prod(states) * actions * outcomes > limits.GRID_OUTCOMES

    @property
    def _first_nodes(self) -> int:
        return _FIRST_NODES[min(self.draws, len(_FIRST_NODES) - 1)]

    def is_listed(self, variable: str) -> bool:
        return isinstance(self._variables[variable].given, tuple)

    def first(self, variables: Mapping[str, FloatArray] | None = None) -> Grid:
        return Grid(
            variables or {n: _first(n, a, _FIRST_POINTS) for n, a in self._variables.items()},
            {key: _first(key, axis, _FIRST_ARGUMENTS) for key, axis in self._parameters.items()},
            self._first_nodes,
        )

    def inset(self, grid: Grid) -> Grid:
        """With the ends of each axis moved just inside, unless the spec lists its points."""

        def moved(points: FloatArray, axis: _Axis) -> FloatArray:
            margin = 0 if isinstance(axis.given, tuple) else _INSET * np.ptp(axis.ends)
            return _distinct(points.clip(axis.ends[0] + margin, axis.ends[1] - margin))

        return Grid(
            {name: moved(grid.variables[name], axis) for name, axis in self._variables.items()},
            {key: moved(grid.parameters[key], axis) for key, axis in self._parameters.items()},
            grid.nodes,
        )

    def refined(self, grid: Grid, policy: IndexArray, found: Residuals, factors: Sources) -> Grid:
        """`policy` is that of the finite model."""
        layout = self._model.layout
        demand = dict(zip(layout.intervals, found.demand, strict=True))
        variables, parameters = dict(grid.variables), dict(grid.parameters)
        for name, axis in self._variables.items():
            if axis.given is None and factors.variables > 1:
                weights = np.sum([demand[slot] for slot in layout.slots[name]], axis=0)
                variables[name] = _snapped(
                    _spread(variables[name], weights, factors.variables), axis
                )
        # The arguments of all states count too, or the policy would be ragged away from its paths.
        uses = self._uses(grid, policy)
        for (key, axis), on_paths in zip(self._parameters.items(), found.choices, strict=True):
            if axis.given is None and factors.parameters > 1:
                weights = shares(on_paths) + _OFF_PATHS * shares(uses[key][:-1] + uses[key][1:])
                parameters[key] = _spread(parameters[key], weights, factors.parameters)
        return Grid(variables, parameters, round(grid.nodes * factors.draws))

    def _uses(self, grid: Grid, policy: IndexArray) -> dict[str, FloatArray]:
        """For each point of each real parameter, the number of states that choose it."""
        uses, first = {}, 0
        for action in self._model.spec.actions:
            keys = [parameter_key(action, each) for each in action.parameters]
            shape = [
                len(grid.parameters[key]) if key in grid.parameters else each.domain.size
                for key, each in zip(keys, action.parameters, strict=True)
            ]
            own = policy[(first <= policy) & (policy < first + math.prod(shape))] - first
            places = np.unravel_index(own, shape) if shape else ()
            for key, place, size in zip(keys, places, shape, strict=True):
                uses[key] = np.bincount(place, minlength=size).astype(float)
            first += math.prod(shape)
        return uses

    def work(self, finite: Model, grid: Grid) -> float:
        """About how many outcomes are enumerated for the matrices, before any are merged."""
        (rows, entries), horizon = _size(finite), finite.objective.horizon or 1
        corners = 2 ** len(self._model.layout.intervals)
        once = max(entries, rows * grid.nodes**self.draws * corners, 1)
        if finite.reads_step:
            return 2.0 * horizon * max(once, len(finite.states) * corners)
        return once + horizon * entries / 50  # a backup is that much quicker

    def affordable(
        self, finite: Model, grid: Grid, found: Residuals, wanted: Sources
    ) -> Sources | None:
        """The factors on each axis, lowered to fit the budget; None if too little is left.

        They are lowered in the same ratio, which keeps the balance between the sources' errors.
        """
        powers, steps = np.array(self.powers), finite.objective.horizon or 1
        states = min(limits.GRID_STATES, limits.GRID_VALUES / steps) / len(finite.states)
        actions = limits.GRID_ACTIONS / max(len(finite.actions), 1)
        # With few states, the paths of the estimate take longer than the matrices.
        on_paths = (limits.GRID_OUTCOMES / max(found.least_work, 1)) ** (1 / max(self.draws, 1))
        most = np.log([states, actions, min(_MOST_NODES / grid.nodes, on_paths)]).clip(0)
        most[:2] /= np.maximum(powers[:2], 1)
        entries = limits.GRID_ENTRIES / max(_size(finite)[1], 1)
        room = math.log(min(limits.GRID_OUTCOMES / self.work(finite, grid), entries))
        logs = np.log(wanted) * (powers > 0)
        while logs.any() and np.minimum(logs, most) @ powers > room:
            logs = (logs - 0.01).clip(0)
        logs = np.minimum(logs, most)
        nodes = min(NODES, key=lambda count: abs(math.log(count / grid.nodes) - logs[2]))
        logs[2] = math.log(nodes / grid.nodes)
        return Sources(*np.exp(logs).tolist()) if logs.max() > math.log(_LEAST_GROWTH) else None


def _distinct(points: FloatArray | list[float]) -> FloatArray:
    """`np.unique` would import `numpy.ma`, which takes as long as a small solve."""
    return np.array(sorted(set(map(float, points))))


def _first(name: str, axis: _Axis, counts: tuple[int, ...]) -> FloatArray:
    if isinstance(axis.given, tuple):
        return np.array(axis.given, float)
    if not np.isfinite(axis.ends).all():
        hint = "write `grid linspace(LOW, HIGH, COUNT)` after its domain, or use --grid"
        raise error(f"`{name}` is unbounded, so solving needs a grid for it", axis.span, hint)
    return _snapped(np.linspace(*axis.ends, _first_count(axis, counts)), axis)


def _boundaries(spec: ir.Spec, name: str, ends: tuple[float, float]) -> Iterator[float]:
    """From comparisons of the variable with a constant in `terminal when`."""
    for node in (node for terminal in spec.terminals for node in terminal.condition.walk()):
        match node:
            case ir.Compare(left=ir.Current() as variable, right=ir.Literal(value=at)):
                inwards = {"<": 0, ">": 0, "<=": 1, ">=": -1}.get(node.operator)
            case ir.Compare(left=ir.Literal(value=at), right=ir.Current() as variable):
                inwards = {"<": 0, ">": 0, "<=": -1, ">=": 1}.get(node.operator)
            case _:
                continue
        if variable.name == name and inwards is not None:
            yield at + inwards * _INSET * (ends[1] - ends[0])


def _snapped(points: FloatArray, axis: _Axis) -> FloatArray:
    """Values may jump at a boundary. With a point on it, no cell is interpolated across.

    The ends stay, since a terminal end is the only way out for steps that are shorter than a cell.
    """
    for boundary in axis.boundaries:
        if points[0] < boundary < points[-1]:
            points[1 + np.abs(points[1:-1] - boundary).argmin()] = boundary
    return _distinct(points)


def _first_count(axis: _Axis, counts: tuple[int, ...]) -> int:
    if isinstance(axis.given, tuple):
        return len(axis.given)
    return axis.given or counts[min(axis.dimensions, len(counts) - 1)]


def _spread(points: FloatArray, weights: FloatArray, factor: float) -> FloatArray:
    """More points between the same ends. Where the error in a cell is its weight times the square
    of its width, the best density of points is the cube root of the weights' (de Boor, 1973)."""
    if len(points) < 2:
        return points
    widths = np.diff(points)
    reach = max(1, len(widths) // 32)
    window = 1.0 + reach - np.abs(np.arange(-reach, reach + 1))
    near_weight, near_width = (np.convolve(x, window)[reach:-reach] for x in (weights, widths))
    mass = np.cbrt(near_weight / near_width) * widths
    mass = _EVEN_SHARE * widths / widths.sum() + (1 - _EVEN_SHARE) * mass / (mass.sum() or 1)
    totals = np.append(0, np.cumsum(mass))
    levels = np.linspace(0, totals[-1], math.ceil(len(widths) * factor) + 1)
    spread = np.interp(levels, totals, points)
    # Each point keeps only the digits that its spacing needs, so that tables are easy to read.
    decimals = 2 - np.floor(np.log10(np.gradient(spread).clip(1e-300))).astype(int)
    inner = map(round, spread[1:-1].tolist(), decimals[1:-1].tolist())
    return _distinct(np.clip([points[0], *inner, points[-1]], points[0], points[-1]) + 0.0)


def _size(finite: Model) -> tuple[float, float]:
    """The rows and entries of the matrices; an estimate, if they are factored."""
    if finite.factored:
        return finite.factored.stored_size[1:3]
    return len(finite.matrices().R), len(finite.matrices().data)
