"""Warnings that only exploring can give: what is legal, but never happens."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from typing import Protocol

import numpy as np

from mdpc import ir
from mdpc.codegen import NativeModel
from mdpc.codegen.coverage import Event
from mdpc.codegen.layout import Layout
from mdpc.diagnostics import Diagnostic, Span
from mdpc.ir.visit import blocks_of
from mdpc.matrices import Matrices
from mdpc.model.stages import Stationary, TimeDependent


def _warning(message: str, span: Span, hint: str) -> Diagnostic:
    return Diagnostic("warning", message, span, hint)


def _unavailable(action: ir.Action, hint: str) -> Diagnostic:
    return _warning(f"the action `{action.name}` is never available", action.span, hint)


def of_table(spec: ir.Spec, matrices: Matrices) -> Iterator[Diagnostic]:
    firsts = spec.action_offsets
    available = np.zeros(firsts[-1] + 1, bool)
    available[1:][matrices.a_indices] = True
    for index in np.flatnonzero(np.diff(np.cumsum(available)[firsts]) == 0):
        yield _unavailable(spec.actions[index], "it has no rows")


class Coverage(Protocol):
    def never(self, node: ir.Node, event: Event) -> bool: ...


def of_rules(native: NativeModel) -> Iterator[Diagnostic]:
    """Reads the coverage that exploring has left."""
    coverage = native.context.coverage
    changes = native.layout.positions(coverage.changed_bits[None])[0]
    return of_coverage(native, coverage, lambda slot: bool(changes[slot]))


def of_coverage(
    native: NativeModel, coverage: Coverage, changes: Callable[[int], bool]
) -> Iterator[Diagnostic]:
    """`changes` says whether some transition changes a slot."""
    spec = native.spec
    ran: list[ir.Statement] = []
    for action in spec.actions:
        if not action.size or coverage.never(action, "reached"):
            yield _unavailable(action, "no state that can be reached allows it")
        else:
            yield from _never_run(action.body, coverage, ran)
    yield from _never_run(spec.after, coverage, ran)
    yield from _never_paid(spec, coverage, ran)
    yield from _never_changed(native.layout, changes, ran)
    for terminal in spec.terminals:
        if coverage.never(terminal, "reached") and not isinstance(terminal.condition, ir.Literal):
            hint = "it holds in no state that can be reached"
            hint += ", unless an earlier line does" * (terminal is not spec.terminals[0])
            yield _warning(
                "this `terminal when` never ends an episode", terminal.condition.span, hint
            )


def _never_run(body: ir.Body, coverage: Coverage, ran: list[ir.Statement]) -> Iterator[Diagnostic]:
    """Reports the first statement of each stretch that never runs. Adds the others to `ran`."""
    for statement in body:
        if coverage.never(statement, "reached"):
            hint = "no state that can be reached gets here"
            if isinstance(statement, ir.Pay):
                hint += "; a terminal state takes no action, so its worth goes on `terminal when`"
            yield _warning("this statement never runs", statement.span, hint)
            return
        ran.append(statement)
        for block in blocks_of(statement):
            found = list(_never_run(block, coverage, ran))
            # The outcomes of `x ~ DIST` are blocks too, but the user did not write them as such.
            if block and block[0].span.start > statement.span.start:
                yield from found


def _never_paid(spec: ir.Spec, coverage: Coverage, ran: list[ir.Statement]) -> Iterator[Diagnostic]:
    """A line that several actions repeat is judged as one, since not each of them need earn it."""
    alike: dict[str, list[ir.Pay]] = defaultdict(list)
    for statement in ran:
        if isinstance(statement, ir.Pay) and not statement.per_time:
            alike["".join(statement.span.text.split())].append(statement)
    word = spec.objective.payment
    for payments in alike.values():
        first = payments[0]
        if all(coverage.never(each, "paid") for each in payments) and not _has_zero_rate(first):
            hint = "`x` is the state that a transition leaves, and `x'` the one that it reaches"
            yield _warning(
                f"this {word} is 0 in every transition that can happen", first.span, hint
            )


def _has_zero_rate(payment: ir.Pay) -> bool:
    """Whether a constant factor is 0, which switches a payment off on purpose."""
    products = (n for n in payment.walk() if isinstance(n, ir.Binary) and n.operator in "*/")
    factors = (factor for node in products for factor in (node.left, node.right))
    return any(isinstance(factor, ir.Literal) and factor.value == 0 for factor in factors)


def _never_changed(
    layout: Layout, changes: Callable[[int], bool], ran: list[ir.Statement]
) -> Iterator[Diagnostic]:
    assignments = {
        node.target.name: node
        for node in reversed(ran)
        if isinstance(node, ir.Assign) and isinstance(node.target, ir.Next)
        if not (isinstance(node.value, ir.Current) and node.value.name == node.target.name)
    }
    for name, node in reversed(assignments.items()):
        slots = layout.slots[name]
        if slots and layout.variables[name].domain.size > 1 and not any(map(changes, slots)):
            hint = f"in every transition that goes on, `{name}'` ends up equal to `{name}`"
            yield _warning(f"`{name}` never changes, although `{name}'` is set", node.span, hint)


def of_final_reward(
    objective: ir.Objective, stages: Stationary | TimeDependent
) -> Iterator[Diagnostic]:
    if not (objective.final_reward and (horizon := objective.horizon)):
        return
    last = stages.matrices(horizon)
    if isinstance(stages, Stationary) and _finds_long_path(last, horizon):
        return
    if not (stages.reached(horizon) & ~last.terminal).any():
        yield unpaid_final_reward(objective.final_reward)


def unpaid_final_reward(reward: ir.Expr) -> Diagnostic:
    hint = "every episode ends before the decisions are used up"
    return _warning("this final reward is never paid", reward.span, hint)


def _finds_long_path(matrices: Matrices, steps: int) -> bool:
    """Tries one path, which usually spares a pass over the whole model for each step."""
    state = int(matrices.start.argmax())
    seen: set[int] = set()
    while len(seen) < steps and state not in seen:
        seen.add(state)
        first, end = matrices.indptr[matrices.first_row[state : state + 2]]
        successors = matrices.indices[first:end]
        if not len(alive := successors[~matrices.terminal[successors]]):
            return False
        state = int(alive.min())
    return True
