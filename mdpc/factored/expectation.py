"""The expected value of a node given the state and the action, as terms that read no draw."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from mdpc.factored import contraction
from mdpc.factored.dataflow import (
    Graph,
    Node,
    Unsupported,
    Value,
    ancestors,
    bounds,
    in_order,
    is_random,
)
from mdpc.factored.draws import outcome
from mdpc.factored.elimination import Loops, Plan, plan
from mdpc.factored.schedule import Schedule
from mdpc.factored.tables import tables_of

_MOST_TERMS = 5_000
_GROWING = 1e6  # times the mean: a payment this large lies in a tail that the enumerator follows on

Factors = tuple[Node, ...]


class Term(NamedTuple):
    value: Value
    magnitude: Value  # that its rounding error is relative to


def conjuncts(graph: Graph, *conditions: Value) -> Iterator[Value]:
    pending = list(conditions)
    while pending:
        match condition := pending.pop():
            case Node(op="and"):
                pending += condition.args
            case Node(op="not", args=(Node(op="or", args=alternatives),)):
                pending += [graph("not", each) for each in alternatives]
            case _ if condition != 1:
                yield condition


def branches(graph: Graph, own: Plan, values: list[Value]) -> list[tuple[Value, list[Value]]]:
    """For each joint outcome of the inlined draws: its weight, and what the values then are."""
    found: list[tuple[Value, dict[Node, Value]]] = [(1.0, {})]
    for draw in own.inlined:
        each = [[*outcome(graph, draw, place)] for place in range(draw.data.width)]
        found = [
            (graph("mul", weight, probability), known | {draw: value})
            for weight, known in found
            for value, probability in (graph.substituted(pair, known) for pair in each)
            if probability != 0
        ]
    results = []
    for weight, known in found:
        for factor in graph.substituted(own.weights, known):
            weight = graph(
                "select", graph("<", 0.0, graph("abs", weight)), graph("mul", weight, factor), 0.0
            )
        results.append((weight, graph.substituted(values, known)))
    return results


class Expectations:
    """Sums are taken term by term, and factors that read no draw are taken out. Each product that
    is left is planned on its own, and later tabulated over the nodes that its mean depends on."""

    def __init__(self, graph: Graph, loops: Loops) -> None:
        self._graph, self._loops, self._count = graph, loops, 0
        self.plans: dict[Factors, Plan] = {}
        self._means: dict[Factors, Term] = {}
        self.is_planning = True  # until this is cleared, means are planned and stand as 1
        self.vector: Node | None = None  # the input along which means will be read
        self.roundings = 0

    def possible(self, *conditions: Value) -> Value:
        """Whether any of the conditions has a positive probability."""
        graph = self._graph
        terms = (term for condition in conditions for term in self._split(1.0, [condition]))
        return graph.any(*(graph("<", 0.0, term.value) for term in terms))

    def terms(self, value: Value) -> list[Term]:
        return [term for term in self._split(value, []) if term.value != 0]

    def _split(self, value: Value, given: list[Value]) -> list[Term]:
        """The mean of the value times the indicator of the conditions."""
        graph, conditions = self._graph, list(conjuncts(self._graph, *given))
        if value == 0 or 0 in conditions:
            return []
        self._count += self.is_planning
        if self._count > _MOST_TERMS:
            raise Unsupported(f"its rewards and checks have over {_MOST_TERMS:,} terms")
        if certain := [each for each in conditions if not is_random(each)]:
            terms, holds = self._split(value, [*filter(is_random, conditions)]), graph.all(*certain)
            return [Term(*(graph("select", holds, part, 0.0) for part in term)) for term in terms]
        if not (isinstance(value, Node) and value.draws):
            chance = self._mean(conditions).value if conditions else 1.0
            mean = graph("select", graph("<", 0.0, chance), graph("mul", chance, value), 0.0)
            return [Term(mean, graph("abs", mean))]
        first, last = value.args[0], value.args[-1]
        match value.op:
            case "cancel":
                return self._split(first, conditions)
            case "add" | "sub":
                sign = 1.0 if value.op == "add" else -1.0
                return self._split(first, conditions) + self._scaled("mul", last, sign, conditions)
            case "mul" | "div" if not is_random(last):
                return self._scaled(value.op, first, last, conditions)
            case "mul" if not is_random(first):
                return self._scaled("mul", last, first, conditions)
            case "select" if last == 0 or value.args[1] == 0 or not is_random(first):
                then = self._split(value.args[1], [*conditions, first])
                return then + self._split(last, [*conditions, graph("not", first)])
        return [self._mean([value, *conditions])]

    def _scaled(self, op: str, value: Value, factor: Value, conditions: list[Value]) -> list[Term]:
        graph = self._graph
        terms = self._split(value, conditions)
        parts = (
            (graph(op, t.value, factor), graph(op, t.magnitude, graph("abs", factor)))
            for t in terms
        )
        if all(map(math.isfinite, bounds(graph(op, 1.0, factor)))):
            return [Term(*pair) for pair in parts]
        # Where a payment is never made, its factor need not be finite.
        are_paid = (graph("<", 0.0, graph("abs", term.value)) for term in terms)
        return [
            Term(*(graph("select", is_paid, part, 0.0) for part in pair))
            for is_paid, pair in zip(are_paid, parts, strict=True)
        ]

    def _mean(self, factors: list) -> Term:
        """Of a product, in which only conditions can stand twice."""
        key = tuple(in_order(factors))
        if key not in self.plans:
            self.plans[key] = plan([], key, self._loops, 1, None)
        if self.is_planning:
            return Term(1.0, 1.0)
        if key not in self._means:
            self._means[key] = self._tabulated(key)
        return self._means[key]

    def _tabulated(self, factors: Factors) -> Term:
        graph, own = self._graph, self.plans[factors]
        tables, array = tables_of(own), np.ones(1)
        schedule = Schedule(
            tables, {axis: np.zeros(1, int) for t in tables[:1] for axis in t.later}
        )
        for product in schedule.products:
            source, array = array, np.empty(product.size)
            contraction.run(product.descriptor(source, array, 0), 0, len(product.outer))
        nodes = sorted(schedule.strides, key=schedule.strides.__getitem__, reverse=True)
        array, lanes = (
            array.reshape([n.size for n in nodes]),
            self.vector.reads if self.vector else 0,
        )
        axes = sorted(range(len(nodes)), key=lambda axis: bool(nodes[axis].reads & lanes))
        mean = graph.table(array.transpose(axes), [nodes[axis] for axis in axes])
        largest = math.prod(max(-table.weights[0], table.weights[1]) for table in tables)
        tails = [n for n in ancestors(factors) if n.op == "draw" and n.data.has_tail]
        if tails and largest > _GROWING * max(1.0, float(np.abs(array).max())):
            raise Unsupported("a payment grows far in the tail of a draw", tails[0].data.span)
        has_both_signs = any(table.weights[0] < 0 < table.weights[1] for table in tables)
        # Where signs mix, terms cancel. A tail that is cut loses less than one rounding of this.
        size = largest if has_both_signs or tails else graph("abs", mean)
        pairs = branches(graph, own, [mean, size])
        roundings = sum(table.roundings for table in tables) + 8 * len(pairs)
        self.roundings = max(self.roundings, roundings)
        return Term(
            graph.total(graph("mul", weight, mean) for weight, (mean, _) in pairs),
            graph.total(graph("mul", graph("abs", weight), size) for weight, (_, size) in pairs),
        )
