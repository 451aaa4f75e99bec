"""Each criterion on the factored operator. None needs the graph of the model, so the average must
have one gain, and the total must end under every policy or cost something at every step.
Otherwise they raise `GaveUp`."""

from contextlib import suppress
from dataclasses import replace
from functools import partial
from random import Random

import numpy as np

from mdpc import progress
from mdpc.ir import Objective
from mdpc.matrices import FloatArray, IndexArray
from mdpc.solvers import certificate, checkpoint
from mdpc.solvers.methods.modified_policy_iteration import (
    StagnationMonitor,
    modified_policy_iteration,
)
from mdpc.solvers.operators.factored import (
    Change,
    Choice,
    FactoredOperator,
    FactoredProblem,
    GaveUp,
    Rule,
    change_of,
    move,
)
from mdpc.solvers.problem import NOISE, ROUNDOFF, max_norm
from mdpc.solvers.results import HorizonResult, Settings, SolveResult, record, recording
from mdpc.solvers.tolerance import Tolerance, have_one_sign, tolerance_share

_MOST_SWEEPS = 100_000  # to see that episodes end, or that a state is reached
_LITTLE_BETTER = 0.9  # a bound on the steps that one more sweep lowers by less than this will do


@np.errstate(all="ignore")  # values that overflow end as a bound of inf
def solve_factored(
    problem: FactoredProblem,
    objective: Objective,
    settings: Settings,
    patience: float = np.inf,
    guess: FloatArray | None = None,
) -> SolveResult | HorizonResult:
    """In the results, `rows` holds actions. It gives up after the work of `patience` backups."""
    if settings.trace or settings.method != "auto":
        raise GaveUp(f"{'a trace' if settings.trace else settings.method} needs stored matrices")
    if objective.horizon is not None:
        return _backward_induction(problem, objective.horizon, settings)
    with recording() as route:
        result = _stationary(problem, objective, settings, patience, guess)
    return replace(result, route=route.lines())


def _tolerance(problem: FactoredProblem, settings: Settings, *worths: FloatArray) -> Tolerance:
    """An expected reward that is 0 on paper may come out as a rounding error of either sign."""
    survey = problem.model.survey
    paid = np.array([survey.least, survey.greatest] if survey.least <= survey.greatest else [])
    paid[np.abs(paid) <= problem.rounding_error(0.0)] = 0.0
    paid = problem.amounts[0](0) if problem.amounts else paid
    return Tolerance(settings.tolerance, problem.model.start, have_one_sign(paid, *worths))


def _stationary(
    problem: FactoredProblem,
    objective: Objective,
    settings: Settings,
    patience: float,
    guess: FloatArray | None,
) -> SolveResult:
    model, values, is_average = problem.model, problem.initial_values(), objective.kind == "average"
    if is_average and model.may_end:
        raise GaveUp("its episodes may end, and so its gain may differ from state to state")
    tolerance, starts = _tolerance(problem, settings, values), model.cells[: len(model.start)]
    least_cost, known_steps = _least_cost(problem, objective), np.inf
    if is_average:
        known_steps = 0.5  # a gain counts a residual once, and is within it of the optimum
    elif problem.discount < 1:
        known_steps = 1 / problem.discount_rate
    elif not least_cost:
        known_steps = _expected_steps(problem, patience)

    def steps(change: Change) -> float:
        """How often a residual is collected. One of at most half the least cost leaves each step
        to use up the other half of the values' span."""
        return max(1.0, 4 * change.magnitude / least_cost) if least_cost else known_steps

    def estimates(relative: FloatArray, change: Change) -> FloatArray:
        if is_average:
            return np.full(len(relative), change.middle)
        return relative if model.may_end else relative + change.middle / problem.discount_rate

    def window(relative: FloatArray, change: Change) -> float:
        """What an action that counts as tied may lose at each step."""
        scale = tolerance.scale(estimates(relative[starts], change))
        allowed = tolerance_share(problem) * tolerance.absolute * scale / steps(change)
        return min(allowed, least_cost or np.inf) / 4

    operator = FactoredOperator(problem, lambda *at: window(*at) / 2, patience)
    if guess is not None and np.isfinite(guess).all():
        move(values, model.by_cell(problem.sign * guess), operator.acting, 0.0)
    with checkpoint.iterating_on(values, "cells"):
        modified_policy_iteration(operator, values, StagnationMonitor(lambda: max_norm(values)))
    if not operator.has_converged:
        operator.measure(values)
    change, actions, conceded = operator.change, operator.actions, 0.0
    rounding = problem.rounding_error(change.magnitude)
    if problem.policy:
        problem.note_likeliest(values, actions)
    else:
        conceded = max(window(values, change), NOISE * change.magnitude)
        problem.first_within(values, operator.backed_up, actions, conceded)
    residual = operator.residual(change) + rounding + conceded
    found = estimates(values[model.cells], change)
    if is_average:
        error = certificate.gain_error(change.low, change.high, rounding, conceded)
    else:
        error = certificate.uniform_error(residual, steps(change))
        if least_cost and not residual <= least_cost / 2:
            error = certificate.uniform_error(residual, _expected_steps(problem, patience))
        elif least_cost and error > tolerance.absolute * tolerance.scale(found):
            with suppress(GaveUp):  # a small least cost overstates the steps
                counted = _expected_steps(problem, patience)
                error = min(error, certificate.uniform_error(residual, counted))
        error += NOISE * max_norm(found)
    actions[~operator.acting] = -1
    del operator
    bias = (
        _bias(problem, actions, values, settings, patience)
        if is_average and settings.bias
        else (None, None)
    )
    errors = np.broadcast_to(np.nan_to_num(error, nan=np.inf, posinf=np.inf), found.shape)
    found = problem.sign * found + 0.0
    return SolveResult(
        values=found,
        rows=actions[model.cells],
        start_value=tolerance.at_start(found),
        error_bound=float(errors[0]),
        accuracy=tolerance.accuracy(found, errors),
        start_bound=tolerance.start_bound(found, errors),
        route=(),
        bias=bias[0],
        bias_bound=bias[1],
        is_factored=True,
    )


