"""A body as a graph of scalar operations on inputs and draws, and its evaluation in NumPy.

Every value is a float64: an integer below 2 ** 53, a truth value as 0 or 1, or a real. No operation
can fail. Where the body would fault, the graph holds some harmless value, and a separate node says
that it does. Equal operations are one node, so dependence can be read off the edges.
"""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache, reduce
from typing import Any

import numpy as np

from mdpc import limits
from mdpc.diagnostics import Span
from mdpc.language.evaluator import ON_REALS
from mdpc.matrices import FloatArray

EXACT = 2.0**53  # float64 holds every smaller integer
_MOST_NODES = 50_000
_FEW_POINTS = 1 << 15  # at which a node is evaluated to find its range
_MOST_EXPANSIONS = 24


class Unsupported(Exception):
    """The model cannot be factored, for a reason that completes "because ..."."""

    def __init__(self, reason: str, span: Span | None = None) -> None:
        super().__init__(reason)
        self.reason, self.span = reason, span


@dataclass(eq=False, repr=False, slots=True)
class Node:
    op: str
    args: tuple["Value", ...]
    data: Any  # the name of an input or function, a lookup's array, or a draw's distribution
    number: int  # later than those of its arguments
    low: float  # a real has finite bounds only if it cannot be NaN
    high: float
    is_integer: bool
    reads: int  # a bit for each input and draw that it depends on
    draws: int  # those of the draws alone

    @property
    def size(self) -> int:
        return int(self.high - self.low) + 1

    @property
    def parents(self) -> list["Node"]:
        return nodes_among(self.args)

    def __repr__(self) -> str:
        return self.data if self.op == "input" else f"{self.op}{self.number}"

    def __hash__(self) -> int:
        return self.number  # so that sets of nodes have the same order in every run


Value = Node | float


def nodes_among(values: Iterable[Value]) -> list[Node]:
    return [value for value in values if isinstance(value, Node)]


def bounds(value: Value) -> tuple[float, float]:
    return (value.low, value.high) if isinstance(value, Node) else (value, value)


def is_integer(value: Value) -> bool:
    return value.is_integer if isinstance(value, Node) else abs(value) <= EXACT and value % 1 == 0


def is_random(value: Value) -> bool:
    return isinstance(value, Node) and value.draws != 0


def in_order(nodes: Iterable[Node]) -> list[Node]:
    return sorted(set(nodes), key=lambda node: node.number)


def ancestors(
    values: Iterable[Value], stop: Callable[[Node], bool] = lambda _: False
) -> list[Node]:
    """These nodes and all that they read, in order. The search goes no further than a `stop`."""
    found = set(pending := nodes_among(values))
    while pending:
        if not stop(node := pending.pop()):
            new = [parent for parent in node.parents if parent not in found]
            found.update(new)
            pending += new
    return in_order(found)


def points_in(nodes: Iterable[Node]) -> int:
    return math.prod(node.size for node in nodes)


def grid_of(nodes: Sequence[Node]) -> dict[Node, FloatArray]:
    """The values of integer nodes, each along an axis of its own."""
    return dict(zip(nodes, np.ix_(*(n.low + np.arange(n.size) for n in nodes)), strict=True))


def _look_up(array: FloatArray, *indices: Any) -> Any:
    places = tuple(np.asarray(index, np.intp) for index in indices)
    if len(places) == 1:
        return array.take(places[0], mode="clip")
    return array.take(np.ravel_multi_index(places, array.shape, mode="clip"))


def _call(name: str, *arguments: Any) -> Any:
    """By the evaluator of constants, since NumPy's last digit may differ from the model code's."""

    def safely(*numbers: float) -> float:
        try:
            return ON_REALS[name](*numbers)
        except (ArithmeticError, ValueError):
            return math.nan

    function: Any = np.frompyfunc(safely, len(arguments), 1)
    if len(arguments) > 1:
        return np.asarray(function(*arguments), float)
    distinct, places = np.unique(arguments[0], return_inverse=True)
    return function(distinct).astype(float)[places]


