"""Measures the error of interpolated values by their Bellman residuals in the real model.

For any function V and any policy, the policy's value at the start is V there plus the expected
discounted sum of the residuals Q(s, a) - V(s) along its paths (Kakade and Langford, 2002). The sum
has far less variance than the return, as V is a control variate. Each residual is split by source:

    states      the backup with the grid's own actions and quadrature, less V
    parameters  what sharpening the real arguments adds to that
    draws       what a finer quadrature rule adds to that
"""

import math
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from mdpc import progress
from mdpc.codegen.abi import STATE
from mdpc.ir.passes.quadrature import NODES as RULES
from mdpc.jit import kernel, runner
from mdpc.matrices import FloatArray, Int64Array
from mdpc.model.interpolation import Axes, cell_of
from mdpc.model.lookahead import (
    BEST,
    EXTRAPOLATES,
    FAILED,
    FALLBACK,
    LEFT_GRID,
    SCANNED_BEST,
    UNKNOWN,
    WORK,
    Look,
    Lookahead,
    decide,
    enter,
    q_value,
)

# The columns of `Residuals.sums`. OTHER_DRAWS is DRAWS by a second rule; RANGE is what
# extrapolating beyond the grid would add; UNLISTED is the probability of next states with no value;
# UNFINISHED is the weight of a path that is still going at its last step.
STATES, PARAMETERS, DRAWS, OTHER_DRAWS, RANGE, UNLISTED, MAGNITUDE, UNFINISHED, STEPS = range(9)

NEGLIGIBLE_WEIGHT = 1e-3
_LONGEST_PATH, _AVERAGED_STEPS = 3000, 300
_FEWEST_PATHS, _MOST_PATHS = 10, 4096
_GOLDEN = (math.sqrt(5) - 1) / 2


class _Walk(NamedTuple):
    fine: float  # numbers of nodes
    other: float
    gain: float  # under the average criterion, with the sign of rewards; otherwise 0
    longest: int
    visits: FloatArray  # beside the points of the variables' axes, for the cell above each
    choices: FloatArray  # the same for the parameters' axes
    sizes: FloatArray  # like `visits`, the magnitudes of the residuals
    outside: FloatArray  # for each axis of a variable
    cells: Int64Array  # those of the current state


@dataclass(frozen=True, eq=False)
class Residuals:
    """With the sign of rewards. All amounts are weighted as the criterion weights the steps."""

    sums: FloatArray  # (paths, columns)
    demand: list[FloatArray]  # for each real slot, how much each cell of its axis needs points
    choices: list[FloatArray]  # for each real parameter, the visits to each cell
    outside: FloatArray  # for each real slot, the share of the steps that leave its grid
    least_work: float  # of the fewest paths that are ever followed

    @np.errstate(all="ignore")
    def mean(self, *columns: int) -> float:
        return float(self.sums[:, columns].sum(axis=1).mean())

    @np.errstate(all="ignore")
    def standard_error(self, *columns: int) -> float:
        totals = self.sums[:, columns].sum(axis=1)
        return float(totals.std(ddof=1)) / math.sqrt(len(totals)) if len(totals) > 1 else 0.0

    def size(self, column: int) -> float:
        """The magnitude of a mean, allowing for sampling error."""
        size = abs(self.mean(column)) + 2 * self.standard_error(column)
        return math.inf if math.isnan(size) else size


def finer_rules(nodes: int, draws: int) -> tuple[int, int]:
    """Two rules to compare with. At a kink one alone may agree with the coarse rule by chance."""
    place = RULES.index(nodes)
    ahead = {1: (4, 3), 2: (2, 3), 3: (2, 1)}.get(draws, (1, 1))
    return RULES[place + ahead[0]], RULES[place + ahead[1]]


