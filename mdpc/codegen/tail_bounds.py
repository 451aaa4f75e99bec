"""How much a body could pay far out in the tails of its draws, by interval arithmetic.

Enumeration cannot see a payment that only begins beyond its cut, so this estimate tells it when to
look further. It is no proof: loops are extrapolated from their first rounds, and poles are ignored.
"""

import math
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial, reduce
from itertools import product
from operator import mul, truediv
from typing import Any, NamedTuple

from mdpc import ir, limits
from mdpc.ir.types import INT_MAX
from mdpc.ir.visit import blocks_of, has_draw, key_of

_HUGE = 1e280  # stands for anything larger, so that no sum or product is NaN
_PAID = "#paid"
_NEVER, _SMOOTHLY, _BY_CASES = range(3)  # how a value depends on a draw that has a tail
_WHILE_ROUNDS = 100  # the mean that is assumed of a `while` loop

# An outcome beyond which less than exp(-depth) of the probability lies, by Chernoff's bound.
UNBOUNDED: dict[str, Callable[..., float]] = {
    "poisson": lambda depth, rate: rate + math.sqrt(2 * rate * depth) + depth / 3,
    "geometric": lambda depth, p: 1 + depth / p,
    "negative_binomial": lambda depth, n, p: 2 * (n + depth) / p,
    "normal": lambda depth, mean, sd: abs(mean) + sd * math.sqrt(2 * depth),
    "lognormal": lambda depth, mu, sigma: math.exp(mu + sigma * math.sqrt(2 * depth)),
    "exponential": lambda depth, rate: depth / rate,
    "gamma": lambda depth, shape, scale: 2 * (shape + depth) * scale,
    "weibull": lambda depth, shape, scale: scale * depth ** (1 / shape),
}
_FUNCTIONS: dict[str, Callable[..., float]] = {
    "*": mul, "/": truediv, "//": truediv, "**": math.pow, "min": min, "max": max, "abs": abs,
    "clamp": lambda x, low, high: min(max(x, low), high), "floor": math.floor, "ceil": math.ceil,
    "sqrt": math.sqrt, "exp": lambda x: max(math.exp(x), 1 / _HUGE), "log": math.log,
    "lgamma": math.lgamma, "tanh": math.tanh, "atan": math.atan, "erf": math.erf,
}  # fmt: skip


class _Bounds(NamedTuple):
    """Of a number, or of all the numbers in an array or map."""

    low: float
    high: float
    reads_tail: int = _NEVER

    @property
    def magnitude(self) -> float:
        return max(-self.low, self.high)


_ZERO_TO_ONE = _Bounds(0, 1)


class TailPayment(NamedTuple):
    largest: float
    has_cases: bool  # whether a condition, an index, `min` or `max` could let it begin late


def tail_payment(spec: ir.Spec, action: ir.Action, cut: float) -> TailPayment:
    """The most that a path pays on account of its tails, if they are cut at this probability."""
    analysis = _Analysis(spec, action, -math.log(cut))
    analysis.run(action.body + spec.after)
    paid = analysis.names[_PAID]
    return TailPayment(paid.high, paid.reads_tail == _BY_CASES)


def _hull(*parts: _Bounds) -> _Bounds:
    lows, highs, reads = zip(*parts or [_ZERO_TO_ONE], strict=True)
    return _Bounds(max(min(lows), -_HUGE), min(max(highs), _HUGE), max(reads))


def _depending_on(bounds: _Bounds, *causes: _Bounds) -> _Bounds:
    """The bounds of a value that depends on a tail in any way that its causes do."""
    return bounds._replace(reads_tail=max(each.reads_tail for each in (bounds, *causes)))


def _chosen_by(bounds: _Bounds, *causes: _Bounds) -> _Bounds:
    """The bounds of a value that the causes select, as an index or a condition does."""
    is_chosen = any(each.reads_tail for each in causes)
    return bounds._replace(reads_tail=_BY_CASES) if is_chosen else bounds


