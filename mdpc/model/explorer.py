"""Builds a model's sparse matrices, by a breadth-first search from its start states.

The kernels of `expansion` write the CSR arrays directly. They return to `Explorer` whenever an
array is full, a fault occurs or their budget of work is spent.
"""

import time
from collections.abc import Callable
from functools import cached_property, partial
from operator import is_
from typing import Any

import numpy as np

from mdpc import progress
from mdpc.codegen import NativeModel
from mdpc.codegen.abi import Workspace
from mdpc.diagnostics import Diagnostic, TooLarge
from mdpc.ir import Spec, Variable
from mdpc.jit import PreboundArg, budgets, runner
from mdpc.matrices import (
    MOST_INT32,
    BoolArray,
    FloatArray,
    IndexArray,
    Int64Array,
    Matrices,
    index_type,
)
from mdpc.model import memory, speculation, state_index
from mdpc.model.expansion import (
    DTYPES,
    ENTRIES,
    FAULTED,
    FINISHED,
    FULL,
    LAYER,
    LAYER_END,
    NEXT_OUTCOMES,
    NEXT_WORK,
    ROWS,
    STATES,
    WORK,
    Arrays,
    Routines,
    expand_states,
    lengths_for,
)
from mdpc.model.runtime_errors import explain_fault
from mdpc.model.state_index import StateIndex

_SLICE_SECONDS = 0.015  # between slices, optimised code and more threads are taken up
_FIRST_ENTRIES = 16384


# Describes the path to a faulty state, given the matrices so far and the state's place in them.
WayTo = Callable[[Matrices, int], str | None]
# Is shown the states and the successors so far, the number of start states, and the workspace.
Watch = Callable[[Int64Array, IndexArray, int, Workspace], None]


class PastMaxStates(TooLarge):
    """The model has more states than the caller allows, however its transitions are kept."""