@np.errstate(all="ignore")  # infinite values end as an infinite estimate
def residuals(
    lookahead: Lookahead, starts: tuple[Int64Array, FloatArray], gain: float, work: float
) -> Residuals:
    """Follows the policy from the start for about `work`, in outcomes or corners of cells."""
    looking, objective = lookahead.begin(), lookahead.model.objective
    look, axes = looking.look, (lookahead.table.axes, lookahead.scans.axes)
    longest = _AVERAGED_STEPS if objective.kind == "average" else objective.horizon or _LONGEST_PATH
    if 0 <= look.discount < 1:
        steps = math.log(NEGLIGIBLE_WEIGHT) / math.log(max(look.discount, NEGLIGIBLE_WEIGHT))
        longest = min(longest, math.ceil(steps))
    fine, other = finer_rules(lookahead.grid.nodes, lookahead.draws)
    walk = _Walk(
        float(fine),
        float(other),
        look.sign * gain,
        longest,
        np.zeros(len(axes[0].points)),
        np.zeros(len(axes[1].points)),
        np.zeros(len(axes[0].points)),
        np.zeros(len(look.outside)),
        np.zeros(len(look.outside), np.int64),
    )
    random, sums = np.random.default_rng(0), np.zeros((_MOST_PATHS, STEPS + 1))
    # A low-discrepancy sequence spreads any number of paths evenly over the start.
    levels = (np.arange(1, _MOST_PATHS + 1) * _GOLDEN) % 1
    firsts = starts[0][np.minimum(np.cumsum(starts[1]).searchsorted(levels), len(starts[1]) - 1)]
    done = 0
    while done < _MOST_PATHS and (done < _FEWEST_PATHS or look.notes[WORK] < work):
        part = slice(done, done := min(done + 1 + min(done // 4, 100_000 // longest), _MOST_PATHS))
        chances = random.random((len(firsts[part]), longest))
        is_random = runner(_follow_paths, work)(
            looking.bound, walk, firsts[part], chances, sums[part]
        )
        looking.check()
        if len(starts[1]) == 1 and done == 1 and not is_random:
            break
        progress.report("Estimating the error", done)
    sums, steps = sums[:done], sums[:done, STEPS].sum()
    if objective.kind == "average":
        sums /= longest
        sums[:, UNFINISHED] = 0
    elif objective.horizon is None and look.discount < 1 and longest == _LONGEST_PATH:
        sums /= 1 - look.discount**longest  # the rest of a path is taken to be like its beginning
    cells = (_by_axis(each, axes[0]) for each in (walk.visits, walk.sizes, np.diff(axes[0].points)))
    # A residual over the squared width is a curvature. It is noisy, so visits count as much.
    demand = [shares(v) + shares(s / width**2) for v, s, width in zip(*cells, strict=True)]
    choices, outside = _by_axis(walk.choices, axes[1]), walk.outside / max(steps, 1.0)
    least_work = look.notes[WORK] * min(1, _FEWEST_PATHS / done)
    return Residuals(sums, demand, choices, outside, least_work)


def _by_axis(numbers: FloatArray, axes: Axes) -> list[FloatArray]:
    return [numbers[first : last - 1] for first, last in pairwise(axes.first)]


def shares(weights: FloatArray) -> FloatArray:
    return np.nan_to_num(weights / (weights.sum() or 1))


@kernel
def _follow_paths(
    look: Look, walk: _Walk, firsts: Int64Array, chances: FloatArray, sums: FloatArray
) -> bool:
    """Gives whether any step had several outcomes. An ending lowers the weight of the path."""
    routines, is_random = look.routines, False
    width = len(routines.cells) - STATE
    for path in range(len(firsts)):
        state, weight = firsts[path], 1.0
        for step in range(walk.longest):
            count = enter(look, state, step)
            if count <= 0 or weight < NEGLIGIBLE_WEIGHT:
                break
            _add_residuals(look, walk, count, weight, sums[path])
            if look.notes[FAILED]:
                return is_random
            going_on, last = 0.0, 0
            while routines.probabilities[last] > 0.0:
                going_on, last = going_on + routines.probabilities[last], last + width
            left, at = chances[path, step] * going_on, 0
            while at + width < last and left >= routines.probabilities[at]:
                left, at = left - routines.probabilities[at], at + width
            if not last:
                break
            state, weight = routines.outcomes[at + 1 :], weight * look.discount * going_on
            is_random |= last > width
            sums[path, UNFINISHED] = weight * (step + 1 == walk.longest)
    return is_random


@kernel
def _add_residuals(look: Look, walk: _Walk, count: int, weight: float, sums: FloatArray) -> None:
    """After `enter`. Leaves the outcomes of the best action, by the fine rule."""
    notes, chosen, here = look.notes, look.shares[2], look.sign * look.notes[FALLBACK] + walk.gain
    for axis in range(len(look.outside)):
        walk.cells[axis] = look.cell.lower[axis]
    action = decide(look, count)
    if notes[LEFT_GRID]:
        clamped, notes[EXTRAPOLATES] = notes[BEST], 1
        q_value(look, decide(look, count), chosen)
        sums[RANGE] += weight * (notes[BEST] - clamped)
        for axis in range(len(look.outside)):
            walk.outside[axis] += weight * look.outside[axis]
        notes[EXTRAPOLATES] = 0
        decide(look, count)
    best = notes[BEST]
    on_grid = min(max(notes[SCANNED_BEST], _snapped(look, walk, action, weight)), best)
    look.routines.reals[look.nodes_word] = walk.other
    other = q_value(look, action, chosen)
    look.routines.reals[look.nodes_word] = walk.fine
    fine = q_value(look, action, chosen)
    if here == here:
        sums[STATES] += weight * (on_grid - here)
        sums[MAGNITUDE] += weight * abs(on_grid - here)
        for cell in walk.cells:
            walk.visits[cell] += weight
            walk.sizes[cell] += weight * abs(on_grid - here)
    sums[PARAMETERS] += weight * (best - on_grid)
    sums[DRAWS] += weight * (fine - best)
    sums[OTHER_DRAWS] += weight * (other - best)
    sums[UNLISTED] += weight * notes[UNKNOWN]
    sums[STEPS] += weight


@kernel
def _snapped(look: Look, walk: _Walk, action: int, weight: float) -> float:
    """The best Q-value at a corner of the cell that holds the chosen real arguments."""
    scans, family, best = look.scans, look.scans.family[action], -np.inf
    first, tried = scans.first_axis[family], look.shares[0]
    count = scans.first_axis[family + 1] - first
    for corner in range(1 << count if count else 0):
        for slot in range(count):
            low = cell_of(scans.axes, first + slot, look.shares[2, slot])
            tried[slot] = scans.axes.points[low + (corner >> slot & 1)]
            walk.choices[low] += weight
        best = max(best, q_value(look, action, tried))
    return best
