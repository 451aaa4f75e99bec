"""Type checking of statements. A local has one type, the widest of all that is assigned to it."""

import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from typing import Any

from mdpc import ir
from mdpc.diagnostics import Diagnostic, SpecError, error
from mdpc.ir.visit import replace_choices
from mdpc.language import spelling
from mdpc.language.semantic import (
    amounts,
    containers,
    expressions,
    shapes,
)
from mdpc.language.semantic.constants import with_local
from mdpc.language.semantic.distributions import distribution, outcomes
from mdpc.language.semantic.expressions import if_statement
from mdpc.language.semantic.messages import quote, with_article
from mdpc.language.semantic.scope import Scope
from mdpc.language.syntax.tree import Tree
from mdpc.language.types import container, describe, is_ragged

Target = tuple[ir.Local | ir.Next, tuple[ir.Expr, ...]]  # with its indices
_NEXT = "^(next|new)_|_(next|new|prime)$"  # as in `next_x`, written where `x'` is meant


def check_body(scope: Scope, tree: Tree, *, in_start: bool = False) -> ir.Body:
    """Checks a body repeatedly, until the types of its locals reach a fixed point."""
    scope, nodes = replace(scope, in_body=True, in_start=in_start, widened={}), scope.context.nodes
    while True:
        before, scope.context.nodes = dict(scope.widened), nodes
        statements = _block(scope, tree)
        if scope.widened == before or scope.context.errors:
            return statements


def _block(outer: Scope, tree: Tree) -> ir.Body:
    scope, context = outer.inner(tree), outer.context
    statements: list[ir.Statement] = []
    with context.deeper(tree):
        for statement in tree.children if tree.kind == "block" else [tree]:
            with context.attempt():
                statements += _CHECKS[statement.kind](scope, statement)
    _check_all_read(scope, tree)
    return tuple(statements)


def _check_all_read(scope: Scope, block: Tree) -> None:
    context = scope.context
    for name, symbol in scope.locals.maps[0].items():
        if symbol.read or symbol.broken or name in context.unparsed:
            continue
        if context.errors and sum(t.kind == "name" and t.name == name for t in block.walk()) > 1:
            continue  # it may be read in a statement that has an error
        hint = spelling.suggestion(name, _next_names(scope)) or "use it, or remove it"
        context.report(Diagnostic("error", f"`{name}` is never read", symbol.span, hint))


def payment(scope: Scope, tree: Tree) -> ir.Expr:
    sense, amount = tree.children[:2]
    scope.context.note_sense(sense.span)
    return scope.real(amount)


def _pay(scope: Scope, tree: Tree) -> ir.Body:
    _check_not_in_start(scope, tree)
    name, is_paid = amounts.name_of(scope.context, tree), tree.kind == "pay"
    amount = payment(scope, tree) if is_paid else scope.real(tree.children[1])
    if per_time := tree.children[2]:
        scope.context.timed = scope.context.timed or per_time.span
    kind: dict[str, Any] = {"name": name, "per_time": bool(per_time), "is_paid": is_paid}
    return (ir.Pay(span=tree.span, amount=amount, **kind),)


def _terminate(scope: Scope, tree: Tree) -> ir.Body:
    _check_not_in_start(scope, tree)
    return (ir.Terminate(span=tree.span),)


def _check_not_in_start(scope: Scope, tree: Tree) -> None:
    if scope.in_start:
        message = f"`start` only draws the first state, so {quote(tree.head)} cannot stand in it"
        raise error(message, tree.span)


def _break(scope: Scope, tree: Tree) -> ir.Body:
    if not scope.in_loop:
        raise error("`break` is outside any loop", tree.span, "`terminate` ends the episode")
    return (ir.Break(span=tree.span),)


def _branch(scope: Scope, tree: Tree) -> ir.Body:
    *pairs, last = tree.children
    bodies = [_block(scope, block) if block else () for block in (*pairs[1::2], last)]
    return if_statement(scope.each(pairs[::2], scope.condition), bodies, tree.span)


