"""Numbers on a lattice over one or two dimensions, drawn as lines or as smooth maps."""

from collections.abc import Sequence
from math import ceil
from typing import Any, Literal, NamedTuple

import numpy as np
from matplotlib.axis import Axis
from matplotlib.cm import ScalarMappable
from matplotlib.colors import ListedColormap, Normalize
from matplotlib.patches import Patch
from matplotlib.ticker import MaxNLocator

from mdpc.drawing.charts import Chart, escape_math, legend_beside, mark_infinite
from mdpc.drawing.plots.dimensions import Dimension
from mdpc.drawing.plots.maps import ValuePalette, amount_scale, colour_bar, colour_scale
from mdpc.drawing.style import Theme
from mdpc.matrices import FloatArray, Int64Array
from mdpc.model import Model

_MOST_MARKED = 24  # places that each get a dot or a name
_COLUMNS = 3


class Side(NamedTuple):
    dimension: Dimension
    places: np.ndarray

    @property
    def numbers(self) -> np.ndarray:
        return self.dimension.numbers(self.places)

    @property
    def edges(self) -> FloatArray:
        """Of the cells around the numbers. A lone one is 1 wide."""
        numbers = self.numbers.astype(float)
        halves = np.diff(numbers) / 2 if len(numbers) > 1 else np.full(1, 0.5)
        inner = (numbers[:-1] + numbers[1:]) / 2
        return np.concatenate([numbers[:1] - halves[0], inner, numbers[-1:] + halves[-1]])

    def mark(self, axis: Axis) -> None:
        dimension = self.dimension
        axis.set_label_text(escape_math(dimension.name))
        if not dimension.numeric:
            ticks = self.places[:: ceil(len(self.places) / _MOST_MARKED)]
            axis.set_ticks(ticks, [escape_math(dimension.label(tick)) for tick in ticks])
        elif type(dimension.values[0]) is int:
            axis.set_major_locator(MaxNLocator(8, integer=True, steps=[1, 2, 5, 10], min_n_ticks=1))


class Layer(NamedTuple):
    """One panel's numbers, of which those along the first side vary fastest."""

    title: str
    numbers: FloatArray  # NaN where there is none
    kind: Literal["value", "amount", "probability", "code"]
    names: Sequence[str] = ()  # of the codes
    lines: Sequence[str] = ("",)  # the label of each, if it is drawn as lines


def lattice(
    model: Model, sides: Sequence[Side], held: Int64Array, step: int
) -> tuple[Int64Array, Int64Array]:
    """Each state and its step. Slots that are on no side have their position in `held`."""
    columns = [each.ravel() for each in np.meshgrid(*(side.places for side in sides))]
    positions, steps = np.tile(held, (len(columns[0]), 1)), np.full(len(columns[0]), step)
    for side, column in zip(sides, columns, strict=True):
        side.dimension.places(positions, steps)[:] = column
    return model.layout.pack(positions), steps


def draw_lines(figure: Chart, across: Side, layers: Sequence[Layer]) -> None:
    heights = [2.7 if layer.kind == "value" else 1.5 for layer in layers]
    figure.set_size_inches(6.6 + 1.2 * any(layer.lines[0] for layer in layers), sum(heights) + 1.2)
    panels = figure.subplots(len(layers), sharex=True, height_ratios=heights, squeeze=False)[:, 0]
    x, keyed = across.numbers, [[""]]
    for panel, layer in zip(panels, layers, strict=True):
        style = "steps-mid" if layer.kind == "code" else "default"
        dots = "o" * (len(x) <= _MOST_MARKED)
        for label, y in zip(layer.lines, layer.numbers.reshape(-1, len(x)), strict=True):
            panel.plot(x, y, drawstyle=style, marker=dots, ms=4, label=escape_math(label))
            mark_infinite(panel, x, y, figure.theme.foreground)
        panel.set_ylabel(escape_math(layer.title))
        panel.grid(axis="y")
        if layer.kind == "code":
            panel.set_yticks(range(len(layer.names)), list(map(escape_math, layer.names)))
            panel.set_ylim(-0.5, len(layer.names) - 0.5)
        elif layer.kind == "probability":
            panel.set_ylim(-0.04, 1.04)
        elif layer.kind == "amount":  # from 0, so that a search's last digits do not show
            panel.update_datalim([(x[0], 0)])
            panel.autoscale_view()
        if [*layer.lines] not in keyed:
            keyed.append([*layer.lines])
            legend_beside(panel)
    across.mark(panels[-1].xaxis)


def draw_maps(figure: Chart, across: Side, up: Side, layers: Sequence[Layer]) -> None:
    columns = 2 if len(layers) == 4 else min(len(layers), _COLUMNS)
    rows, keys = ceil(len(layers) / columns), []
    figure.set_size_inches(4.7 * columns, 0.7 + 3.5 * rows)
    for place, layer in enumerate(layers, 1):
        panel, colours = figure.add_subplot(rows, columns, place), _colours(layer, figure.theme)
        numbers = layer.numbers.reshape(len(up.places), -1).clip(*colours.get_clim())
        look: dict[str, Any] = {"cmap": colours.cmap, "norm": colours.norm, "rasterized": True}
        panel.pcolormesh(across.edges, up.edges, numbers, **look)
        panel.set(title=escape_math(layer.title), facecolor=figure.theme.faint)
        panel.yaxis.set_inverted(up.dimension.name == "row")
        across.mark(panel.xaxis)
        up.mark(panel.yaxis)
        if layer.kind != "code":
            colour_bar(figure, [panel], colours, layer.title)
        for code, name in enumerate(layer.names):
            keys.append(Patch(color=colours.cmap(code), label=escape_math(name)))
    if keys:
        figure.legend(handles=keys, loc="outside lower center", ncols=min(len(keys), 4))


def _colours(layer: Layer, theme: Theme) -> ScalarMappable:
    if layer.kind == "code":
        count = len(layer.names)
        hues = ((theme.series + theme.more_series) * count)[:count]
        return ScalarMappable(Normalize(-0.5, count - 0.5), ListedColormap(hues))
    if layer.kind == "probability":
        return ScalarMappable(
            Normalize(0, 1), colour_scale((theme.background, theme.accent), theme)
        )
    palette = ValuePalette(layer.numbers, theme, layer.title)
    return palette.scale if layer.kind == "value" else amount_scale(*palette.range, theme)
