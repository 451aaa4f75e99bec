"""A scene: the shapes that a model's view gives in one state."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from math import isfinite
from operator import is_not
from typing import Any, NamedTuple

import numpy as np
from matplotlib.colors import to_rgba

from mdpc import ir, limits
from mdpc.analysis.reporting.columns import slots
from mdpc.diagnostics import SpecError, error
from mdpc.ir.view import colour_code
from mdpc.language import spelling
from mdpc.language.evaluator import Code, Evaluator, Names
from mdpc.language.semantic.shapes import unknown_colour
from mdpc.matrices import Int64Array
from mdpc.model import Model

OUTLINED_CELLS = 2500  # a larger map is a bitmap
_AGENT_RADIUS = 0.3
_LETTER_HEIGHT = 0.5
_LONGEST_TEXT = 100
_LARGEST_NUMBER = 1e15
_MOST_GAUGES = 12

Point = tuple[float, float]


class Polygon(NamedTuple):
    points: tuple[Point, ...]
    colour: str | None  # None: only the outline


class Circle(NamedTuple):
    x: float
    y: float
    radius: float
    colour: str | None


class Line(NamedTuple):
    points: tuple[Point, ...]
    colour: str | None
    width: float | None


class Text(NamedTuple):
    x: float
    y: float
    text: str
    colour: str | None
    height: float | None
    is_letter: bool = False  # that of a cell


class Cells(NamedTuple):
    colours: np.ndarray  # (rows, columns, 4), transparent where a cell has no colour


Mark = Cells | Polygon | Circle | Line | Text


class Bounds(NamedTuple):
    left: float
    right: float
    bottom: float
    top: float

    @classmethod
    def of(cls, scene: Iterable[Mark]) -> "Bounds":
        xs, ys = zip(
            *([point for mark in scene for point in _corners(mark)] or [(0, 0)]), strict=True
        )
        return cls(min(xs), max(xs), min(ys), max(ys))

    @property
    def extent(self) -> float:
        return max(abs(self.right - self.left), abs(self.top - self.bottom)) or 1


def _corners(mark: Mark) -> tuple[Point, ...]:
    if isinstance(mark, Polygon | Line):
        return mark.points
    if isinstance(mark, Cells):
        return (-0.5, -0.5), (mark.colours.shape[1] - 0.5, mark.colours.shape[0] - 0.5)
    up = mark.radius if isinstance(mark, Circle) else (mark.height or 0) / 2
    across = up if isinstance(mark, Circle) else 0.6 * up * len(mark.text)
    return (mark.x - across, mark.y - up), (mark.x + across, mark.y + up)


def runs_down(view: ir.View | None) -> bool:
    """Whether y counts down the page, as the rows of `cells` do. A `window` has the last word."""
    if view and (window := view.outermost("window")):
        return bool(window.arguments[2].value > window.arguments[3].value)  # type: ignore[attr-defined]
    return view is not None and any(getattr(n, "kind", None) == "cells" for n in view.walk())


def names_in(*nodes: ir.Node) -> set[str]:
    """The state variables and locals that the nodes read, and `step` if they read it."""
    read = (
        n for node in nodes for n in node.walk() if isinstance(n, ir.Current | ir.Local | ir.Step)
    )
    return {getattr(node, "name", "step") for node in read}


@dataclass
class Scenes:
    """Runs a model's view. Whatever depends on one of the names in `varying` is left out."""

    model: Model
    varying: frozenset[str] = frozenset()

    def __post_init__(self) -> None:
        self._evaluator, self._room = Evaluator(), 0
        self._codes: dict[int, Code] = {}  # by the id of the expression
        self._latest: dict[int, tuple[list[Any], list[Mark]]] = {}  # by the id of the shape
        view = self.model.program.view
        self._body = _without(view.body, set(self.varying)) if view else None

    def of(self, state: Int64Array, step: int = 0) -> list[Mark]:
        if self._body is None:
            return list(_gauges(self.model, state))
        valuation = self.model.layout.valuation(state)
        names = {name: tuple(v) if isinstance(v, list) else v for name, v in valuation.items()}
        self._evaluator.work, self._room = limits.FOLDING_WORK, limits.VIEW_SHAPES
        try:
            return list(self._run(self._body, {"step": step} | names))
        except SpecError as fault:
            first, label = fault.diagnostics[0], self.model.layout.label(state)
            raise error(
                f"{first.message}, in the view of {label}", first.span, first.hint
            ) from None

    def _value(self, expr: ir.Expr, names: Names) -> Any:
        if id(expr) not in self._codes:
            self._codes[id(expr)] = self._evaluator.compile(expr)
        return self._codes[id(expr)](names)

    def _spend(self, count: int, statement: ir.Statement) -> None:
        self._room -= count
        if self._room < 0:
            limit = f"{limits.VIEW_SHAPES:,} shapes, cells, points and rounds of loops"
            raise error(f"there are more than the limit of {limit}", statement.span)

    def _run(self, body: ir.Body, names: Names) -> Iterator[Mark]:
        for statement in body:
            match statement:
                case ir.Assign():
                    names[statement.target.name] = self._value(statement.value, names)
                case ir.If():
                    taken = (arm.body for arm in statement.arms if self._value(arm.head, names))
                    yield from self._run(next(taken, statement.otherwise), names)
                case ir.For():
                    for item in self._items(statement.over, names):
                        names[statement.variable.name] = item
                        self._spend(1, statement)
                        yield from self._run(statement.body, names)
                case ir.Shape() if statement.kind in _MARKS:
                    values = [self._value(each, names) for each in statement.arguments]
                    self._spend(_size(statement.kind, values[0]), statement)
                    yield from self._marks(statement, values)

    def _marks(self, shape: ir.Shape, values: list[Any]) -> list[Mark]:
        """A shape's latest marks are kept, since a large map takes long and seldom changes."""
        latest = self._latest.get(id(shape))
        if not latest or any(map(is_not, latest[0], values)):
            latest = values, list(_MARKS[shape.kind](_Call(shape), *values))
            self._latest[id(shape)] = latest
        return latest[1]

    def _items(self, over: ir.Range | ir.Expr, names: Names) -> Iterable[Any]:
        if isinstance(over, ir.Range):
            return range(self._value(over.low, names), self._value(over.high, names) + 1)
        return self._value(over, names)


