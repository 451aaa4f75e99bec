"""Type checking of distributions, in a draw or a policy.

A distribution is lowered to statements in which each path ends in a `Choose` of its outcome. An
assignment, or a policy's choice of an action, then takes the place of each `Choose`.
"""

from collections.abc import Iterator
from functools import partial
from typing import Any

from mdpc import ir
from mdpc.diagnostics import Span, error
from mdpc.ir.visit import blocks_of, has_draw, replace_choices
from mdpc.language import spelling
from mdpc.language.semantic import (
    composite_draws,
    containers,
    expressions,
    real_domains,
)
from mdpc.language.semantic.constants import literal
from mdpc.language.semantic.expressions import arms, if_statement
from mdpc.language.semantic.messages import MAP_ORDER, mismatch
from mdpc.language.semantic.scope import Scope
from mdpc.language.syntax.tree import Tree


def distribution(scope: Scope, tree: Tree, certain: bool = False) -> ir.Body:
    """With `certain`, a plain value may stand for the distribution that always gives it."""
    tree = tree.ungrouped()
    with scope.context.deeper(tree):
        if tree.kind == "conditional":
            return _conditional(scope, tree, certain)
        if tree.kind == "map" and tree.children:
            return _map_literal(scope, tree)
        if tree.kind in ("call", "name") and (body := _call(scope, tree, certain)):
            return body
        return _from_value(scope, scope.check(tree), tree.span, certain)


def _outcome(value: ir.Expr) -> ir.Body:
    return (ir.Choose(span=value.span, action=value),)


def _conditional(scope: Scope, tree: Tree, certain: bool) -> ir.Body:
    heads, tails = arms(tree)
    conditions, bodies = scope.both(
        lambda: scope.each(heads, scope.condition),
        lambda: scope.each(tails, partial(distribution, scope, certain=certain)),
    )
    return if_statement(conditions, bodies, tree.span)


def _map_literal(scope: Scope, tree: Tree) -> ir.Body:
    keys, weights = scope.both(
        lambda: scope.each(tree.children[::2], scope.check),
        lambda: scope.each(tree.children[1::2], partial(_weight, scope)),
    )
    ways = (ir.Arm(head=p, body=_outcome(key)) for key, p in zip(keys, weights, strict=True))
    return (ir.Chance(span=tree.span, arms=tuple(ways)),)


def _weight(scope: Scope, tree: Tree) -> ir.Expr:
    weight = scope.check(tree)
    if not scope.types.fits(weight.type, ir.REAL):
        look_up = "to look an action up, write `{...}[state]`, or a variable in place of `state`"
        raise mismatch(
            weight, "a probability", hint=look_up if weight.type == ir.ACTION else MAP_ORDER
        )
    return scope.types.convert(weight, ir.REAL)


def _call(scope: Scope, tree: Tree, certain: bool) -> ir.Body | None:
    """A `def`, a rounding or a built-in distribution. Gives None for any other name."""
    name, *arguments = tree.children if tree.kind == "call" else [tree]
    if any(argument.kind == "generator" for argument in arguments):
        return None
    symbol = scope.find(name.name)
    if symbol and symbol.kind == "function" and scope.use(name):
        inner, body, bindings = expressions.enter_function(scope, symbol, tree, arguments)
        scope.context.count_inlined(1, inner.call or tree)
        bind = (ir.Assign(span=tree.span, target=local, value=value) for local, value in bindings)
        return (*bind, *distribution(inner, body, certain))
    if not symbol and name.name in ("round", "floor", "ceil") and len(arguments) == 1:
        inner_body = distribution(scope, arguments[0], certain=True)
        is_drawn = certain or has_draw(inner_body)
        return (
            composite_draws.rounded(scope, name.name, inner_body, tree.span) if is_drawn else None
        )
    # Only what can be called hides a distribution, so `beta(2, 3)` can stand beside `const beta`.
    is_hidden = symbol and symbol.kind == "action"
    if is_hidden or tree.kind != "call" or name.name not in spelling.DISTRIBUTIONS:
        return None
    usage = spelling.DISTRIBUTION_PARAMETERS[name.name]
    if name.name == "uniform" and len(arguments) == 2:
        hint = "write `uniform(low..high)` for integers, or `uniform(real(low, high))`"
        raise error("`uniform` takes 1 argument, not 2", tree.span, hint)
    expressions.check_count(tree, name.name, usage, len(arguments))
    return _built_in(scope, name.name, arguments, tree.span)


