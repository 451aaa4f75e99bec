"""Native loops over the states and actions of a block, which store nothing for each pair.

For each pair they compute the guard, the expected reward and the post-decision state, and read the
array that the stages have left. A node that depends on few inputs is tabulated beforehand.
"""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial, reduce
from itertools import chain
from typing import Literal, NamedTuple

import numpy as np

from mdpc import limits
from mdpc.codegen.tiering import Compiled
from mdpc.factored.contraction import LANES, Routine
from mdpc.factored.dataflow import Graph, Node, Value, evaluate, grid_of, points_in
from mdpc.factored.expectation import Term
from mdpc.factored.nest import (
    BYTE,
    FLAG,
    INT,
    POINTER,
    REAL,
    SHORT,
    Adjacent,
    Nest,
    Register,
    constant,
)
from mdpc.matrices import FloatArray

# The cells that a routine is given. OTHER is an array by state, whose meaning depends on the mode.
(
    TABLES, ARRAY, VALUES, ACTIONS, OTHER, STEP, ACTION_COUNT, IS_FIRST, IS_CAPPED, DISCOUNT, PAID,
    LEAST, GREATEST, CANCELLED, CELLS,
) = range(15)  # fmt: skip

# best    VALUES and ACTIONS get the greatest Q-value, at most OTHER, and the first action with it.
# follow  VALUES gets the Q-value of the action in ACTIONS, or NaN if that is not available.
# mean    VALUES adds up the Q-values, and ACTIONS counts them.
# list    The row OTHER of VALUES, unless that is -1, gets the Q-value of each available action.
# reach   From each state whose OTHER is EXPAND, marks ARRAY and notes what the state has.
Mode = Literal["best", "follow", "mean", "list", "reach"]
EXPAND, HAS_ACTION, HAS_FAULT = 1, 2, 4
NO_ACTION = 2**31 - 1

TABULATED = 1 << 15  # the most entries of a node's table
_TABULATED_CALL = 1 << 20

_ARITHMETIC = {"add": "fadd", "sub": "fsub", "mul": "fmul", "div": "fdiv"}
_COMPARISONS = {"<": "fcmp olt", "<=": "fcmp ole", "==": "fcmp oeq"}
_INTRINSICS = {"abs": "fabs", "floor": "floor", "ceil": "ceil", "round": "rint", "sqrt": "sqrt"}

Index = list[tuple[Value, int]]  # values that count from 0, each with its stride


class Pair(NamedTuple):
    """What is computed for a state and an action."""

    action: Value = 0.0
    available: Value = 0.0
    fault: Value = 0.0
    terms: Sequence[Term] = ()
    successors: Sequence[tuple[Value, Index]] = ()  # weighted places in the array

    @property
    def places(self) -> list[Value]:
        return [value for _, index in self.successors for value, _ in index]

    @property
    def values(self) -> list[Value]:
        weights = (weight for weight, _ in self.successors)
        return [
            self.action,
            self.available,
            self.fault,
            *chain(*self.terms),
            *weights,
            *self.places,
        ]

    def given(self, graph: Graph, known: Mapping[Node, Value]) -> "Pair":
        new = dict(zip(self.values, graph.substituted(self.values, known), strict=True))
        terms = [Term(new[value], new[magnitude]) for value, magnitude in self.terms]
        successors = [(new[w], [(new[v], s) for v, s in at]) for w, at in self.successors if new[w]]
        return Pair(new[self.action], new[self.available], new[self.fault], terms, successors)


