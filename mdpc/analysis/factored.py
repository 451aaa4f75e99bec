"""Solves and evaluates with the factored operator, or says that stored matrices must take over."""

from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import replace
from functools import lru_cache

import numpy as np

from mdpc import ir
from mdpc.analysis.policies import ExpressionPolicy, Policy, TabularPolicy, UniformPolicy
from mdpc.analysis.totals import Total
from mdpc.diagnostics import error
from mdpc.ir.visit import reads_step
from mdpc.matrices import FloatArray, IndexArray
from mdpc.model import Model
from mdpc.model.factored import Factored
from mdpc.solvers import HorizonResult, Settings, SolveResult
from mdpc.solvers.criteria.factored import solve_factored
from mdpc.solvers.operators.factored import Amounts, Choice, FactoredProblem, GaveUp, Rule
from mdpc.solvers.q_values import are_tied

_FEWEST_BACKUPS = 500  # before slow convergence hands over to stored matrices


def factored_result(
    model: Model,
    objective: ir.Objective,
    settings: Settings,
    policy: Policy | None = None,
    amounts: tuple[Amounts, Amounts] | None = None,
    guess: FloatArray | None = None,
    stages: Factored | None = None,
) -> SolveResult | HorizonResult | None:
    """None if the matrices fit and may do better: they need less of the model, and prove more."""
    stages = stages or model.factored
    assert stages

    def may_store() -> bool:
        return model.operator == "auto" and stages.stored_size.fits()

    patience = np.inf
    if model.operator == "auto" and model.selector:
        size = model.selector.state_size.times(len(stages.cells))
        if size.fits():
            patience = max(_FEWEST_BACKUPS, size.seconds * 1e9 / stages.operator.work)
    try:
        rules = _rules(policy, stages) if policy else None
        is_random = bool(policy) and not isinstance(policy, TabularPolicy)
        problem = FactoredProblem(stages, objective.discount, rules, is_random, amounts)
        with getattr(stages.operator, "freed_on_failure", nullcontext)():
            result = solve_factored(problem, objective, settings, patience, guess)
    except GaveUp as reason:
        if patience < np.inf or may_store():
            return None
        if hasattr(stages.operator, "cluster"):
            message = f"a cluster cannot do this, because {reason}"
            raise error(message, objective.span, "solve it without --scheduler") from None
        hint = "`--operator stored` has no such limit"
        if model.operator == "auto":
            hint = f"stored matrices would take about {stages.stored_size.bytes() / 1e9:,.1f} GB"
        raise error(
            f"the factored operator cannot do this, because {reason}", objective.span, hint
        ) from None
    if hasattr(stages.operator, "cluster"):
        route = (line.replace("factored ", "distributed ") for line in result.route)
        return replace(result, route=tuple(route))
    return None if result.accuracy != "reached" and may_store() else result


def _rules(policy: Policy, stages: Factored) -> Callable[[int], Rule]:
    if isinstance(policy, UniformPolicy):
        return lambda _: "uniform"
    if isinstance(policy, TabularPolicy):
        varies = policy.steps is not None

        def rule(step: int) -> Rule:
            return [Choice(stages.by_cell(policy.checked_actions(step), -1))]

    elif isinstance(policy, ExpressionPolicy):
        varies = reads_step(policy.rule)

        def rule(step: int) -> Rule:
            return _drawing(stages, *stages.choices(policy.rule, step))

    else:
        varies = policy.model.objective.horizon is not None

        def rule(step: int) -> Rule:
            pairs, weights = stages.pairs(step), policy.weights(step)
            states, actions = (each[weights > 0] for each in (pairs.s_indices, pairs.a_indices))
            ranks = np.arange(len(states)) - np.searchsorted(states, states)
            shape = ranks.max(initial=0) + 1, pairs.n_states
            chosen, probabilities = np.full(shape, -1, np.int32), np.zeros(shape)
            chosen[ranks, states], probabilities[ranks, states] = actions, weights[weights > 0]
            return _drawing(stages, chosen, probabilities)

    model, latest = policy.model, lru_cache(1)(rule)
    last = (model.objective.horizon or 1) - 1  # the step that has all states
    return latest if varies or model.reads_step else lambda _: latest(last)


def _drawing(stages: Factored, actions: IndexArray, probabilities: FloatArray) -> Rule:
    if len(actions) == 1:
        return [Choice(stages.by_cell(actions[0], -1))]
    layers = zip(actions, probabilities, strict=True)
    return [Choice(stages.by_cell(own, -1), stages.by_cell(chances)) for own, chances in layers]


def factored_totals(model: Model, policy: Policy, settings: Settings) -> dict[str, Total] | None:
    totals, summary = {}, replace(settings, bias=False)
    for name in model.amounts:
        found = factored_result(model, model.objective, summary, policy, stages=model.paying(name))
        if found is None:
            return None
        totals[name] = Total(found.start_value + 0.0, found.start_bound)
    return totals


def q_in(
    model: Model, result: SolveResult | HorizonResult, states: np.ndarray, step: int
) -> tuple[np.ndarray, ...]:
    """As `solvers.q_values_and_ties` gives them."""
    stages, discount = model.factored, model.objective.discount
    if not stages:
        raise error("a copy of a cluster's solution has no Q-values", hint="solve the model again")
    if isinstance(result, HorizonResult):
        q = stages.q_values(result.values[step + 1], states, discount, step)
    elif result.bias is None:
        q = stages.q_values(result.values, states, discount, step)
    else:
        q = stages.q_values(result.bias, states, 1.0, step) - result.values[states, None]
    chosen = q[np.arange(len(states)), np.atleast_2d(result.rows)[step, states]]
    owners, actions = np.nonzero(~np.isnan(q))
    first, q = np.searchsorted(owners, np.arange(len(states) + 1)), q[owners, actions]
    has_both_signs = stages.survey.least < 0 < stages.survey.greatest
    return first, actions, q, are_tied(q, chosen[owners], result.error_bound, has_both_signs)


def weights_in(
    policy: ExpressionPolicy | UniformPolicy, states: np.ndarray, step: int
) -> tuple[np.ndarray, ...]:
    """The offsets of the actions that the policy may take in some states, those actions, and their
    probabilities."""
    stages = policy.model.factored
    assert stages
    if isinstance(policy, UniformPolicy):
        pairs = stages.pairs_of(states, step)
        return pairs.first_row, pairs.a_indices, 1 / np.diff(pairs.first_row)[pairs.s_indices]
    columns: list[np.ndarray] = [each[:, states].T for each in stages.choices(policy.rule, step)]
    order = np.argsort(columns[0], axis=1)
    actions, probabilities = (np.take_along_axis(each, order, 1) for each in columns)
    is_taken = actions >= 0
    return np.append(0, np.cumsum(is_taken.sum(1))), actions[is_taken], probabilities[is_taken]
