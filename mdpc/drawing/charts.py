"""The look of every matplotlib picture, and saving that gives the same bytes each time."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from io import BytesIO
from typing import Any

import numpy as np
from matplotlib import style
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.colors import to_rgb
from matplotlib.figure import Figure
from matplotlib.rcsetup import cycler
from matplotlib.text import Text

from mdpc.drawing.pictures import Picture
from mdpc.drawing.style import FAMILY, THEMES, Theme, families_for, theme_named
from mdpc.reports.table import shown

_MARGIN = 0.1  # inches
_MOST_TRIANGLES = 50
_LUMINANCE = np.array([0.3, 0.59, 0.11])
_DASHES = ("-", "--", "-.", ":", (0, (6, 2)), (0, (3, 1, 1, 1, 1, 1)), (0, (1, 3)))
_UNDATED: dict[str, dict[str, None]] = {
    "svg": {"Date": None, "Creator": None},
    "png": {"Software": None},
    "pdf": {"CreationDate": None, "Creator": None, "Producer": None},
}


class Chart(Picture, Figure):
    """A matplotlib figure that keeps its theme, saves reproducibly and shows itself in Jupyter."""

    formats = ("svg", "png", "pdf")

    def __init__(self, theme: Theme, size: tuple[float, float]) -> None:
        super().__init__(figsize=size, layout="constrained")
        self.theme = theme

    def to_bytes(self, format: str) -> bytes:
        buffer = BytesIO()
        with self._finished():
            # The page is cut to what is drawn, so that no label runs off it.
            page = self.get_tightbbox().padded(_MARGIN)
            self.savefig(buffer, format=format, metadata=_UNDATED[format], bbox_inches=page)
        return buffer.getvalue()

    def pixels(self) -> np.ndarray:
        """The whole figure as (height, width, 3) bytes of red, green and blue."""
        canvas = self.canvas if isinstance(self.canvas, FigureCanvasAgg) else FigureCanvasAgg(self)
        with self._finished():
            canvas.draw()
        return np.asarray(canvas.buffer_rgba())[..., :3].copy()

    @contextmanager
    def _finished(self) -> Iterator[None]:
        with styled(self.theme), warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Glyph .* missing")  # `write` gives its own warning
            if len(families := families_for(self.all_text())) > 1:
                for text in self.findobj(Text):
                    text.set_fontfamily(families)
            self._lay_out()
            yield

    def _lay_out(self) -> None:
        if engine := self.get_layout_engine():
            # Constrained layout counts the margin of a panel with a fixed aspect ratio as room for
            # its labels, so the ratios are lifted while it runs.
            shapes = {axes: axes.get_box_aspect() for axes in self.axes if axes.get_navigate()}
            for axes in shapes:
                axes.set_box_aspect(None)
            engine.execute(self)
            for axes, shape in shapes.items():
                axes.set_box_aspect(shape)
            self.set_layout_engine(None)  # another run would shift the panels slightly

    def all_text(self) -> str:
        return "".join(text.get_text() for text in self.findobj(Text))


@contextmanager
def chart(theme: str = "light", size: tuple[float, float] = (6.4, 4.0)) -> Iterator[Chart]:
    """An empty figure, `size` in inches. Draw on it inside the block, where the style holds."""
    colours = theme_named(theme)
    with styled(colours):
        yield Chart(colours, size)


def escape_math(text: object) -> str:
    """Escapes a user's text, so that matplotlib does not read it as mathematics."""
    return shown(str(text)).replace("$", r"\$")


def text_colours(colours: np.ndarray) -> np.ndarray:
    """A dark text colour for each light background, and white for each dark one."""
    light = colours[..., :3] @ _LUMINANCE > 0.55
    return np.where(light[..., None], to_rgb(THEMES["light"].foreground), 1.0)


def legend_beside(axes: Axes, *entries: Any, **style: Any) -> None:
    """A legend to the right of the axes, where no curve can run through it."""
    axes.legend(*entries, loc="upper left", bbox_to_anchor=(1, 1), **style)


def draw_mark(theme: Theme) -> dict[str, Any]:
    """The style of the mark on a state in which a policy draws its action."""
    colours = {"mfc": theme.foreground, "mec": theme.background, "mew": 0.6}
    return {"marker": "*", "ms": 11, "ls": "", "zorder": 4, "clip_on": False, **colours}


def mark_infinite(axes: Axes, along: np.ndarray, values: np.ndarray, colour: Any) -> None:
    """Marks infinite values with triangles on the upper or lower edge of the axes."""
    edge: dict[str, Any] = {"transform": axes.get_xaxis_transform(), "clip_on": False, "ms": 4}
    for value, height, marker, label in ((np.inf, 1, "^", "∞"), (-np.inf, 0, "v", "−∞")):
        if len(places := along[values == value]):
            places = places[:: -(-len(places) // _MOST_TRIANGLES)]
            key = "" if label in axes.get_legend_handles_labels()[1] else label
            axes.plot(places, [height] * len(places), marker, color=colour, label=key, **edge)


def _line_styles(theme: Theme) -> Any:
    """The cycle of line styles, which repeats the colours with other dashes."""
    turns = range(len(_DASHES))
    dashes = [_DASHES[(turn + place) % len(_DASHES)] for turn in turns for place in turns]
    return cycler(color=theme.series * len(turns), linestyle=dashes)


def styled(theme: Theme) -> Any:
    settings = {
        "font.family": [FAMILY, "sans-serif"],
        "font.size": 9,
        "text.color": theme.foreground,
        "figure.facecolor": theme.background,
        "figure.titlesize": 11,
        "figure.constrained_layout.h_pad": 0.07,
        "figure.constrained_layout.w_pad": 0.07,
        "axes.facecolor": theme.background,
        "axes.edgecolor": theme.muted,
        "axes.labelcolor": theme.foreground,
        "axes.titlesize": 10,
        "axes.spines.top": False,
        "axes.spines.right": False,
        "axes.axisbelow": True,
        "axes.formatter.useoffset": False,
        "axes.prop_cycle": _line_styles(theme),
        "xtick.color": theme.muted,
        "ytick.color": theme.muted,
        "xtick.labelcolor": theme.foreground,
        "ytick.labelcolor": theme.foreground,
        "grid.color": theme.faint,
        "lines.linewidth": 1.6,
        "legend.frameon": False,
        "savefig.dpi": 150,
        "svg.fonttype": "none",
        "svg.hashsalt": "mdpc",
        "pdf.fonttype": 42,
    }
    return style.context(["default", settings])
