"""The stages and the loops of one declaration of actions, and the calls that run them."""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from mdpc import parallel
from mdpc.cores import cores
from mdpc.factored import contraction as c
from mdpc.factored import decisions as d
from mdpc.factored.analysis import MOST_CELLS, PAIR_COST, Planned
from mdpc.factored.dataflow import (
    Graph,
    Node,
    Unsupported,
    Value,
    ancestors,
    nodes_among,
    points_in,
)
from mdpc.factored.decisions import Decisions, Mode, Pair, lanes_for, strides_of
from mdpc.factored.elimination import Plan, code_cost
from mdpc.factored.expectation import branches
from mdpc.factored.schedule import Schedule, outer_loops, size_of, untouched
from mdpc.factored.tables import Table, tables_of
from mdpc.factored.tracing import Trace
from mdpc.matrices import FloatArray, IndexArray

_WORTH_A_THREAD = 300_000  # nanoseconds
_LONG_CALL = 50_000_000
_FOLLOW_COST = 5.0  # for each state
_MOST_UNROLLED = 16  # actions
_MOST_COPIES = 16  # of an array of flags, which together take the memory of two arrays of values


class Survey(NamedTuple):
    """Of the expected rewards of some states' actions."""

    least: float = math.inf
    greatest: float = -math.inf
    cancelled: float = 0.0  # the most by which the magnitudes of the terms exceed that of their sum


@dataclass(frozen=True)
class Call:
    mode: Mode
    source: np.ndarray
    step: int
    values: FloatArray | None = None
    actions: IndexArray | None = None
    other: np.ndarray | None = None
    discount: float = 1.0
    paid: float = 1.0


