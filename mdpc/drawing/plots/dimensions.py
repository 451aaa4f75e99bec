"""What can stand along the side of a plot: a variable, an element of an array, or the step."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from mdpc import ir
from mdpc.analysis.reporting.columns import slots
from mdpc.diagnostics import error
from mdpc.drawing.style import rounded
from mdpc.language.spelling import suggestion
from mdpc.model import Model
from mdpc.reports.table import shown


@dataclass(frozen=True)
class Dimension:
    """A place along it is an index of its `values`, or on a real one the number itself."""

    name: str
    values: Sequence[Any] = field(compare=False)  # of a real one, its two ends
    slot: int | None  # in the state; None for the step
    is_of_world: bool = False  # whether it is the agent's x or y, all of whose values are drawn
    is_real: bool = False

    @property
    def numeric(self) -> bool:
        return type(self.values[0]) in (int, float)

    def places(self, positions: np.ndarray, steps: Any) -> np.ndarray:
        """Those of states with these positions in their slots."""
        if self.slot is None:
            return steps
        return (positions.view(np.float64) if self.is_real else positions)[..., self.slot]

    def spread(self, most: int, ends: Any) -> np.ndarray:
        """Evenly spaced places: across all its values, or on a real one between the `ends`."""
        if self.is_real:
            return np.unique(np.linspace(ends[0], ends[-1], most)) + 0.0
        return np.unique(np.linspace(0, len(self.values) - 1, most).round().astype(np.int64))

    def numbers(self, places: np.ndarray) -> np.ndarray:
        """The values at the places, or for names the places themselves."""
        if self.is_real or not self.numeric:
            return places
        values = self.values
        return values.start + places if isinstance(values, range) else np.array(values)[places]

    def label(self, place: Any) -> str:
        return rounded(place) if self.is_real else shown(self.values[place])


def dimensions_of(model: Model) -> list[Dimension]:
    found = [
        Dimension(name, _values(domain), slot, is_real=isinstance(domain, ir.Interval))
        for slot, (name, domain) in enumerate(slots(model))
    ]
    if horizon := model.objective.horizon:
        found.append(Dimension("step", range(horizon), None))
    return found


def _values(domain: ir.Domain) -> Sequence[Any]:
    if isinstance(domain, ir.Interval):
        return [float(end) for end in domain.ends]
    if isinstance(domain.type, ir.Enum):  # names, even where they are written as numbers
        return [str(value) for value in domain.values]
    return domain.values


def axes_named(model: Model, x: str | None, y: str | None) -> list[Dimension | None]:
    dimensions = dimensions_of(model)
    by_name = {dimension.name: dimension for dimension in reversed(dimensions)}
    for name in (each for each in (x, y) if each is not None and each not in by_name):
        known = ", ".join(dimension.name for dimension in dimensions[:12])
        hint = suggestion(name, by_name) or f"the model has {known or 'none'}"
        raise error(f"there is no variable `{name}` to plot over", hint=hint)
    if x is not None and x == y:
        raise error(f"{x} cannot be on both axes")
    return [None if name is None else by_name[name] for name in (x, y)]