def _size(kind: str, first: Any) -> int:
    if kind == "cells":
        return min(sum(map(len, first)), OUTLINED_CELLS)
    return len(first) if type(first) is tuple else 1


def _without(body: ir.Body, varying: set[str]) -> ir.Body:
    """The statements that read none of the names, nor a local that is worked out from them."""
    kept: list[ir.Statement] = []
    for statement in body:
        changes: dict[str, Any] = {}
        if isinstance(statement, ir.If):
            read = names_in(*(arm.head for arm in statement.arms))
            arms = [ir.Arm(head=a.head, body=_without(a.body, {*varying})) for a in statement.arms]
            changes = {"arms": tuple(arms), "otherwise": _without(statement.otherwise, {*varying})}
        elif isinstance(statement, ir.For):
            read, changes = names_in(statement.over), {"body": _without(statement.body, {*varying})}
        else:
            read = names_in(statement)
        if not read & varying:
            kept.append(statement.model_copy(update=changes))
        elif isinstance(statement, ir.Assign):
            varying.add(statement.target.name)
    return tuple(kept)


@dataclass(frozen=True)
class _Call:
    """Turns the values of one shape's arguments into marks."""

    shape: ir.Shape

    def cells(self, rows: Any, colours: Any = ()) -> Iterator[Mark]:
        codes = {cell: to_rgba(self._colour(name) or "none") for cell, name in colours}
        filled = np.zeros((len(rows), max(map(len, rows), default=0), 4), np.float32)
        for y, row in enumerate(rows):
            filled[y, : len(row)] = np.reshape([codes.get(cell, (0,) * 4) for cell in row], (-1, 4))
        yield from [Cells(filled)] * bool(filled.size)
        counts = Counter(cell for row in rows for cell in row)
        once = {c for c, n in counts.items() if n == 1 and isinstance(c, str) and len(c) == 1}
        for y, row in enumerate(rows):
            for letter in sorted(filter(str.isalpha, once.intersection(row))):
                yield Text(row.index(letter), y, letter, None, _LETTER_HEIGHT, is_letter=True)

    def box(self, x: float, y: float, width: float, height: float, colour: Any = None) -> Any:
        yield Polygon(_rectangle(*self._finite(x, y, width, height)), self._colour(colour))

    def circle(self, x: float, y: float, radius: float, colour: Any = None) -> Iterator[Mark]:
        x, y, radius = self._finite(x, y, radius)
        yield Circle(x, y, abs(radius), self._colour(colour))

    def agent(self, x: float, y: float, colour: str = "orange") -> Iterator[Mark]:
        return self.circle(x, y, _AGENT_RADIUS, colour)

    def line(self, points: Any, colour: Any = None, width: float = 0) -> Iterator[Mark]:
        yield Line(self._points(points), self._colour(colour), abs(*self._finite(width)) or None)

    def polygon(self, points: Any, colour: Any = None) -> Iterator[Mark]:
        yield Polygon(self._points(points), self._colour(colour))

    def text(self, x: float, y: float, value: Any, colour: Any = None, height: float = 0) -> Any:
        x, y, height = self._finite(x, y, height)
        written = _written(value, self.shape.arguments[2].type)
        yield Text(x, y, written, self._colour(colour), abs(height) or None)

    def _points(self, points: Any) -> tuple[Point, ...]:
        return tuple((x, y) for x, y in (self._finite(*point) for point in points))

    def _finite(self, *numbers: float) -> tuple[float, ...]:
        for number in numbers:
            if not abs(number) <= _LARGEST_NUMBER:
                raise error(f"{number} cannot be drawn", self.shape.span)
        return tuple(map(float, numbers))

    def _colour(self, name: str | None) -> str | None:
        if name is not None and not colour_code(name):
            raise unknown_colour(name, self.shape.span)
        return name and colour_code(name)


