"""The optimum under constraints, as one randomised policy that is then evaluated."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from mdpc import ir
from mdpc.analysis.policies import StochasticPolicy
from mdpc.analysis.randomised.candidate import Candidate
from mdpc.analysis.randomised.pricing import Pricing, weights_at
from mdpc.analysis.reporting.solution import Solved
from mdpc.analysis.totals import totals_of
from mdpc.diagnostics import Diagnostic, SpecError, error
from mdpc.matrices import FloatArray, IndexArray
from mdpc.model import Model
from mdpc.reports import number
from mdpc.solvers import Settings
from mdpc.solvers.chains import chain_of
from mdpc.solvers.criteria.constrained import (
    ColumnGeneration,
    ConstrainedOptimum,
    Infeasible,
    InfiniteTotal,
)
from mdpc.solvers.linear.occupation import occupation


def constrained_optimum(model: Model, settings: Settings) -> Candidate:
    constraints = model.objective.constraints
    pricing = Pricing(model, [each.factors for each in constraints], settings)
    try:
        found = optimise(model, pricing, np.eye(len(constraints) + 1)[-1], constraints, settings)
    except InfiniteTotal:
        raise infinite_total(model) from None
    policy = StochasticPolicy(model, "optimal", _markov_policy(model, found))

    def gap(solution: Solved) -> float:
        slacks = np.array([each.slack for each in solution.constraints])
        sizes = np.maximum(1, np.abs([each.constant for each in constraints]))
        optimum = -found.upper if model.minimise else found.upper
        gap = abs(optimum - solution.start_value) + float(found.prices @ np.maximum(-slacks, 0))
        is_met = (slacks >= -settings.tolerance * sizes).all()
        if not (is_met and gap <= settings.tolerance * max(1, abs(optimum))):
            raise _not_stationary(model, found, settings)
        return gap

    route = f"policies found by column generation: {found.found:,}"
    return Candidate(policy, gap, route, tuple(found.prices.tolist()))


def optimise(
    model: Model,
    pricing: Pricing,
    aim: FloatArray,
    constraints: Sequence[ir.Constraint],
    settings: Settings,
) -> ConstrainedOptimum:
    """A small model is solved to the last vertex, so that its prices are exact."""
    constants = np.array([each.constant for each in constraints])
    gap = settings.tolerance / 2 * pricing.is_large
    try:
        return ColumnGeneration(pricing.vertex, aim, constants, gap).solve()
    except Infeasible as fault:
        raise _infeasible(model, pricing, constraints, fault, settings) from None


def _markov_policy(model: Model, found: ConstrainedOptimum) -> list[FloatArray]:
    """The policy whose occupation measure is the mixture's (Derman and Strauch, 1966).

    Without a discount, visits in the long run take precedence over transient ones (Hordijk and
    Kallenberg, 1984). In a state that is never visited it acts like the first vertex.
    """
    policies, horizon = [vertex.policy for vertex in found.vertices], model.objective.horizon
    if len(policies) == 1:
        return [weights_at(model, policies[0], step) for step in range(horizon or 1)]
    if horizon is None:
        visits, rates = np.zeros((2, len(policies), len(model.states)))
        for k in np.flatnonzero(found.shares):
            chain = chain_of(model.matrices(), weights_at(model, policies[k], 0))
            found_there = occupation(chain.matrices, model.objective.discount)
            visits[k, chain.states], rates[k, chain.states] = found_there
        visits = np.where(rates.any(axis=0), rates, visits)
        return [_mixed(model, policies, found.shares[:, None] * visits, 0)]
    visits, by_step = found.shares[:, None] * model.matrices().start, []
    for step in range(horizon):
        by_step.append(_mixed(model, policies, visits, step))
        matrices = model.matrices(step)
        for rows, own in zip(policies, visits, strict=True):
            own[:] = own[matrices.s_indices] * weights_at(model, rows, step) @ matrices.P
    return by_step


def _mixed(model: Model, policies: list[IndexArray], visits: FloatArray, step: int) -> FloatArray:
    matrices, visits = model.matrices(step), visits.copy()
    visits[0, ~visits.any(axis=0)] = 1.0
    weights = np.zeros(len(matrices.R))
    for rows, own in zip(policies, visits, strict=True):
        weights[rows[step][rows[step] >= 0]] += own[rows[step] >= 0]
    sums = np.bincount(matrices.s_indices, weights, matrices.n_states)
    return weights / np.where(sums > 0, sums, 1.0)[matrices.s_indices]


def _infeasible(
    model: Model,
    pricing: Pricing,
    constraints: Sequence[ir.Constraint],
    fault: Infeasible,
    settings: Settings,
) -> SpecError:
    involved, closest = np.flatnonzero(fault.weights).tolist(), fault.closest
    for j in involved if len(involved) > 1 else ():
        alone = pricing.vertex(np.eye(len(closest.totals))[j])
        if alone.upper + constraints[j].constant < 0:
            involved, closest = [j], alone
            break
    texts = " and ".join(f"`{constraints[j].text}`" for j in involved)
    names = dict.fromkeys(name for j in involved for name, _ in constraints[j].factors)
    totals = totals_of(model, partial(weights_at, model, closest.policy), settings, names)
    reached = ", ".join(f"{name} = {number(*total)}" for name, total in totals.items())
    message = f"no policy meets {texts} together: one that comes closest has {reached}"
    if len(involved) == 1:
        (j,) = involved
        short = number(-closest.totals[j] - constraints[j].constant, closest.errors[j])
        message = f"no policy meets {texts}: the best has {reached}, and misses it by {short}"
    hint = f"--frontier {next(iter(names))} shows what can be reached, and at what cost"
    return error(message, constraints[involved[0]].span, hint)


def infinite_total(model: Model) -> SpecError:
    message = "the constraints cannot be priced, since that needs a policy with an infinite total"
    hint = "give a `discount` under 1, a `horizon` or `average`, or make every policy end"
    return error(message, model.objective.span, hint)


def _not_stationary(model: Model, found: ConstrainedOptimum, settings: Settings) -> SpecError:
    if model.objective.kind in ("discounted", "horizon") or len(found.vertices) == 1:
        message = f"cannot prove the tolerance {settings.tolerance:g} under these constraints"
        return error(message, hint="allow a larger --tolerance")
    value = -found.totals[-1] if model.minimise else found.totals[-1]
    message = "found no stationary policy that attains the optimum under these constraints"
    note = (
        f"the optimum, {number(value, settings.tolerance)}, mixes policies that settle in "
        "different recurrent classes, so it must remember which one it follows"
    )
    hint = "with a `discount` under 1 or a `horizon`, there is always such a policy"
    return SpecError(Diagnostic("error", message, model.objective.span, hint, (note,)))
