"""The states of a stored model whose matrix no one process is to hold.

The search is the explorer's, so the states, their numbers and the first fault are the same. But
each chunk of rows is dropped once it has been measured. To the rest of mdpc it is a factored
model in which a state's cell is its number.
"""

from collections.abc import Callable, Iterator
from contextlib import suppress
from copy import copy
from functools import cached_property, partial
from itertools import pairwise
from typing import Any

import numpy as np

from mdpc import ir
from mdpc.cluster.shares import Share, StoredShare, rows_of
from mdpc.codegen import NativeModel
from mdpc.diagnostics import Diagnostic, TooLarge
from mdpc.factored import Survey
from mdpc.matrices import BoolArray, FloatArray, IndexArray, Int64Array, Matrices
from mdpc.model import lints, state_index
from mdpc.model.expansion import ENTRIES, ROWS, STATES, Arrays
from mdpc.model.explorer import Explorer
from mdpc.model.factored import Factored
from mdpc.model.queries import Queries
from mdpc.model.runtime_errors import Path, describe_path
from mdpc.model.selection import Selector
from mdpc.solvers.problem import ROUNDOFF

_CHUNK = 1 << 20  # rows and entries
_SENDING = 10  # to send a state's value and get one back takes as long as this many entries


class _Search(Explorer):
    growth = 2

    def __init__(self, native: NativeModel, max_states: int | None, selector: Selector) -> None:
        super().__init__(native, max_states)
        self._selector, self.survey = selector, Survey()
        self.chunks = [(0, 0, 0)]  # the states, rows and entries before each
        self.longest, self.deficit, self.may_terminate = 0, 0.0, False

    def watch(self, *seen: Any) -> None:
        """Until rows are dropped, the selector sees what it would on one machine."""
        if len(self.chunks) == 1 and self._selector.may_factor:
            with suppress(TooLarge):
                self._selector.watch(*seen)

    def _check_size(self, states: int, rows: int, entries: int) -> None:
        super()._check_size(states, 0, 0)

    def _grown(self, out: Arrays, places: int) -> Arrays:
        if self._cursor[ROWS] + self._cursor[ENTRIES] >= _CHUNK:
            self._drop_rows(out)
            if (len(self.chunks) - 1).bit_count() == 1:
                with suppress(TooLarge):  # for one machine
                    self._selector.look(self.index.keys[: self.index.size[0]], 0)
        return super()._grown(out, places)

    def _matrices(self, out: Arrays, places: int) -> Matrices:
        self._drop_rows(out)
        return super()._matrices(out, places)

    def _drop_rows(self, out: Arrays) -> None:
        state, rows, entries = self._cursor[[STATES, ROWS, ENTRIES]].tolist()
        lengths, ends = np.diff(out.indptr[: rows + 1]), out.ends[:rows]
        totals, has_entries = ends.copy(), lengths > 0
        if entries:
            totals[has_entries] += np.add.reduceat(
                out.data[:entries], out.indptr[:rows][has_entries]
            )
        self.longest = max(self.longest, int(lengths.max(initial=0)))
        self.deficit = max(self.deficit, np.abs(totals - 1).max(initial=0))
        self.may_terminate |= bool(ends.any())
        paid = -out.R[:rows] if self.native.spec.objective.minimise else out.R[:rows]
        least, greatest, _ = self.survey
        self.survey = Survey(paid.min(initial=least), paid.max(initial=greatest))
        self.chunks.append((state, self.chunks[-1][1] + rows, self.chunks[-1][2] + entries))
        # The state in hand goes on from the action at which it stopped.
        out.first_row[state] -= rows
        ends[:] = self._cursor[[ROWS, ENTRIES]] = 0