def _built_in(scope: Scope, name: str, arguments: list[Tree], span: Span) -> ir.Body:
    first = arguments[0]
    match name:
        case "uniform":
            return _uniform(scope, first, span)
        case "categorical":
            return _draw(scope, name, [_weights(scope, scope.check(first))], span)
        case "bernoulli":
            yes, no = (_outcome(literal(value, ir.BOOL, span)) for value in (True, False))
            success = ir.Arm(head=scope.real(first), body=yes)
            return (ir.Chance(span=span, arms=(success,), otherwise=no),)
        case "binomial":
            both = scope.both(
                lambda: scope.expect(scope.check(first), ir.INT, "the `n` of `binomial(n, p)`"),
                lambda: scope.real(arguments[1]),
            )
            return _draw(scope, name, list(both), span)
        case "hypergeometric":
            return _draw(scope, name, scope.each(arguments, scope.integer), span)
        case "multinomial":
            trials, weights = scope.both(
                lambda: scope.integer(first), lambda: _weights(scope, scope.check(arguments[1]))
            )
            return composite_draws.multinomial(scope, trials, weights, span)
    return _draw(scope, name, scope.each(arguments, scope.real), span)


def _uniform(scope: Scope, tree: Tree, span: Span) -> ir.Body:
    if real_domains.is_interval(scope, tree):
        ends = real_domains.bounded_ends_of(scope, tree, "`uniform`")
        return _draw(scope, "real_uniform", [ends.low, ends.high], span)
    varies = expressions.may_vary(scope, tree) or tree.names() & {"step", "state"}
    generator = tree.children[0] if tree.kind == "comprehension" and varies else None
    if generator and (body := composite_draws.uniform_among(scope, generator, span)):
        return body
    over, _ = containers.iterable(scope, tree)
    if isinstance(over, ir.Range):
        return _draw(scope, "uniform", [over.low, over.high], span)
    last = containers.last_index(scope, over, span)
    return _draw(scope, "uniform", [literal(0, ir.INT, span), last], span, among=over)


def _weights(scope: Scope, array: ir.Expr) -> ir.Expr:
    if not (isinstance(array.type, ir.Array) and scope.types.fits(array.type.element, ir.REAL)):
        hint = "a map is a distribution as it stands" if isinstance(array.type, ir.Map) else None
        raise mismatch(array, "an array of probabilities", hint=hint)
    return scope.types.convert(array, ir.Array(element=ir.REAL, length=array.type.length))


def _from_value(scope: Scope, value: ir.Expr, span: Span, certain: bool) -> ir.Body:
    if not isinstance(value.type, ir.Map):
        if certain:
            return _outcome(value)
        hint = "`=` sets a value that is certain, and `{value: 1}` is its distribution"
        if isinstance(value.type, ir.Array):
            hint = "`uniform(...)` draws an element, and `categorical(...)` an index by its weight"
        raise mismatch(value, "a distribution", hint=hint)
    if not scope.types.fits(value.type.value, ir.REAL):
        raise error("the values of this map must be probabilities", span)
    keys, weights = (containers.call(scope, part, value, span) for part in ("keys", "values"))
    return _draw(scope, "categorical", [_weights(scope, weights)], span, among=keys)


def _draw(
    scope: Scope, name: Any, arguments: list[ir.Expr], span: Span, among: ir.Expr | None = None
) -> ir.Body:
    drawn = scope.context.fresh_local(
        "", ir.REAL if name in ir.REAL_DISTRIBUTIONS else ir.INT, span
    )
    draw = ir.Draw(span=span, target=drawn, distribution=name, arguments=tuple(arguments))
    return (draw, *_outcome(containers.element(scope, among, drawn, span) if among else drawn))


def outcomes(body: ir.Body) -> Iterator[ir.Expr]:
    last = body[-1]
    if isinstance(last, ir.Choose):
        yield last.action
    elif isinstance(last, ir.If | ir.Chance):
        for inner in filter(None, blocks_of(last)):
            yield from outcomes(inner)


def policy(scope: Scope, name: str, tree: Tree, span: Span) -> ir.Policy:
    def choose(action: ir.Expr) -> ir.Statement:
        return ir.Choose(span=action.span, action=scope.expect(action, ir.ACTION))

    body = replace_choices(distribution(scope, tree, certain=True), choose)
    checked = ir.Policy(name=name, body=body, span=span)
    real_domains.check_real_actions(scope, checked)
    return checked
