"""Lays out the arrays between the stages, and cuts the work into blocks.

Some inputs become outer loops, and a block is one combination of their values. An array that is
indexed by them is then made a block at a time and stays in the cache, so nothing is stored for each
state and action. The blocks follow from the model alone, and each element is summed in one order.
"""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import reduce

import numpy as np

from mdpc.factored import contraction as c
from mdpc.factored.dataflow import Node, points_in
from mdpc.factored.elimination import contraction_cost
from mdpc.factored.tables import Axis, Table
from mdpc.matrices import FloatArray, IndexArray, Int64Array

_CACHED = 3 << 14  # elements of an array that fit in a core's own cache
_WIDE = 64  # carried elements that keep the vector units busy
_WIDEST = 256
_FEWEST_BLOCKS = 32
_COPY_COST = 0.7  # nanoseconds for each element
_GATHER_COST = 0.4

Offsets = dict[Axis, Int64Array]  # where each combination of each axis lies in an array


@dataclass(frozen=True, eq=False)
class Product:
    """One call of `contraction`, from the array before it to an array of `size` elements."""

    size: int
    width: int
    is_copy: bool
    period: int  # the consecutive blocks that share its result, or 0 if it is outside the loops
    indptr: Int64Array
    columns: IndexArray
    data: FloatArray
    by_step: Int64Array  # rows of a row's number, a place in the source and one in the target
    by_block: Int64Array
    outer: Int64Array
    inner: Int64Array

    @property
    def cost(self) -> float:
        length = len(self.data) / (len(self.indptr) - 1)
        return self.size * (_COPY_COST if self.is_copy else contraction_cost(length, self.width))

    def descriptor(self, source: np.ndarray, target: np.ndarray, step: int) -> Int64Array:
        """Arrays of flags make it that of the transpose."""
        if source.dtype == float:
            routine = c.contract(c.COPY if self.is_copy else c.tile_for(self.width))
        else:
            routine = c.spread(1 << min(self.width, 64).bit_length() - 1)
        own = np.empty(c.FIELDS, np.int64)
        own[[c.FUNCTION, c.PERIOD, c.TARGET_SIZE]] = c.address_of(routine), self.period, self.size
        own[[c.OUTER_COUNT, c.INNER_COUNT, c.WIDTH]] = len(self.outer), len(self.inner), self.width
        own[[c.ROW, c.BASE]] = self.by_step[min(step, len(self.by_step) - 1), :2]
        arrays = {
            c.SOURCE: source, c.TARGET: target, c.INDPTR: self.indptr, c.COLUMNS: self.columns,
            c.DATA: self.data, c.BLOCK_OFFSETS: self.by_block, c.OUTER_OFFSETS: self.outer,
            c.INNER_OFFSETS: self.inner,
        }  # fmt: skip
        own[list(arrays)] = [array.ctypes.data for array in arrays.values()]
        return own


def size_of(axes: Iterable[Axis]) -> int:
    return math.prod(axis.size for axis in axes)


def untouched(table: Table) -> list[Axis]:
    """The axes that a stage only carries along."""
    return [axis for axis in table.earlier if axis in table.later and axis not in table.rows]


def outer_loops(
    tables: list[Table], slots: list[Node], parameters: list[Node], step: Node, vector: Node | None
) -> list[Node]:
    """The inputs to loop over, outermost first."""
    arrays = [table.later for table in tables[:1]] + [table.earlier for table in tables]
    chosen: list[Node] = []

    def left(axes: list[Axis]) -> int:
        return size_of(axis for axis in axes if not {*axis.nodes} & {step, *chosen})

    def has(axes: list[Axis], node: Node) -> bool:
        return any(node in axis.nodes for axis in axes)

    def appearance(node: Node) -> int:
        return next((k for k, axes in enumerate(arrays) if has(axes, node)), len(arrays))

    def narrows(node: Node) -> bool:
        carried = (untouched(table) for table in tables)
        return any(has(axes, node) and left(axes) < _WIDE * node.size for axes in carried)

    candidates = [node for node in (*slots, *parameters) if node.size > 1 and node is not vector]
    candidates.sort(key=appearance)
    for node in candidates:
        if any(has(axes, node) and left(axes) > _CACHED for axes in arrays[1:]) and not narrows(
            node
        ):
            chosen.append(node)
    for node in candidates:
        is_short = points_in(chosen) < _FEWEST_BLOCKS and node in slots and node not in chosen
        if is_short and not narrows(node):
            chosen.append(node)
    return [node for node in candidates if node in chosen]