def _image(function: Callable[..., float], *arguments: _Bounds) -> _Bounds:
    """Tries each argument at its ends, and at any of -1, 0 and 1 between them."""
    tried = [{a.low, a.high, *(x for x in (-1, 0, 1) if a.low < x < a.high)} for a in arguments]
    values = []
    for point in product(*tried):
        with suppress(ValueError, ZeroDivisionError):
            try:
                values.append(function(*point))
            except OverflowError:
                values.append(_HUGE)
    values = [min(max(value, -_HUGE), _HUGE) for value in values] or [0]
    return _depending_on(_Bounds(min(values), max(values)), *arguments)


def _numbers_in(value: Any) -> Iterator[float]:
    if isinstance(value, int | float):
        yield value
    elif isinstance(value, tuple) and value and isinstance(value[0], int | float):
        with suppress(TypeError):  # a map's key, beside a value that is no number
            yield from (min(value), max(value))
            return
    for each in value if isinstance(value, tuple) else ():
        yield from _numbers_in(each)


def _of_value(value: Any) -> _Bounds:
    numbers = [*_numbers_in(value)] or [0]
    return _hull(_Bounds(min(numbers), max(numbers)))


def _of_domain(domain: ir.Domain) -> _Bounds:
    if isinstance(domain, ir.Interval):
        return _of_value(tuple(end if math.isfinite(end) else 1 for end in domain.ends))
    return _of_value((*domain.values[:1], *domain.values[-1:]))


