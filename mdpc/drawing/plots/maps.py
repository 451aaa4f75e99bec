"""Maps: the values as colours, the policy as arrows or coloured regions, and their keys."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import product
from math import floor, log10

import numpy as np
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.collections import LineCollection
from matplotlib.colors import Colormap, LinearSegmentedColormap, ListedColormap, Normalize, to_rgba
from matplotlib.markers import MarkerStyle
from matplotlib.patches import Patch
from matplotlib.path import Path
from matplotlib.ticker import MaxNLocator
from matplotlib.transforms import ScaledTranslation

from mdpc.drawing.charts import Chart, draw_mark, escape_math, text_colours
from mdpc.drawing.plots.arrows import Direction
from mdpc.drawing.plots.grids import Grid
from mdpc.drawing.plots.view import Amounts, Points
from mdpc.drawing.plots.worlds import World
from mdpc.drawing.policy_overlay import EvaluatedPolicy
from mdpc.drawing.style import Theme, rounded, text_width
from mdpc.matrices import FloatArray
from mdpc.model import Model

_MOST_KEYS = 12
_BAR_WIDTH, _BAR_GAP = 0.14, 0.1  # inches

MARKS = "oDs^vP*Xhp<>8H"  # for the actions that do not move
_ARROW_ROOM = 13  # the points that an arrow needs; in finer maps, only some cells get one
_MOST_NAMED_CELLS = 36  # with more, a region is named once
_MOST_NAMED_ACTIONS = 32
_ABSENT, _ENDED = -2, -1

_SMALLEST_TYPE, _LARGEST_TYPE = 6.5, 10.0
_REGION_TYPE = 8.5
_MOST_SHAPES = 200  # cells; a larger map is a bitmap, even in an SVG


def colour_scale(colours: Sequence[str], theme: Theme) -> Colormap:
    scale = LinearSegmentedColormap.from_list("scale", colours)
    return scale.with_extremes(bad=to_rgba(theme.background, 0))


def amount_scale(low: float, high: float, theme: Theme) -> ScalarMappable:
    """If the amounts take both signs, 0 is in the middle."""
    if low < 0 < high:
        reach = max(-low, high)
        return ScalarMappable(Normalize(-reach, reach), colour_scale(theme.signed, theme))
    return ScalarMappable(Normalize(low, high), colour_scale(theme.amounts, theme))


def colour_bar(figure: Chart, beside: Sequence[Axes], colours: ScalarMappable, label: str) -> Axes:
    """Adds a colour bar, which is as tall as the panels if they stand in one row."""
    last = beside[-1]
    if len({spec.rowspan for axes in beside if (spec := axes.get_subplotspec())}) == 1:
        inch = ScaledTranslation(_BAR_GAP, 0, figure.dpi_scale_trans)
        width = _BAR_WIDTH / (last.get_position(original=True).width * figure.get_figwidth())
        inset = last.inset_axes((1, 0, width, 1), transform=last.transAxes + inch)
        bar = figure.colorbar(colours, inset)
    else:
        bar = figure.colorbar(colours, ax=beside, pad=0.02, fraction=0.03, aspect=36, shrink=0.6)
    bar.set_label("" if label == last.get_title() else escape_math(label))
    bar.outline.set_visible(False)
    return bar.ax


class ValuePalette:
    def __init__(self, values: FloatArray, theme: Theme, name: str) -> None:
        finite = values[np.isfinite(values)]
        low, high = (finite.min(), finite.max()) if len(finite) else (0, 0)
        margin = 0 if high - low > 1e-9 * abs(high) else abs(high) / 10 or 1
        self.range = low - margin, high + margin
        self.scale = ScalarMappable(Normalize(*self.range), colour_scale(theme.scale, theme))
        self.name = name
        largest = max(abs(low), abs(high)) or 1
        whole = bool((np.abs(finite - finite.round()) < 1e-7 * largest).all()) and largest >= 1
        self.decimals = 0 if whole else max(0, 2 - floor(log10(largest * (1 - 1e-9))))

    def colours(self, values: FloatArray) -> np.ndarray:
        return self.scale.to_rgba(values.clip(*self.range))

    def texts(self, values: FloatArray, dropped_digits: int = 0) -> list[str]:
        """The values, to three significant digits of the largest, less `dropped_digits`."""
        decimals = max(0, self.decimals - dropped_digits)
        return [
            (
                f"{value:z.{decimals}f}"
                if value and abs(value) < 1e6 and decimals <= 4
                else rounded(value, 3 - dropped_digits)
            ).replace("-", "−")
            for value in values.tolist()
        ]

    def key(self, figure: Chart, beside: Sequence[Axes]) -> None:
        bar = colour_bar(figure, beside, self.scale, self.name)
        if not 1e-4 <= max(map(abs, self.range)) < 1e6:  # a shared exponent would overlap a title
            bar.yaxis.set_major_formatter("{x:.6g}")


class ActionPalette:
    """A colour scale for actions with a numeric parameter; otherwise a colour for each action."""

    def __init__(self, model: Model, actions: np.ndarray, theme: Theme) -> None:
        self.used = np.unique(actions[actions >= 0])
        self.labels = model.actions
        self.amounts = Amounts.of(model) if len(self.used) > 1 else None
        if self.amounts:
            self.levels = self.amounts.numbers[self.used]
            self.scale = amount_scale(self.levels.min(), self.levels.max(), theme)
        else:
            self.levels = np.arange(len(self.used), dtype=float)
            hues = theme.series + theme.more_series
            few = len(self.used) <= len(hues)
            listed = ListedColormap(hues[: max(1, len(self.used))])
            norm = Normalize(-0.5, max(1, len(self.used)) - 0.5)
            self.scale = ScalarMappable(norm, listed if few else colour_scale(theme.amounts, theme))

    def colours(self, actions: np.ndarray) -> np.ndarray:
        """The actions' colours, transparent where there is no action."""
        colours = np.zeros((*actions.shape, 4))
        levels = self.levels[np.searchsorted(self.used, actions[actions >= 0])]
        colours[actions >= 0] = self.scale.to_rgba(levels)
        return colours

    def text(self, action: int) -> str:
        if self.amounts:
            return rounded(self.amounts.numbers[action]).replace("-", "−")
        return self.labels[action]

    def key(self, figure: Chart, beside: Sequence[Axes]) -> list[Patch]:
        """Draws a colour bar, or returns the entries for a legend."""
        if self.amounts:
            whole = bool((self.levels % 1 == 0).all())
            bar = colour_bar(figure, beside, self.scale, self.amounts.name)
            bar.yaxis.set_major_locator(MaxNLocator(8, integer=whole, steps=[1, 2, 5, 10]))
        elif len(self.used) > _MOST_KEYS:
            marked = np.linspace(0, len(self.used) - 1, _MOST_KEYS).round().astype(int)
            bar = colour_bar(figure, beside, self.scale, "action")
            bar.set_yticks(
                marked, [escape_math(self.labels[action]) for action in self.used[marked]]
            )
        else:
            keys = zip(self.used.tolist(), self.colours(self.used), strict=True)
            return [Patch(color=colour, label=escape_math(self.labels[a])) for a, colour in keys]
        return []


