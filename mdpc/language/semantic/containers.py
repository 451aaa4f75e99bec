"""Type checking of arrays, maps, strings and ranges."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from mdpc import ir
from mdpc.diagnostics import Span, error
from mdpc.language.semantic.constants import check_size, evaluated, fold, from_data, literal
from mdpc.language.semantic.messages import mismatch, quote, range_hint
from mdpc.language.semantic.scope import Scope
from mdpc.language.syntax import bulk
from mdpc.language.syntax.tree import Tree
from mdpc.language.types import Container, container, describe, parts, reshaped, size


def array(scope: Scope, tree: Tree) -> ir.Expr:
    if [child.kind for child in tree.children] == ["range"]:
        raise error("a range has no brackets", tree.span, f"write {quote(tree.children[0].span)}")
    return made_array(scope, scope.each(tree.children, scope.check), tree.span)


def made_array(scope: Scope, elements: Sequence[ir.Expr], span: Span) -> ir.Expr:
    elements = scope.types.unify(elements, "an array's elements") if elements else ()
    type = ir.Array(element=elements[0].type if elements else ir.INT, length=len(elements))
    return fold(scope, ir.MakeArray(type=type, span=span, elements=tuple(elements)))


def numbers(scope: Scope, tree: Tree) -> ir.Expr:
    check_size(tree.source.text.count(",", tree.start, tree.end) // 2, tree.span)
    return from_data(bulk.numbers(tree), tree.span)


def mapping(scope: Scope, tree: Tree) -> ir.Expr:
    items = scope.each(tree.children, scope.check)
    if not items:
        return literal((), ir.Map(key=ir.INT, value=ir.INT, length=0), tree.span)
    keys = tuple(scope.types.unify(items[::2], "a map's keys"))
    values = tuple(scope.types.unify(items[1::2], "a map's values"))
    if has_map(keys[0].type):
        raise error("a map cannot be a key", keys[0].span)
    type = ir.Map(key=keys[0].type, value=values[0].type, length=len(keys))
    return fold(scope, ir.MakeMap(type=type, span=tree.span, keys=keys, values=values))


def zipped(scope: Scope, keys: ir.Expr, values: ir.Expr, span: Span) -> ir.Expr:
    (key,), (value,) = parts(keys.type), parts(values.type)
    if has_map(key):
        raise error("a map cannot be a key", span)
    type = ir.Map(key=key, value=value, length=length(keys))
    return fold(scope, ir.Call(type=type, span=span, function="zip", arguments=(keys, values)))


def spaced(scope: Scope, function: str, arguments: list[Tree], span: Span) -> ir.Expr:
    """NumPy's `linspace` or `geomspace`."""
    given = *scope.each(arguments[:2], scope.real), scope.integer(arguments[2])
    first, last, count = (evaluated(scope, each, f"`{function}`").value for each in given)
    if count < 0:
        raise error(f"the length of an array cannot be {count}", arguments[2].span)
    if not np.isfinite(last - first):
        raise error(f"the ends of `{function}` must be finite", span)
    if function == "geomspace" and np.sign(first) * np.sign(last) <= 0:
        raise error("the ends of `geomspace` must have one sign, and cannot be 0", span)
    check_size(count, span)
    scope.context.evaluator.spend(count, span)
    numbers = getattr(np, function)(first, last, count).tolist()
    return literal(tuple(numbers), ir.Array(element=ir.REAL, length=count), span)


def has_map(type: ir.Type) -> bool:
    return isinstance(type, ir.Map) or any(map(has_map, parts(type)))


def index(scope: Scope, tree: Tree) -> ir.Expr:
    whole, key = scope.each(tree.children, scope.check)
    return element(scope, whole, key, tree.span)


def element(scope: Scope, whole: ir.Expr, key: ir.Expr, span: Span) -> ir.Expr:
    if isinstance(whole.type, ir.Map):
        type = scope.types.join(key.type, whole.type.key)
        if type is None:
            raise mismatch(key, describe(whole.type.key), f"a key of {quote(whole.span)}")
        key, whole = keyed(scope, key, whole, type)
    elif isinstance(whole.type, ir.Array) or whole.type == ir.STRING:
        key = scope.expect(key, ir.INT, "an index")
    else:
        raise error(f"{quote(whole.span)} is {describe(whole.type)}, which has no elements", span)
    result = (ir.STRING, *parts(whole.type))[-1]
    return fold(scope, ir.Index(type=result, span=span, container=whole, key=key))


def keyed(scope: Scope, key: ir.Expr, whole: ir.Expr, type: ir.Type) -> tuple[ir.Expr, ir.Expr]:
    """Converts a key, and the keys of the container that is searched, to a common type."""
    assert isinstance(whole.type, Container)
    first, *rest = parts(whole.type)
    wider = container([reshaped(type, first), *rest], whole.type.length)
    return scope.types.convert(key, reshaped(type, key.type)), scope.types.convert(whole, wider)


