"""Distributions that are written with other draws. Each path of a result ends in a `Choose`.

All their statements have the distribution's own span, which keeps warnings from singling one out.
"""

import math
from dataclasses import dataclass
from typing import Any

from mdpc import ir, limits
from mdpc.diagnostics import Span, error
from mdpc.ir.passes import build
from mdpc.ir.visit import rewrite, statements_in
from mdpc.language.semantic import containers, expressions
from mdpc.language.semantic.constants import fold
from mdpc.language.semantic.scope import Scope
from mdpc.language.syntax.tree import Tree


@dataclass(frozen=True)
class _Writer:
    scope: Scope
    span: Span

    def local(self, type: ir.Type = ir.INT) -> ir.Local:
        return self.scope.context.fresh_local("", type, self.span)

    def number(self, value: float) -> ir.Expr:
        return build.number(value, self.span)

    def minus(self, left: ir.Expr, right: ir.Expr) -> ir.Expr:
        difference = ir.Sum(
            type=left.type, span=self.span, terms=(left, right), subtracted=(False, True)
        )
        return fold(self.scope, difference)

    def set(self, target: ir.Local, value: ir.Expr, *indices: ir.Expr) -> ir.Statement:
        return ir.Assign(span=self.span, target=target, indices=indices, value=value)

    def count(self, counter: ir.Local, by: int) -> ir.Statement:
        return self.set(counter, self.minus(counter, self.number(-by)))

    def draw(self, target: ir.Local, name: Any, *arguments: ir.Expr) -> ir.Statement:
        return ir.Draw(span=self.span, target=target, distribution=name, arguments=arguments)

    def when(self, condition: ir.Expr, *body: ir.Statement) -> ir.Statement:
        return ir.If(span=self.span, arms=(ir.Arm(head=condition, body=body),))

    def is_zero(self, value: ir.Expr) -> ir.Expr:
        zero = self.number(0.0 if value.type == ir.REAL else 0)
        return ir.Compare(type=ir.BOOL, span=self.span, operator="==", left=value, right=zero)

    def element(self, array: ir.Expr, index: ir.Expr) -> ir.Expr:
        return containers.element(self.scope, array, index, self.span)


def rounded(scope: Scope, rounding: str, body: ir.Body, span: Span) -> ir.Body:
    """Rounds the outcomes of a distribution. A real draw among them becomes a finite one."""
    real = {s.target.name for s in statements_in(body) if isinstance(s, ir.Draw) and s.is_real}

    def rule(node: Any) -> Any:
        match node:
            case ir.Local() if node.name in real:
                return node.model_copy(update={"type": ir.INT})
            case ir.Draw() if node.target.name in real:
                return node.model_copy(update={"rounding": rounding})
            case ir.Choose():
                whole = expressions.applied(scope, rounding, [node.action], span)
                return node.model_copy(update={"action": whole})
        return node

    return rewrite(body, rule)


def multinomial(scope: Scope, trials: ir.Expr, weights: ir.Expr, span: Span) -> ir.Body:
    """Each count in turn is binomial, given the trials and the probability that are left."""
    write, length = _Writer(scope, span), containers.length(weights)
    if length is None:
        raise error("the length of this array must be a constant", weights.span)
    zeros = containers.made_array(scope, [write.number(0)] * length, span)
    counts, shares = write.local(zeros.type), write.local(weights.type)
    left, i, j, count, rest = *(write.local() for _ in range(4)), write.local(ir.REAL)
    last = write.number(length - 1)
    remaining = ir.Reduce(
        type=ir.REAL, span=span, function="sum", name=j.name, over=ir.Range(low=i, high=last),
        condition=None, item=write.element(shares, j),
    )  # fmt: skip
    ratio = ir.Binary(
        type=ir.REAL, span=span, operator="/", left=write.element(shares, i), right=rest
    )
    share = ir.Conditional(
        type=ir.REAL, span=span, condition=write.is_zero(rest), then=rest, otherwise=ratio
    )
    one_count = (
        write.set(rest, remaining),
        write.draw(count, "binomial", left, share),
        write.set(counts, count, i),
        write.set(left, write.minus(left, count)),
    )
    # A categorical draw whose outcome is not read reports weights that are no distribution.
    validation = [write.draw(write.local(), "categorical", weights)] * (not _sums_to_one(weights))
    return (
        *validation,
        write.set(shares, weights),
        write.set(left, trials),
        write.set(counts, zeros),
        ir.For(
            span=span, variable=i, over=ir.Range(low=write.number(0), high=last), body=one_count
        ),
        ir.Choose(span=span, action=counts),
    )


def _sums_to_one(weights: ir.Expr) -> bool:
    return (
        isinstance(weights, ir.Literal)
        and all(0 <= weight <= 1 for weight in weights.value)
        and abs(math.fsum(weights.value) - 1) <= limits.SUM_TOLERANCE
    )


@dataclass(frozen=True)
class _Clause:
    """A `for` of a comprehension, as a loop over integers: an array's are its indices."""

    index: ir.Local
    over: ir.Range
    variable: ir.Local
    value: ir.Expr
    condition: ir.Expr | None
    picked: ir.Local


def uniform_among(scope: Scope, generator: Tree, span: Span) -> ir.Body | None:
    """Counts a generator's items, draws a place among them, and finds the item in that place.

    Gives None for an empty array, whose items have no type.
    """
    write, (item, *trees) = _Writer(scope, span), generator.children
    clauses: list[_Clause] = []
    for name, domain, test in (tree.children for tree in trees):
        over, type = containers.iterable(scope, domain)
        if containers.is_empty_array(over):
            return None
        scope.context.check_depth(generator, 2 * len(clauses))
        variable, index = scope.context.fresh_local(name.name, type, name.span), write.local()
        value: ir.Expr = index
        if not isinstance(over, ir.Range):
            last = containers.last_index(scope, over, span)
            value, over = write.element(over, index), ir.Range(low=write.number(0), high=last)
        scope = scope.inner(trees[-1])
        scope.declare(name, "loop variable", variable)
        condition = test and scope.condition(test)
        clauses.append(_Clause(index, over, variable, value, condition, write.local()))
    outcome, first = scope.check(item), clauses[0]
    if len(clauses) == 1 and not first.condition:
        picking: ir.Body = (write.draw(first.picked, "uniform", first.over.low, first.over.high),)
    else:
        picking = _picking(write, clauses)
    bindings = (
        statement
        for each in clauses
        for statement in (write.set(each.index, each.picked), write.set(each.variable, each.value))
    )
    return (*picking, *bindings, ir.Choose(span=span, action=outcome))


def _picking(write: _Writer, clauses: list[_Clause]) -> ir.Body:
    """Sets each clause's `picked` to the indices of an item that is drawn uniformly."""

    def for_each(*body: ir.Statement) -> ir.Statement:
        for each in reversed(clauses):
            kept = (write.when(each.condition, *body),) if each.condition else body
            inner = (write.set(each.variable, each.value), *kept)
            body = (ir.For(span=write.span, variable=each.index, over=each.over, body=inner),)
        return body[0]

    last, before = write.local(), write.local()
    pick = write.when(write.is_zero(before), *(write.set(c.picked, c.index) for c in clauses))
    return (
        write.set(last, write.number(-1)),
        for_each(write.count(last, 1)),
        write.draw(before, "uniform", write.number(0), last),
        *(write.set(each.picked, write.number(0)) for each in clauses),
        for_each(pick, write.count(before, -1)),
    )