@dataclass(eq=False)
class Decisions:
    """The pairs of one declaration of actions."""

    step: Node
    slots: list[Node]
    parameters: list[Node]
    first: int  # action
    pair: Pair
    outer: Sequence[Node] = ()
    vector: Node | None = None  # the input that runs along the lanes
    array_size: int = 1
    unrolled: Sequence[Pair] = ()  # the rounds of the loop over actions, if that is written out
    _tables: dict[Node, tuple[FloatArray, list[Node]]] = field(default_factory=dict)
    _routines: dict[Mode, tuple[Compiled, np.ndarray, list]] = field(default_factory=dict)

    def routine(self, mode: Mode) -> tuple[Compiled, int]:
        """The code, and the address for its cell TABLES."""
        if mode not in self._routines:
            writer = _Writer(self, self.vector if mode in ("best", "reach") else None)
            getattr(writer, mode)()
            addresses = np.array([array.ctypes.data for array in writer.arrays], np.int64)
            compiled = Compiled(str(writer.nest), Routine, optimise=True)
            self._routines[mode] = compiled, addresses, writer.arrays
        return self._routines[mode][0], self._routines[mode][1].ctypes.data

    def _inputs(self, node: Node) -> list[Node]:
        return [n for n in (self.step, *self.slots, *self.parameters) if n.reads & node.reads]

    def is_tabulated(self, node: Node) -> bool:
        most = _TABULATED_CALL if node.op == "call" else TABULATED
        return node.op != "input" and points_in(self._inputs(node)) <= most

    def table(self, node: Node) -> tuple[FloatArray, list[Node]]:
        """The node's values, and the inputs that they are by."""
        if node not in self._tables:
            inputs = sorted(self._inputs(node), key=lambda each: each is self.vector)
            (values,) = evaluate([node], grid_of(inputs))
            shape = [each.size for each in inputs]
            self._tables[node] = np.broadcast_to(values, shape).astype(float, order="C"), inputs
        return self._tables[node]


def lanes_for(node: Node | None) -> int:
    return min(LANES, 1 << node.size.bit_length() - 1) if node else 1


def strides_of(sizes: Iterable[int]) -> list[int]:
    sizes = list(sizes)
    return [math.prod(sizes[k + 1 :]) for k in range(len(sizes))]


def _row_major(nodes: list[Node]) -> Index:
    return list(zip(nodes, strides_of(node.size for node in nodes), strict=True))


