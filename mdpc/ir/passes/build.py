"""Short ways to write the nodes that a pass adds."""

import typing
from collections.abc import Iterable
from typing import Any

from mdpc import ir
from mdpc.diagnostics import Span


def number(value: float, span: Span) -> ir.Literal:
    return ir.Literal(value=value, type=ir.INT if type(value) is int else ir.REAL, span=span)


def boolean(value: bool, span: Span) -> ir.Literal:
    return ir.Literal(value=value, type=ir.BOOL, span=span)


def array(values: Iterable[Any], span: Span, element: ir.Type = ir.REAL) -> ir.Literal:
    listed = tuple(values)
    return ir.Literal(value=listed, type=ir.Array(element=element, length=len(listed)), span=span)


def local(name: str, type: ir.Type, span: Span) -> ir.Local:
    """A pass puts a space in each name that it makes, so that no spec can have the same."""
    return ir.Local(name=name, type=type, span=span)


def assign(target: ir.Local | ir.Next, value: ir.Expr, *indices: ir.Expr) -> ir.Assign:
    return ir.Assign(target=target, indices=indices, value=value, span=target.span)


def _operand(value: ir.Expr | float, beside: ir.Expr) -> ir.Expr:
    return value if isinstance(value, ir.Expr) else number(value, beside.span)


def index(container: ir.Expr, key: ir.Expr | int) -> ir.Index:
    assert isinstance(container.type, ir.Array)
    element, place = container.type.element, _operand(key, container)
    return ir.Index(container=container, key=place, type=element, span=container.span)


def plus(left: ir.Expr, right: ir.Expr | float, subtracted: bool = False) -> ir.Sum:
    terms = left, _operand(right, left)
    return ir.Sum(terms=terms, subtracted=(False, subtracted), type=left.type, span=left.span)


def minus(left: ir.Expr, right: ir.Expr | float) -> ir.Sum:
    return plus(left, right, subtracted=True)


def binary(left: ir.Expr, operator: typing.Literal["*", "/"], right: ir.Expr | float) -> ir.Binary:
    other = _operand(right, left)
    return ir.Binary(operator=operator, left=left, right=other, type=left.type, span=left.span)


def call(function: Any, first: ir.Expr, *others: ir.Expr | float) -> ir.Call:
    arguments = first, *(_operand(each, first) for each in others)
    type = ir.INT if function == "bisect" else first.type
    return ir.Call(function=function, arguments=arguments, type=type, span=first.span)


def compare(left: ir.Expr, operator: Any, right: ir.Expr | float) -> ir.Compare:
    other = _operand(right, left)
    return ir.Compare(operator=operator, left=left, right=other, type=ir.BOOL, span=left.span)


def choice(condition: ir.Expr, then: ir.Expr, otherwise: ir.Expr) -> ir.Conditional:
    fields: dict[str, Any] = {"type": then.type, "span": condition.span}
    return ir.Conditional(condition=condition, then=then, otherwise=otherwise, **fields)


def all_of(*conditions: ir.Expr | None) -> ir.Expr | None:
    if len(given := tuple(each for each in conditions if each)) < 2:
        return given[0] if given else None
    return ir.Logic(operator="and", operands=given, type=ir.BOOL, span=given[0].span)


def any_of(*conditions: ir.Expr) -> ir.Logic:
    return ir.Logic(operator="or", operands=conditions, type=ir.BOOL, span=conditions[0].span)


def negation(condition: ir.Expr) -> ir.Not:
    return ir.Not(operand=condition, type=ir.BOOL, span=condition.span)


def between(low: ir.Expr, item: ir.Expr, high: ir.Expr) -> ir.Logic:
    operands = compare(low, "<=", item), compare(item, "<=", high)
    return ir.Logic(operator="and", operands=operands, type=ir.BOOL, span=item.span)


def when(condition: ir.Expr | None, *body: ir.Statement) -> ir.Body:
    if condition is None:
        return body
    return (ir.If(arms=(ir.Arm(head=condition, body=body),), span=condition.span),)


def draw(target: ir.Local, distribution: Any, *arguments: ir.Expr) -> ir.Draw:
    return ir.Draw(target=target, distribution=distribution, arguments=arguments, span=target.span)


def draw_side(target: ir.Local, share: ir.Expr) -> ir.Draw:
    """Sets `target` to 1 with the probability `share`, and otherwise to 0."""
    weights = minus(number(1.0, share.span), share), share
    pair = ir.Array(element=ir.REAL, length=2)
    return draw(target, "categorical", ir.MakeArray(elements=weights, type=pair, span=share.span))


def draw_from(domain: ir.Domain, target: ir.Local) -> ir.Body:
    """Sets `target` to a value that is drawn uniformly from `domain`."""
    span = target.span
    if isinstance(domain, ir.Interval):
        return (draw(target, "real_uniform", *(number(end, span) for end in domain.ends)),)
    if isinstance(domain.values, range):
        return (draw(target, "uniform", number(domain.low, span), number(domain.high, span)),)
    place = local(f"place of {target.name}", ir.INT, span)
    return (
        draw(place, "uniform", number(0, span), number(domain.size - 1, span)),
        assign(target, index(array(domain.values, span, domain.type), place)),
    )


def ends_of(parameter: ir.Parameter, span: Span) -> tuple[ir.Expr, ir.Expr]:
    """The ends of a real parameter in the current state."""
    if parameter.bounds:
        return parameter.bounds.low, parameter.bounds.high
    assert isinstance(parameter.domain, ir.Interval)
    return number(parameter.domain.ends[0], span), number(parameter.domain.ends[1], span)


def elements(variable: ir.Variable) -> list[tuple[ir.Expr, ...]]:
    """The indices of each element of a variable: none for a scalar."""
    if variable.length is None:
        return [()]
    return [(number(place, variable.span),) for place in range(variable.length)]


def current(variable: ir.Variable) -> ir.Current:
    return ir.Current(name=variable.name, type=variable.type, span=variable.span)


def next_value(variable: ir.Variable) -> ir.Next:
    return ir.Next(name=variable.name, type=variable.type, span=variable.span)
