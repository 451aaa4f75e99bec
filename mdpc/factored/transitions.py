"""A model's transitions and rewards as an operator on arrays with a cell for each valuation."""

import threading
from collections.abc import Iterable
from functools import partial
from itertools import takewhile

import numpy as np

from mdpc import parallel
from mdpc.factored import decisions as d
from mdpc.factored.analysis import CELL_COST, Analysis
from mdpc.factored.dataflow import Value, points_in
from mdpc.factored.decisions import Decisions, Pair
from mdpc.factored.family import Call, Family, Survey
from mdpc.matrices import BoolArray, FloatArray, IndexArray


class Transitions:
    """Costs count as negative rewards. The cells are in the order of the slots, the last changing
    fastest. Every cell of an array that is read must be finite; a cell that is written means
    nothing unless its state has actions and no fault."""

    def __init__(self, analysis: Analysis, share: range | None = None) -> None:
        """With a `share` of its units, it writes only the cells of those."""
        self.analysis, self.cells = analysis, analysis.cells
        self._families = [Family(analysis.trace, each) for each in analysis.families]
        self.action_count = analysis.spec.action_offsets[-1]
        self._lock = threading.Lock()  # the arrays between the stages serve one call at a time
        self.may_terminate = any(each.alive for each in analysis.trace.transitions)
        # An error of this many roundings, relative to the terms' magnitudes, covers any Q-value.
        self.roundings = max(family.roundings for family in self._families)
        shared = sum(family.stage_cost for family in self._families) + 2 * CELL_COST * self.cells
        self.work = shared + sum(family.pair_cost for family in self._families)  # nanoseconds
        self.backup_cost = self.work / shared  # in calls of `follow`
        # A unit is one value of the state variables with which the loops of every family begin.
        columns = zip(*(family.leading for family in self._families), strict=False)
        self._leading = [each[0] for each in takewhile(lambda c: len(set(c)) == 1, columns)]
        self.units = points_in(self._leading)
        for family in self._families:
            family.keep(share or range(self.units), self.units)

    def cells_of(self, units: range) -> slice | np.ndarray:
        slots = self.analysis.trace.slots
        axes = [slots.index(node) for node in self._leading]
        cells = np.arange(self.cells).reshape([slot.size for slot in slots])
        by_unit = np.moveaxis(cells, axes, range(len(axes))).reshape(self.units, -1)
        own = by_unit[units.start : units.stop].flatten()
        return slice(own[0], own[-1] + 1) if (np.diff(own) == 1).all() else own

    def _run(self, call: Call) -> None:
        with self._lock:
            for family in self._families:
                family.backwards(call, family is self._families[0], self.action_count)

    def best(
        self,
        later: FloatArray,
        values: FloatArray,
        actions: IndexArray,
        discount: float,
        step: int = 0,
        paid: bool = True,
        cap: FloatArray | None = None,
    ) -> None:
        """Writes the greatest Q-value and the first action that has it. With a `cap`, no Q-value
        counts as more, so the action is the first that reaches it."""
        self._run(Call("best", later, step, values, actions, cap, discount, paid))

    def follow(
        self,
        later: FloatArray,
        values: FloatArray,
        actions: IndexArray,
        discount: float,
        step: int = 0,
        paid: bool = True,
    ) -> None:
        """Writes the Q-value of each state's action: NaN if it is not available, nothing for -1."""
        self._run(Call("follow", later, step, values, actions, None, discount, paid))

    def mean(
        self,
        later: FloatArray,
        values: FloatArray,
        discount: float,
        step: int = 0,
        paid: bool = True,
    ) -> None:
        """Writes the mean of the Q-values."""
        values[:], counts = 0.0, np.zeros(self.cells, np.int32)
        self._run(Call("mean", later, step, values, counts, None, discount, paid))
        values /= np.maximum(counts, 1)

    def q_values(
        self, later: FloatArray, cells: IndexArray, discount: float, step: int = 0
    ) -> FloatArray:
        """A row for each of these distinct cells, with NaN for the actions that it lacks."""
        rows, q = (
            np.full(self.cells, -1, np.int32),
            np.full((len(cells), self.action_count), np.nan),
        )
        rows[cells] = np.arange(len(cells))
        self._run(Call("list", later, step, q, None, rows, discount))
        return q

    def reach(self, status: np.ndarray, step: int, survey: Survey) -> tuple[BoolArray, Survey]:
        """The successors of the cells whose `status` is EXPAND, to which it adds what they have."""
        reached = np.zeros(self.cells, bool)
        with self._lock:
            for family in self._families:
                survey = family.forwards(Call("reach", reached, step, other=status), survey)
        return reached, survey

    def is_possible(
        self, family: int, condition: Value, acting: Iterable[tuple[int, IndexArray]]
    ) -> bool:
        """Whether an action of that family may make the condition hold, at some step in one of the
        cells that are given with it."""
        whole, planned = self.analysis.trace, self.analysis.families[family]
        own = planned.transition
        with self._lock:
            possible = whole.graph("and", own.available, planned.expectations.possible(condition))
            inputs = whole.step, whole.slots, own.parameters, own.first
            decisions = Decisions(*inputs, Pair(fault=possible))
            routine, tables = decisions.routine("reach")
        for step, among in acting:
            status, cells = np.zeros(self.cells, np.uint8), np.zeros(d.CELLS, np.int64)
            status[among], cells[[d.TABLES, d.STEP, d.OTHER]] = (
                d.EXPAND,
                (tables, step, status.ctypes.data),
            )
            parallel.in_background(partial(routine.call, cells.ctypes.data, 0, 0, 0))
            if (status & d.HAS_FAULT).any():
                return True
        return False