def _least_cost(problem: FactoredProblem, objective: Objective) -> float:
    """Of a step under the total criterion, if each has one and no endless episode is a good one."""
    model = problem.model
    endless = problem.sign * (objective.endless or 0.0)
    if problem.discount < 1 or not model.may_end or problem.amounts or endless > 0:
        return 0.0
    cost = -model.survey.greatest
    return (
        max(0.0, cost - problem.rounding_error(abs(model.survey.least))) if cost < np.inf else 0.0
    )


def _expected_steps(problem: FactoredProblem, patience: float, stop: int | None = None) -> float:
    """A bound on the expected steps until the episode ends or reaches the cell `stop`, from the
    greatest probability that it is still going on after each number of steps."""
    acting = problem.model.acting_by_cell(0)
    if stop is not None:
        acting[stop] = False
    going_on, spare = acting.astype(float), np.zeros(len(acting))
    actions, rounding = np.zeros(len(acting), np.int32), problem.rounding_error(1.0, paid=False)
    largest, total, best, before = 1.0, 0.0, np.inf, -1
    for sweeps in range(1, int(min(patience, _MOST_SWEEPS))):
        record("factored sweeps for the length of an episode")
        problem.apply(going_on, spare, actions, paid=False)
        move(going_on, spare, acting, 0.0)
        total, largest = total + largest, float(going_on.max()) + sweeps * rounding
        if (bound := certificate.expected_steps(total, largest)) < np.inf:
            if bound > _LITTLE_BETTER * best:
                return min(bound, best)
            best = bound
            continue
        certain = going_on >= 1 - sweeps * rounding
        if before == (before := int(certain.sum())) and _is_closed(problem, certain):
            break
    if stop is None:
        raise GaveUp("some policy may never end")
    raise GaveUp("the bias of a policy with several recurrent classes needs stored matrices")


def _is_closed(problem: FactoredProblem, among: np.ndarray) -> bool:
    """Whether some policy stays among these cells for ever, as far as rounding shows."""
    staying, actions = np.zeros(len(among)), np.zeros(len(among), np.int32)
    problem.apply(among.astype(float), staying, actions, paid=False)
    return bool((staying[among] >= 1 - problem.rounding_error(1.0, paid=False)).all())


def _relative_values(
    problem: FactoredProblem, values: FloatArray, target: float, patience: float
) -> tuple[float, float]:
    """Improves a policy's relative values. Gives its gain, and a bound on their residual."""
    operator = FactoredOperator(problem, lambda *_: target, patience)
    modified_policy_iteration(operator, values, StagnationMonitor(lambda: max_norm(values)))
    if not operator.has_converged:
        operator.measure(values)
    low, high, magnitude = change = operator.change
    return change.middle, certificate.gain_error(low, high, problem.rounding_error(magnitude), 0.0)


