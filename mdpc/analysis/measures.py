"""The mean of an expression under a policy: the policy's value, had the expression been paid.

Each step counts the state in which its decision is made, or else its whole transition. Nothing is
discounted.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Literal

import numpy as np

from mdpc import ir, solvers
from mdpc.analysis.policies import Policy, weights_by_step
from mdpc.analysis.solver_messages import accuracy_warnings
from mdpc.analysis.totals import Repaid
from mdpc.analysis.transition_means import TransitionMean, reads_transition
from mdpc.diagnostics import error
from mdpc.ir.visit import reads_step
from mdpc.matrices import BoolArray, FloatArray, Matrices
from mdpc.model import Model
from mdpc.solvers import HorizonResult, Settings, SolveResult

Amounts = Callable[[int], FloatArray]  # for each state or for each row, given the step
Found = SolveResult | HorizonResult


@dataclass(frozen=True)
class Measure:
    expression: str
    over: Literal["long run", "episode"]
    mean: float  # per step; where only some runs go on for ever, in those
    error_bound: float  # of each figure
    total: float | None = None  # the expected sum over an episode
    at_end: float | None = None  # the mean in an episode's last state, if it always has one
    steps: float | None = None  # the expected length of an episode


def _checked(model: Model, text: str) -> ir.Expr:
    expression = model.program.measure(text)
    if model.objective.is_timed and (
        model.objective.time_discount != 1 or reads_transition(expression)
    ):
        message = "with a `race`, a measure is a mean over time: of the state, and with no discount"
        hint = "add --average or --discount 1, or `count` it under a name in the spec"
        raise error(message, expression.span, hint)
    return expression


def measure_by_state(
    policy: Policy, text: str, settings: Settings
) -> tuple[FloatArray, FloatArray]:
    """From each state, an episode's sum and length; or if no episode ends, the gain and 1."""
    model, expression = policy.model, _checked(policy.model, text)
    ones, zeros = np.ones(len(model.states)), np.zeros(len(model.states))
    if reads_transition(expression):
        each = _in_transitions(policy, expression)
    else:
        each = _in_states(model, _amounts(model, expression))
    if model.objective.horizon is None and not _may_end(model.matrices()):
        return _gain(policy, settings, each(0)).values, ones
    parts = each, _in_states(model, lambda _: ones)
    total, length = (_total(policy, settings, part, lambda _: zeros) for part in parts)
    return total.values, length.values


def measure(policy: Policy, text: str, settings: Settings) -> Measure:
    model, expression = policy.model, _checked(policy.model, text)
    ones, zeros = np.ones(len(model.states)), np.zeros(len(model.states))
    amounts = None if reads_transition(expression) else _amounts(model, expression)
    if amounts and model.factored and (found := _factored(policy, text, amounts, settings)):
        return found
    each = _in_states(model, amounts) if amounts else _in_transitions(policy, expression)
    one, nothing = _in_states(model, lambda _: ones), _in_states(model, lambda _: zeros)
    if model.objective.horizon is None and not _may_end(model.matrices()):
        gain = _gain(policy, settings, each(0))
        return Measure(text, "long run", gain.start_value, gain.start_bound)
    length = _total(policy, settings, one, lambda _: zeros)
    if math.isinf(length.start_value):
        paid, going_on = (_gain(policy, settings, by_row(0)) for by_row in (each, one))
        return Measure(text, "long run", *_ratio(paid, going_on))
    ending: BoolArray | bool = True
    if isinstance(length, SolveResult):  # loops that the start never leads to must not count
        ending = np.isfinite(length.values)[model.matrices().s_indices]
    total = _total(policy, settings, lambda step: each(step) * ending, lambda _: zeros)
    ends = [_total(policy, settings, nothing, amounts)] if amounts else []
    if amounts and (model.reads_step or model.matrices().ends.any()):
        ends.append(_total(policy, settings, nothing, lambda _: ones))
    return _of_episode(text, total, length, *ends)


def _factored(policy: Policy, text: str, amounts: Amounts, settings: Settings) -> Measure | None:
    """None if it is left to stored matrices."""
    from mdpc.analysis.factored import factored_result

    model, stages, summary = policy.model, policy.model.factored, replace(settings, bias=False)
    assert stages
    ones, zeros = np.ones(len(model.states)), np.zeros(len(model.states))
    one, nothing = (lambda _: ones), (lambda _: zeros)
    kind = "horizon" if model.objective.horizon else "total" if stages.may_end else "average"
    wanted = [(amounts, nothing), (one, nothing), (nothing, amounts), (nothing, one)]
    results = []
    for pair in wanted[: 1 if kind == "average" else 3 + stages.operator.may_terminate]:
        if not (
            result := factored_result(model, _undiscounted(model, kind), summary, policy, pair)
        ):
            return None
        accuracy_warnings(result, settings.tolerance)
        results.append(result)
    if kind == "average":
        return Measure(text, "long run", results[0].start_value, results[0].start_bound)
    return _of_episode(text, *results)


