"""The explored states of a model, and its matrices at each step. Threads may share them."""

import threading
from bisect import bisect_right
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import cached_property

import numpy as np

from mdpc import ir, progress
from mdpc.codegen import NativeModel
from mdpc.ir.visit import reads_step
from mdpc.matrices import BoolArray, FloatArray, IndexArray, Int64Array, Matrices
from mdpc.model import memory, state_index
from mdpc.model.expansion import BLOCK_SIZE
from mdpc.model.explorer import Explorer, bytes_needed
from mdpc.model.runtime_errors import describe_path, path_of_length, shortest_path


def is_time_dependent(spec: ir.Spec) -> bool:
    """Whether the matrices differ from step to step."""
    if spec.objective.horizon is None:
        return False
    if spec.table and spec.table.periods > 1:
        return True
    parts = *spec.actions, *spec.after, *spec.terminals, *(spec.table.varying if spec.table else ())
    parts += tuple(part for each in spec.amounts for part in (*each.terminals, *each.varying))
    return any(map(reads_step, parts))


def grid_slots(native: NativeModel) -> list[int]:
    """Those in which each step's states take all values, reachable or not."""
    names = native.spec.start.variables if isinstance(native.spec.start, ir.GridStart) else ()
    return [slot for name in names for slot in native.layout.slots[name]]


class Stationary:
    """A model that does not read `step`. Under a horizon it is explored only to that depth."""

    def __init__(self, explorer: Explorer) -> None:
        self._native = explorer.native
        self._spec, self._layout = explorer.native.spec, explorer.native.layout
        horizon = self._spec.objective.horizon
        self._layer_ends = np.zeros(0 if horizon is None else horizon + 1, np.int64)

        def way_to(so_far: Matrices, state: int) -> str:
            self._index, self._matrices = explorer.index, so_far
            return self.way_to(state, 0)

        self._matrices = explorer.search(way_to, self._layer_ends)
        self._index = explorer.index

    @property
    def states(self) -> Int64Array:
        return self._index.keys[: self._index.size[0]]

    def find(self, states: Int64Array) -> IndexArray:
        return state_index.find_all(self._index, states)

    def set_durations(self, durations: FloatArray) -> None:
        self._matrices = replace(self._matrices, durations=durations)

    def way_to(self, state: int, step: int) -> str:
        path = shortest_path(self._matrices, state)
        return describe_path(path, self._spec, self._layout, self.states)

    def matrices(self, step: int) -> Matrices:
        return self._matrices

    def block(self, stop: int) -> tuple[int, Matrices]:
        return stop - 1, self._matrices

    def blocks(self) -> Iterator[Matrices]:
        yield self._matrices

    def extent(self, step: int) -> int:
        return int(self._layer_ends[step]) or self._matrices.n_states

    def present(self, step: int) -> BoolArray:
        flags = np.zeros(self._matrices.n_states, bool)
        flags[: self.extent(step) if self._is_cut else None] = True
        return flags

    @cached_property
    def _is_cut(self) -> bool:
        """Whether the horizon kept some states from being expanded."""
        return not ((np.diff(self._matrices.first_row) > 0) | self._matrices.terminal).all()

    def final_values(self) -> FloatArray:
        last = len(self._layer_ends) - 1
        explorer = Explorer(self._native, None, self._index)
        present = self.present(last)[None]
        return explorer.expand_steps(lambda _, s: self.way_to(s, last), last, present).worth

    def reached(self, step: int) -> BoolArray:
        """The states in which an episode can be after exactly that many steps."""
        matrices = self._matrices
        flags, entries = matrices.start > 0, np.diff(matrices.indptr[matrices.first_row])
        for _ in range(min(step, matrices.n_states)):  # any longer path has a loop, and can go on
            following = np.zeros_like(flags)
            following[matrices.indices[np.repeat(flags, entries)]] = True
            if np.array_equal(following, flags):
                break
            flags = following
        return flags


