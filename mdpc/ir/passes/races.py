"""Continuous time: a model with races is a semi-Markov decision process (Puterman, chapter 11).

A race whose rates add up to Λ lasts an exponential time of mean 1 / Λ, whichever clock wins. With
the discount exp(-ρ) for each unit of time, discounting is one more clock, of rate ρ, that ends the
episode. Where every rate is 0, a clock of rate 1 that changes nothing stands in.
"""

import math
from typing import Any

from mdpc import ir
from mdpc.ir.passes import build
from mdpc.ir.visit import rewrite


def embedded(written: ir.Spec) -> ir.Spec:
    """The model from one decision to the next, which pays what accrues by its expectation.

    Its values are those of the written model, except that an average needs the durations too.
    """
    if not written.objective.is_timed:
        return written
    objective = written.objective
    if objective.kind == "discounted":
        objective = objective.model_copy(update={"kind": "total", "discount": 1.0})
    return _Pass(written, clocked=False).spec().model_copy(update={"objective": objective})


def clocked(written: ir.Spec) -> ir.Spec:
    """The model that draws each race's duration. Amounts are discounted to the decision."""
    if not written.objective.is_timed:
        return written
    objective = written.objective.model_copy(update={"time_discount": None})
    return _Pass(written, clocked=True).spec().model_copy(update={"objective": objective})


