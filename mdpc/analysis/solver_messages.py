"""What the solvers found, in the model's own names."""

from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np

from mdpc.diagnostics import Diagnostic, Span, SpecError, counted, error
from mdpc.model import Model
from mdpc.reports.numbers import bound
from mdpc.solvers import HorizonResult, NoValue, RecurrentClass, SolveResult

_NAMED = 6  # steps of a loop
_OTHER_CRITERIA = "give a `discount` under 1, or ask for the `average` reward per step"


@contextmanager
def explaining_no_value(model: Model) -> Iterator[None]:
    try:
        yield
    except NoValue as fault:
        cause = (
            "a loop's steps pay both signs and average exactly 0, so the total never settles"
            if fault.cause == "oscillating"
            else "it cannot avoid a mix of inf and -inf"
        )
        message = (
            f"the total {_noun(model)} from {_label(model, fault.state)} has no value: {cause}"
        )
        notes = tuple(_describe(model, loop) for loop in fault.classes)
        span = _place(model, fault.classes[0])
        raise SpecError(Diagnostic("error", message, span, _OTHER_CRITERIA, notes)) from None


def accuracy_warnings(result: SolveResult | HorizonResult, tolerance: float) -> list[Diagnostic]:
    """Raises if the bound is not even within the tolerance relative to the largest value."""
    proved = bound(result.error_bound)
    if result.accuracy == "missed":
        message = f"cannot prove the tolerance {tolerance:g}: the best error bound is {proved}"
        raise error(message, hint="allow a larger --tolerance, or use a discount further from 1")
    if (
        isinstance(result, SolveResult)
        and result.bias is not None
        and not (result.bias_bound or 0) <= max(tolerance, np.abs(result.bias).max())
    ):
        message = "the bias cannot be found, since the policy mixes too slowly"
        raise error(message, hint="--summary gives the gain without it")
    if result.accuracy == "rounding":
        if result.error_bound <= tolerance:
            missed = f"is within the tolerance {tolerance:g}, but not relative to the start value"
        else:
            missed = (
                f"misses the tolerance {tolerance:g} but is within it relative to the largest value"
            )
        message = f"float64 rounding keeps the error bound at {proved}, which {missed}"
        return [Diagnostic("warning", message)]
    return []


def loop_warnings(model: Model, result: SolveResult) -> list[Diagnostic]:
    warnings = []
    for loop in result.classes:
        if loop.kind == "idle":
            message = "the policy stays for ever in a loop that pays nothing, although it could end"
            hint = (
                f"ending is no better than a total {_noun(model)} of 0; if it should be, pay for it"
            )
        else:
            count = int((result.values == float(loop.kind)).sum())
            message = (
                f"the total {_noun(model)} is unbounded: "
                f"{counted(count, 'state')} {'is' if count == 1 else 'are'} worth {loop.kind}"
            )
            hint = _OTHER_CRITERIA
            if float(loop.kind) == model.objective.endless:
                hint = f"the model says that an episode which never ends is worth {loop.kind}"
        notes = (_describe(model, loop),)
        warnings.append(Diagnostic("warning", message, _place(model, loop), hint, notes))
    return warnings


def _describe(model: Model, loop: RecurrentClass) -> str:
    matrices = model.matrices()
    steps = [
        f"{model.actions[matrices.a_indices[row]]} in {_label(model, matrices.s_indices[row])}"
        for row in loop.rows[:_NAMED]
    ]
    more = f"; and {len(loop.rows) - _NAMED:,} more" if len(loop.rows) > _NAMED else ""
    worth = f" worth {loop.kind}" if loop.kind in ("inf", "-inf") else ""
    return f"the loop{worth}: {'; '.join(steps)}{more}"


def _place(model: Model, loop: RecurrentClass) -> Span:
    """The action that the loop takes first; in a table, the criterion."""
    if model.spec.table is not None or not len(loop.rows):
        return model.objective.span
    action, _ = model.actions.decode(int(model.matrices().a_indices[np.min(loop.rows)]))
    return action.span


def _label(model: Model, state: int) -> str:
    return model.layout.label(model.states[state])


def _noun(model: Model) -> str:
    return model.objective.payment