class StoredOperator:
    """The client's side of the operator. A unit is a chunk of the search."""

    def __init__(self, search: _Search, acting: int) -> None:
        """Only the first `acting` states may have rows."""
        self._native, self._index = search.native, search.index
        self.cells, self.may_terminate = int(search.index.size[0]), search.may_terminate
        self.action_count = search.native.spec.action_offsets[-1]
        states, rows, entries = np.array(search.chunks).T
        self._firsts = np.unique(np.minimum(states, acting)).tolist()
        self._largest = int(np.diff(rows + entries).max())  # chunk
        self.units, self.rows, self.entries = len(self._firsts) - 1, int(rows[-1]), int(entries[-1])
        # What a row's sum lacks of 1 acts on the values as further rounding would.
        self.roundings = 2 * search.longest + 8 + int(search.deficit / ROUNDOFF)
        sending = _SENDING * self.cells
        self.work = self.rows + self.entries + sending
        self.backup_cost = self.work / (self.entries * self.cells / max(self.rows, 1) + sending)

    def cells_of(self, units: range) -> slice:
        return slice(self._firsts[units.start], self._firsts[units.stop])

    def recipe(self, units: range) -> Callable[[], Share]:
        size = (len(units) + 1) * self._largest  # memory that is never written is free
        return partial(StoredShare, self._native.spec, self._index.keys[self.cells_of(units)], size)

    def pieces(self, states: np.ndarray) -> Iterator[tuple[np.ndarray, Matrices, IndexArray]]:
        """For each chunk: some places in `states`, their rows, and each column's state."""
        order = np.argsort(states)
        for first, last in pairwise(np.searchsorted(states[order], self._firsts)):
            if len(places := order[first:last]):
                rows, successors = rows_of(self._native, self._index.keys[states[places]])
                yield places, rows, state_index.find_all(self._index, successors)

    def q_values(
        self, later: FloatArray, cells: IndexArray, discount: float, step: int
    ) -> FloatArray:
        q = np.full((len(cells), self.action_count), np.nan)
        for places, rows, columns in self.pieces(cells):
            terms = rows.data * later[columns][rows.indices]
            owners = np.repeat(np.arange(len(rows.R)), np.diff(rows.indptr))
            means = np.bincount(owners, terms, len(rows.R))
            q[places[rows.s_indices], rows.a_indices] = (
                -rows.R if rows.minimise else rows.R
            ) + discount * means
        return q


class Streamed(Factored):
    operator: Any

    def __init__(self, native: NativeModel, max_states: int | None, selector: Selector) -> None:
        """The `selector` may raise `Factor`."""
        self._prepare(native)
        search, horizon = _Search(native, max_states, selector), self._horizon
        self._starts = search.add_starts(Queries(native, lambda *_: None).starts)
        ends = np.zeros(0 if horizon is None else horizon + 1, np.int64)

        def way_to(_: Matrices, state: int) -> str:
            self._index, self.operator = (
                search.index,
                StoredOperator(search, self._acting(ends, state)),
            )
            return self.way_to(state, 0)

        found = search.search(way_to, ends)
        self._index, self.survey = search.index, search.survey
        self.cells = np.arange(found.n_states, dtype=np.int32)
        self.start, self.has_terminals = (
            found.start[: len(self._starts)].copy(),
            bool(found.terminal.any()),
        )
        self._layer_ends, acting = ends[ends > 0], self._acting(ends, found.n_states)
        self._is_cut = not found.terminal[acting:].all()
        self.operator = StoredOperator(search, acting)

    @staticmethod
    def _acting(layer_ends: Int64Array, states: int) -> int:
        """The states that are first reached at the horizon have no rows."""
        is_reached = len(layer_ends) and layer_ends[-1]
        return int(layer_ends[:-1].max(initial=0)) if is_reached else states

    def _packed(self, cells: np.ndarray) -> Int64Array:
        return self._index.keys[cells]

    def _cells_of(self, states: Int64Array) -> Int64Array:
        return state_index.find_all(self._index, states).astype(np.int64)

    def _cell_finder(self) -> Callable[[Int64Array], int]:
        return lambda state: int(self._cells_of(state[None])[0])

    @cached_property
    def states(self) -> Int64Array:
        return self._index.keys[: self._index.size[0]]

    def _expand(self, front: BoolArray, step: int, way: Callable[[Int64Array], str]) -> BoolArray:
        reached = np.zeros(len(self.cells), bool)
        for _, rows, columns in self.operator.pieces(np.flatnonzero(front)):
            reached[columns[rows.indices]] = True
        return reached

    def way_to(self, state: int, step: int) -> str:
        """Builds the earlier rows again, to find the one that first led to each state."""
        parent, action = np.full((2, self._index.size[0]), -1, np.int32)
        for places, rows, columns in self.operator.pieces(np.arange(state)):
            found, entries = np.unique(columns[rows.indices], return_index=True)
            first_rows = rows.indptr.searchsorted(entries[is_new := parent[found] < 0], "right") - 1
            parent[found[is_new]] = places[rows.s_indices[first_rows]]
            action[found[is_new]] = rows.a_indices[first_rows]
        path = [state]
        while path[-1] >= len(self._starts):
            path.append(int(parent[path[-1]]))
        path.reverse()
        way = Path(path, lambda place: int(action[path[place + 1]]))
        return describe_path(way, self._spec, self._layout, self._index.keys)

    def paying(self, spec: ir.Spec) -> "Streamed":
        objective = spec.objective.model_copy(update={"minimise": False})
        native = NativeModel(spec.model_copy(update={"objective": objective}))
        other = Streamed(native, None, Selector(native, False, 1))
        other.operator = self.operator.beside(
            other.operator, other.operator.recipe, copy(other).find
        )
        return other

    def lints(self) -> Iterator[Diagnostic]:
        return iter(lints.of_rules(self._native))