def _cancel(total: Any, magnitude: Any) -> Any:
    is_noise = (np.abs(total) <= magnitude * limits.CANCELLATION) & (magnitude < np.inf)
    return np.where(is_noise, 0.0, total)


OPERATIONS: dict[str, Callable[..., Any]] = {
    "add": np.add,
    "sub": np.subtract,
    "mul": np.multiply,
    "div": np.divide,
    "min": np.minimum,  # of numbers that are not NaN
    "max": np.maximum,
    "abs": np.abs,
    "floor": np.floor,
    "ceil": np.ceil,
    "round": np.rint,
    "sqrt": np.sqrt,
    "<": lambda a, b: np.less(a, b).astype(float),
    "<=": lambda a, b: np.less_equal(a, b).astype(float),
    "==": lambda a, b: np.equal(a, b).astype(float),
    "not": lambda a: 1.0 - a,
    "and": np.minimum,
    "or": np.maximum,
    "select": np.where,
    "cancel": _cancel,
    "lookup": _look_up,
    "call": _call,
}
LOGICAL = frozenset({"<", "<=", "==", "not", "and", "or"})
_ROUNDINGS = frozenset({"floor", "ceil", "round"})


@np.errstate(all="ignore")
def compute(op: str, *args: Any, data: Any = None) -> Any:
    return OPERATIONS[op](*args) if data is None else OPERATIONS[op](data, *args)


@np.errstate(all="ignore")
def evaluate(values: Sequence[Value], known: Mapping[Node, Any]) -> list[Any]:
    """The values, given arrays for some of their ancestors. The arrays are broadcast."""
    found: dict[Any, Any] = dict(known)
    for node, spent in _steps(tuple(nodes_among(values)), frozenset(known)):
        args = [found[arg] if isinstance(arg, Node) else arg for arg in node.args]
        function = OPERATIONS[node.op]
        found[node] = function(*args) if node.data is None else function(node.data, *args)
        for parent in spent:  # so that the next result takes memory that is still in the cache
            del found[parent]
    return [found[value] if isinstance(value, Node) else value for value in values]


@lru_cache(8)
def _steps(wanted: tuple[Node, ...], known: frozenset[Node]) -> list[tuple[Node, set[Node]]]:
    """The nodes to compute, each with the arguments that it is the last to read."""
    steps, needed = [], set(wanted)
    for node in reversed(ancestors(wanted, known.__contains__)):
        if node not in known:
            steps.append((node, set(node.parents) - needed))
            needed.update(node.parents)
    return steps[::-1]


def integer_ancestors(values: Iterable[Value], most: int, nearest: bool) -> list[Node] | None:
    """Integer nodes that determine the values, and have at most `most` combinations.

    Unless the `nearest` will do, nodes that share an ancestor give way to their arguments, so that
    fewer of the combinations are impossible.
    """

    def integers(among: Iterable[Value]) -> set[Node]:
        return {node for node in ancestors(among, is_integer) if node.is_integer}

    front, best = integers(values), None
    for _ in range(_MOST_EXPANSIONS):
        if points_in(front) <= most:
            best = in_order(front)
            if nearest:
                break
        elif best is not None:
            break
        inner = [
            node
            for node in front
            if node.op not in ("input", "draw")
            and (best is None or any(node.reads & o.reads for o in front if o is not node))
        ]
        if not inner:
            break
        latest = in_order(inner)[-1]
        front = front - {latest} | integers(latest.args)
    return best