@dataclass(frozen=True)
class Panel:
    grid: Grid
    points: Points
    theme: Theme
    world: World | None = None

    @cached_property
    def index(self) -> np.ndarray:
        return self.grid.index(self.points)

    @cached_property
    def values(self) -> np.ndarray:
        return np.where(self.index >= 0, self.points.value[self.index], np.nan)

    @cached_property
    def actions(self) -> np.ndarray:
        return np.where(self.index >= 0, self.points.action[self.index], _ABSENT)

    def heat(self, axes: Axes, palette: ValuePalette, numbers: bool = True) -> np.ndarray:
        """Draws the values as a heat map, and returns the colours of the cells."""
        colours = palette.colours(self.values)
        self._paint(axes, colours)
        if _has_room(self.grid):
            there, infinite = self.index >= 0, np.isinf(self.values)
            for where, dropped_digits in [(there, 0), (there, 1)] * numbers + [(infinite, 0)]:
                texts = palette.texts(self.values[where], dropped_digits)
                if _write_in_cells(axes, self.grid, where, texts, colours):
                    break
        return colours

    def squares(self, axes: Axes) -> np.ndarray:
        """Draws empty cells as the background of arrows, and returns their colours."""
        ground = to_rgba(self.theme.faint), to_rgba(self.theme.background)
        colours = np.where((self.actions == _ENDED)[..., None], *ground)
        colours[self.actions == _ABSENT] = 0
        self._paint(axes, colours, everywhere=True)
        if _has_room(self.grid):
            _draw_borders(
                axes, np.arange(self.index.size).reshape(self.grid.shape), self.theme.muted, 0.4
            )
        return colours

    def regions(self, axes: Axes, palette: ActionPalette) -> None:
        colours = palette.colours(self.actions)
        colours[self.actions == _ENDED] = to_rgba(self.theme.faint)
        self._paint(axes, colours)
        _draw_borders(axes, self.actions, self.theme.foreground, 0.6)
        acting = self.actions >= 0
        apart = palette.amounts or not self.grid.x.dimension.numeric
        if apart and acting.sum() <= _MOST_NAMED_CELLS:
            names = [palette.text(action) for action in self.actions[acting].tolist()]
            if _write_in_cells(axes, self.grid, acting, names, colours):
                return
        actions, sizes = np.unique(self.actions[acting], return_counts=True)
        for action in actions[np.argsort(-sizes, kind="stable")[:_MOST_NAMED_ACTIONS]].tolist():
            region = self.actions == action
            _name_regions(axes, self.grid, region, palette.text(action), colours[region][0])

    def draws(self, axes: Axes, solved: EvaluatedPolicy) -> None:
        """Marks the cells in which the policy draws its action, clear of their text or arrows."""
        drawing = np.append(solved.draws(self.points.state, self.points.step), False)
        if (cells := np.argwhere(drawing[self.index])).size:
            y, x = cells.T + 0.28 * _has_room(self.grid)
            axes.plot(x, y, scalex=False, scaley=False, **draw_mark(self.theme))

    def arrows(
        self,
        axes: Axes,
        solved: EvaluatedPolicy,
        directions: dict[int, Direction],
        ground: np.ndarray,
    ) -> set[int]:
        """Draws an arrow or a marker for each possible action, and returns those with a marker."""
        most = 72 * self.grid.height / _ARROW_ROOM, 72 * self.grid.width / _ARROW_ROOM
        rows, columns = map(_spread, self.grid.shape, most)
        room = 72 * min(self.grid.height / len(rows), self.grid.width / len(columns))
        still = stationary_actions(solved, directions)
        groups: dict[tuple[int, ...], list[tuple[int, int]]] = {}
        for cell in product(rows, columns):
            if self.actions[cell] >= 0:
                point = self.index[cell]
                taken = solved.possible_actions(self.points.state[point], self.points.step[point])
                groups.setdefault(tuple(taken), []).append(cell)
        inks = text_colours(ground)
        for actions, places in groups.items():
            y, x = np.array(places).T
            for marker, size in self._markers(actions, directions, still):
                style = {"marker": marker, "s": (size * room) ** 2, "linewidths": 0}
                axes.scatter(x, y, c=inks[y, x], zorder=3, **style)  # type: ignore[arg-type]
        return {action for actions in groups for action in actions} & set(still)

    def _markers(
        self, actions: tuple[int, ...], directions: dict[int, Direction], still: list[int]
    ) -> list[tuple[MarkerStyle, float]]:
        """The markers of one cell, each with its size as a share of the cell."""
        mirror = [-1 if scale and scale.inverted else 1 for scale in (self.grid.x, self.grid.y)]
        arrows = [
            _arrow(np.multiply(directions[a], mirror), len(actions) == 1)
            for a in actions
            if a in directions
        ]
        marks = [
            (MarkerStyle(MARKS[still.index(a) % len(MARKS)]), 0.36) for a in actions if a in still
        ]
        return [(MarkerStyle(path), 2 * np.abs(path.vertices).max()) for path in arrows] + marks[:1]

    def _paint(self, axes: Axes, colours: np.ndarray, everywhere: bool = False) -> None:
        """Fills the cells, hatches those without a state, and outlines terminal ones.

        The world's own colours replace `colours` where no action is taken, or `everywhere`.
        """
        if self.world:
            ground = self.world.ground()
            shown = (ground[..., 3] > 0) & (everywhere | (self.actions < 0))
            colours[shown] = ground[shown]
        if (self.actions == _ABSENT).any():
            axes.patch.set(hatch="/////", hatchcolor=self.theme.muted, hatch_linewidth=0.4)
        _fill(axes, colours)
        if self.world:
            seen = np.where(colours[..., 3:] > 0, colours, to_rgba(self.theme.background))
            self.world.overlay(axes, self.theme, min(self.grid.cell), text_colours(seen))
        self.grid.frame(axes)
        if _has_room(self.grid):
            coloured = shown if self.world else np.False_
            _draw_rings(axes, (self.actions == _ENDED) & ~coloured, colours)