class Explorer:
    """Numbers the states of one model, and builds matrices over them. It serves one caller."""

    growth = 32  # memory that is never written is free, so a large factor only saves copying
    watch: Watch | None = None  # may end the exploration by raising

    def __init__(
        self, native: NativeModel, max_states: int | None, index: StateIndex | None = None
    ) -> None:
        self.native, self._max_states = native, max_states
        self.index = index or state_index.new_index(native.layout.words, native.layout.bits)
        self._options, self._expand = native.available_actions, native.expand
        self._workspace = native.workspace(enumerating=True, memoising=True)
        self._spare: list[Workspace] = []  # for the other threads
        self._bound: tuple[tuple[Any, ...], Any, Any] | None = None
        self._cursor = np.zeros(NEXT_WORK + 1, np.int64)
        self._start: tuple[IndexArray, FloatArray] = np.zeros(0, np.int32), np.zeros(0)

    @cached_property
    def _free_memory(self) -> int:
        return memory.free_memory()

    def add_starts(self, find: Callable[[int], tuple[Int64Array, FloatArray]]) -> IndexArray:
        """Numbers the start states, or all states of a table, and returns the former's numbers.

        `find(limit)` gives at most that many start states, and their probabilities.
        """
        table, each = self.native.spec.table, bytes_needed(self.native.layout.words, 1, 1, 1)
        starts, probabilities = find(few := memory.ALWAYS_FITS // each)
        if len(starts) == few:
            most = min(self._free_memory // each, self._max_states or MOST_INT32)
            starts, probabilities = find(most + 1)
        first = np.arange(len(table.valuations))[:, None] if table else starts
        if self.watch:
            self.watch(first, np.zeros(0, np.int32), len(first), self._workspace)
        self._check_size(len(first), len(first), len(first))
        self.index = state_index.grown(self.index, len(first) + 1024, first)
        numbers = starts[:, 0] if table else np.arange(len(starts))
        self._start = numbers.astype(np.int32), probabilities
        return self._start[0]

    def search(self, way_to: WayTo, layer_ends: Int64Array) -> Matrices:
        """The rows of all states that can be reached.

        Unless `layer_ends` is empty, each state is expanded at the first step at which it can be
        reached, and `layer_ends[k]` is set to the number of states within k steps of the start.
        """
        return self._build(way_to, 0, np.zeros((0, 0), bool), layer_ends, 0)

    def expand_steps(
        self, way_to: WayTo, first: int, present: BoolArray, size: int = 0
    ) -> Matrices:
        """The rows of consecutive steps from `first` on, laid out as in `Stages.block`.

        `present[k]` marks the states of step first + k. Each step marks its successors in the next.
        The block ends early once it outgrows BLOCK_SIZE, or its states the width of `present`.
        `size` is the expected number of rows and entries.
        """
        return self._build(way_to, first, present, np.zeros(0, np.int64), size)

    def _build(
        self, way_to: WayTo, step: int, present: BoolArray, layer_ends: Int64Array, size: int
    ) -> Matrices:
        cursor, space = self._cursor, self._workspace
        first_budget = min(int(cursor[WORK]) + 256, 1 << 22)  # one block is much like the last
        lengths = lengths_for(
            present.size or len(self.index.keys),
            size or _FIRST_ENTRIES // 4,
            size or _FIRST_ENTRIES,
        )
        out = Arrays(*map(np.zeros, lengths, DTYPES))
        cursor[:] = 0
        cursor[LAYER], space.cells[-1] = -1, step
        if not present.size and not len(layer_ends):
            cursor[LAYER_END] = -1
        for share in budgets(first_budget, _SLICE_SECONDS):
            status = self._advance(out, present, layer_ends, share + int(cursor[NEXT_WORK]))
            states = int(self.index.size[0])
            if self.watch:
                successors = out.indices[: cursor[ENTRIES]]
                self.watch(self.index.keys, successors, len(self._start[0]), space)
            self._check_size(states, int(cursor[ROWS]), int(cursor[ENTRIES]))
            if status == FINISHED:
                break
            if status == FAULTED and not space.grow():
                so_far = self._matrices(out, present.size or states)
                way = partial(way_to, so_far, int(cursor[STATES]))
                raise explain_fault(self.native, space, way)
            if status == FULL:
                out = self._grown(out, present.size)
            if not present.size:
                progress.report("Exploring states", int(cursor[STATES]))
        return self._matrices(out, int(cursor[STATES]))

    def _advance(self, out: Arrays, present: BoolArray, layer_ends: Int64Array, budget: int) -> int:
        """Does about `budget` work, on as many threads as it can keep busy."""
        cursor, began = self._cursor, time.thread_time()
        search = out, cursor, present, layer_ends, int(cursor[WORK]) + budget
        size, threads = speculation.plan(self.index, cursor, present, budget)
        status = None
        if threads > 1:
            spaces = [self._workspace, *self._more_workspaces(threads - 1)]
            members = [partial(self._routines, space) for space in spaces]
            status = speculation.expand_together(members, size, self.index, *search)
            for space in spaces[1:]:
                self._workspace.coverage |= space.coverage
        if status is None:
            (routines, index), threads = self._bound_arguments(), 1
            status = runner(expand_states, budget)(routines, index, *search, -1)
        seconds = (time.thread_time() - began) * threads
        self._options.ran_for(seconds)
        self._expand.ran_for(seconds)
        return status

    def _routines(self, space: Workspace) -> Routines:
        return Routines.of(self._options.call, self._expand.call, space)

    def _more_workspaces(self, count: int) -> list[Workspace]:
        while len(self._spare) < count:
            self._spare.append(self.native.workspace(enumerating=True, memoising=True))
        for space in self._spare:
            space.follow(self._workspace)
        return self._spare[:count]

    def _bound_arguments(self) -> tuple[Any, Any]:
        """The routines and the index, which are translated again only when they have changed."""
        parts = self._options.call, self._expand.call, self._workspace.outcomes, self.index
        if not self._bound or not all(map(is_, parts, self._bound[0])):
            routines = self._routines(self._workspace)
            self._bound = parts, PreboundArg(routines), PreboundArg(self.index)
        return self._bound[1:]

    def _check_size(self, states: int, rows: int, entries: int) -> None:
        if self._max_states is not None and states > self._max_states:
            limit = f"for the limit of {self._max_states:,} states"
            raise PastMaxStates(*self._too_large(limit, states).diagnostics)
        needed = bytes_needed(self.native.layout.words, states, rows, entries)
        memory.require_share(needed)
        if needed > memory.ALWAYS_FITS and needed > (free := self._free_memory):
            raise self._too_large(f"for the {free / 1e9:.1f} GB of free memory", states)

    def _too_large(self, limit: str, states: int) -> TooLarge:
        return too_large(self.native.spec, limit, states, int(self._cursor[ENTRIES]))

    def _grown(self, out: Arrays, places: int) -> Arrays:
        """Arrays with room for the next row, and for `places` states or else all of the index."""
        rows, entries, more = self._cursor[[ROWS, ENTRIES, NEXT_OUTCOMES]].tolist()
        known = int(self.index.size[0])
        if max(2 * (known + more), rows + 1) > MOST_INT32:
            raise self._too_large("for 32-bit indices", known)
        keys = self.index.keys
        states = self._capacity(len(keys), known + more, 4, keys[0].nbytes + 56)
        rows = self._capacity(len(out.R), rows + 1, self.growth, 24)
        entries = self._capacity(len(out.data), entries + more, self.growth, 12)
        try:
            out = out._replace(indptr=out.indptr.astype(index_type(entries), copy=False))
            if states > len(keys):
                self.index = state_index.grown(self.index, states)
            return Arrays(*map(_extended, out, lengths_for(places or states, rows, entries)))
        except MemoryError:
            raise self._too_large("for the free memory", known) from None

    def _capacity(self, current: int, wanted: int, factor: int, bytes_each: int) -> int:
        if wanted <= current:
            return current
        size = wanted * factor
        if size * bytes_each > memory.ALWAYS_FITS:  # under `ulimit -v`, unwritten memory counts too
            size = min(size, max(self._free_memory // 5 // bytes_each, wanted * 3 // 2))
        return min(size, MOST_INT32) if index_type(wanted) is np.int32 else size

    def _matrices(self, out: Arrays, places: int) -> Matrices:
        done, rows, entries = self._cursor[: ENTRIES + 1].tolist()
        out.first_row[done + 1 : places + 1] = rows
        for array, length in zip(
            out._asdict().values(), lengths_for(places, rows, entries), strict=True
        ):
            array.resize(length, refcheck=False)  # frees the rest, without a copy
        start = np.zeros(self.index.size[0])
        start[self._start[0]] = self._start[1]
        return Matrices(**out._asdict(), start=start, minimise=self.native.spec.objective.minimise)


def _extended(array: np.ndarray, length: int) -> np.ndarray:
    if length == len(array):
        return array
    larger = np.zeros(length, array.dtype)
    if array.any():
        larger[: len(array)] = array
    return larger


def bytes_needed(words: int, states: int, rows: int, entries: int) -> int:
    """For the matrices, and about as much again for solving them."""
    return (16 * words + 120) * states + 40 * rows + 20 * entries


def too_large(spec: Spec, limit: str, states: int, entries: int) -> TooLarge:
    """The error for a model that is past `limit`. It names the variables with the most values."""

    def count(variable: Variable) -> int:
        return variable.domain.size ** min(variable.length or 1, 64)

    def describe(variable: Variable) -> str:
        power = "" if variable.length is None else f" ** {variable.length}"
        return f"{variable.name} ({variable.domain.size:,}{power} values)"

    widest = sorted(spec.variables, key=count, reverse=True)[:3]
    notes = (
        f"stopped at {states:,} states and {entries:,} transitions",
        f"the largest ranges: {', '.join(map(describe, widest)) or 'none'}",
    )
    hint = "narrow those ranges; `mdpc simulate` and `mdpc learn` work at any size"
    span = widest[0].span if widest else spec.span
    return TooLarge(Diagnostic("error", f"the model is too large {limit}", span, hint, notes))