class Graph:
    """Makes nodes. It folds constants, and whatever the bounds of the arguments decide."""

    def __init__(self) -> None:
        self._nodes: dict[Any, Value] = {}
        self._sources = 0

    def _new(self, op: str, args: tuple, data: Any, low: float, high: float, whole: bool) -> Node:
        if len(self._nodes) > _MOST_NODES:
            raise Unsupported(f"it has over {_MOST_NODES:,} operations once its loops are unrolled")
        reads = draws = 0
        for parent in nodes_among(args):
            reads, draws = reads | parent.reads, draws | parent.draws
        return Node(op, args, data, len(self._nodes), low, high, whole, reads, draws)

    def source(self, op: str, data: Any, low: float, high: float, *args: Value) -> Node:
        """An "input" or a "draw"."""
        node, bit = self._new(op, args, data, float(low), float(high), True), 1 << self._sources
        node.reads |= bit
        node.draws |= bit * (op == "draw")
        self._sources += 1
        self._nodes[node] = node
        return node

    def __call__(self, op: str, *args: Value, data: Any = None) -> Value:
        if not any(isinstance(arg, Node) for arg in args):
            return float(compute(op, *args, data=data))
        key = op, args, id(data) if op == "lookup" else data
        if key not in self._nodes:
            simpler = self._simplified(op, *args)
            self._nodes[key] = self._made(op, args, data) if simpler is None else simpler
            self._nodes[key, "data"] = data  # which keeps its id from being used again
        return self._nodes[key]

    def _made(self, op: str, args: tuple[Value, ...], data: Any) -> Value:
        node = self._new(op, args, data, *_interval(op, args, data))
        parents = node.parents
        are_related = sum(p.reads.bit_count() for p in parents) > node.reads.bit_count()
        is_loose = op in _ROUNDINGS or (are_related and all(p.is_integer for p in parents))
        if node.is_integer and is_loose and node.low < node.high:
            front = integer_ancestors(parents, _FEW_POINTS, nearest=False)
            if front is not None:
                (found,) = evaluate([node], grid_of(front))
                node.low = max(node.low, float(found.min()))
                node.high = min(node.high, float(found.max()))
        return node.low if node.low == node.high else node

    def _simplified(self, op: str, a: Value, b: Value = 0.0, c: Value = 0.0, *_: Value) -> Any:
        (a_low, a_high), (b_low, b_high) = bounds(a), bounds(b)
        match op:
            case "add" if a == 0:
                return b
            case "add" | "sub" if b == 0:
                return a
            case "add" | "sub" if is_integer(a) and is_integer(b):
                return self._reassociated(op, a, b)
            case "mul" | "and" if a == 1:
                return b
            case "mul" | "div" | "and" if b == 1:
                return a
            case "min" | "and" if a is b or a_high <= b_low or b_high <= a_low:
                return a if a_high <= b_low else b
            case "max" | "or" if a is b or a_high <= b_low or b_high <= a_low:
                return b if a_high <= b_low else a
            case "abs" if a_low >= 0:
                return a
            case "floor" | "ceil" | "round" | "cancel" if is_integer(a) and b_high < 2.0**50:
                return a
            case "not" if isinstance(a, Node) and a.op == "not":
                return a.args[0]
            case "select":
                return self._simple_selection(a, b, c)
        return None

    def _simple_selection(self, condition: Value, then: Value, otherwise: Value) -> Value | None:
        if not isinstance(condition, Node) or then == otherwise:
            return then if condition else otherwise
        if otherwise is condition:
            return self("select", condition, then, 0.0)
        if (then, otherwise) in ((1, 0), (0, 1)):
            return condition if then == 1 else self("not", condition)
        # A sum that a branch adds to stays a sum, whose terms can be taken one at a time.
        is_sum = isinstance(then, Node) and then.op in ("add", "sub") and then.is_integer
        if is_sum and isinstance(then, Node) and then.args[0] is otherwise:
            total = self(then.op, otherwise, self("select", condition, then.args[1], 0.0))
            return self.within(total, *_interval("select", (condition, then, otherwise), None)[:2])
        return None

    def _reassociated(self, op: str, a: Value, b: Value) -> Value | None:
        """Turns (x - draw) + y into (x + y) - draw, whose first part is a post-decision state."""
        if op == "add" and isinstance(b, Node) and not is_random(a) and b.draws:
            a, b = b, a
        if not (isinstance(a, Node) and a.op in ("add", "sub") and isinstance(b, Node)):
            return None
        first, last = a.args
        if a.op == "add" and not is_random(last):
            first, last = last, first
        if not (isinstance(first, Node) and isinstance(last, Node)) or first.reads & last.reads:
            return None
        if last.draws.bit_length() <= (first.draws | b.draws).bit_length():
            return None
        total = self(a.op, self(op, first, b), last)
        return self.within(total, *_interval(op, (a, b), None)[:2])

    def within(self, value: Value, low: float, high: float) -> Value:
        """Notes bounds that hold whatever the inputs are."""
        if isinstance(value, Node):
            value.low, value.high = max(value.low, low), min(value.high, high)
        return value

    def _folded(self, op: str, values: Iterable[Value], first: Value) -> Value:
        return reduce(lambda a, b: self(op, a, b), values, first)

    def total(self, values: Iterable[Value]) -> Value:
        return self._folded("add", values, 0.0)

    def all(self, *conditions: Value) -> Value:
        return self._folded("and", conditions, 1.0)

    def any(self, *conditions: Value) -> Value:
        return self._folded("or", conditions, 0.0)

    def clamp(self, value: Value, low: float, high: float) -> Value:
        return self("min", self("max", value, float(low)), float(high))

    def table(self, array: Any, nodes: Sequence[Node]) -> Value:
        """The entry of an array that has an axis for each of these integer nodes."""
        array = np.broadcast_to(array, [node.size for node in nodes]).astype(float, order="C")
        for axis in reversed(range(len(nodes))):
            first = array.take([0], axis)
            if np.array_equal(array.take([-1], axis), first) and (array == first).all():
                array, nodes = first.squeeze(axis), [*nodes[:axis], *nodes[axis + 1 :]]
        if not nodes:
            return float(array)
        places = [self("sub", node, node.low) for node in nodes]
        if array.ndim == 1 and np.array_equal(array, np.arange(len(array))):
            return places[0]
        return self("lookup", *places, data=array)

    def substituted(self, values: Sequence[Value], known: Mapping[Node, Value]) -> list[Value]:
        found: dict[Any, Value] = dict(known)
        for node in ancestors(values, known.__contains__):
            args = [found.get(arg, arg) for arg in node.args]
            if node not in found and any(
                new is not old for new, old in zip(args, node.args, strict=True)
            ):
                found[node] = self(node.op, *args, data=node.data)
        return [found.get(value, value) for value in values]


