"""The lowering of statements. Its two back ends differ only in what they do at a draw."""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from math import isfinite
from typing import Any

from mdpc import ir, limits
from mdpc.codegen import abi, containers, rewards, states
from mdpc.codegen.builder import POINTER, Value
from mdpc.codegen.coverage import Coverage
from mdpc.codegen.data import element_of, kind_of, words_of
from mdpc.codegen.distributions import Weights, weigh
from mdpc.codegen.expressions import Expressions, Slot, range_length
from mdpc.codegen.function import Function, Site
from mdpc.diagnostics import Span
from mdpc.ir.visit import blocks_of, key_of, statements_in
from mdpc.language import spelling


class Lowering(ABC):
    """Writes one body into `code`. If `coverage` is given, the code reports to it."""

    follows_tails = False  # whether the body leaves what `rewards.follow_tails` reads

    def __init__(self, code: Function, coverage: Coverage | None = None) -> None:
        self.code, self.evaluate = code, Expressions(code)
        self.assigned: dict[str, ir.Variable] = {}  # by the key of `x'`
        self.slots: dict[str, list[Slot]] = {}  # all that is kept under each key
        self.coverage = coverage
        self._storage: dict[tuple[str, str, int], Value] = {}
        self.domain_sites: dict[str, list[int]] = {}  # sites of assignments that may leave a domain
        self._breaks: list[str] = []
        self._pending, self._pending_magnitude = code.cell(0.0), code.cell(0.0)

    @abstractmethod
    def draw(self, node: ir.Statement | None, weights: Callable[[], Weights]) -> Value:
        """Continues with one outcome, or with each. `node` is None for the rows of a table."""

    @abstractmethod
    def arrive(self, state: Value) -> None:
        """Ends a path in the packed state at that address."""

    @abstractmethod
    def choose(self, action: Value) -> None: ...

    @abstractmethod
    def terminate(self) -> None: ...

    @contextmanager
    def looping(self, loop: ir.For | ir.While) -> Iterator[bool]:
        """Wraps the code of a loop. Yields whether paths run through it one at a time."""
        yield True

    def wrote(self, key: str) -> None:  # noqa: B027
        """Notes an assignment."""

    def pay(self, amount: Value, magnitude: Value | None = None) -> None:
        self._pending.add(amount)
        self._pending_magnitude.add(magnitude or abs(amount))

    def took_row(self, row: Value) -> None:  # noqa: B027
        """Notes the row of a table that a path follows."""

    def close(self) -> None:  # noqa: B027
        """Writes the code that follows the ends of all paths."""

    def lower(self, body: ir.Body) -> None:
        self._prepare_next_state(body)
        self.block(body)
        self.arrive(self._packed_next_state())
        self.close()

    def _prepare_next_state(self, body: ir.Body) -> None:
        assignments = [s for s in statements_in(body) if isinstance(s, ir.Assign)]
        counts = Counter(s.target.name for s in assignments if isinstance(s.target, ir.Next))
        for name, count in counts.items():
            key, variable = f"{name}'", self.code.context.layout.variables[name]
            self.assigned[key], self.domain_sites[key] = variable, []
            self.declare(key, variable.type, variable.span)
            if count > 1 and variable.domain.type in (ir.INT, ir.REAL):
                self.slots[key].append(Slot(self.code.stack(1), ir.INT))  # for an error message
            self.reset(key)

    def reset(self, key: str) -> None:
        """Makes `x'` equal to `x`."""
        value, *last_site = self.slots[key]
        self.code.put(value.address, 0, states.current(self.code, key[:-1]), value.type)
        for slot in last_site:
            slot.address.store(0, 0)

    def declare(self, key: str, type: ir.Type, span: Span) -> Slot:
        shape = key, kind_of(type), words_of(type)
        if shape not in self._storage:
            self._storage[shape] = self.code.allocate(type, span)
        slot = self.evaluate.names[key] = Slot(self._storage[shape], type)
        self.slots[key] = [slot]
        return slot

    def _set_local(self, target: ir.Local, value: Value) -> None:
        slot = self.declare(target.name, target.type, target.span)
        self.code.put(slot.address, 0, value, slot.type)

    def block(self, body: ir.Body) -> None:
        begins_basic_block = True
        for node in body:
            # `after` is shared, so each action must mark it, whatever its body ends with.
            begins_basic_block |= any(node is first for first in self.code.context.spec.after[:1])
            if self.coverage and begins_basic_block:
                self.coverage.mark(self.code, node, "reached")
            self.statement(node)
            begins_basic_block = not isinstance(node, ir.Assign | ir.Draw | ir.Pay)

    def statement(self, node: ir.Statement) -> None:
        getattr(self, f"_{type(node).__name__.lower()}")(node)

    def _assign(self, node: ir.Assign) -> None:
        code, key, value = self.code, key_of(node.target), self.evaluate(node.value)
        if isinstance(node.target, ir.Local) and not node.indices:
            return self._set_local(node.target, value)
        address, type = self.slots[key][0]
        for index in node.indices:
            row = containers.view_of(code, address, type)
            place = self.evaluate.checked_index(row, index, key)
            address, type = row.address.at(place * words_of(row.element)), row.element
        code.put(address, 0, value, type)
        self.wrote(key)
        if key in self.assigned and not states.is_surely_in(self.assigned[key].domain, value):
            self._defer_domain_check(key, value, node.span)
        return None

    def _defer_domain_check(self, key: str, value: Value, span: Span) -> None:
        """The domain is checked at the end, but the message points at this assignment."""
        variable = self.assigned[key]
        has_horizon = self.code.context.spec.objective.horizon is not None
        site = self.code.site(_outside_domain(variable, span, has_horizon))
        self.domain_sites[key].append(site)
        for last_site in self.slots[key][1:]:
            if value.kind == POINTER:
                last_site.address.store(0, site)
            else:  # a value in the domain records no site, so equal paths still merge
                _, is_there = states.position_of(self.code, variable.domain, value)
                last_site.address.store(0, is_there.select(last_site.address.load(), site))

    def _packed_next_state(self) -> Value:
        code, layout = self.code, self.code.context.layout
        packed = code.stack(layout.words)
        code.copy(packed, code.io.at(abi.STATE), layout.words)
        for key, variable in self.assigned.items():
            first = layout.slots[variable.name].start
            for i in code.each_index(len(layout.slots[variable.name])):
                states.set_slot(code, packed, i + first, self._position(key, i))
        if self.coverage and self.assigned:
            for word in range(layout.words):
                self.coverage.mark_changes(code, word, code.state_word(word), packed.load(word))
        return packed

    def _position(self, key: str, index: Value | int) -> Value:
        code, domain, (kept, *last_site) = self.code, self.assigned[key].domain, self.slots[key]
        value = code.read(kept.address, index, domain.type)
        position, is_there = states.position_of(code, domain, value)
        if self.domain_sites[key]:
            with code.if_then(is_there, holds=False):
                code.io.store_all(abi.DETAILS, value, index)
                code.fail(last_site[0].address.load() if last_site else self.domain_sites[key][0])
        return position

    def _draw(self, node: ir.Draw) -> None:
        self._set_local(node.target, self.draw(node, lambda: weigh(self.evaluate, node)))

    def _chance(self, node: ir.Chance) -> None:
        blocks = blocks_of(node)
        arm = self.draw(node, lambda: weigh(self.evaluate, node))
        with self.alternatives() as begin:
            for case in self.code.each_case(arm, len(blocks)):
                begin()
                self.block(blocks[case])

    @contextmanager
    def alternatives(self) -> Iterator[Callable[[], None]]:
        """Wraps the code of exclusive branches. Yields a function to call before each."""
        yield lambda: None

    def _if(self, node: ir.If) -> None:
        done = self.code.label()
        with self.alternatives() as begin:
            for arm in node.arms:
                with self.code.if_then(self.evaluate(arm.head)):
                    begin()
                    self.block(arm.body)
                    self.code.jump(done)
            begin()
            self.block(node.otherwise)
        self.code.place(done)

    def _for(self, node: ir.For) -> None:
        code = self.code
        place, left = code.cell(0), code.cell(0)
        kept = self.slots[loop_key(node)] = [Slot(cell.address, ir.INT) for cell in (place, left)]
        if isinstance(node.over, ir.Range):
            low = self.evaluate(node.over.low)
            place.set(low)
            left.set(range_length(code, low, self.evaluate(node.over.high)))
        else:
            array = self._hold(node.over, kept)
            left.set(array().length)
        with self.looping(node), self._repeating() as done:
            code.jump_if(left.get().equals(0), done)
            code.consume_fuel(1, node.span)
            value = place.get()
            if not isinstance(node.over, ir.Range):
                value = code.read(array().address, value, element_of(node.over.type))
            self._set_local(node.variable, value)
            place.add(1)
            left.add(-1)
            self.block(node.body)

    def _hold(self, array: ir.Expr, kept: list[Slot]) -> Callable[[], containers.ArrayView]:
        """Evaluates a loop's array once, since the body may change what it was made of."""
        if isinstance(array, ir.Literal | ir.Current):
            return lambda: self.evaluate.view(array)
        code, slot = self.code, Slot(self.code.allocate(array.type, array.span), array.type)
        code.put(slot.address, 0, self.evaluate(array), slot.type)
        kept.append(slot)
        return lambda: containers.view_of(code, code.read(slot.address, 0, slot.type), slot.type)

    def _while(self, node: ir.While) -> None:
        code, rounds = self.code, self.code.cell(0)
        with self.looping(node) as one_path, self._repeating() as done:
            code.jump_if(~self.evaluate(node.condition), done)
            code.consume_fuel(1, node.span, "this `while` loop")
            if one_path:
                rounds.add(1)
                message = f"this `while` loop has not ended after {limits.LOOP_ROUNDS:,} rounds"
                condition = spelling.excerpt(node.condition.span)
                hint = f"its body must sooner or later make `{condition}` false"
                code.require(rounds.get() <= limits.LOOP_ROUNDS, Site(node.span, message, hint))
            self.block(node.body)

    @contextmanager
    def _repeating(self) -> Iterator[str]:
        with self.code.loop() as done:
            self._breaks.append(done)
            yield done
            self._breaks.pop()

    def _break(self, _: ir.Break) -> None:
        self.code.jump(self._breaks[-1])

    def _pay(self, node: ir.Pay) -> None:
        amount = rewards.finite(self.code, self.evaluate(node.amount), node.span)
        if self.coverage and not isinstance(node.amount, ir.Literal):
            self.coverage.mark(self.code, node, "paid", amount.differs(0.0))
        self.pay(amount)

    def _require(self, node: ir.Require) -> None:
        site = Site(node.span, node.message.format, node.hint, tuple(d.type for d in node.details))
        self.code.require(self.evaluate(node.condition), site, *map(self.evaluate, node.details))

    def _elapse(self, node: ir.Elapse) -> None:
        self.code.io.store(abi.DURATION, self.evaluate(node.duration))

    def _terminate(self, _: ir.Terminate) -> None:
        self.terminate()

    def _choose(self, node: ir.Choose) -> None:
        self.choose(self.evaluate(node.action))


