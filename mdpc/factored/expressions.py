"""The IR's expressions as nodes of a dataflow graph. Arrays and maps are taken apart."""

import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import reduce
from typing import Any

import numpy as np

from mdpc import ir
from mdpc.diagnostics import Span
from mdpc.factored.dataflow import EXACT, Graph, Node, Unsupported, Value, bounds, is_integer
from mdpc.language.evaluator import ON_REALS

MOST_ROUNDS = 2_000  # of a loop that is unrolled


@dataclass(frozen=True)
class Array:
    """Also a string, of characters' codes, and a map, of pairs. Only `length` items count."""

    items: Sequence[Any]
    length: Value


def array_of(items: Sequence[Any]) -> Array:
    return Array(items, float(len(items)))


def constant(value: Any, type: ir.Type, span: Span) -> Any:
    match type:
        case ir.Array():
            return array_of([constant(item, type.element, span) for item in value])
        case ir.Map():
            pairs = ([constant(k, type.key, span), constant(v, type.value, span)] for k, v in value)
            return array_of([*map(array_of, pairs)])
        case ir.Enum():
            return float(type.members.index(value))
    if isinstance(value, str):
        return array_of([float(ord(character)) for character in value])
    if isinstance(value, int) and abs(value) >= EXACT:
        raise Unsupported("an integer has more than 53 bits", span)
    return float(value)