class _Analysis:
    def __init__(self, spec: ir.Spec, action: ir.Action, depth: float) -> None:
        self._depth, self._steps = depth, _Bounds(0, spec.objective.horizon or 0)
        self._state = {each.name: _of_domain(each.domain) for each in spec.variables}
        self.names = {each.name: _of_domain(each.domain) for each in action.parameters}
        self.names |= {f"{name}'": bounds for name, bounds in self._state.items()}
        self.names[_PAID] = _Bounds(0, 0)
        self._control = _ZERO_TO_ONE  # how a tail decides whether this statement is run
        self._rounds = 0.0  # of the loops around it, if any

    def run(self, body: ir.Body) -> None:
        for node in body:
            match node:
                case ir.Assign():
                    kept = [self.of(node.target)] if node.indices else []
                    value = _hull(self.of(node.value), *kept)
                    self._set(
                        key_of(node.target), _depending_on(value, *map(self.of, node.indices))
                    )
                case ir.Draw():
                    self._set(node.target.name, self._outcomes(node))
                case ir.Pay():
                    if (amount := _depending_on(self.of(node.amount), self._control)).reads_tail:
                        total = _Bounds(0, self.names[_PAID].high + amount.magnitude)
                        self._set(_PAID, _depending_on(total, amount, self.names[_PAID]))
                case ir.If() | ir.Chance():
                    self._branch(node, [self.of(arm.head) for arm in node.arms], blocks_of(node))
                case ir.For() | ir.While():
                    self._loop(node)

    def _set(self, key: str, bounds: _Bounds) -> None:
        self.names[key] = _hull(_depending_on(bounds, self._control))

    def _outcomes(self, node: ir.Draw) -> _Bounds:
        arguments = [self.of(each) for each in node.arguments]
        if node.distribution == "categorical":
            return _depending_on(_Bounds(0, _count(node.arguments[0], arguments[0])), *arguments)
        if node.distribution not in UNBOUNDED:
            return _hull(*arguments, _ZERO_TO_ONE)
        reach = _image(UNBOUNDED[node.distribution], _Bounds(self._depth, self._depth), *arguments)
        return _Bounds(-reach.high * (node.distribution == "normal"), reach.high, _SMOOTHLY)

    def _branch(self, node: ir.Statement, heads: list[_Bounds], blocks: list[ir.Body]) -> None:
        before, control, ends = self.names, self._control, []
        self._control = _depending_on(control, *heads)
        for block in blocks:
            self.names = dict(before)
            self.run(block)
            ends.append(self.names)
        keys = {key for end in ends for key in end}
        self.names = {key: _hull(*(end[key] for end in ends if key in end)) for key in keys}
        if not any(isinstance(each, ir.Terminate | ir.Break) for each in node.walk()):
            self._control = control

    def _loop(self, node: ir.For | ir.While) -> None:
        """Runs a few rounds. What still grows then goes on at the same rate, or the same ratio."""
        if self._rounds:  # its rounds count as those of the outermost loop
            return self._round(node)
        history = []
        for _ in range(4):
            self._rounds = 1.0
            self._round(node)
            history.append(dict(self.names))
        rounds, self._rounds = self._rounds, 0.0
        for key in history[0]:
            lows, highs, reads = zip(*(each[key] for each in history[1:]), strict=True)
            low = -_extrapolated(rounds, *(-each for each in lows))
            self.names[key] = _hull(_Bounds(low, _extrapolated(rounds, *highs), reads[-1]))
        return None

    def _round(self, node: ir.For | ir.While) -> None:
        if isinstance(node, ir.For):
            self.names[node.variable.name] = head = self.of(node.over)
            rounds = _count(node.over, head)
        else:
            head = _depending_on(_Bounds(0, 1, has_draw(node.body)), self.of(node.condition))
            rounds = self._depth * _WHILE_ROUNDS
        self._rounds = min(self._rounds * max(rounds, 1), limits.STEP_WORK)
        self._branch(node, [head], [node.body, ()])

    def of(self, node: ir.Node) -> _Bounds:
        found = self._unclipped(node)
        if getattr(node, "type", None) == ir.INT:  # a larger one is a fault
            return found._replace(low=max(found.low, -INT_MAX), high=min(found.high, INT_MAX))
        return _hull(found)

    def _unclipped(self, node: ir.Node) -> _Bounds:
        match node:
            case ir.Literal():
                return _of_value(node.value)
            case ir.Current():
                return self._state[node.name]
            case ir.Local() | ir.Next():
                return self.names.get(key_of(node), _ZERO_TO_ONE)
            case ir.Step():
                return self._steps
            case ir.Let():
                self.names[node.name] = self.of(node.value)
                return self.of(node.body)
            case ir.Reduce():
                return self._reduced(node)
        parts = [self.of(child) for child in node.children()]
        match node:
            case ir.Compare() | ir.Contains() | ir.Not() | ir.Logic():
                return _chosen_by(_ZERO_TO_ONE, *parts)
            case ir.Call(function="sin" | "cos" | "sign"):
                return _depending_on(_Bounds(-1, 1), *parts)
            case ir.Index():
                return _chosen_by(*parts)
            case ir.Conditional():
                return _depending_on(_hull(*parts[1:]), parts[0])
            case ir.Sum():
                signed = zip(parts, node.subtracted, strict=True)
                ends = [(-part.high, -part.low) if minus else part[:2] for part, minus in signed]
                lows, highs = zip(*ends, strict=True)
                return _depending_on(_Bounds(sum(lows), sum(highs)), *parts)
            case ir.Binary(operator="%"):
                return _depending_on(_hull(parts[1], _ZERO_TO_ONE), parts[0])
            case ir.Call(function="min" | "max" as extreme):
                return _chosen_by(reduce(partial(_image, _FUNCTIONS[extreme]), parts), *parts)
            case ir.Binary(operator=name) | ir.Call(function=name) if name in _FUNCTIONS:
                return _image(_FUNCTIONS[name], *parts)
        return _hull(*parts)

    def _reduced(self, node: ir.Reduce) -> _Bounds:
        self.names[node.name] = over = self.of(node.over)
        item = _depending_on(self.of(node.item), over, self.of(node.condition or node.over))
        count = _count(node.over, over)
        if node.function == "prod":
            most = _image(math.pow, _Bounds(0, item.magnitude), _Bounds(0, count)).high
            return item._replace(low=-most, high=most)
        return _image(mul, item, _Bounds(0, count)) if node.function == "sum" else item


def _count(over: ir.Range | ir.Expr, items: _Bounds) -> float:
    if isinstance(over, ir.Range):
        return items.high - items.low + 1
    return getattr(over.type, "length", None) or limits.COMPUTED_ELEMENTS


def _extrapolated(rounds: float, first: float, second: float, third: float) -> float:
    before, last = second - first, third - second
    if last <= 0:
        return third
    ratio = last / before if last > before * (1 + 1e-9) > 0 else 1
    return third + last * rounds * math.exp(min(rounds * math.log(ratio), math.log(_HUGE)))