class Family:
    def __init__(self, whole: Trace, planned: Planned) -> None:
        own, transition, graph = planned.plan, planned.transition, whole.graph
        slots, parameters = whole.slots, transition.parameters
        tables, pairs = tables_of(own), points_in([*slots, *parameters])
        planned.expectations.vector = vector = _vector_input(own, tables, slots, parameters)
        terms, fault = planned.rewards_and_fault()
        outer = outer_loops(tables, slots, parameters, whole.step, vector)
        index = list(zip(transition.following, strides_of(s.size for s in slots), strict=True))
        self._products, size = [], points_in(slots)
        if tables:
            offsets = {axis: _offsets(axis.nodes, axis.values, index) for axis in tables[0].later}
            offsets[tables[0].later[-1]] += sum(
                int(v) * s for v, s in index if not isinstance(v, Node)
            )
            along = [node for node in own.post_decision if vector and node.reads & vector.reads]
            last = along[0] if len(along) == 1 else vector
            schedule = Schedule(tables, offsets, outer, whole.step, last, pairs)
            index = [(graph("sub", node, node.low), s) for node, s in schedule.strides.items()]
            self._products, size = schedule.products, schedule.products[-1].size
        if max([size, *(product.size for product in self._products)]) > MOST_CELLS:
            raise Unsupported("an array between its draws is too large")
        places = branches(graph, own, [value for value, _ in index]) if planned.goes_on else []
        weights: dict[tuple[Value, ...], Value] = {}  # outcomes with one successor share a look-up
        for weight, at in places:
            weights[tuple(at)] = graph("add", weights.get(tuple(at), 0.0), weight)
        strides = [stride for _, stride in index]
        successors = [(w, [*zip(at, strides, strict=True)]) for at, w in weights.items() if w != 0]
        shares = zip(parameters, strides_of(each.size for each in parameters), strict=True)
        action = graph.total(
            [float(transition.first), *(graph("mul", p, float(s)) for p, s in shares)]
        )
        pair = Pair(action, transition.available, fault, terms, successors)
        self.pair_cost = PAIR_COST * pairs * max(1, len(successors))
        inner = [each for each in parameters if each not in outer]
        is_worth_code = planned.sweeps * self.pair_cost > code_cost(
            points_in(inner) * len(successors)
        )
        unrolled = _unrolled(graph, pair, inner) if is_worth_code and vector not in inner else []
        self._decisions = Decisions(
            whole.step, slots, parameters, transition.first, pair, outer, vector, size, unrolled
        )
        for node in ancestors(pair.values, self._decisions.is_tabulated):
            if (
                node.op == "call"
                and node.data in ("//", "%")
                and not self._decisions.is_tabulated(node)
            ):
                raise Unsupported(f"it applies `{node.data}` to too many real numbers")
        # Threads share out the state variables of the outer loops, so no two write to one state.
        self.leading = [node for node in outer if node in slots]
        self._units = self._own_units = range(points_in(self.leading))
        by_unit = np.array(self._units).reshape([n.size if n in slots else 1 for n in outer])
        self._unit_of_block = np.broadcast_to(by_unit, [node.size for node in outer]).ravel()
        self._arrays: dict[tuple[object, int, type], np.ndarray] = {}
        self._known: dict[tuple[int, bool, type], tuple[int, np.ndarray]] = {}
        scaling = len(ancestors(transition.payments))  # each node may round a term once
        widths = sum(draw.data.width + 4 for draw in own.inlined)
        self.roundings = sum(table.roundings for table in tables) + planned.expectations.roundings
        self.roundings += len(terms) + scaling + len(places) + widths + 8
        repeats = (points_in(outer) // p.period if p.period else 1 for p in self._products)
        self.stage_cost = sum(p.cost * n for p, n in zip(self._products, repeats, strict=True))

    def keep(self, share: range, among: int) -> None:
        each = len(self._units) // among
        self._own_units = range(share.start * each, share.stop * each)

    def _array(self, k: int, part: int, call: Call) -> np.ndarray:
        """The result of product k. Each thread has its own, if it is made a block at a time."""
        if k < 0:
            return call.source
        product, kind = self._products[k], call.source.dtype.type
        # An array that is used up as soon as it is made takes turns with the next but one.
        takes_turns = product.period <= 1
        key = (k % 2 if takes_turns else k, product.period), part if product.period else 0, kind
        if key not in self._arrays:
            alike = [each for each in self._products if each.period == product.period]
            sharing = alike if takes_turns else [product]
            whole = np.zeros(max(each.size for each in sharing) + 72, kind)
            self._arrays[key] = whole[-whole.ctypes.data % 64 // whole.itemsize :]  # a cache line
        return self._arrays[key]

    def _descriptors(self, call: Call, part: int, in_blocks: bool) -> np.ndarray:
        """In the order of their use. They serve until the next call."""
        places = [k for k, each in enumerate(self._products) if bool(each.period) == in_blocks]
        places = places[:: -1 if call.mode == "reach" else 1]
        key = part, in_blocks, call.source.dtype.type
        if key not in self._known or self._known[key][0] != call.step:
            arrays = ((self._array(k - 1, part, call), self._array(k, part, call)) for k in places)
            own = (
                self._products[k].descriptor(*a, call.step)
                for k, a in zip(places, arrays, strict=True)
            )
            self._known[key] = call.step, np.array([*own], np.int64)
        if 0 in places:
            self._known[key][1][places.index(0), c.SOURCE] = call.source.ctypes.data
        return self._known[key][1]

    def _cells(self, call: Call, part: int) -> np.ndarray:
        cells, array = np.zeros(d.CELLS, np.int64), self._array(len(self._products) - 1, part, call)
        other = call.source if call.other is None else call.other
        given = {d.ARRAY: array, d.VALUES: call.values, d.ACTIONS: call.actions, d.OTHER: other}
        cells[list(given)] = [0 if each is None else each.ctypes.data for each in given.values()]
        cells[d.TABLES], cells[d.STEP] = self._decisions.routine(call.mode)[1], call.step
        cells[d.IS_CAPPED] = call.other is not None
        cells.view(float)[[d.DISCOUNT, d.PAID]] = call.discount, call.paid
        return cells

    def _drive(self, call: Call, cells: np.ndarray, stages: np.ndarray, blocks: np.ndarray) -> None:
        own = np.zeros(c.AFTER_COUNT + 1, np.int64)
        routine = c.address_of(self._decisions.routine(call.mode)[0].call)
        own[[c.BLOCKS, c.FINAL, c.FINAL_CELLS]] = blocks.ctypes.data, routine, cells.ctypes.data
        field = c.AFTER if call.mode == "reach" else c.BEFORE
        own[field : field + 2] = stages.ctypes.data, len(stages)
        c.driver()(own.ctypes.data, 0, 0, len(blocks))

    def backwards(self, call: Call, is_first: bool, action_count: int) -> None:
        whole = (product for product in self._products if not product.period)
        for product, fields in zip(whole, self._descriptors(call, 0, False), strict=True):
            spans = _spans(len(product.outer), product.cost)
            _run_each([partial(c.run, fields, *span) for span in spans], product.cost)
        following = _FOLLOW_COST * len(call.source)
        cost = self.stage_cost + (following if call.mode == "follow" else self.pair_cost)
        given = {d.IS_FIRST: is_first, d.ACTION_COUNT: action_count}
        self._run_blocks(call, given, _spans(len(self._own_units), cost), cost)

    def forwards(self, call: Call, survey: Survey) -> Survey:
        cost, units = self.stage_cost + self.pair_cost, len(self._own_units)
        # Threads may set the same flags. But the first stage that is run in blocks also reads
        # them, so each thread has a copy of that array.
        first = next((k for k, each in enumerate(self._products) if each.period), None)
        spans, copies = list(_spans(units, cost)), []
        if first is not None:
            spans, flags = list(_spans(units, cost, _MOST_COPIES)), self._array(first - 1, 0, call)
            copies = [flags, *np.zeros((len(spans) - 1, len(flags)), bool)]
        own = range(d.LEAST, d.CANCELLED + 1)
        given = dict(zip(own, np.array(survey).view(np.int64), strict=True))
        found = np.array(self._run_blocks(call, given, spans, cost, copies)).view(float)[:, own]
        for flags in copies[1:]:
            copies[0] |= flags
        for fields in self._descriptors(call, 0, False):
            _run_each([partial(c.run, fields, 0, int(fields[c.OUTER_COUNT]))], self.stage_cost)
        return Survey(float(found[:, 0].min()), *found[:, 1:].max(0).tolist())

    def _run_blocks(
        self,
        call: Call,
        given: dict[int, int],
        spans: Iterable[tuple[int, int]],
        cost: float,
        flags: Sequence[np.ndarray] = (),
    ) -> list[np.ndarray]:
        """Each span of units has a thread and cells of its own, and may have its own `flags` for
        its last stage to set. Gives the cells."""
        jobs, found, units = [], [], self._unit_of_block
        for part, span in enumerate(spans):
            first, last = (self._own_units.start + end for end in span)
            blocks = np.flatnonzero((first <= units) & (units < last))
            found.append(cells := self._cells(call, part))
            cells[list(given)] = list(given.values())
            stages = self._descriptors(call, part, True)
            if flags:
                stages[-1, c.SOURCE] = flags[part].ctypes.data
            jobs.append(partial(self._drive, call, cells, stages, blocks))
        _run_each(jobs, cost)
        return found


def _spans(count: int, cost: float, most: int = MOST_CELLS) -> Iterator[tuple[int, int]]:
    """Each element is computed by one thread in one way, so the spans change no result."""
    parts = max(1, min(cores(), most, count, int(cost // _WORTH_A_THREAD)))
    return pairwise(count * part // parts for part in range(parts + 1))


def _run_each(jobs: list, cost: float) -> None:
    if len(jobs) == 1 and cost < _LONG_CALL:
        jobs[0]()
    else:
        parallel.each(jobs, cost >= _LONG_CALL)


def _unrolled(graph: Graph, pair: Pair, parameters: list[Node]) -> list[Pair]:
    """A pair for each of a few actions. Once the action is a constant, most of the computation of
    its successors folds away."""
    computed = (node for node in nodes_among(pair.places) if node.op != "input")
    if points_in(parameters) > _MOST_UNROLLED or not {*ancestors(computed)} & {*parameters}:
        return []
    rounds = np.ndindex(*(each.size for each in parameters))
    return [pair.given(graph, dict(zip(parameters, map(float, at), strict=True))) for at in rounds]


def _offsets(nodes: tuple[Node, ...], values: FloatArray, index: d.Index) -> np.ndarray:
    """Where the combinations of some of the next state's nodes lie among the cells."""
    strides = [sum(stride for value, stride in index if value is node) for node in nodes]
    return np.array(strides, np.int64) @ values.astype(np.int64)


def _vector_input(
    own: Plan, tables: list[Table], slots: list[Node], parameters: list[Node]
) -> Node | None:
    """The input along which the loops over pairs are cheapest to vectorise, in rough cycles."""
    actions = points_in(parameters)
    last = [slot for slot in slots if slot.size > 1][-1:]
    carried = untouched(tables[-1]) if tables else []

    def cost(node: Node | None) -> float:
        if node is None:
            return 5.0
        computed = any(n.reads & node.reads for n in own.post_decision if n is not node)
        can_be_last = (
            [node] == last
            if not tables
            else size_of(carried) == 1 or any(node in a.nodes for a in carried)
        )
        is_gathered = computed or (node in own.post_decision and not can_be_last)
        lanes = lanes_for(node)
        each = math.ceil(node.size / lanes) / node.size * (4 + 1.5 * lanes * is_gathered)
        return each + (15 if node in parameters else 0 if [node] == last else 10) / actions

    return min([None, *(node for node in (*slots, *parameters) if node.size > 1)], key=cost)
