"""Symbolic execution of an action: loops are unrolled, and branches become selections."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from mdpc import ir, limits
from mdpc.codegen import NativeModel
from mdpc.codegen.coverage import Event
from mdpc.diagnostics import Span
from mdpc.factored.dataflow import (
    Graph,
    Node,
    Unsupported,
    Value,
    bounds,
    evaluate,
    grid_of,
    integer_ancestors,
)
from mdpc.factored.draws import Draws
from mdpc.factored.expressions import MOST_ROUNDS, Array, Expressions, array_of
from mdpc.ir.visit import blocks_of, has_draw, key_of

_RUNNING = "the loop goes on"  # among the names: false after `break`
_MOST_WHILE_ROUNDS = MOST_ROUNDS // 20
_MOST_DRAWING_ROUNDS = 12  # each adds draws and conditions that all later rounds must carry
_MOST_SHARING = 4_096  # actions that are traced as one declaration
_MOST_SEARCHED = 1 << 22  # values that are looked for in a list of numbers

# What is followed of a statement. One with any other field set is left to the enumerator.
_FIELDS = {
    "Assign": {"target", "indices", "value"},
    "Draw": {"target", "distribution", "arguments", "rounding"},
    "Chance": {"arms", "otherwise"},
    "If": {"arms", "otherwise"},
    "For": {"variable", "over", "body"},
    "While": {"condition", "body"},
    "Break": set(),
    "Pay": {"amount", "name"},
    "Require": {"condition", "message", "details", "hint"},
    "Terminate": set(),
}


@dataclass(frozen=True)
class Transition:
    """One or more declarations of actions, as nodes. An input is a position in a domain."""

    name: str
    declared: list[tuple[ir.Action, int]]
    first: int  # its first place in the list of actions
    parameters: list[Node]
    available: Value
    guard_faults: list[Value]
    faults: list[Value]  # of the body, where the action is available
    payments: list[Value]
    alive: tuple[Value, ...]  # all hold unless it terminates
    following: list[Value]  # the position of each slot in the next state
    events: list[tuple[ir.Node, Event, Value]]  # what the warnings ask about, and when it happens


@dataclass(frozen=True)
class Trace:
    graph: Graph
    step: Node
    slots: list[Node]
    transitions: list[Transition]


def trace(native: NativeModel) -> Trace:
    spec, graph = native.spec, Graph()
    step = graph.source("input", "step", 0, (spec.objective.horizon or 1) - 1)
    slots: list[Node] = []
    state: dict[str, Any] = {}
    for variable in spec.variables:
        indices = [""] if variable.length is None else [f"[{i}]" for i in range(variable.length)]
        own = [_input(graph, variable.name + i, variable.domain, variable.span) for i in indices]
        slots += own
        values = [_value_at(graph, variable.domain, slot if slot.high else 0.0) for slot in own]
        state[variable.name] = values[0] if variable.length is None else array_of(values)
    draws = Draws(graph, native)
    declared = [
        each for each in zip(spec.actions, spec.action_offsets, strict=False) if each[0].size
    ]
    # Where only `after` draws, its expectation is shared by all the declarations.
    is_shared = has_draw(spec.after) and not any(has_draw(each.body) for each in spec.actions)
    is_shared &= 0 < spec.action_offsets[-1] <= _MOST_SHARING
    transitions = [
        _Tracer(graph, state, step if step.high else 0.0, draws).transition(spec, own)
        for own in ([declared] if is_shared else [[each] for each in declared])
    ]
    return Trace(graph, step, slots, transitions)


def _input(graph: Graph, name: str, domain: ir.Domain, span: Span) -> Node:
    if type(domain) is not ir.Domain or max(-domain.low, domain.high) >= 2**52:
        raise Unsupported(f"`{name}` has too many values", span)
    return graph.source("input", name, 0, domain.size - 1)


def _value_at(graph: Graph, domain: ir.Domain, place: Value) -> Value:
    if domain.numbers is not None:
        return graph("lookup", place, data=np.array(domain.numbers, float))
    return graph("add", place, float(domain.low))


def _decoded(
    graph: Graph, number: Node, action: ir.Action, first: int
) -> tuple[Value, list[Value]]:
    """Whether the action of that number is of this declaration, and its parameters' positions."""
    own, sizes = np.arange(number.size) - first, [each.domain.size for each in action.parameters]
    positions = np.unravel_index(own.clip(0, action.size - 1), sizes) if sizes else ()
    is_own = graph.table((own >= 0) & (own < action.size), [number])
    return is_own, [graph.table(each, [number]) for each in positions]