class Schedule:
    """The products that take an array with the `offsets` to one over the post-decision state.

    That one has the `strides`. Its last axis is `last` if that is cheap, or if it is worth a copy
    to spare the gathers of so many `look_ups`.
    """

    def __init__(
        self,
        tables: list[Table],
        offsets: Offsets,
        outer: Sequence[Node] = (),
        step: Node | None = None,
        last: Node | None = None,
        look_ups: int = 0,
    ) -> None:
        self._tables, self._outer, self._step, self._last = tables, outer, step, last
        self._offsets = offsets
        self.products: list[Product] = []
        for k, table in enumerate(tables):
            if self._should_copy(k):
                self._add(_identity(table.later), self._ordered(table.later, k), [], is_copy=True)
            run = self._run(table)
            rest = [axis for axis in self._ordered(table.earlier, k + 1) if axis not in run]
            self._add(table, rest + run, run, is_copy=False)
        if last and self._should_end_with_copy(last, look_ups):
            final = tables[-1].earlier
            self._add(_identity(final), self._ordered(final, len(tables)), [], is_copy=True)
        self.strides = {
            axis.nodes[0]: int(own[1] - own[0])
            for axis, own in self._offsets.items()
            if len(own) > 1 and own[1] != own[0]
        }

    def _inside(self, axes: Iterable[Axis]) -> list[Axis]:
        return [axis for axis in axes if not {*axis.nodes} & {*self._outer, self._step}]

    def _ordered(self, axes: list[Axis], first: int) -> list[Axis]:
        """Those that the stages from `first` on leave alone for longest come last."""

        def rank(axis: Axis) -> tuple[int, bool, list[int]]:
            touching = (
                k for k, t in enumerate(self._tables) if k >= first and axis not in untouched(t)
            )
            numbers = [node.number for node in axis.nodes]
            return next(touching, len(self._tables)), self._last in axis.nodes, numbers

        return sorted(self._inside(axes), key=rank)

    def _run(self, table: Table) -> list[Axis]:
        """The carried axes that lie side by side in the source."""
        run: list[Axis] = []
        carried = [axis for axis in self._inside(untouched(table)) if axis.size > 1]
        while (width := size_of(run)) < _WIDEST:
            fitting = [a for a in carried if (np.diff(self._offsets[a]) == width).all()]
            if not fitting:
                break
            run.insert(0, fitting[0])
        return run

    def _should_copy(self, k: int) -> bool:
        table = self._tables[k]
        run, carried = self._run(table), self._inside(untouched(table))
        best = self._ordered(carried, k)[-1:]
        before, after = size_of(table.later), size_of(table.earlier)
        is_final = bool(best) and all(best[0] in untouched(each) for each in self._tables[k:])
        if is_final and self._last in best[0].nodes and run[-1:] != best:
            return True
        length = len(table.data) / (len(table.indptr) - 1)
        now, then = (contraction_cost(length, min(size_of(a), _WIDE)) for a in (run, carried))
        return before * _COPY_COST < after * (now - then)

    def _should_end_with_copy(self, last: Node, look_ups: int) -> bool:
        size = size_of(a for a in self._tables[-1].earlier if self._step not in a.nodes)
        is_apart = any(last in a.nodes and np.ptp(own[:2]) > 1 for a, own in self._offsets.items())
        return is_apart and size * _COPY_COST < look_ups * _GATHER_COST

    def _add(self, table: Table, order: list[Axis], run: list[Axis], is_copy: bool) -> None:
        source, target, size = self._offsets, {}, 1
        for axis in reversed(order):
            target[axis], size = np.arange(axis.size) * size, size * axis.size
        target |= {a: np.zeros(a.size, np.int64) for a in table.earlier if a not in target}

        def offsets(axes: Iterable[Axis]) -> Int64Array:
            return reduce(_outer_sum, map(of_axis, axes), np.zeros((1, 3), np.int64))

        def of_axis(axis: Axis) -> Int64Array:
            own = np.zeros((axis.size, 3), np.int64)
            own[:, 0], own[:, 2] = table.rows.get(axis, 0), target[axis]
            if axis in table.carried:
                later, places = table.carried[axis]
                own[:, 1] = source[later][places]
            return own

        # Rows that read the same part of the source are neighbours in the loops.
        loops = sorted((a for a in order if a not in run), key=lambda a: a in table.rows)
        if is_copy:  # so that each line of the cache is used up at once, in both arrays
            loops.sort(key=lambda a: -min(np.ptp(source[a][:2]), np.ptp(target[a][:2])))
        total, inner = size_of(loops), list[Axis]()
        while loops and (
            not inner or size_of([*inner, loops[-1]]) <= max(total // 16, 64, total**0.5)
        ):
            if size_of(inner) >= max(total**0.5, 64) and loops[-1] not in table.rows:
                break
            inner.insert(0, loops.pop())
        by_node = {axis.nodes[0]: axis for axis in table.earlier if axis.nodes}
        own = [by_node[node] for node in self._outer if node in by_node]
        by_step = offsets([by_node[self._step]] if self._step in by_node else [])
        by_step[:, 1] += sum(source[axis][0] for axis in run)
        columns = (
            source[table.later[-1]].astype(np.int32)[table.columns]
            if not is_copy
            else table.columns
        )
        period = points_in(self._outer) // size_of(own) if own else 0
        arrays = by_step, offsets(own)[:, :2].copy(), offsets(loops), offsets(inner)
        entries = table.indptr, columns, table.data
        self.products.append(Product(size, size_of(run), is_copy, period, *entries, *arrays))
        self._offsets = target


def _outer_sum(one: Int64Array, other: Int64Array) -> Int64Array:
    return (one[:, None] + other).reshape(-1, 3)


def _identity(axes: list[Axis]) -> Table:
    carried = {axis: (axis, np.arange(axis.size)) for axis in axes}
    return Table(
        axes, axes, {}, carried, np.arange(2), np.zeros(1, np.int32), np.ones(1), 0, (1, 1)
    )