def _chance(scope: Scope, tree: Tree) -> ir.Body:
    if not tree.children:
        raise error("this `chance` has no arms", tree.span, "an arm is `0.5 -> STATEMENT`")
    ways = [way for way in tree.children if way.kind != "BROKEN"]
    bodies = [_block(scope, way.children[-1]) for way in ways]
    heads = scope.each([way.children[0] for way in ways if way.kind == "arm"], scope.real)
    for way in ways[:-1]:
        if way.kind == "last_arm":
            raise error("`else` takes what is left, so it must be the last arm", way.head)
    otherwise = bodies.pop() if len(bodies) > len(heads) else None
    arms = tuple(ir.Arm(head=head, body=body) for head, body in zip(heads, bodies, strict=True))
    return (ir.Chance(span=tree.span, arms=arms, otherwise=otherwise),) if arms else otherwise or ()


def _race(scope: Scope, tree: Tree) -> ir.Body:
    _check_not_in_start(scope, tree)
    scope.context.timed = scope.context.timed or tree.head
    if not tree.children:
        raise error("this `race` has no arms", tree.span, "an arm is `RATE -> STATEMENT`")
    for way in (way for way in tree.children if way.kind == "last_arm"):
        raise error("a `race` has no `else`: each arm needs a rate", way.head)
    return tuple(
        ir.Race(span=tree.span, arms=each.arms)
        for each in _chance(scope, tree)
        if isinstance(each, ir.Chance)
    )


def _for(scope: Scope, tree: Tree) -> ir.Body:
    name, domain, block = tree.children
    inner, over, local = replace(scope.inner(tree), in_loop=True), None, None
    with scope.context.attempt():
        over, type = containers.iterable(scope, domain)
        local = ir.Local(type=type, span=name.span, name=name.name)
    inner.declare(name, "loop variable", local)
    statements: ir.Body = ()
    if containers.is_empty_array(over):
        scope.count_as_read(block)
    else:
        statements = _block(inner, block)
    if over is None or local is None:
        raise SpecError
    if containers.length(over) == 0:
        if not domain.names():  # otherwise it may run with other constants
            hint = "a range counts upwards only" if isinstance(over, ir.Range) else None
            message = f"this loop never runs: {quote(domain.span)} is empty"
            scope.context.warn(message, domain.span, hint)
        return ()
    return (ir.For(span=tree.span, variable=local, over=over, body=statements),)


def _while(scope: Scope, tree: Tree) -> ir.Body:
    statements = _block(replace(scope, in_loop=True), tree.children[1])
    return (ir.While(span=tree.span, condition=scope.condition(tree.children[0]), body=statements),)


def _let(scope: Scope, tree: Tree) -> ir.Body:
    name, source = tree.children
    with _declaring(scope, name):
        value = scope.check(source)
    return (_assignment(scope, _declare(scope, name, value.type), tree, value),)


def _assign(scope: Scope, tree: Tree) -> ir.Body:
    left, right = tree.children
    target, value = scope.both(partial(_target, scope, left, "="), partial(scope.check, right))
    return (_assignment(scope, _widened(scope, target, [value]), tree, value),)


def _draw_statement(scope: Scope, tree: Tree) -> ir.Body:
    left, right = tree.children
    name, *subscripts = left.children
    if name.kind == "name" and not subscripts and not scope.find(name.name):
        with _declaring(scope, name):
            drawn = distribution(scope, right)
            type = scope.types.common_type(list(outcomes(drawn)), "the outcomes of a draw")
        target = _declare(scope, name, type)
    else:
        target, drawn = scope.both(
            partial(_target, scope, left, "~"), partial(distribution, scope, right)
        )
        target = _widened(scope, target, list(outcomes(drawn)))
    return replace_choices(drawn, partial(_assignment, scope, target, tree))


@contextmanager
def _declaring(scope: Scope, name: Tree) -> Iterator[None]:
    """A local whose value has an error is declared all the same, so that its uses pass."""
    try:
        yield
    except SpecError:
        scope.declare(name, "local", None)
        raise


