"""Constants, within the limits of size: constant folding, and values from JSON or Python."""

import math
from collections.abc import Callable, Mapping
from dataclasses import replace
from itertools import islice
from typing import Any

from mdpc import ir, limits
from mdpc.diagnostics import Span, SpecError, error
from mdpc.ir.types import INT_MAX, INT_MIN
from mdpc.language import spelling
from mdpc.language.semantic.messages import quote
from mdpc.language.semantic.scope import Scope
from mdpc.language.syntax.errors import too_deep
from mdpc.language.syntax.tree import Tree
from mdpc.language.types import Container, container, depth, is_ragged, measured, parts, size

SIMPLE = (ir.Literal, ir.Local, ir.Current, ir.Next, ir.Step)  # free to repeat, so never bound
_PLAIN_TYPES = {bool, int, float, str, list, tuple, dict}


def literal(value: Any, type: ir.Type, span: Span) -> ir.Literal:
    return ir.Literal(type=type, span=span, value=value)


def fold(scope: Scope, expr: ir.Expr) -> ir.Expr:
    """Folds a node whose children are folded. One that faults is kept: it may never be run."""
    if isinstance(expr, ir.Reduce | ir.Let):
        constant = is_closed(expr)
    else:
        constant = all(isinstance(child, ir.Literal) for child in expr.children())
    if isinstance(expr.type, Container) and not isinstance(expr, ir.Index):
        check_size(size(expr.type), expr.span, constant or scope.constant)
        if depth(expr.type) > limits.DIMENSIONS:
            raise too_deep(expr.span, limits.DIMENSIONS)
    if constant:
        try:
            value = scope.context.evaluator.compile(expr)({})
        except SpecError:
            if not scope.constant and size(expr.type) > limits.COMPUTED_ELEMENTS:
                raise
            return expr
        return _measured(scope, value, expr)
    return expr


def _measured(scope: Scope, value: Any, expr: ir.Expr) -> ir.Literal:
    if not is_ragged(expr.type):
        return literal(value, expr.type, expr.span)
    type, count = measured(expr.type, [value], limits.CONSTANT_ELEMENTS)
    check_size(count, expr.span)
    return literal(value, type, expr.span)


def check_size(count: int, span: Span, constant: bool = True) -> None:
    limit = limits.CONSTANT_ELEMENTS if constant else limits.COMPUTED_ELEMENTS
    if count > limit:
        kind = "a constant" if constant else "an array that depends on the state"
        hint = "a `def` can work out each element where it is needed"
        raise error(f"this has more than the limit of {limit:,} elements for {kind}", span, hint)


def is_closed(expr: ir.Expr) -> bool:
    """Whether the expression has no free variables."""
    bound = set()
    for node in expr.walk():
        if isinstance(node, ir.Let | ir.Reduce):
            bound.add(node.name)
        elif isinstance(node, ir.Current | ir.Next | ir.Step | ir.MakeAction) or (
            isinstance(node, ir.Local) and node.name not in bound
        ):
            return False
    return True


def constant(scope: Scope, tree: Tree, what: str, type: ir.Type | None = None) -> ir.Literal:
    """The value of an expression that must not depend on the state."""
    expr = replace(scope, constant=True).check(tree)
    return evaluated(scope, scope.expect(expr, type, what) if type else expr, what)


def evaluated(scope: Scope, expr: ir.Expr, what: str) -> ir.Literal:
    if isinstance(expr, ir.Literal):
        return expr
    if not is_closed(expr):
        reads = (n for n in expr.walk() if isinstance(n, ir.Current | ir.Next | ir.Step))
        cause = next(reads, expr).span
        hint = "a `def` may read the state" if what == "a constant" else None
        raise error(f"{what} cannot depend on {quote(cause)}", expr.span, hint)
    return _measured(scope, scope.context.evaluator.compile(expr)({}), expr)


