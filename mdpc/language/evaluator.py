"""The Python evaluator, which folds constants exactly as generated code would compute them.

Each expression is compiled to a closure that takes the values of the names.
"""

import math
import operator
from collections.abc import Callable, Iterable
from functools import reduce
from typing import Any

from mdpc import ir, limits
from mdpc.diagnostics import Span, error
from mdpc.ir.types import INT_MAX, INT_MIN
from mdpc.language import spelling
from mdpc.language.types import is_real, widened


class Fault(Exception):
    """An operation has no result: a message, and perhaps a hint. The evaluator adds the place."""


def _within_64_bits(number: int) -> int:
    if not INT_MIN <= number <= INT_MAX:
        raise Fault("integer overflow: the result does not fit in 64 bits")
    return number


def integer_sum(terms: Iterable[int]) -> int:
    total = 0
    for term in terms:
        total = _within_64_bits(total + term)
    return total


def real_sum(terms: Iterable[float]) -> float:
    total = magnitude = 0.0
    for term in terms:
        total += term
        magnitude += abs(term)
    return 0.0 if abs(total) <= limits.CANCELLATION * magnitude < math.inf else total


def _integer_power(base: int, exponent: int) -> int:
    if exponent < 0:
        message = f"the integer {base} is raised to the negative power {exponent}"
        raise Fault(message, f"make the base a real number, as in `{base}.0`")
    return _within_64_bits(base ** min(exponent, 64 + exponent % 2))


def _real_power(base: float, exponent: float) -> float:
    if base == 0 and exponent < 0:
        raise ZeroDivisionError
    if exponent == 2:
        return base * base
    try:
        return math.pow(base, exponent)
    except ValueError:
        return math.nan
    except OverflowError:
        return -math.inf if base < 0 and exponent % 2 == 1 else math.inf


def _rounding(function: Callable[[float], int]) -> Callable[[float], int]:
    def rounded(number: float) -> int:
        if not math.isfinite(number):
            raise Fault(f"{number} cannot be made an integer")
        return _within_64_bits(function(number))

    return rounded


def _or_else(function: Callable[[float], float], result: float) -> Callable[[float], float]:
    """Python raises an exception where C gives `result`."""

    def total(number: float) -> float:
        try:
            return function(number)
        except (ValueError, OverflowError):
            return result

    return total


def _sign(number: float) -> int:
    if math.isnan(number):
        raise Fault("nan cannot be made an integer")
    return (number > 0) - (number < 0)


Operations = dict[str, Callable[..., Any]]

