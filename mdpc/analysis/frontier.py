"""`frontier`: the best start value at each total of one named amount.

It is concave and piecewise linear. Its corners are found by dichotomic search (Aneja and Nair,
1979): priced at the slope between two neighbours, the optimum either lies on their chord or is a
new corner between them.
"""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from mdpc import progress
from mdpc.analysis.randomised.constraints import infinite_total, optimise
from mdpc.analysis.randomised.pricing import Pricing
from mdpc.analysis.reporting.result import Result
from mdpc.analysis.reporting.solution import title
from mdpc.analysis.solution import settings_of
from mdpc.diagnostics import error
from mdpc.language.spelling import suggestion
from mdpc.matrices import FloatArray
from mdpc.model import Model
from mdpc.reports import Bounded, Report, Rows
from mdpc.reports.table import summary_lines
from mdpc.solvers import Method
from mdpc.solvers.criteria.constrained import InfiniteTotal

_STEEPEST = 2.0**20  # the price at which the ends are found, relative to value over total


class _Point(NamedTuple):
    total: float
    value: float  # as a reward
    upper: float  # on the priced value for which it was found


def frontier(
    model: Model,
    name: str,
    method: Method = "auto",
    tolerance: float | None = None,
    points: int = 40,
) -> "Frontier":
    """Up to that many corners. Constraints that read the name are set aside; the others hold."""
    if name not in model.amounts:
        known = f"its amounts are {', '.join(model.amounts)}" if model.amounts else None
        hint = suggestion(name, model.amounts) or known or "name one, as in `count 1 as trips`"
        raise error(f"the model has no amount called `{name}`", hint=hint)
    if model.objective.temperature:
        raise error("a frontier cannot go with a temperature", hint="leave out --temperature")
    settings = settings_of(method, tolerance)
    tolerance = settings.tolerance
    kept = [each for each in model.objective.constraints if name not in dict(each.factors)]
    pricing = Pricing(model, [*(each.factors for each in kept), [(name, 1.0)]], settings)

    def best(price: float) -> _Point:
        found = optimise(model, pricing, np.array([0] * len(kept) + [price, 1.0]), kept, settings)
        return _Point(float(found.totals[-2]), float(found.totals[-1]), found.upper)

    try:
        with model.solving_repeatedly():
            corners, gaps = _corners(best, tolerance, points)
    except InfiniteTotal:
        raise infinite_total(model) from None
    totals, values, _ = np.array(corners).T
    return Frontier(
        model,
        name,
        totals + 0.0,
        (-values if model.minimise else values) + 0.0,
        np.array(gaps),
        tolerance,
    )


def _corners(
    best: Callable[[float], _Point], tolerance: float, most: int
) -> tuple[list[_Point], list[float]]:
    """Also gives how far the frontier may lie above each chord."""
    corners = [middle := best(0.0)]
    steepest = _STEEPEST * max(1, abs(middle.value)) / max(1, abs(middle.total))
    for price in (-steepest, steepest):
        with suppress(InfiniteTotal):  # the total is unbounded on this side
            end = best(price)
            corners += [end] * (abs(end.total - middle.total) > tolerance)
    chords: dict[tuple[_Point, _Point], tuple[float, float, _Point]] = {}
    while True:
        corners.sort()
        progress.report("Finding the frontier", len(corners), most)
        for left, right in (pair for pair in pairwise(corners) if pair not in chords):
            price = (left.value - right.value) / (right.total - left.total)
            point, level = best(price), left.value + price * left.total
            gain = point.value + price * point.total - level
            is_corner = gain > tolerance and left.total < point.total < right.total
            # The area of the triangle, so that the steep ends do not take all the points.
            chords[left, right] = (
                is_corner * gain * (right.total - left.total),
                point.upper - level,
                point,
            )
        found = [chords[pair] for pair in pairwise(corners)]
        area, _, point = max(found, default=(0.0, 0.0, middle))
        if not area or len(corners) >= most:
            return corners, [max(gap, 0.0) for _, gap, _ in found]
        corners.append(point)


@dataclass(eq=False, repr=False)
class Frontier(Result):
    """A point between two corners is a mixture of their policies."""

    model: Model
    name: str
    totals: FloatArray  # ascending
    values: FloatArray
    gaps: FloatArray  # between two corners, no policy is better than their chord by more
    tolerance: float

    def rows(self) -> Rows:
        """The slope and the gap are those of the chord to the next corner."""
        slopes = np.append(np.diff(self.values) / np.diff(self.totals), np.nan)
        columns = {"total": self.totals, "start_value": self.values, "slope": slopes}
        columns["gap"] = np.append(self.gaps, np.nan)
        return Rows({name: Bounded(column, self.tolerance / 2) for name, column in columns.items()})

    def report(self) -> Report:
        fields = {"model": self.model.name, "frontier": self.name}
        facts = {"frontier of": self.name}
        return Report(fields, self.rows(), [title(self.model), *summary_lines(facts)])
