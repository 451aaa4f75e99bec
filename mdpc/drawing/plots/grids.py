"""The geometry of a map: its cells, and the ticks along its sides."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.ticker import MaxNLocator

from mdpc.drawing.charts import escape_math
from mdpc.drawing.plots.dimensions import Dimension
from mdpc.drawing.plots.view import MOST_CELLS, Points
from mdpc.drawing.style import text_width

_MOST_NAMES = 40
_TICK_SIZE = 9 / 72  # inches
_TICK_GAP = 0.7 * _TICK_SIZE


@dataclass(frozen=True, eq=False)
class Scale:
    """The cells along one side."""

    dimension: Dimension
    places: np.ndarray  # where each cell begins among the dimension's values
    inverted: bool = False

    @classmethod
    def of(cls, dimension: Dimension, panels: list[Points], inverted: bool = False) -> "Scale":
        places = np.unique(np.concatenate([panel.along(dimension) for panel in panels]))
        if dimension.is_of_world:
            places = np.arange(len(dimension.values))
        elif dimension.numeric and places[-1] - places[0] < 3 * len(places):  # keep small gaps
            places = np.arange(places[0], places[-1] + 1)
        return cls(dimension, places[:: -(-len(places) // MOST_CELLS)], inverted)

    def __len__(self) -> int:
        return len(self.places)

    def cells(self, points: Points) -> np.ndarray:
        return np.searchsorted(self.places, points.along(self.dimension), side="right") - 1

    def span(self) -> tuple[float, float] | None:
        """The numbers at the two ends, if the cells are evenly spaced numbers."""
        numbers = self.dimension.numbers(self.places)
        steps = np.diff(numbers) if len(self) > 1 else np.ones(1)
        if not np.allclose(steps, steps[0]):
            return None
        ends = numbers[0] - steps[0] / 2, numbers[-1] + steps[0] / 2
        return ends[::-1] if self.inverted else ends

    @cached_property
    def _names(self) -> list[str]:
        names = [self.dimension.label(place) for place in self.places.tolist()]
        return [name.replace("-", "−") for name in names] if self.dimension.numeric else names

    @cached_property
    def widest(self) -> float:
        """The longest name, in inches."""
        return _TICK_SIZE * max(map(text_width, self._names))

    def slant_depth(self, inches: float) -> float:
        """The height in inches of the tick labels if they must be slanted to fit the axis, or 0."""
        crowded = (self.widest + _TICK_GAP) * len(self) > inches
        return 0.7 * self.widest if crowded and not self.dimension.numeric else 0.0

    def mark(self, axis: Axis, inches: float) -> None:
        """Labels the axis, and as many of its cells as there is room for."""
        across = axis.axis_name == "x"  # type: ignore[attr-defined]
        needed = self.widest + _TICK_GAP if across else 1.5 * _TICK_SIZE
        cells, slanted = np.arange(len(self)), across and self.slant_depth(inches) > 0
        if slanted:
            cells = cells[:: -(-len(self) // min(_MOST_NAMES, max(1, int(inches / 0.18))))]
        elif needed * len(self) > inches:
            cells = self._round_cells(max(1, int(inches / needed / 1.6)))
        slant: dict[str, Any] = (
            {"rotation": 45, "ha": "right", "rotation_mode": "anchor"} if slanted else {}
        )
        axis.set_ticks(cells, [escape_math(self._names[cell]) for cell in cells], **slant)
        axis.set_label_text(escape_math(self.dimension.name))

    def _round_cells(self, most: int) -> np.ndarray:
        values, first, last = self.dimension.values, self.places[0], self.places[-1]
        if isinstance(values, range) and last - first + 1 == len(self):
            locator = MaxNLocator(most, integer=True, steps=[1, 2, 5, 10])
            cells = np.asarray(locator.tick_values(values[first], values[last])) - values[first]
            return cells[(cells >= 0) & (cells < len(self))].astype(int)
        return np.arange(0, len(self), -(-len(self) // most))


@dataclass(frozen=True)
class Grid:
    x: Scale
    y: Scale | None  # without one, a single row
    width: float  # inches
    height: float

    @classmethod
    def fitted(cls, x: Scale, y: Scale, width: float, height: float) -> "Grid":
        """Square cells within this size, unless that makes the map a thin strip."""
        cell = min(width / len(x), height / len(y), 0.62)
        least = min(0.3 * len(x), 0.6 * width), min(0.3 * len(y), 0.6 * height)
        return cls(x, y, max(cell * len(x), least[0]), max(cell * len(y), least[1]))

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.y) if self.y else 1, len(self.x)

    @property
    def cell(self) -> tuple[float, float]:
        """A cell's width and height in points."""
        return 72 * self.width / self.shape[1], 72 * self.height / self.shape[0]

    def index(self, points: Points) -> np.ndarray:
        """The point that stands in each cell, or -1."""
        index = np.full(self.shape, -1)
        index[self.y.cells(points) if self.y else 0, self.x.cells(points)] = np.arange(len(points))
        return index

    def frame(self, axes: Axes) -> None:
        rows, columns = self.shape
        axes.set(xlim=(-0.5, columns - 0.5), ylim=(-0.5, rows - 0.5), yticks=[])
        axes.set_box_aspect(self.height / self.width)
        axes.spines[:].set_visible(True)
        axes.tick_params(length=0)
        self.x.mark(axes.xaxis, self.width)
        axes.xaxis.set_inverted(self.x.inverted)
        if self.y:
            self.y.mark(axes.yaxis, self.height)
            axes.yaxis.set_inverted(self.y.inverted)