Backend = Callable[[Function, Span], Lowering]


def _outside_domain(variable: ir.Variable, span: Span, has_horizon: bool) -> Site:
    domain, name = variable.domain, variable.name
    is_clock = has_horizon and "".join(span.text.split()) == f"{name}'={name}+1"

    def describe(value: Any, index: int) -> str:
        target = f"{variable.name}'" + ("" if variable.length is None else f"[{index}]")
        if isinstance(domain, ir.Interval):
            written = spelling.interval(*domain.ends) if isfinite(value) else "of finite numbers"
            return f"`{target}` ends up as {value}, outside its domain {written}"
        values = [spelling.literal(number, domain.type) for number in (domain.numbers or ())[:12]]
        listed = ", ".join(values + ["..."] * (domain.size > len(values)))
        written = f"{domain.low}..{domain.high}" if domain.numbers is None else f"[{listed}]"
        return f"`{target}` ends up as {value}, outside its domain {written}"

    def suggest(value: Any, _: int) -> str | None:
        if domain.numbers is not None or not isfinite(value):
            return None
        if is_clock:
            return f"if `{name}` counts the decisions, drop it and read `step`, which does"
        low, high = domain.ends if isinstance(domain, ir.Interval) else (domain.low, domain.high)
        cap = f"min(..., {high})" if value > high else f"max(..., {low})"
        return f"hold it in with `{cap}`, guard the action with `when`, or widen the domain"

    return Site(span, describe, suggest, (domain.type, ir.INT))


def loop_key(loop: ir.For) -> str:
    """The name under which a loop keeps its place and its range or array."""
    return f"for {loop.variable.name}"