class _Writer:
    def __init__(self, own: Decisions, vector: Node | None) -> None:
        self._own, self._vector = own, vector
        self.nest = nest = Nest(lanes_for(vector))
        self.arrays: list[np.ndarray] = []
        self._scaled: dict[tuple[Node, int], Register] = {}
        self._registers: dict[Node, Register] = {}
        # Each input's position; that of the first lane, if it runs along the lanes.
        self._positions: dict[Value, Register] = {own.step: self._cell(STEP)}
        self._decode(nest.block, own.outer)
        self._loop_over(sorted(own.slots, key=lambda slot: slot is vector))
        self._level = nest.depth  # that of one state

    def _cell(self, cell: int, kind: str = INT) -> Register:
        return self.nest.load(kind, self.nest.at(self.nest.cells, INT, cell))

    def _decode(self, number: Register, inputs: Sequence[Node]) -> None:
        for node, stride in zip(inputs, strides_of(n.size for n in inputs), strict=True):
            self._positions[node] = self.nest("urem", self.nest("udiv", number, stride), node.size)

    def _loop_over(self, inputs: list[Node]) -> None:
        nest = self.nest
        for node in (node for node in inputs if node not in self._positions):
            if node is self._vector:  # the last round overlaps the one before
                first, last = nest.loop(node.size, nest.lanes), node.size - nest.lanes
                self._positions[node] = nest("select", nest("icmp slt", first, last), first, last)
            else:
                self._positions[node] = nest.loop(node.size) if node.size > 1 else constant(0)

    def _sum(self, name: str, registers: list[Register]) -> Register:
        """In such an order that as much as possible is added in the outer loops."""
        ordered = sorted(registers, key=lambda register: (register.level, register.is_vector))
        return reduce(lambda a, b: self.nest(name, a, b), ordered)

    def _address(
        self, base: Register, kind: str, index: Index, size: int
    ) -> tuple[Register, Adjacent]:
        """Unless the lanes lie side by side, they have an address each, or all the same one."""
        nest, inputs, tabulated, computed, along = self.nest, [constant(0)], [], [], 0
        last = size - 1  # that the nodes which are no inputs can add
        for value, stride in index:
            if not isinstance(value, Node):
                inputs.append(constant(int(value) * stride))
                last -= int(value) * stride
            elif value in self._positions:
                inputs.append(nest("mul", self._positions[value], stride))
                along += stride * (value is self._vector)
                last -= int(value.high) * stride
            elif self._own.is_tabulated(value):
                tabulated.append(self._offset(value, stride))
            else:
                computed.append(nest("fmul", self.real(value), float(stride)))
        address = nest.at(base, kind, self._sum("add", inputs))
        if computed:
            tabulated.append(nest.truncated(self._sum("fadd", computed)))
        if tabulated:
            # The bounds of the nodes make this clamp idle, but memory must not depend on that.
            offset, most = self._sum("add", tabulated), Register(str(last), SHORT)
            offset = nest("select", nest("icmp ult", offset, most), offset, most)
            if offset.is_vector:
                offset = nest("add", offset, nest.ramp(SHORT, along)) if along else offset
                # Neighbouring states mostly have neighbouring successors, and a gather is slow.
                return nest.at(address, kind, offset), along <= 1 and nest.are_consecutive(offset)
            address = nest.at(address, kind, offset)
        if along > 1:
            return nest.at(address, kind, nest.ramp(SHORT, along)), False
        return address, along == 1

    def _offset(self, node: Node, stride: int) -> Register:
        if (node, stride) not in self._scaled:
            values, inputs = self._own.table(node)
            offsets = np.nan_to_num(values * stride).clip(0, 2**31 - 1).astype(np.int32)
            self._scaled[node, stride] = self._read(np.asarray(offsets), inputs, SHORT)
        return self._scaled[node, stride]

    def _extreme(self, name: str, value: Register, other: Register) -> Register:
        """NaN gives way to `other`."""
        is_kept = self.nest("fcmp olt" if name == "min" else "fcmp ogt", value, other)
        return self.nest("select", is_kept, value, other)

    def _read(self, array: np.ndarray, places: Iterable[Value], kind: str = REAL) -> Register:
        if not any(array is each for each in self.arrays):
            self.arrays.append(array)
        number = next(k for k, each in enumerate(self.arrays) if each is array)
        base = self.nest.load(POINTER, self.nest.at(self._cell(TABLES, POINTER), INT, number))
        index = list(zip(places, strides_of(array.shape), strict=True))
        return self.nest.load(kind, *self._address(base, kind, index, array.size))

    def real(self, value: Value) -> Register:
        register = self._register(value)
        return self.nest("select", register, 1.0, 0.0) if register.kind == FLAG else register

    def flag(self, value: Value) -> Register:
        if not isinstance(value, Node):
            return constant(bool(value))
        register = self._register(value)
        return register if register.kind == FLAG else self.nest("fcmp one", register, 0.0)

    def _register(self, value: Value) -> Register:
        if not isinstance(value, Node):
            return constant(float(value))
        pending = [value]  # in place of recursion, since a chain of nodes may be long
        while pending:
            if (node := pending[-1]) in self._registers:
                pending.pop()
            elif self._own.is_tabulated(node):
                table = self._own.table(node)
                is_constant = table[0].min() == table[0].max()
                self._registers[node] = (
                    constant(float(table[0].flat[0])) if is_constant else self._read(*table)
                )
            elif missing := [p for p in node.parents if p not in self._registers]:
                pending += missing
            else:
                self._registers[node] = self._computed(node)
        return self._registers[value]

    def _computed(self, node: Node) -> Register:
        nest, op, args = self.nest, node.op, node.args
        match op:
            case "input":
                first = nest.convert("sitofp", self._positions[node], REAL)
                return nest("fadd", first, nest.ramp(REAL)) if node is self._vector else first
            case "lookup":
                return self._read(node.data, args)
            case "and" | "or":
                return nest(op, *map(self.flag, args))
            case "not":
                return nest("xor", self.flag(args[0]), True)
            case "select":
                return nest("select", self.flag(args[0]), *map(self.real, args[1:]))
        reals = [*map(self.real, args)]
        match op:
            case "min" | "max":
                return self._extreme(op, *reals)
            case "call":
                return nest.function("pow" if node.data == "**" else node.data, *reals)
            case "cancel":
                total, magnitude = reals
                noise = nest("fmul", magnitude, limits.CANCELLATION)
                is_noise = nest("fcmp ole", nest.intrinsic("fabs", total), noise)
                if args[1].high == math.inf if isinstance(args[1], Node) else True:
                    is_noise = nest("and", is_noise, nest("fcmp olt", magnitude, math.inf))
                return nest("select", is_noise, 0.0, total)
        if op in _INTRINSICS:
            return nest.intrinsic(_INTRINSICS[op], *reals)
        return nest((_ARITHMETIC | _COMPARISONS)[op], *reals)

    def _state(self, cell: int, kind: str) -> tuple[Register, Adjacent]:
        slots = self._own.slots
        return self._address(self._cell(cell, POINTER), kind, _row_major(slots), points_in(slots))

    def _total(self, values: Iterable[Value]) -> Register:
        return self._sum("fadd", [*map(self.real, values)] or [constant(0.0)])

    def _q_value(self, pair: Pair, otherwise: float) -> Register:
        own, nest, array = self._own, self.nest, self._cell(ARRAY, POINTER)
        q = nest("fmul", self._total(term.value for term in pair.terms), self._cell(PAID, REAL))
        mean = None
        for weight, index in pair.successors:
            later = nest.load(REAL, *self._address(array, REAL, index, own.array_size))
            if mean:
                mean = nest.intrinsic("fmuladd", self.real(weight), later, mean)
            else:
                mean = later if weight == 1 else nest("fmul", self.real(weight), later)
        q = nest.intrinsic("fmuladd", self._cell(DISCOUNT, REAL), mean, q) if mean else q
        return q if pair.available == 1 else nest("select", self.flag(pair.available), q, otherwise)

    def _variable(self, initial: float, level: int) -> Register:
        return self.nest.variable(self.nest.vector(initial) if self._vector else initial, level)

    def _folded(
        self,
        combine: Callable[[Register, Register], Register],
        first: float,
        new: Register,
        level: int,
    ) -> Register:
        """Combines, lane by lane, the values that `new` takes in one round of that level."""
        nest, kept, is_vector = self.nest, self._variable(first, level), bool(self._vector)
        nest.store(combine(new, nest.load(new.kind, kept, is_vector, nest.depth)), kept, nest.depth)
        return nest.load(new.kind, kept, is_vector, ~level)

    def best(self) -> None:
        own, nest, level = self._own, self.nest, self._level
        is_capped = nest("icmp ne", self._cell(IS_CAPPED), 0)
        cap = nest("select", is_capped, nest.load(REAL, *self._state(OTHER, REAL)), math.inf)
        kept = [self._variable(initial, level) for initial in (-math.inf, float(NO_ACTION))]
        if not own.unrolled:
            self._loop_over(own.parameters)
        for pair in own.unrolled or [own.pair]:
            new = self._extreme("min", self._q_value(pair, -math.inf), cap), self.real(pair.action)
            old = [nest.load(REAL, each, bool(self._vector), nest.depth) for each in kept]
            is_better = nest("fcmp ogt", new[0], old[0])
            for address, *both in zip(kept, new, old, strict=True):
                nest.store(nest("select", is_better, *both), address, nest.depth)

        value, action = (nest.load(REAL, each, bool(self._vector), ~level) for each in kept)
        if self._vector in own.parameters:
            lanes, value = value, nest.reduced("fmax", value)
            action = nest.reduced(
                "fmin", nest("select", nest("fcmp oeq", lanes, value), action, math.inf)
            )
        action = nest.convert("fptosi", action, SHORT)
        values, actions = self._state(VALUES, REAL), self._state(ACTIONS, SHORT)
        held, chosen = nest.load(REAL, *values, ~level), nest.load(SHORT, *actions, ~level)
        is_earlier = nest("and", nest("fcmp oeq", value, held), nest("icmp slt", action, chosen))
        # The first block to come to a state overwrites what it had.
        is_first = nest("icmp ne", self._cell(IS_FIRST), 0)
        for node in (node for node in own.outer if node in own.parameters):
            is_first = nest("and", is_first, nest("icmp eq", self._positions[node], 0))
        wins = nest("or", is_first, nest("or", is_earlier, nest("fcmp ogt", value, held)))
        nest.store(nest("select", wins, value, held), values[0], ~level)
        nest.store(nest("select", wins, action, chosen), actions[0], ~level)

    def follow(self) -> None:
        own, nest = self._own, self.nest
        action = nest.convert("sext", nest.load(SHORT, *self._state(ACTIONS, SHORT)), INT)
        number, in_block = nest("sub", action, own.first), dict(self._positions)
        is_own = nest("icmp ult", number, points_in(own.parameters))
        self._decode(number, own.parameters)
        for node in (node for node in own.outer if node in own.parameters):
            is_own = nest("and", is_own, nest("icmp eq", self._positions[node], in_block[node]))
        nest.only_if(is_own)
        for node in own.parameters:
            self._positions[node] = self._positions[node]._replace(level=nest.depth)
        nest.store(self._q_value(own.pair, math.nan), self._state(VALUES, REAL)[0], nest.depth)

    def mean(self) -> None:
        nest, pair = self.nest, self._own.pair
        values, counts = self._state(VALUES, REAL)[0], self._state(ACTIONS, SHORT)[0]
        self._loop_over(self._own.parameters)
        q, one = self._q_value(pair, 0.0), nest.convert("zext", self.flag(pair.available), SHORT)
        for name, amount, address in (("fadd", q, values), ("add", one, counts)):
            before = nest.load(amount.kind, address, level=nest.depth)
            nest.store(nest(name, before, amount), address, nest.depth)

    def list(self) -> None:
        nest, pair = self.nest, self._own.pair
        row = nest.convert("sext", nest.load(SHORT, *self._state(OTHER, SHORT)), INT)
        nest.only_if(nest("icmp sge", row, 0))
        self._loop_over(self._own.parameters)
        action = nest.convert("fptosi", self.real(pair.action), INT)
        place = nest("add", nest("mul", row, self._cell(ACTION_COUNT)), action)
        address = nest.at(self._cell(VALUES, POINTER), REAL, place)
        nest.store(self._q_value(pair, math.nan), address, nest.depth)

    def reach(self) -> None:
        own, nest, pair, place = self._own, self.nest, self._own.pair, self._state(OTHER, BYTE)
        status = nest.load(BYTE, *place, self._level)
        is_due = nest.convert("trunc", status, FLAG)
        nest.only_if(nest.reduced("or", is_due))
        level, ever = nest.depth, partial(self._folded, partial(nest, "or"), False)
        self._loop_over(own.parameters)
        is_taken = nest("and", is_due, self.flag(pair.available))
        fails = nest("and", is_due, self.flag(pair.fault))
        for note, holds in ((HAS_ACTION, is_taken), (HAS_FAULT, fails)):
            has = ever(holds, level)
            has = has if status.is_vector else nest.reduced("or", has)
            status = nest("select", has, nest("or", status, Register(str(note), BYTE)), status)
        nest.store(status, place[0], ~level)

        reward = self._total(term.value for term in pair.terms)
        magnitude = self._total(term.magnitude for term in pair.terms)
        cancelled = nest("fsub", magnitude, nest.intrinsic("fabs", reward))
        for cell, name, neutral, amount in (
            (LEAST, "min", math.inf, reward),
            (GREATEST, "max", -math.inf, reward),
            (CANCELLED, "max", 0.0, cancelled),
        ):
            amount = nest("select", is_taken, amount, neutral)
            found = self._folded(partial(self._extreme, name), neutral, amount, 0)
            found = self._extreme(name, nest.reduced(f"f{name}", found), self._cell(cell, REAL))
            nest.store(found, nest.at(nest.cells, INT, cell), ~0)

        for weight, index in pair.successors:
            mark = self._address(self._cell(ARRAY, POINTER), BYTE, index, own.array_size)
            leads = nest("and", is_taken, nest("fcmp ogt", self.real(weight), 0.0))
            at = max(level, mark[0].level)
            nest.store_where(ever(leads, at), Register("1", BYTE), *mark, ~at)