class Expressions:
    """`faults` collects a condition for each way in which model code would fault."""

    def __init__(self, graph: Graph, state: dict[str, Any], step: Value) -> None:
        self.graph, self.state, self.step = graph, state, step
        self.names: dict[str, Any] = {}
        self.path: Value = 1.0  # whether the branches taken lead here
        self.alive: tuple[Value, ...] = ()  # all hold unless the transition has terminated
        self.faults: list[Value] = []
        self._literals: dict[int, Any] = {}

    def __call__(self, node: ir.Expr) -> Any:
        if (method := getattr(self, f"_{type(node).__name__.lower()}", None)) is None:
            raise Unsupported("it has an expression that only the enumerator follows", node.span)
        return method(node)

    @property
    def is_reached(self) -> Value:
        return self.graph.all(*self.alive, self.path)  # in this order, statements share nodes

    def require(self, condition: Value) -> None:
        if condition != 1:
            self.faults.append(self.graph("and", self.is_reached, self.graph("not", condition)))

    @contextmanager
    def only_if(self, condition: Value) -> Iterator[None]:
        outer, self.path = self.path, self.graph("and", self.path, condition)
        yield
        self.path = outer

    def select(self, condition: Value, then: Any, otherwise: Any) -> Any:
        if then is otherwise or not isinstance(condition, Node):
            return then if condition else otherwise
        return self._combined(
            [then, otherwise], lambda both: self.graph("select", condition, *both)
        )

    def _combined(self, values: Sequence[Any], combine: Callable[[list[Value]], Value]) -> Any:
        """Applies `combine` to the scalars that stand at the same place in each value."""
        if not (arrays := [value for value in values if isinstance(value, Array)]):
            return combine(list(values))
        longest = max(arrays, key=lambda array: len(array.items))
        arrays = [value if isinstance(value, Array) else longest for value in values]
        columns = zip(*([*a.items, *longest.items[len(a.items) :]] for a in arrays), strict=True)
        items = [self._combined(column, combine) for column in columns]
        return Array(items, combine([array.length for array in arrays]))

    def element(self, items: Sequence[Any], index: Value) -> Any:
        """`items[index]`, or any of them if there is no such."""
        graph, index = self.graph, self.graph.clamp(index, 0, len(items) - 1)
        if not isinstance(index, Node):
            return items[int(index)]
        low, high = int(index.low), int(index.high)
        place = graph("sub", index, index.low)

        def choose(column: list[Value]) -> Value:
            if not any(isinstance(item, Node) for item in column):
                return graph.table(column, [index])
            chosen = column[-1]
            for number in reversed(range(len(column) - 1)):
                chosen = graph("select", graph("==", place, float(number)), column[number], chosen)
            return chosen

        return self._combined(items[low : high + 1], choose)

    def checked_index(self, array: Array, key: ir.Expr) -> Value:
        index = self(key)
        self.require(self.graph("<=", 0.0, index))
        self.require(self.graph("<", index, array.length))
        return index

    def finite(self, value: Value) -> Value:
        if not all(map(math.isfinite, bounds(value))):
            self.require(self.graph("<", self.graph("abs", value), math.inf))
        return value

    def _exact(self, value: Value) -> Value:
        """An integer that float64 may not hold counts as a fault, which model code then denies."""
        if is_integer(value) and max(map(abs, bounds(value))) < EXACT:
            return value
        graph = self.graph
        self.require(fits := graph("<", graph("abs", value), EXACT))
        kept = graph("select", fits, value, 0.0)
        return graph("floor", graph.within(kept, 1 - EXACT, EXACT - 1))

    def _typed(self, value: Value, node: ir.Expr) -> Value:
        return self._exact(value) if node.type == ir.INT else value

    def _extreme(self, name: str, best: Value, other: Value) -> Value:
        if all(map(math.isfinite, (*bounds(best), *bounds(other)))):
            return self.graph(name, best, other)
        is_better = self.graph("<", *((other, best) if name == "min" else (best, other)))
        return self.graph("select", is_better, other, best)

    def summed(self, terms: Sequence[tuple[str, Value]], type: ir.Type) -> Value:
        graph, total = self.graph, 0.0
        for op, term in terms:
            total = graph(op, total, term)  # type: ignore[assignment]
            total = self._exact(total) if type == ir.INT else total  # type: ignore[assignment]
        if type == ir.INT or len(terms) < 2:
            return total
        return graph("cancel", total, graph.total(graph("abs", term) for _, term in terms))

    def equal(self, left: Any, right: Any) -> Value:
        graph = self.graph
        if not isinstance(left, Array):
            return graph("==", left, right)
        pairs = enumerate(zip(left.items, right.items, strict=False))
        same = (graph("or", graph("<=", left.length, float(i)), self.equal(*p)) for i, p in pairs)
        return graph.all(graph("==", left.length, right.length), *same)

    def rounds(self, over: ir.Range | ir.Expr, span: Span) -> list[tuple[Value, Any]]:
        """Each round that a loop may run: whether it does, and the value of its variable."""
        graph = self.graph
        if not isinstance(over, ir.Range):
            array = self(over)
            return [(graph("<", float(i), array.length), x) for i, x in enumerate(array.items)]
        low, high = self(over.low), self(over.high)
        last = graph("sub", high, low)
        if bounds(last)[1] >= MOST_ROUNDS:
            raise Unsupported(f"a loop may run more than {MOST_ROUNDS:,} rounds", span)
        counts = map(float, range(int(bounds(last)[1]) + 1))
        return [(graph("<=", count, last), graph("add", low, count)) for count in counts]

    def _literal(self, node: ir.Literal) -> Any:
        key = id(node.value), node.type
        if key not in self._literals:  # holding the value keeps its id from being used again
            self._literals[key] = constant(node.value, node.type, node.span), node.value  # type: ignore[index]
        return self._literals[key][0]  # type: ignore[index]

    def _current(self, node: ir.Current) -> Any:
        return self.state[node.name]

    def _next(self, node: ir.Next) -> Any:
        return self.names[f"{node.name}'"]

    def _local(self, node: ir.Local) -> Any:
        return self.names[node.name]

    def _step(self, _: ir.Step) -> Value:
        return self.step

    @contextmanager
    def _binding(self, name: str, value: Any) -> Iterator[None]:
        outer, self.names = self.names, self.names | {name: value}
        yield
        self.names = outer

    def _let(self, node: ir.Let) -> Any:
        with self._binding(node.name, self(node.value)):
            return self(node.body)

    def _convert(self, node: ir.Convert) -> Any:
        return self(node.operand)

    def _sum(self, node: ir.Sum) -> Value:
        ops = ("sub" if subtracted else "add" for subtracted in node.subtracted)
        return self.summed([*zip(ops, map(self, node.terms), strict=True)], node.type)

    def _binary(self, node: ir.Binary) -> Any:
        graph, left, right = self.graph, self(node.left), self(node.right)
        match node.operator:
            case "join":
                return array_of([*left.items, *right.items])
            case "*":
                return self._typed(graph("mul", left, right), node)
            case "**":
                return self._typed(self._power(left, right, node.type), node)
        self.require(is_valid := graph("not", graph("==", right, 0.0)))
        if node.operator == "/":
            return graph("div", left, right)
        right = graph("select", is_valid, right, 1.0)
        if node.type == ir.REAL:
            return graph("call", left, right, data=node.operator)
        most = max(map(abs, bounds(left)))
        quotient = graph("floor", graph.within(graph("div", left, right), -most, most))
        if node.operator == "//":
            return quotient
        low, high = bounds(right)
        remainder = graph("sub", left, self._exact(graph("mul", quotient, right)))
        return graph("floor", graph.clamp(remainder, min(0, low + 1), max(0, high - 1)))

    def _power(self, base: Value, exponent: Value, type: ir.Type) -> Value:
        graph = self.graph
        if exponent in (1, 2):
            return graph("mul", base, base if exponent == 2 else 1.0)
        is_valid = graph("not", graph("<", exponent, 0.0))
        if type == ir.REAL:
            is_valid = graph("or", is_valid, graph("not", graph("==", base, 0.0)))
        self.require(is_valid)
        return graph("call", base, graph("select", is_valid, exponent, 0.0), data="**")

    def _compare(self, node: ir.Compare) -> Value:
        left, right, operator = self(node.left), self(node.right), node.operator
        if operator in ("==", "!="):
            same = self.equal(left, right)
            return same if operator == "==" else self.graph("not", same)
        pair = (right, left) if ">" in operator else (left, right)
        return self.graph(operator.replace(">", "<"), *pair)

    def _matches(self, item: Any, container: Array, type: ir.Type) -> list[Value]:
        graph, keys = self.graph, container.items
        if isinstance(type, ir.Map):
            keys = [pair.items[0] for pair in keys]
        elif type == ir.STRING:
            keys = [array_of([code]) for code in keys]
        are_there = (graph("<", float(i), container.length) for i in range(len(keys)))
        return [
            graph("and", ok, self.equal(item, k)) for ok, k in zip(are_there, keys, strict=True)
        ]

    def _contains(self, node: ir.Contains) -> Value:
        item, container = self(node.item), self(node.container)
        return self.graph.any(*self._matches(item, container, node.container.type))

    def _not(self, node: ir.Not) -> Value:
        return self.graph("not", self(node.operand))

    def _logic(self, node: ir.Logic) -> Value:
        graph = self.graph
        result: Value = float(node.operator == "and")
        for operand in node.operands:
            with self.only_if(result if node.operator == "and" else graph("not", result)):
                result = graph(node.operator, result, self(operand))
        return result

    def _conditional(self, node: ir.Conditional) -> Any:
        if not isinstance(condition := self(node.condition), Node):
            return self(node.then if condition else node.otherwise)
        with self.only_if(condition):
            then = self(node.then)
        with self.only_if(self.graph("not", condition)):
            return self.select(condition, then, self(node.otherwise))

    def _call(self, node: ir.Call) -> Any:
        graph, name, values = self.graph, str(node.function), [*map(self, node.arguments)]
        first = values[0]
        match name:
            case "min" | "max":
                return reduce(lambda best, other: self._extreme(name, best, other), values)
            case "clamp":
                return self._extreme("min", self._extreme("max", *values[:2]), values[2])
            case "abs" | "sqrt":
                return graph(name, first)
            case "floor" | "ceil" | "round":
                return self._exact(graph(name, first))
            case "sign":
                self.require(graph("==", first, first))
                return graph("sub", graph("<", 0.0, first), graph("<", first, 0.0))
            case "len":
                return first.length
            case "keys" | "values":
                return Array([pair.items[name == "values"] for pair in first.items], first.length)
            case "zip":
                pairs = zip(first.items, values[1].items, strict=False)
                return Array([*map(array_of, pairs)], first.length)
            case "bisect" if isinstance(node.arguments[0], ir.Literal):
                return self._bisect(first.items, values[1])
        if name not in ON_REALS:
            raise Unsupported(f"only the enumerator follows `{name}`", node.span)
        return graph("call", *values, data=name)

    def _bisect(self, points: Sequence[float], item: Value) -> Value:
        """The number of the points, but for the last, that are less than `item`."""
        graph, bits = self.graph, (len(points) - 1).bit_length()
        padded = np.array([*points[:-1], *[np.nan] * (2**bits - len(points) + 1)])
        count: Value = 0.0
        for half in (2**bit for bit in reversed(range(bits))):
            is_beyond = graph("<", graph("lookup", count, data=padded[half - 1 :]), item)
            count = graph("add", count, graph("select", is_beyond, float(half), 0.0))
        return graph.within(count, 0, len(points) - 1)

    def _index(self, node: ir.Index) -> Any:
        graph, container, type = self.graph, self(node.container), node.container.type
        if not container.items:
            raise Unsupported("an empty array is read", node.span)
        if not isinstance(type, ir.Map):
            item = self.element(container.items, self.checked_index(container, node.key))
            return array_of([item]) if type == ir.STRING else item
        matches = self._matches(self(node.key), container, type)
        self.require(graph("==", graph.total(matches), 1.0))
        place = graph.total(graph("mul", match, float(i)) for i, match in enumerate(matches))
        return self.element([pair.items[1] for pair in container.items], place)

    def _makearray(self, node: ir.MakeArray) -> Array:
        return array_of([*map(self, node.elements)])

    def _makemap(self, node: ir.MakeMap) -> Array:
        pairs = zip(node.keys, node.values, strict=True)
        return array_of([array_of([self(key), self(value)]) for key, value in pairs])

    def _reduce(self, node: ir.Reduce) -> Any:
        graph, name = self.graph, node.function
        items: list[tuple[Value, Any]] = []
        undecided: Value = 1.0  # `any` and `all` stop early
        for counts, value in self.rounds(node.over, node.span):
            with self._binding(node.name, value):
                if node.condition:
                    with self.only_if(graph("and", counts, undecided)):
                        counts = graph("and", counts, self(node.condition))
                if counts == 0:
                    continue
                with self.only_if(graph("and", counts, undecided)):
                    items.append((counts, item := self(node.item)))
            if name in ("any", "all"):
                decides = graph("and", counts, item if name == "any" else graph("not", item))
                undecided = graph("and", undecided, graph("not", decides))
        match name:
            case "any" | "all":
                return undecided if name == "all" else graph("not", undecided)
            case "array":
                return array_of([item for _, item in items])
            case "sum":
                return self.summed([("add", graph("select", *i, 0.0)) for i in items], node.type)
            case "min" | "max":
                return self._best(name, items)
        product: Value = 1.0
        for each in items:
            product = self._typed(graph("mul", product, graph("select", *each, 1.0)), node)
        return product

    def _best(self, name: str, items: list[tuple[Value, Value]]) -> Value:
        graph = self.graph
        found, best = items[0] if items else (0.0, 0.0)
        for counts, item in items[1:]:
            better = graph("select", found, self._extreme(name, best, item), item)
            found, best = graph("or", found, counts), graph("select", counts, better, best)
        self.require(found)
        return best