class _Tracer(Expressions):
    def __init__(self, graph: Graph, state: dict[str, Any], step: Value, draws: Draws) -> None:
        super().__init__(graph, state, step)
        self._draws = draws
        self._payments: list[Value] = []
        self._events: list[tuple[ir.Node, Event, Value]] = []

    def transition(self, spec: ir.Spec, declared: list[tuple[ir.Action, int]]) -> Transition:
        """Each is given with its first action. Several have one parameter: the action itself."""
        graph, (action, first) = self.graph, declared[0]
        self.names |= {f"{name}'": value for name, value in self.state.items()} | {_RUNNING: 1.0}
        if len(declared) == 1:
            parameters = [_input(graph, p.name, p.domain, action.span) for p in action.parameters]
            arms: list[tuple[ir.Action, Value, list[Value]]] = [
                (action, 1.0, [each if each.high else 0.0 for each in parameters])
            ]
        else:
            parameters = [graph.source("input", "the action", 0, spec.action_offsets[-1] - 1)]
            arms = [(each, *_decoded(graph, parameters[0], each, at)) for each, at in declared]
        available = graph.any(*(self._available(*arm) for arm in arms))
        guard_faults, self.faults = self.faults, []
        self._branch([(is_own, partial(self._body, own, at)) for own, is_own, at in arms])
        self._block(spec.after)
        following = []
        for variable in spec.variables:
            value = self.names[f"{variable.name}'"]
            items = [value] if variable.length is None else value.items
            following += [self._position(variable, item) for item in items]
        results = self.faults, self._payments, self.alive, following, self._events
        name = ", ".join(f"`{each.name}`" for each, _ in declared)
        return Transition(name, declared, first, parameters, available, guard_faults, *results)

    def _bind(self, action: ir.Action, positions: list[Value]) -> None:
        for each, position in zip(action.parameters, positions, strict=True):
            self.names[each.name] = _value_at(self.graph, each.domain, position)

    def _available(self, action: ir.Action, is_own: Value, positions: list[Value]) -> Value:
        graph, holds = self.graph, is_own
        self._bind(action, positions)
        for each in (each for each in action.parameters if each.bounds):
            assert each.bounds
            with self.only_if(holds):
                value, low, high = (
                    self.names[each.name],
                    self(each.bounds.low),
                    self(each.bounds.high),
                )
            holds = graph.all(holds, graph("<=", low, value), graph("<=", value, high))
        with self.only_if(holds):
            return graph("and", holds, self(action.guard)) if action.guard else holds

    def _body(self, action: ir.Action, positions: list[Value]) -> None:
        self._bind(action, positions)
        self._events.append((action, "reached", self.path))
        self._block(action.body)

    def _position(self, variable: ir.Variable, value: Value) -> Value:
        graph, domain = self.graph, variable.domain
        if domain.numbers is None:
            if isinstance(value, Node) and value.op == "add" and value.args[1] == domain.low:
                position = value.args[0]
            else:
                position = graph("sub", value, float(domain.low))
        elif (front := integer_ancestors([value], _MOST_SEARCHED, nearest=True)) is None:
            reason = f"`{variable.name}'` is one of a list, and is computed from too many values"
            raise Unsupported(reason, variable.span)
        else:
            position = graph.table(_place_in(domain, *evaluate([value], grid_of(front))), front)
        self.require(graph("<=", 0.0, position))
        self.require(graph("<", position, float(domain.size)))
        return graph.clamp(position, 0, domain.size - 1)

    @property
    def _has_terminated(self) -> bool:
        return self.path != 0 and self.graph("not", self.path) in self.alive

    def _block(self, body: ir.Body) -> None:
        for place, node in enumerate(body):
            if self._has_terminated:
                return
            if self.names[_RUNNING] != 1:
                self._if_running(1.0, partial(self._block, body[place:]))
                return
            kind, fields = type(node).__name__, type(node).model_fields
            given = {name for name, value in node if value is not fields[name].default}
            if kind not in _FIELDS or given - {"span"} - _FIELDS[kind]:
                raise Unsupported("it has a statement that only the enumerator follows", node.span)
            self._events.append((node, "reached", self.is_reached))
            getattr(self, f"_{kind.lower()}")(node)

    def _if_running(self, condition: Value, run: Callable[[], None]) -> None:
        def resumed() -> None:
            self.names[_RUNNING] = 1.0
            run()

        condition = self.graph("and", self.names[_RUNNING], condition)
        self._branch([(condition, resumed), (self.graph("not", condition), lambda: None)])

    def _branch(self, arms: Sequence[tuple[Value, Callable[[], None]]]) -> None:
        """Runs each arm, of which exactly one holds, and merges what they leave."""
        names, alive, results = self.names, self.alive, []
        survives = dict.fromkeys(alive)
        for condition, run in (arm for arm in arms if arm[0] != 0):
            self.names, self.alive = dict(names), alive
            with self.only_if(condition):
                run()
                survives |= dict.fromkeys(self.alive)
                if not self._has_terminated:
                    results.append((condition, self.names))
        merged = results.pop()[1] if results else names
        for condition, own in reversed(results):
            shared = (name for name in merged if name in own)
            merged = {
                name: self.select(condition, own[name], merged[name])
                for name in shared
                if isinstance(own[name], Array) == isinstance(merged[name], Array)
            }
        self.names, self.alive = merged, tuple(survives)

    def _assign(self, node: ir.Assign) -> None:
        key, value = key_of(node.target), self(node.value)
        self.names[key] = self._replaced(self.names.get(key), node.indices, value)

    def _replaced(self, old: Any, indices: tuple[ir.Expr, ...], value: Any) -> Any:
        if not indices:
            return value
        index = self.checked_index(old, indices[0])
        items, (low, high) = list(old.items), bounds(index)
        for place in range(max(0, int(low)), min(int(high) + 1, len(items))):
            with self.only_if(is_here := self.graph("==", index, float(place))):
                new = self._replaced(items[place], indices[1:], value)
            items[place] = self.select(is_here, new, items[place])
        return Array(items, old.length)

    def _draw(self, node: ir.Draw) -> None:
        graph, given = self.graph, [*map(self, node.arguments)]
        if node.target.type != ir.INT:
            raise Unsupported("it draws a real number", node.span)
        if node.distribution == "categorical":
            items, length = enumerate(given[0].items), given[0].length
            weights = [graph("select", graph("<", float(i), length), w, 0.0) for i, w in items]
            value, is_valid = self._draws.categorical(weights, self.path, node.span)
        else:
            value, is_valid = self._draws.parametric(node, given, self.path)
        self.require(is_valid)
        self.names[node.target.name] = value

    def _chance(self, node: ir.Chance) -> None:
        graph, weights = self.graph, [self(arm.head) for arm in node.arms]
        if node.otherwise is not None:
            rest = self.summed([("add", 1.0), ("sub", graph.total(weights))], ir.REAL)
            weights.append(graph("select", graph("<", rest, 0.0), 0.0, rest))
        arm, is_valid = self._draws.categorical(weights, self.path, node.span)
        self.require(is_valid)
        blocks = enumerate(blocks_of(node))
        self._branch([(graph("==", arm, float(i)), partial(self._block, b)) for i, b in blocks])

    def _if(self, node: ir.If) -> None:
        graph, arms = self.graph, []
        undecided: Value = 1.0
        for arm in node.arms:
            if undecided != 0:
                with self.only_if(undecided):
                    holds = self(arm.head)
                arms.append((graph("and", undecided, holds), partial(self._block, arm.body)))
                undecided = graph("and", undecided, graph("not", holds))
        self._branch([*arms, (undecided, partial(self._block, node.otherwise))])

    def _for(self, node: ir.For) -> None:
        for runs, value in self.rounds(node.over, node.span):
            self.names[node.variable.name] = value
            self._if_running(runs, partial(self._block, node.body))
        self.names[_RUNNING] = 1.0

    def _while(self, node: ir.While) -> None:
        graph = self.graph
        most = _MOST_DRAWING_ROUNDS if has_draw(node.body) else _MOST_WHILE_ROUNDS
        constants: dict[str, float] = {}  # for as long as the loop goes on, as a counter is

        def run() -> None:
            self.names |= constants
            self._block(node.body)
            found = {name: _given(self.names[_RUNNING], v) for name, v in self.names.items()}
            constants.clear()
            constants.update({n: v for n, v in found.items() if isinstance(v, float)})

        for _ in range(most):
            names, running = self.names, self.names[_RUNNING]
            with self.only_if(running):
                self.names = names | constants
                self.names = names | {_RUNNING: graph("and", running, self(node.condition))}
            if graph("and", self.is_reached, self.names[_RUNNING]) == 0:
                self.names[_RUNNING] = 1.0
                return
            self._if_running(1.0, run)
        reason = f"a `while` loop is not seen to end within {most} rounds"
        raise Unsupported(reason, node.condition.span)

    def _break(self, _: ir.Break) -> None:
        self.names[_RUNNING] = 0.0

    def _pay(self, node: ir.Pay) -> None:
        graph, amount = self.graph, self.finite(self(node.amount))
        self._payments.append(graph("select", self.is_reached, amount, 0.0))
        if not isinstance(node.amount, ir.Literal):
            pays = graph("not", graph("==", amount, 0.0))
            self._events.append((node, "paid", graph("and", self.is_reached, pays)))

    def _require(self, node: Any) -> None:
        self.require(self(node.condition))

    def _terminate(self, _: ir.Terminate) -> None:
        self.alive = (*self.alive, self.graph("not", self.path))


def _given(condition: Value, value: Any) -> Any:
    """The value where the condition holds, if a branch on that condition made it."""
    if not (isinstance(condition, Node) and isinstance(value, Node)):
        return value
    if value is condition:
        return 1.0
    return value.args[1] if value.op == "select" and value.args[0] is condition else value


@np.errstate(invalid="ignore")
def _place_in(domain: ir.Domain, values: Any) -> Any:
    """As `codegen.states.position_of` finds it, or -1."""
    numbers, tolerance = np.array(domain.numbers, float), 0.0
    if domain.type == ir.REAL:
        gaps = np.diff(numbers)
        near = np.maximum(np.abs(values), gaps.min() if len(gaps) else 1.0) * limits.SUM_TOLERANCE
        tolerance = np.minimum(near, gaps.min(initial=np.inf) / 4)
    places = np.minimum(numbers.searchsorted(values - tolerance), len(numbers) - 1)
    return np.where(np.abs(numbers[places] - values) <= tolerance, places, -1)