_MARKS: dict[str, Callable[..., Iterator[Mark]]] = {
    kind: getattr(_Call, kind)
    for kind in ("cells", "box", "circle", "agent", "line", "polygon", "text")
}


def _rectangle(x: float, y: float, width: float, height: float) -> tuple[Point, ...]:
    left, right, low, high = x - width / 2, x + width / 2, y - height / 2, y + height / 2
    return (left, low), (right, low), (right, high), (left, high)


def _written(value: Any, type: ir.Type) -> str:
    text = f"{value:z.4g}" if isinstance(value, float) else value
    return spelling.shortened(
        text if isinstance(text, str) else spelling.literal(value, type), _LONGEST_TEXT
    )


def _gauges(model: Model, state: Int64Array) -> Iterator[Mark]:
    """The scene of a model without a view: each variable's value, on a bar if it has a range."""
    valuation = model.layout.valuation(state).values()
    values = [each for v in valuation for each in (v if isinstance(v, list) else [v])]
    for row, ((name, domain), value) in enumerate(
        zip(slots(model), values[:_MOST_GAUGES], strict=False)
    ):
        if domain.type in (ir.INT, ir.REAL):
            is_real = isinstance(domain, ir.Interval)
            low, high = domain.ends if is_real else (domain.values[0], domain.values[-1])  # type: ignore[attr-defined]
            if isfinite(high - low) and high > low:
                share = (value - low) / (high - low)
                yield Polygon(_rectangle(5 * share, -row, 10 * share, 0.8), "#9bcdd2")
        yield Polygon(_rectangle(5, -row, 10, 0.8), None)
        label = spelling.shortened(f"{name} = {_written(value, domain.type)}", 36)
        yield Text(5, -row, label, None, 0.4)