class TimeDependent:
    """A model that reads `step`.

    A forward pass finds the states of each step. The matrices are then built again when they are
    asked for, and only the latest are kept. Small steps are built many at a time, as a block. So
    memory grows by one bit for each state and step, and not at all once the sets of states repeat.
    """

    def __init__(self, explorer: Explorer, starts: IndexArray) -> None:
        self._explorer, self._lock = explorer, threading.RLock()
        spec = explorer.native.spec
        self._horizon, self._is_table = spec.objective.horizon or 0, spec.table is not None
        self._grid_slots = grid_slots(explorer.native)
        self._step_size = 0  # the most rows and entries of any step
        # For each block of the forward pass: its first step, and a row of bits for each step.
        self._firsts: list[int] = []
        self._present: list[np.ndarray] = []
        self._distinct: dict[tuple[int, bytes], np.ndarray] = {}
        # The steps that were built last, and the one of them that was asked for last.
        self._latest_block: tuple[range, Matrices] | None = None
        self._latest_step: tuple[int, Matrices] | None = None
        self._kept: list[tuple[range, Matrices]] = []
        step, reached = 0, starts
        while step <= self._horizon:
            if self._grid_slots:
                reached = self._with_whole_grid(reached)
            step, reached = self._explore_block(step, reached)
            progress.report("Exploring steps", step, self._horizon + 1)

    def _with_whole_grid(self, reached: IndexArray) -> IndexArray:
        explorer, layout = self._explorer, self._explorer.native.layout
        positions = layout.positions(self.states[np.bincount(reached).nonzero()])
        positions[:, self._grid_slots] = 0
        states = np.unique(layout.join(positions), axis=0)
        for field in (layout.fields[slot] for slot in self._grid_slots):
            points = np.tile(np.arange(field.size) << field.shift, len(states))
            states = np.repeat(states, field.size, axis=0)
            states[:, field.word] |= points
        if state_index.room(explorer.index) < len(states):
            explorer.index = state_index.grown(explorer.index, len(self.states) + 2 * len(states))
        state_index.add_all(explorer.index, states)
        return self.find(states)

    def _explore_block(self, first: int, reached: IndexArray) -> tuple[int, IndexArray]:
        """From the states of step `first`, goes on to a later step and the states of that."""
        known = len(self.states)
        width = known if self._is_table else known + min(known, 1024)  # with room for new states
        present = np.full(
            (min(self._block_steps, self._horizon + 1 - first), width), self._is_table
        )
        present[0, reached] = True

        def way_to(so_far: Matrices, place: int) -> str | None:
            steps, state = divmod(place, width)
            self._remember(first, present[: steps + 1], so_far)
            return self.way_to(state, first + steps)

        block = self._explorer.expand_steps(way_to, first, present, len(present) * self._step_size)
        steps = block.n_states // width
        self._remember(first, present[:steps], block)
        return first + steps, block.indices[block.indptr[block.first_row[-1 - width]] :]

    def _remember(self, first: int, present: BoolArray, block: Matrices) -> None:
        rows = block.first_row[:: present.shape[1]]
        sizes = np.diff(rows) + np.diff(block.indptr[rows])
        self._step_size = max(self._step_size, int(sizes.max()))
        bits = np.packbits(present, axis=1)
        key = len(bits), bits.tobytes()
        self._firsts.append(first)
        shared = np.frombuffer(key[1], np.uint8).reshape(bits.shape)
        self._present.append(self._distinct.setdefault(key, shared))

    @property
    def _block_steps(self) -> int:
        if self._grid_slots:  # within a block, a step has only the successors of the last
            return 1
        return max(1, BLOCK_SIZE // (len(self.states) + self._step_size))

    @property
    def states(self) -> Int64Array:
        index = self._explorer.index
        return index.keys[: index.size[0]]

    def find(self, states: Int64Array) -> IndexArray:
        return state_index.find_all(self._explorer.index, states)

    def way_to(self, state: int, step: int) -> str | None:
        if self._is_table or self._grid_slots:
            return None
        native, path = self._explorer.native, path_of_length(self.matrices, state, step)
        return describe_path(path, native.spec, native.layout, self.states)

    def present(self, step: int) -> BoolArray:
        block = bisect_right(self._firsts, step) - 1
        bits = self._present[block][step - self._firsts[block]]
        return np.unpackbits(bits, count=len(self.states)).view(bool)

    reached = present

    def extent(self, step: int) -> int:
        return len(self.states)

    def final_values(self) -> FloatArray:
        return self.matrices(self._horizon).worth

    def matrices(self, step: int) -> Matrices:
        with self._lock:
            if not self._latest_step or self._latest_step[0] != step:
                steps, block = self.block_at(step)
                self._latest_step = step, _one_step(block, step - steps.start)
            return self._latest_step[1]

    def block(self, stop: int) -> tuple[int, Matrices]:
        wanted, kept = self._steps_before(stop), self._kept_block(stop - 1)
        steps, block = kept if kept and kept[0] == wanted else self._build(wanted)
        return steps.start, block

    def _steps_before(self, stop: int) -> range:
        return range(max(0, stop - self._block_steps), stop)

    @contextmanager
    def keeping_blocks(self) -> Iterator[None]:
        """Meanwhile the matrices of all steps are kept, if they fit with room to spare."""
        size = bytes_needed(0, len(self.states), 0, self._step_size) * self._horizon
        if size < memory.spare_memory():
            stops = reversed(range(self._horizon, 0, -self._block_steps))
            self._kept = [self._build(self._steps_before(stop)) for stop in stops]
        try:
            yield
        finally:
            self._kept = []

    def _kept_block(self, step: int) -> tuple[range, Matrices] | None:
        kept = self._kept
        place = bisect_right(kept, step, key=lambda each: each[0].stop)
        return kept[place] if place < len(kept) else None

    def blocks(self) -> Iterator[Matrices]:
        """The decisions of all steps, in order."""
        for first in range(0, self._horizon, self._block_steps):
            yield self._build(range(first, min(first + self._block_steps, self._horizon)))[1]

    def block_at(self, step: int) -> tuple[range, Matrices]:
        """A block that holds `step`. For a caller that goes step by step, it looks ahead."""
        latest, wanted = self._latest_block, range(step, step + 1)
        if kept := self._kept_block(step):
            return kept
        if latest and step in latest[0]:
            return latest
        if latest and step == latest[0].stop < self._horizon:
            wanted = range(step, min(step + self._block_steps, self._horizon))
        elif latest and step == latest[0].start - 1:
            wanted = range(max(0, step + 1 - self._block_steps), step + 1)
        return self._build(wanted)

    def _build(self, steps: range) -> tuple[range, Matrices]:
        with self._lock:
            if not self._latest_block or self._latest_block[0] != steps:
                present = np.full((len(steps), len(self.states)), self._is_table)
                present[0] = self.present(steps.start)
                size = len(steps) * self._step_size
                # The forward pass has met every fault that there is, so no path is needed.
                block = self._explorer.expand_steps(lambda *_: None, steps.start, present, size)
                self._latest_block = steps, block
            return self._latest_block


def _one_step(block: Matrices, k: int) -> Matrices:
    """The matrices of a block's step k."""
    n = len(block.start)
    if block.n_states == n:
        return block
    states = slice(k * n, (k + 1) * n)
    first_row = block.first_row[states.start : states.stop + 1]
    rows = slice(first_row[0], first_row[-1])
    indptr = block.indptr[rows.start : rows.stop + 1]
    entries = slice(indptr[0], indptr[-1])
    return replace(
        block,
        first_row=first_row - first_row[0],
        indptr=indptr - indptr[0],
        indices=block.indices[entries],
        data=block.data[entries],
        R=block.R[rows],
        ends=block.ends[rows],
        a_indices=block.a_indices[rows],
        terminal=block.terminal[states],
        worth=block.worth[states],
    )