def with_local(scope: Scope, value: ir.Expr, use: Callable[[ir.Expr], ir.Expr]) -> ir.Expr:
    """Binds a value to a new local, so that `use` may repeat it without evaluating it twice."""
    if isinstance(value, SIMPLE):
        return use(value)
    local = scope.context.fresh_local("", value.type, value.span)
    return let(scope, local, value, use(local))


def let(scope: Scope, local: ir.Local, value: ir.Expr, body: ir.Expr) -> ir.Expr:
    node = ir.Let(type=body.type, span=body.span, name=local.name, value=value, body=body)
    return fold(scope, node)


def from_data(data: Any, span: Span, like: ir.Type | None = None) -> ir.Literal:
    """Strings become members, or a map's integer keys, where the type `like` has those."""
    type, (value,) = _column([data], like, span, 0)
    return literal(value, type, span)


def _column(values: list[Any], like: Any, span: Span, depth: int) -> tuple[ir.Type, list[Any]]:
    """The common type of the values, and each as the IR holds it."""
    kinds = set(map(type, values))
    if not kinds <= _PLAIN_TYPES:
        values = [_plain(value) for value in values]
        kinds = set(map(type, values))
    if kinds <= {bool, int, float}:
        return _numbers(values, kinds, span)
    if kinds == {str}:
        return _strings(values, like, span)
    if not (kinds <= {list, tuple} or kinds == {dict}):
        found = " and ".join(sorted("null" if k is type(None) else k.__name__ for k in kinds))
        hint = "use numbers, booleans, strings, and arrays or maps whose elements are of one kind"
        raise error(f"a constant cannot be made of {found}", span, hint)
    if depth >= limits.DIMENSIONS:
        raise too_deep(span, limits.DIMENSIONS)
    lengths = list(map(len, values))
    check_size(sum(lengths), span)
    columns = [[item for value in values for item in value]]
    if kinds == {dict}:
        columns.append([item for value in values for item in value.values()])
    likes = parts(like) if len(parts(like)) == len(columns) else [None] * len(columns)
    inner = [_column(*pair, span, depth + 1) for pair in zip(columns, likes, strict=True)]
    items = iter(inner[0][1]) if len(inner) == 1 else zip(inner[0][1], inner[1][1], strict=True)
    length = lengths[0] if len(set(lengths)) == 1 else None
    return container([t for t, _ in inner], length), [tuple(islice(items, n)) for n in lengths]


def _plain(value: Any) -> Any:
    if hasattr(value, "tolist"):  # NumPy's arrays and scalars
        return value.tolist()
    if isinstance(value, range):
        return list(value[: limits.CONSTANT_ELEMENTS + 1])
    return dict(value) if isinstance(value, Mapping) else value


def _numbers(values: list[Any], kinds: set[type], span: Span) -> tuple[ir.Type, list[Any]]:
    if kinds == {bool}:
        return ir.BOOL, values
    integers = [v for v in values if type(v) is int] if len(kinds) > 1 else values * (int in kinds)
    if integers and not INT_MIN <= min(integers) <= max(integers) <= INT_MAX:
        raise error("integer overflow: a number does not fit in 64 bits", span)
    if float not in kinds:
        return ir.INT, list(map(int, values))
    if not all(map(math.isfinite, values)):
        raise error("the numbers of a constant must be finite", span)
    return ir.REAL, list(map(float, values))


def _strings(values: list[str], like: Any, span: Span) -> tuple[ir.Type, list[Any]]:
    if isinstance(like, ir.Enum):
        members = {str(member): member for member in like.members}
        if (unknown := next((v for v in values if v not in members), None)) is not None:
            message = f"{spelling.quoted(unknown)} is not a member of {like.name}"
            raise error(message, span, spelling.suggestion(unknown, members))
        return like, [members[value] for value in values]
    if like in (ir.INT, ir.REAL):  # JSON writes every key as a string
        try:
            numbers = [int(v) if v.lstrip("-").isdigit() else float(v) for v in values]
        except ValueError:
            return ir.STRING, values
        return _numbers(numbers, set(map(type, numbers)), span)
    return ir.STRING, values
