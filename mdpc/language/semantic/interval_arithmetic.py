"""Bounds on the value of an expression, which give the widest range of an action's parameter."""

import math
from collections.abc import Iterable, Mapping
from itertools import product
from typing import Any

from mdpc import ir
from mdpc.language.evaluator import ON_INTEGERS, ON_REALS, Fault
from mdpc.language.semantic import containers
from mdpc.language.types import parts

Interval = tuple[float, float]  # of a number, or of all the numbers in an array or a map's values
_UNBOUNDED: Interval = (-math.inf, math.inf)
STEP = "step#"  # the name under which the bounds of `step` are given


def interval_of_domain(domain: ir.Domain) -> Interval:
    if isinstance(domain.type, ir.Enum):
        return _UNBOUNDED
    if isinstance(domain, ir.Interval):
        return domain.ends
    return (domain.values[0], domain.values[-1]) if domain.size else (0, 0)


def interval_of(expr: ir.Expr, known: Mapping[str, Interval]) -> Interval:
    if expr.type == ir.BOOL and not isinstance(expr, ir.Literal):
        return 0, 1
    match expr:
        case ir.Literal():
            return _hull(_numbers(expr.value, expr.type))
        case ir.Current(name=name) | ir.Local(name=name):
            return known.get(name, _UNBOUNDED)
        case ir.Step():
            return known.get(STEP, _UNBOUNDED)
        case ir.Let():
            return interval_of(expr.body, {**known, expr.name: interval_of(expr.value, known)})
        case ir.Convert(operand=inner) | ir.Index(container=inner):
            return interval_of(inner, known)
        case ir.Conditional():
            return _union((expr.then, expr.otherwise), known)
        case ir.MakeArray(elements=items) | ir.MakeMap(values=items):
            return _union(items, known)
        case ir.Sum():
            terms = [interval_of(term, known) for term in expr.terms]
            signed = [
                (-b, -a) if s else (a, b) for (a, b), s in zip(terms, expr.subtracted, strict=True)
            ]
            return _hull([sum(low for low, _ in signed), sum(high for _, high in signed)])
        case ir.Binary(operator="join"):
            return _union((expr.left, expr.right), known)
        case ir.Binary():
            return _binary(expr, interval_of(expr.left, known), interval_of(expr.right, known))
        case ir.Call():
            return _call(expr, [interval_of(argument, known) for argument in expr.arguments])
        case ir.Reduce():
            return _reduction(expr, known)
    return _UNBOUNDED


def _numbers(value: Any, type: ir.Type) -> list[Any]:
    if isinstance(type, ir.Map):
        return [number for _, item in value for number in _numbers(item, type.value)]
    if isinstance(type, ir.Array):
        return [number for item in value for number in _numbers(item, type.element)]
    return [] if isinstance(value, str) else [value]


def _hull(numbers: list[Any]) -> Interval:
    if not numbers or any(number != number for number in numbers):
        return _UNBOUNDED
    return min(numbers), max(numbers)


def _union(exprs: Iterable[ir.Expr], known: Mapping[str, Interval]) -> Interval:
    return _hull([end for expr in exprs for end in interval_of(expr, known)])


def _corners(name: str, type: ir.Type, *sides: Iterable[float]) -> Interval:
    """The range of an operation that is monotone between the given points of each argument."""
    operation = (ON_REALS if type == ir.REAL else ON_INTEGERS)[name]
    try:
        return _hull([operation(*corner) for corner in product(*sides)])
    except (Fault, ArithmeticError):
        return _UNBOUNDED


def _binary(expr: ir.Binary, left: Interval, right: Interval) -> Interval:
    (low, high), whole = right, expr.type == ir.INT
    if expr.operator == "%":
        top = min(high - whole, left[1]) if left[0] >= 0 else high - whole
        return min(0, low + whole), max(0, top)
    if expr.operator == "**":
        exponents = (max(low, 0), max(high, 0)) if whole else right
        if left[0] >= 0:
            return _corners("**", expr.type, left, exponents)
        _, top = _corners("**", expr.type, (0, max(map(abs, left))), exponents)
        return (0 if low == high and low % 2 == 0 else -top), top
    if expr.operator != "*" and low <= 0 <= high:
        divisors = [d for d in (low, -1, 1, high) if d and low <= d <= high]
        return _corners("//", expr.type, left, divisors) if whole else _UNBOUNDED
    return _corners(expr.operator, expr.type, left, right)


def _call(expr: ir.Call, arguments: list[Interval]) -> Interval:
    low, high = arguments[0]
    match expr.function:
        case "values":
            return low, high
        case "zip":
            return arguments[1]
        case "sin" | "cos":
            return -1, 1
        case "asin" | "acos" | "atan2":
            return -math.pi, math.pi
        case "keys" | "tan" | "lgamma":
            return _UNBOUNDED
        case "len":
            return 0, _longest(expr.arguments[0])
        case "abs":
            return max(low, -high, 0), max(-low, high)
        case "sqrt" | "log":
            arguments = [(max(low, 0), max(high, 0))]
    lows, highs = zip(*arguments, strict=True)
    ends = (_corners(expr.function, expr.type, *zip(side)) for side in (lows, highs))
    return next(ends)[0], next(ends)[1]


def _longest(whole: ir.Expr) -> float:
    """A bound on a length. One that is not known is that of a constant, or of a part of one."""
    if (known := getattr(whole.type, "length", None)) is not None:
        return int(known)
    lengths = [
        length
        for node in whole.walk()
        if isinstance(node, ir.Literal)
        for length in _lengths(node.value, node.type, whole.type)
    ]
    return max(lengths, default=math.inf)


def _lengths(value: Any, type: ir.Type, wanted: ir.Type) -> list[int]:
    if type == wanted:
        return [len(value)]
    items = [item for _, item in value] if isinstance(type, ir.Map) else value
    return [
        n for inner in parts(type)[-1:] for item in items for n in _lengths(item, inner, wanted)
    ]


def _reduction(expr: ir.Reduce, known: Mapping[str, Interval]) -> Interval:
    if isinstance(expr.over, ir.Range):
        items = interval_of(expr.over.low, known)[0], interval_of(expr.over.high, known)[1]
        most = max(0, items[1] - items[0] + 1)
    else:
        items, most = interval_of(expr.over, known), _longest(expr.over)
    low, high = interval_of(expr.item, {**known, expr.name: items})
    if expr.function == "prod":
        _, top = _corners("**", ir.REAL, [max(1, -low, high)], [most])
        return (0 if low >= 0 else -top), top
    if expr.function != "sum":
        return low, high
    least = 0 if expr.condition else containers.length(expr.over) or 0
    return _hull([count * end for count in (least, most) for end in (low, high)])