def _pick(rule: Rule, random: Random, cell: int, available: list[int]) -> int:
    if isinstance(rule, str):
        return random.choice(available)
    weights = [1.0 if each.probabilities is None else each.probabilities[cell] for each in rule]
    return int(random.choices(rule, weights)[0].actions[cell])


def _bias(
    problem: FactoredProblem,
    actions: IndexArray,
    relative: FloatArray,
    settings: Settings,
    patience: float,
) -> tuple[FloatArray, float]:
    """The relative values less their stationary mean, as in `criteria.bias`."""
    model = problem.model
    if not problem.policy:
        problem = replace(problem, policy=lambda _: [Choice(actions)])
    assert problem.policy
    reference = model.visited_often(partial(_pick, problem.policy(0), Random(0)))
    steps = max(1.0, _expected_steps(problem, patience, reference))
    _, residual = _relative_values(problem, relative, settings.tolerance / 8 / steps, patience)
    own = relative[model.cells]
    paying = replace(problem, amounts=(lambda _: own, lambda _: own))
    mean, error = _relative_values(
        paying, np.zeros(len(relative)), settings.tolerance / 4, patience
    )
    bias = problem.sign * (own - mean) + 0.0
    return bias, certificate.uniform_error(2 * residual, steps) + error + NOISE * max_norm(own)


def _backward_induction(
    problem: FactoredProblem, horizon: int, settings: Settings
) -> HorizonResult:
    """Where no episode ends, the values are kept near 0 and their common level apart."""
    model, kept = problem.model, horizon if settings.bias else 1
    later, level, error = problem.final_values(horizon), 0.0, 0.0
    values = np.empty((kept + settings.bias, len(model.cells)))
    chosen = np.full((kept, len(model.cells)), -1, np.int32)
    values[-1] = problem.sign * later[model.cells]
    extremes, bound = [later.min(), later.max()], 0.0
    backed_up, actions, acting = np.zeros(len(later)), np.zeros(len(later), np.int32), None
    left = horizon

    def state() -> checkpoint.Arrays:
        sums = np.array([level, error, bound, min(extremes), max(extremes)])
        return {
            "left": np.array(left),
            "sums": sums,
            "later": later,
            "values": values[left:],
            "chosen": chosen[left:],
        }

    with checkpoint.iteration(state, "steps on cells") as saved:
        if saved:
            left, later = int(saved["left"]), saved["later"]
            level, error, bound, *extremes = saved["sums"].tolist()
            values[left:], chosen[left:] = saved["values"], saved["chosen"]
        steps = left
        for step in reversed(range(steps)):
            progress.report("Backward induction", horizon - step, horizon)
            if acting is None or model.varies:
                acting = model.acting_by_cell(step)
            problem.apply(later, backed_up, actions, step)
            change = change_of(later, backed_up, acting)
            rounding = problem.rounding_error(change.magnitude if change.high < np.inf else np.inf)
            new, shift = problem.initial_values(step), 0.0
            if model.has_terminals:
                extremes += [new.min(), new.max()]
            elif not model.may_end:
                shift = float(backed_up[acting.argmax()])
            move(new, backed_up, acting, shift)
            level = problem.discount * level + shift
            # Each step adds its rounding and the level's. A tied action may lose twice as much.
            error = problem.discount * error + 3 * rounding + 4 * ROUNDOFF * abs(level)
            bound = max(bound, certificate.uniform_error(error, 1.0))
            if step < kept:
                values[step] = problem.sign * (new[model.cells] + level) + 0.0
                if problem.policy:
                    problem.note_likeliest(later, actions, step)
                else:
                    problem.first_within(later, backed_up, actions, 2 * rounding, step)
                chosen[step] = np.where(acting, actions, -1)[model.cells]
            later, left = new, step
            checkpoint.save_if_due()
    tolerance = _tolerance(problem, settings, np.array(extremes))
    bound = float(np.nan_to_num(bound + 0 * error, nan=np.inf, posinf=np.inf))
    errors = np.broadcast_to(bound, len(model.cells))
    return HorizonResult(
        values,
        chosen,
        chosen,
        tolerance.at_start(values[0]),
        bound,
        tolerance.accuracy(values[0], errors),
        tolerance.start_bound(values[0], errors),
        (f"factored steps of backward induction: {steps:,}",),
        is_factored=True,
    )