def _declare(scope: Scope, name: Tree, type: ir.Type) -> Target:
    type = scope.types.join(scope.widened.get(name, type), type) or type
    local = ir.Local(type=type, span=name.span, name=name.name)
    scope.declare(name, "local", local)
    return local, ()


def _target(scope: Scope, tree: Tree, sign: str) -> Target:
    name, *subscripts = tree.children
    whole = (
        expressions.next_state(scope, name) if name.kind == "next" else _local(scope, name, sign)
    )
    type = whole.type
    for _ in subscripts:
        if not isinstance(type, ir.Array) or type.length is None:
            message = f"{quote(name.span)} is {describe(whole.type)}"
            raise error(f"{message}, which has no such element to set", tree.span)
        type = type.element
    return whole, tuple(scope.each(subscripts, scope.integer))


def _local(scope: Scope, name: Tree, sign: str) -> ir.Local:
    word, symbol = name.name, scope.find(name.name)
    if symbol is None:
        with _declaring(scope, name):
            raise _undeclared(scope, name)
    scope.context.uses[name.span] = symbol
    if symbol.kind == "state variable":
        hint = f"set its next value with `{word}' {sign} ...`"
        raise error(f"`{word}` is the current state, which cannot change", name.span, hint)
    if symbol.kind != "local":
        message = f"`{word}` is {with_article(symbol.kind)}, which cannot change"
        raise error(message, name.span, "choose another name for a new local")
    if not isinstance(symbol.value, ir.Local):
        raise SpecError
    return symbol.value


def _undeclared(scope: Scope, name: Tree) -> SpecError:
    word = name.name
    if word in scope.context.unparsed:
        return SpecError()
    hint = spelling.suggestion(word, [*_next_names(scope), *scope.locals])
    if (variable := re.sub(_NEXT, "", word)) in scope.context.variables:
        hint = f"the next value of `{variable}` is `{variable}'`"
    if word in ("done", "terminal", "terminated"):
        hint = "`terminate` ends the episode"
    if word in ("reward", "cost"):
        hint = f"write `{word} AMOUNT`, without `=`"
    return error(f"`{word}` is not declared", name.span, hint or f"write `let {word} = ...`")


def _next_names(scope: Scope) -> list[str]:
    return [f"{name}'" for name in scope.context.variables]


def _widened(scope: Scope, target: Target, values: list[ir.Expr]) -> Target:
    local, indices = target
    if isinstance(local, ir.Local):
        symbol = scope.locals[local.name]
        for value in values:
            type = scope.types.join(local.type, _holding(value.type, local.type, len(indices)))
            if type and type != local.type and is_ragged(type) == is_ragged(local.type):
                local = symbol.value = local.model_copy(update={"type": type})
                scope.widened[symbol.tree] = type
    return local, indices


def _holding(element: ir.Type, whole: Any, levels: int) -> ir.Type:
    """The array type `whole`, with its elements at depth `levels` replaced by `element`."""
    if levels == 0:
        return element
    return container([_holding(element, whole.element, levels - 1)], whole.length)


def _assignment(scope: Scope, target: Target, tree: Tree, value: ir.Expr) -> ir.Statement:
    (whole, indices), subject = target, quote(tree.children[0].span)
    type: Any = whole.type
    for _ in indices:
        type = type.element
    fills = isinstance(type, ir.Array) and not isinstance(value.type, ir.Array)
    if fills and isinstance(whole, ir.Next):
        item = scope.expect(value, type.element, f"each element of {subject}")
        value = with_local(
            scope, item, lambda x: containers.made_array(scope, [x] * type.length, x.span)
        )
    value = scope.expect(value, type, subject)
    return ir.Assign(span=tree.span, target=whole, indices=indices, value=value)


_CHECKS: dict[str, Callable[[Scope, Tree], ir.Body]] = {
    "let": _let,
    "assign": _assign,
    "draw": _draw_statement,
    "pay": _pay,
    "tally": _pay,
    "branch": _branch,
    "chance": _chance,
    "race": _race,
    "for": _for,
    "while": _while,
    "break": _break,
    "terminate": _terminate,
    "shape": shapes.shape,
    "BROKEN": lambda scope, tree: (),
}