def _interval(op: str, args: tuple[Value, ...], data: Any) -> tuple[float, float, bool]:
    """Interval arithmetic: the bounds of a result, and whether it is an integer."""
    (a, b), (c, d) = bounds(args[0]), bounds(args[-1])
    if op in LOGICAL:
        always, never = {
            "<": (b < c, a >= d > -math.inf),
            "<=": (b <= c and b < math.inf, a > d),
            "==": (False, b < c or d < a),
        }.get(op, (False, False))
        return float(always), float(not never), True
    if op == "lookup":
        low, high = float(data.min()), float(data.max())
        whole = max(-low, high) <= EXACT and bool((data == np.floor(data)).all())
        return (low, high, whole) if math.isfinite(high - low) else (-math.inf, math.inf, False)
    operands = args[1:] if op == "select" else args[:1] if op == "cancel" else args
    ends = [end for operand in operands for end in bounds(operand)]
    if not all(map(math.isfinite, ends)) or op == "call" or (op == "div" and c <= 0 <= d):
        return -math.inf, math.inf, False
    if op == "cancel":
        ends.append(0.0)
    elif op == "abs":
        ends = [abs(a), abs(b), min(max(0.0, a), b) if b >= 0 else -b]
    elif op != "select":
        corners = ([a, b],) if len(args) == 1 else ([a, a, b, b], [c, d, c, d])
        ends = compute(op, *corners).tolist()
    if not all(map(math.isfinite, ends)):
        return -math.inf, math.inf, False
    whole = op in _ROUNDINGS or (op not in ("div", "sqrt") and all(map(is_integer, operands)))
    return min(ends), max(ends), whole and max(map(abs, ends)) <= EXACT