_SHARED: Operations = {
    "%": operator.mod,
    "min": min,
    "max": max,
    "clamp": lambda x, low, high: min(max(x, low), high),
}
ON_INTEGERS: Operations = _SHARED | {
    "*": lambda a, b: _within_64_bits(a * b),
    "//": lambda a, b: _within_64_bits(a // b),
    "**": _integer_power,
    "abs": lambda x: _within_64_bits(abs(x)),
    "floor": _rounding(math.floor),
    "ceil": _rounding(math.ceil),
    "round": _rounding(round),
    "sign": _sign,
    "sum": integer_sum,
    "prod": lambda factors: reduce(ON_INTEGERS["*"], factors, 1),
}
ON_REALS: Operations = _SHARED | {
    "*": operator.mul,
    "/": operator.truediv,
    "//": operator.floordiv,
    "**": _real_power,
    "abs": abs,
    "sqrt": lambda x: math.sqrt(x) if x >= 0 else math.nan,
    "exp": _or_else(math.exp, math.inf),
    "lgamma": _or_else(math.lgamma, math.inf),
    **{
        name: _or_else(getattr(math, name), math.nan)
        for name in ("sin", "cos", "tan", "asin", "acos", "atan", "tanh", "erf")
    },
    "atan2": math.atan2,
    "prod": lambda factors: math.prod(factors, start=1.0),
    "log": lambda x: math.log(x) if x > 0 else -math.inf if x == 0 else math.nan,
    "sum": real_sum,
}
COMPARISONS: Operations = {
    "==": operator.eq,
    "!=": operator.ne,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
}


Names = dict[str, Any]
Code = Callable[[Names], Any]

_TWICE = object()  # the value of a key that a map has twice
_ON_CONTAINERS: Operations = {
    "len": len,
    "keys": lambda pairs: tuple(key for key, _ in pairs),
    "values": lambda pairs: tuple(value for _, value in pairs),
    "zip": lambda keys, values: tuple(zip(keys, values, strict=True)),
    "any": any,
    "all": all,
    "array": tuple,
}


class Evaluator:
    """`work` is the number of operations that it may still spend."""

    def __init__(self, work: float = math.inf) -> None:
        self.work = work
        self._tables: dict[int, tuple[Any, dict[Any, Any]]] = {}

    def spend(self, work: int, span: Span) -> None:
        if work > self.work:
            limit = f"{limits.FOLDING_WORK:,} operations"
            raise error(f"working out the constants takes more than the limit of {limit}", span,
                        "compute the values elsewhere and pass them with --data")  # fmt: skip
        self.work -= work

    def compile(self, expr: ir.Expr) -> Code:
        match expr:
            case ir.Literal(value=value):
                return lambda names: value
            case ir.Current(name=name) | ir.Local(name=name):
                return lambda names: names[name]
            case ir.Next(name=name):
                return lambda names: names[name + "'"]
            case ir.Step():
                return lambda names: names["step"]
            case ir.Let():
                return self._let(expr)
            case ir.Logic():
                parts, test = self._all(expr.operands), all if expr.operator == "and" else any
                return lambda names: test(part(names) for part in parts)
            case ir.Conditional():
                condition, then, otherwise = self._all((expr.condition, expr.then, expr.otherwise))
                return lambda names: then(names) if condition(names) else otherwise(names)
            case ir.Reduce():
                return _applied(self._reducer(expr), [self._items(expr)], expr.span)
            case _:
                return _applied(self.operation(expr), self._all(expr.children()), expr.span)

    def _all(self, exprs: Iterable[Any]) -> list[Code]:
        return [self.compile(expr) for expr in exprs]

    def operation(self, expr: ir.Expr) -> Callable[..., Any]:
        """What a node does with the values of all its children."""
        match expr:
            case ir.Convert():
                return float if expr.type == ir.REAL else lambda value: widened(value, expr.type)
            case ir.Sum():
                add, signs = _operation("sum", expr.type), [1 - 2 * s for s in expr.subtracted]
                return lambda *terms: add([s * term for s, term in zip(signs, terms, strict=True)])
            case ir.Binary(operator="join"):
                return lambda left, right: self._joined(left, right, expr.span)
            case ir.Binary(operator=name) | ir.Call(function=name):
                return _operation(name, expr.type)
            case ir.Compare():
                if is_real(expr.left.type) and expr.left.type != ir.REAL:
                    return lambda a, b: self._equal(a, b, expr.span) == (expr.operator == "==")
                return COMPARISONS[expr.operator]
            case ir.Contains():
                return lambda item, container: self._contains(item, container, expr)
            case ir.Not():
                return lambda value: not value
            case ir.Index(container=ir.Expr(type=ir.Map(key=key_type))):
                return lambda pairs, key: self._look_up(pairs, key, key_type, expr.span)
            case ir.Index():
                return _element
            case ir.MakeArray():
                return lambda *elements: elements
            case ir.MakeMap():
                count = len(expr.keys)
                return lambda *parts: tuple(zip(parts[:count], parts[count:], strict=True))
        raise error("an action's arguments must be constant here", expr.span)

    def _let(self, expr: ir.Let) -> Code:
        name, value, body = expr.name, self.compile(expr.value), self.compile(expr.body)

        def run(names: Names) -> Any:
            names[name] = value(names)
            return body(names)

        return run

    def _items(self, expr: ir.Reduce) -> Code:
        name, item = expr.name, self.compile(expr.item)
        condition = self.compile(expr.condition) if expr.condition else None
        over = self._all(expr.over.children() if isinstance(expr.over, ir.Range) else [expr.over])
        cost = sum(1 for part in (expr.item, expr.condition) if part for _ in part.walk())

        def run(names: Names) -> Any:
            if isinstance(expr.over, ir.Range):
                low, high = (end(names) for end in over)
                values, count = range(low, high + 1), max(0, high - low + 1)
            else:
                count = len(values := over[0](names))
            self.spend(5 + count * cost, expr.span)
            for names[name] in values:
                if condition is None or condition(names):
                    yield item(names)

        return run

    def _reducer(self, expr: ir.Reduce) -> Callable[[Iterable[Any]], Any]:
        combine = _operation(expr.function, expr.type)

        def extreme(items: Iterable[Any]) -> Any:
            if (best := combine(items, default=None)) is None:
                raise Fault(f"`{expr.function}` has no values to choose from")
            return best

        return extreme if expr.function in ("min", "max") else combine

    def _joined(self, left: Any, right: Any, span: Span) -> Any:
        self.spend(len(left) + len(right), span)
        return left + right

    def _equal(self, left: Any, right: Any, span: Span) -> bool:
        """Unlike Python's tuples, this never finds NaN equal to itself."""
        if not isinstance(left, tuple):
            return bool(left == right)
        self.spend(len(left), span)
        pairs = zip(left, right, strict=False)
        return len(left) == len(right) and all(self._equal(a, b, span) for a, b in pairs)

    def _contains(self, item: Any, container: Any, expr: ir.Contains) -> bool:
        if isinstance(container, str):
            return len(item) == 1 and item in container
        table = self._table(container, isinstance(expr.container.type, ir.Map), expr.span)
        return item in table and self._equal(item, item, expr.span)

    def _look_up(self, pairs: Any, key: Any, key_type: ir.Type, span: Span) -> Any:
        value = self._table(pairs, True, span).get(key)
        if value is None or value is _TWICE or not self._equal(key, key, span):
            written = spelling.shortened(spelling.literal(key, key_type))
            twice = f"the map has the key {written} twice"
            raise Fault(twice if value is _TWICE else f"the map has no key {written}")
        return value

    def _table(self, container: Any, is_map: bool, span: Span) -> dict[Any, Any]:
        if id(container) in self._tables:
            return self._tables[id(container)][1]
        self.spend(len(container), span)
        table: dict[Any, Any] = {} if is_map else dict.fromkeys(container)
        for key, value in container if is_map else ():
            table[key] = _TWICE if key in table else value
        if len(container) > 16:  # holding the container keeps its id from being used again
            self._tables[id(container)] = container, table
        return table


def _operation(name: str, type: ir.Type) -> Callable[..., Any]:
    return _ON_CONTAINERS.get(name) or (ON_REALS if type == ir.REAL else ON_INTEGERS)[name]


def _element(container: Any, index: int) -> Any:
    if not 0 <= index < len(container):
        there = f"the indices are 0..{len(container) - 1}" if container else "it is empty"
        raise Fault(f"there is no element {index}: {there}")
    return container[index]


def _applied(function: Callable[..., Any], parts: list[Code], span: Span) -> Code:
    first, second = (*parts, None, None)[:2]

    def run(names: Names) -> Any:
        try:
            if first and len(parts) <= 2:
                return function(first(names), second(names)) if second else function(first(names))
            return function(*[part(names) for part in parts])
        except ZeroDivisionError:
            raise error("division by zero", span) from None
        except Fault as fault:
            raise error(fault.args[0], span, *fault.args[1:]) from None

    return run