class _Pass:
    def __init__(self, written: ir.Spec, clocked: bool) -> None:
        self._written, self._clocked = written, clocked
        self._rho = -math.log(written.objective.discount)
        races = [node for node in written.walk() if isinstance(node, ir.Race)]
        self._span = span = min((race.span for race in races), key=lambda span: span.start)
        self._may_stall = not all(map(_has_positive_rate, races))
        self._raced, self._stalled, self._has_lump_sum = (
            build.local(name, ir.BOOL, span) for name in ("has raced", "no rate", "paid at once")
        )
        # The sum of the `per time` rates that come before the race; the amount that a rate of 1
        # accrues during the race; and the discount factor over its duration.
        self._reward_rate, self._accrual, self._discount = (
            build.local(name, ir.REAL, span) for name in ("rate so far", "its length", "its factor")
        )

    def spec(self) -> ir.Spec:
        span = self._span
        zero, false = build.number(0.0, span), build.boolean(False, span)
        flags = self._raced, self._stalled, self._has_lump_sum
        first: ir.Body = (
            *(build.assign(flag, false) for flag in flags),
            *(build.assign(number, zero) for number in (self._reward_rate, self._accrual)),
            build.assign(self._discount, build.number(1.0, span)),
            *[ir.Elapse(duration=zero, span=span)] * self._clocked,
        )
        actions = tuple(
            action.model_copy(update={"body": first + rewrite(action.body, self._rule)})
            for action in self._written.actions
        )
        after = rewrite(self._written.after, self._rule) + tuple(self._last_checks())
        return self._written.model_copy(update={"actions": actions, "after": after})

    def _last_checks(self) -> list[ir.Require]:
        message = "a path through this action runs no `race`, so it would take no time"
        hint = "in a model with a `race`, every path runs exactly one or terminates"
        checks = [ir.Require(condition=self._raced, message=message, hint=hint, span=self._span)]
        if self._may_stall:
            fine = build.any_of(build.negation(self._stalled), build.negation(self._has_lump_sum))
            message = "every rate of the `race` is 0, in a transition that also pays at once"
            hint = "make the state terminal, or add an arm such as `1 -> {}` to decide again"
            checks.append(ir.Require(condition=fine, message=message, hint=hint, span=self._span))
        return checks

    def _rule(self, node: Any) -> Any:
        if isinstance(node, ir.Race):
            return tuple(self._race(node))
        if not isinstance(node, ir.Pay):
            return node
        if node.per_time:
            accrued = _with_amount(node, build.binary(node.amount, "*", self._accrual))
            pending = _set(self._reward_rate, build.plus(self._reward_rate, node.amount), node)
            arm = ir.Arm(head=self._raced, body=(accrued,))
            return ir.If(arms=(arm,), otherwise=(pending,), span=node.span)
        paid = node
        if self._clocked:
            paid = _with_amount(node, build.binary(node.amount, "*", self._discount))
        is_paid = build.any_of(self._has_lump_sum, build.compare(node.amount, "!=", 0.0))
        return (paid, _set(self._has_lump_sum, is_paid, node)) if self._may_stall else paid

    def _race(self, race: ir.Race) -> list[ir.Statement]:
        span, rho = race.span, self._rho
        message = "this is the second `race` on a path, and a transition has only one"
        body: list[ir.Statement] = [
            ir.Require(condition=build.negation(self._raced), message=message, span=span),
            _set(self._raced, build.boolean(True, span), race),
        ]
        rates: list[Any] = [build.local(f"rate {i}", ir.REAL, span) for i in range(len(race.arms))]
        blocks = [arm.body for arm in race.arms]
        for rate, arm in zip(rates, race.arms, strict=True):
            valid = build.all_of(build.compare(rate, ">=", 0.0), build.compare(rate, "<", math.inf))
            assert valid
            message = "a rate must be finite and not negative, but this is {}"
            check = ir.Require(
                condition=valid, message=message, details=(rate,), span=arm.head.span
            )
            body += [_set(rate, arm.head, race), check]
        total = build.local("all rates", ir.REAL, span)
        body.append(_set(total, _sum(rates), race))
        if not _has_positive_rate(race):
            rates.append(ir.Convert(operand=self._stalled, type=ir.REAL, span=span))
            blocks.append(())
            body.append(_set(self._stalled, build.compare(total, "==", 0.0), race))
            body.append(_set(total, build.plus(total, rates[-1]), race))
        if self._clocked:
            body += self._drawn_duration(total)
            before: ir.Expr = self._accrual
            whole: ir.Expr = total
        else:
            # A rate of 1 accrues 1 / (Λ + ρ). The statements after the race run only with the
            # probability Λ / (Λ + ρ), so there it pays 1 / Λ.
            one = build.number(1.0, span)
            body.append(_set(self._accrual, build.binary(one, "/", total), race))
            whole = build.plus(total, rho)
            before = build.binary(one, "/", whole)
        accrued = build.binary(self._reward_rate, "*", before)
        body.append(ir.Pay(amount=accrued, per_time=True, span=span))
        arms = [
            ir.Arm(head=build.binary(rate, "/", whole), body=block)
            for rate, block in zip(rates, blocks, strict=True)
        ]
        if rho and not self._clocked:
            ending = build.binary(build.number(rho, span), "/", whole)
            arms.append(ir.Arm(head=ending, body=(ir.Terminate(span=span),)))
        return [*body, ir.Chance(arms=tuple(arms), span=span)]

    def _drawn_duration(self, total: ir.Local) -> list[ir.Statement]:
        span, length = total.span, self._accrual
        body = [build.draw(length, "exponential", total), ir.Elapse(duration=length, span=span)]
        if self._rho:
            factor = build.call("exp", build.binary(length, "*", -self._rho))
            lost = build.minus(build.number(1.0, span), self._discount)
            body.append(build.assign(self._discount, factor))
            body.append(build.assign(length, build.binary(lost, "/", self._rho)))
        return body


def _has_positive_rate(race: ir.Race) -> bool:
    return any(isinstance(arm.head, ir.Literal) and arm.head.value > 0 for arm in race.arms)


def _with_amount(payment: ir.Pay, amount: ir.Expr) -> ir.Pay:
    return payment.model_copy(update={"amount": amount})


def _set(target: ir.Local, value: ir.Expr, at: ir.Statement) -> ir.Assign:
    return ir.Assign(target=target, value=value, span=at.span)


def _sum(terms: list[ir.Local]) -> ir.Sum:
    signs = (False,) * len(terms)
    return ir.Sum(terms=tuple(terms), subtracted=signs, type=ir.REAL, span=terms[0].span)