def call(scope: Scope, function: Any, whole: ir.Expr, span: Span) -> ir.Expr:
    """Applies `len`, `keys` or `values` to a container."""
    length = getattr(whole.type, "length", None)
    if function == "len" and length is not None:
        return literal(length, ir.INT, span)
    type: ir.Type = ir.INT
    if function != "len":
        type = ir.Array(element=parts(whole.type)[function == "values"], length=length)
    return fold(scope, ir.Call(type=type, span=span, function=function, arguments=(whole,)))


def last_index(scope: Scope, array: ir.Expr, span: Span) -> ir.Expr:
    terms = call(scope, "len", array, span), literal(1, ir.INT, span)
    return fold(scope, ir.Sum(type=ir.INT, span=span, terms=terms, subtracted=(False, True)))


def can_join(terms: Sequence[ir.Expr]) -> bool:
    return all(isinstance(term.type, ir.Array) for term in terms) or all(
        term.type == ir.STRING for term in terms
    )


def joined(scope: Scope, terms: Sequence[ir.Expr], span: Span) -> ir.Expr:
    """Concatenates arrays or strings as a balanced tree, so that a long chain nests little."""
    if len(terms) == 1:
        return terms[0]
    half = len(terms) // 2
    left, right = joined(scope, terms[:half], span), joined(scope, terms[half:], span)
    if left.type == ir.STRING:
        texts = [evaluated(scope, side, "a joined string").value for side in (left, right)]
        check_size(sum(map(len, texts)), span)
        return literal("".join(texts), ir.STRING, span)
    (item,) = parts(scope.types.common_type((left, right), "joined arrays"))
    lengths: list[Any] = [getattr(side.type, "length", None) for side in (left, right)]
    if None in lengths and not scope.constant:
        raise error("the length of this array must be a constant", span)
    left, right = (
        scope.types.convert(side, ir.Array(element=item, length=length))
        for side, length in zip((left, right), lengths, strict=True)
    )
    type = ir.Array(element=item, length=None if None in lengths else sum(lengths))
    return fold(scope, ir.Binary(type=type, span=span, operator="join", left=left, right=right))


def repeated(scope: Scope, whole: ir.Expr, times: ir.Expr, span: Span) -> ir.Expr:
    count = max(0, evaluated(scope, scope.expect(times, ir.INT), "an array's length").value)
    check_size(size(whole.type) * count, span, isinstance(whole, ir.Literal))
    assert isinstance(whole.type, ir.Array)
    if not isinstance(whole, ir.Literal):
        return joined(scope, [whole] * count, span) if count else made_array(scope, (), span)
    scope.context.evaluator.spend(len(whole.value) * count, span)
    type = ir.Array(element=whole.type.element, length=len(whole.value) * count)
    return literal(whole.value * count, type, span)


def domain(scope: Scope, tree: Tree) -> ir.Expr | ir.Range:
    """Checks an expression, but leaves a range as an `ir.Range` and not an array."""
    if tree.ungrouped().kind != "range":
        return scope.check(tree)
    low, high = scope.each(tree.ungrouped().children, scope.integer)
    return ir.Range(low=low, high=high)


def range_array(scope: Scope, tree: Tree) -> ir.Expr:
    what = "the length of an array"
    low, high = (
        evaluated(scope, end, what).value for end in scope.each(tree.children, scope.integer)
    )
    length = max(0, high - low + 1)
    check_size(length, tree.span)
    scope.context.evaluator.spend(length, tree.span)
    return literal(tuple(range(low, high + 1)), ir.Array(element=ir.INT, length=length), tree.span)


def iterable(scope: Scope, tree: Tree) -> tuple[ir.Expr | ir.Range, ir.Type]:
    """A range or an array to go through, and the type of its items."""
    over = domain(scope, tree)
    if isinstance(over, ir.Range):
        return over, ir.INT
    if isinstance(over.type, ir.Map):
        over = call(scope, "keys", over, over.span)
    elif over.type == ir.STRING:
        text = evaluated(scope, over, "a string to go through").value
        over = literal(tuple(text), ir.Array(element=ir.STRING, length=len(text)), over.span)
    if not isinstance(over.type, ir.Array):
        raise mismatch(over, "a range, an enum or an array", hint=range_hint(over))
    return over, over.type.element


def length(over: ir.Expr | ir.Range) -> int | None:
    if not isinstance(over, ir.Range):
        return getattr(over.type, "length", None)
    if isinstance(over.low, ir.Literal) and isinstance(over.high, ir.Literal):
        return int(max(0, over.high.value - over.low.value + 1))
    return None


def is_empty_array(over: ir.Expr | ir.Range | None) -> bool:
    """The items of an empty array have no known type, so a loop over it cannot be checked."""
    return isinstance(over, ir.Literal) and over.value == ()