def stationary_actions(solved: EvaluatedPolicy, directions: dict[int, Direction]) -> list[int]:
    return [action for action in range(len(solved.model.actions)) if action not in directions]


def _spread(cells: int, wanted: float) -> range:
    """About so many of the cells along a side, at even spaces."""
    stride = max(1, round(cells / max(wanted, 1)))
    return range(stride // 2, cells, stride)


def _arrow(direction: np.ndarray, alone: bool) -> Path:
    """The outline of an arrow, in units of the cell and relative to its centre."""
    tail, tip = (-0.3, 0.32) if alone else (-0.022, 0.42)
    half = [(tail, 0.022), (tip - 0.2, 0.022), (tip - 0.22, 0.1)]
    outline = [complex(x, y) for x, y in half] + [tip] + [complex(x, -y) for x, y in half[::-1]]
    turned = np.array([*outline, outline[0]]) * complex(*direction) / abs(complex(*direction))
    return Path(np.column_stack([turned.real, turned.imag]), closed=True)


def _fill(axes: Axes, colours: np.ndarray) -> None:
    """`colours` is (rows, columns, 4)."""
    rows, columns, _ = colours.shape
    if rows * columns > _MOST_SHAPES:
        axes.imshow(colours, origin="lower", aspect="auto", interpolation="nearest")
    else:  # each cell has an edge of its own colour, or viewers show seams between them
        edges = np.arange(columns + 1) - 0.5, np.arange(rows + 1) - 0.5
        axes.pcolormesh(*edges, colours, edgecolors="face", linewidth=0.3)


def _draw_borders(axes: Axes, kinds: np.ndarray, colour: str, width: float) -> None:
    """Lines between neighbouring cells of different kinds."""
    rows, columns = np.nonzero(kinds[:, 1:] != kinds[:, :-1])
    upright = np.stack([columns + 0.5, rows - 0.5, columns + 0.5, rows + 0.5], 1)
    rows, columns = np.nonzero(kinds[1:] != kinds[:-1])
    level = np.stack([columns - 0.5, rows + 0.5, columns + 0.5, rows + 0.5], 1)
    lines = np.concatenate([upright, level]).reshape(-1, 2, 2)
    if max(kinds.shape) <= 120 and len(lines):
        style = {"colors": colour, "linewidths": width, "capstyle": "projecting"}
        axes.add_collection(LineCollection(list(lines), **style))  # type: ignore[arg-type]


def _draw_rings(axes: Axes, where: np.ndarray, colours: np.ndarray) -> None:
    corners = 0.42 * np.array([(-1, -1), (1, -1), (1, 1), (-1, 1), (-1, -1)])
    rings = [corners + cell[::-1] for cell in np.argwhere(where)]
    axes.add_collection(LineCollection(rings, colors=text_colours(colours[where]), linewidths=0.7))


def _has_room(grid: Grid) -> bool:
    """Whether a cell has room for any mark."""
    return min(grid.cell) >= 8


def _write_in_cells(
    axes: Axes, grid: Grid, where: np.ndarray, texts: Sequence[str], colours: np.ndarray
) -> bool:
    """Writes the texts in the cells that `where` marks, row by row, if they can be read there."""
    width, height = grid.cell
    widest = max(map(text_width, texts), default=1)
    size = min(_LARGEST_TYPE, 0.88 * width / (widest + 0.25), 0.75 * height)
    if size >= _SMALLEST_TYPE:
        for (row, column), text in zip(np.argwhere(where).tolist(), texts, strict=True):
            _write_centred(axes, column, row, text, size, colours[row, column])
    return size >= _SMALLEST_TYPE


def _name_regions(
    axes: Axes, grid: Grid, region: np.ndarray, name: str, colour: np.ndarray
) -> None:
    """Writes the name at the innermost point of the region's largest connected components."""
    from scipy import ndimage

    width, height = grid.cell
    # The distance transform runs on half cells, so that a name can stand between two cells. Its
    # unit is the size of the text, so a depth of 1 is just enough room.
    fine = np.pad(region.repeat(2, 0).repeat(2, 1), 1)
    inside = fine[1:, 1:] & fine[:-1, 1:] & fine[1:, :-1] & fine[:-1, :-1]
    reach = text_width(name) * _REGION_TYPE, 1.1 * _REGION_TYPE
    depth = ndimage.distance_transform_edt(inside, (height / reach[1], width / reach[0]))
    pieces, _ = ndimage.label(inside)
    sizes = np.bincount(pieces[depth >= 1])
    for piece in np.argsort(-sizes, kind="stable")[: min(3, np.count_nonzero(sizes))]:
        deepest = np.argwhere((pieces == piece) & (depth == depth[pieces == piece].max()))
        row, column = deepest[len(deepest) // 2]
        _write_centred(axes, (column - 1) / 2, (row - 1) / 2, name, _REGION_TYPE, colour)


def _write_centred(axes: Axes, x: float, y: float, text: str, size: float, on: np.ndarray) -> None:
    """`on` is the colour of the background."""
    label = axes.text(x, y, escape_math(text), size=size, ha="center", va="center_baseline")
    label.set(color=text_colours(on), in_layout=False)