def _of_episode(
    text: str, total: Found, length: Found, last: Found | None = None, reaching: Found | None = None
) -> Measure:
    """`last` is the mean in the last state, and `reaching` the probability that there is one."""
    mean, mean_error = _ratio(total, length)
    bound = max(mean_error, *(each.start_bound for each in (total, length, last) if each))
    is_certain = not reaching or reaching.start_value >= 1 - reaching.start_bound - 1e-12
    at_end = last.start_value if last and is_certain else None
    return Measure(text, "episode", mean, bound, total.start_value, at_end, length.start_value)


def _in_states(model: Model, amounts: Amounts) -> Amounts:
    return lambda step: amounts(step)[model.matrices(step).s_indices]


def _in_transitions(policy: Policy, expression: ir.Expr) -> Amounts:
    model, weights = policy.model, weights_by_step(policy)
    mean = TransitionMean(model, expression)

    def at(step: int) -> FloatArray:
        taken = weights(step) > 0
        if model.objective.horizon is not None:
            taken &= model.stages.present(step)[model.matrices(step).s_indices]
        amounts = np.zeros(len(taken))
        amounts[taken] = mean.of(np.flatnonzero(taken), step)
        return amounts

    return at


def _amounts(model: Model, expression: ir.Expr) -> Amounts:
    @lru_cache(1)
    def at(step: int) -> FloatArray:
        here = np.ones(len(model.states), bool)
        if varies and step < (model.objective.horizon or 0):
            here = model.stages.present(step)
        amounts = np.zeros(len(here))
        amounts[here] = model.evaluate(expression, model.states[here], step)
        for state in np.flatnonzero(~np.isfinite(amounts))[:1]:
            label = model.layout.label(model.states[state])
            raise error(f"this is {amounts[state]} in the state {label}", expression.span)
        return amounts

    varies = reads_step(expression)
    return lambda step: at(step if varies else 0)


def _may_end(matrices: Matrices) -> bool:
    return bool(matrices.terminal.any() or matrices.ends.any())


def _gain(policy: Policy, settings: Settings, each: FloatArray) -> SolveResult:
    matrices = _paying(policy.model.matrices(), each, np.zeros(len(policy.model.states)))
    result = solvers.solve_for_measure(
        matrices,
        _undiscounted(policy.model, "average"),
        replace(settings, bias=False),
        policy.weights(),
    )
    accuracy_warnings(result, settings.tolerance)
    return result


def _total(policy: Policy, settings: Settings, each: Amounts, last: Amounts) -> Found:
    """The expected sum of `each` over an episode's decisions, plus `last` where it ends."""
    model, horizon = policy.model, policy.model.objective.horizon
    result: Found
    if horizon is None:
        matrices = _paying(model.matrices(), each(0), last(0))
        objective = _undiscounted(model, "total")
        result = solvers.solve_for_measure(matrices, objective, settings, policy.weights())
    else:
        stages = _paying_stages(model, each, last)
        result = solvers.backward_induction(
            stages, _undiscounted(model, "horizon"), settings, weights_by_step(policy), summary=True
        )
    accuracy_warnings(result, settings.tolerance)
    return result


def _undiscounted(model: Model, kind: str) -> ir.Objective:
    return model.objective.model_copy(update={"kind": kind, "discount": 1.0, "endless": None})


def _paying(matrices: Matrices, each: FloatArray, last: FloatArray) -> Matrices:
    worth = np.where(np.diff(matrices.first_row) == 0, last, 0.0)
    each = each if matrices.durations is None else each * matrices.durations
    return replace(matrices, R=each, worth=worth, minimise=False)


def _paying_stages(model: Model, each: Amounts, last: Amounts) -> Repaid:
    def pay(block: Matrices, first: int) -> Matrices:
        steps = range(first, first + block.n_states // len(model.states))
        return _paying(block, *(np.concatenate([*map(at, steps)]) for at in (each, last)))

    return Repaid(model, pay, lambda: last(model.objective.horizon or 0), reads_step=True)


def _ratio(above: Found, below: Found) -> tuple[float, float]:
    """The quotient of two start values, and its error bound."""
    least = below.start_value - below.start_bound
    if least <= 0:
        return math.nan, 0.0
    quotient = above.start_value / below.start_value
    return quotient, (above.start_bound + abs(quotient) * below.start_bound) / least
