"""The long-run average reward of a multichain model (Ashok and others, CAV 2017).

In the long run every policy is inside end components. So each maximal one gets its optimal gain,
and what remains is a problem of total reward: in which of them to stay, being paid its gain once.
"""

from dataclasses import replace

import numpy as np

from mdpc.matrices import FloatArray, IndexArray
from mdpc.solvers.criteria.bias import bias_of
from mdpc.solvers.criteria.gain import optimal_gains
from mdpc.solvers.graph.end_components import EndComponents, end_components, quotient
from mdpc.solvers.graph.reachability import reaching_policy
from mdpc.solvers.graph.scc import Components, strong_components, sweep_order
from mdpc.solvers.methods.selection import Solver
from mdpc.solvers.problem import STOP, Problem
from mdpc.solvers.refine import initial_values, solve_certified
from mdpc.solvers.results import Gains, Optimum
from mdpc.solvers.tolerance import Tolerance


def average(problem: Problem, tolerance: Tolerance, solver: Solver, with_bias: bool) -> Optimum:
    """A terminal state's worth is paid once, and so counts for nothing."""
    strong = strong_components(problem)
    components = end_components(problem, np.ones(problem.n_rows, bool), strong.label)
    if len(components):
        gains = _gains_within(problem, components, tolerance, solver)
        values, errors, rows = _where_to_stay(problem, strong, components, gains, tolerance, solver)
        relative = gains.relative_values
    else:
        values, errors, relative = np.zeros((3, problem.n_states))
        rows = problem.argmax(components.inner)
    bias, bound = (
        bias_of(problem, rows, relative, tolerance.absolute) if with_bias else (None, None)
    )
    return Optimum(values, errors, rows, solver.trace, bias=bias, bias_bound=bound)


def _gains_within(
    problem: Problem, components: EndComponents, tolerance: Tolerance, solver: Solver
) -> Gains:
    """Where nothing is ever earned but all cost can be avoided, the gain is exactly 0. Iteration
    would only approach that, which never meets a relative tolerance."""
    free = end_components(problem, (problem.reward == 0) & (problem.reward.max() == 0))
    is_zero = components.containing(free.label >= 0)

    def allowed(gains: Gains) -> FloatArray:
        size = np.maximum(np.abs(gains.low), np.abs(gains.high))
        is_relative = ~is_zero & tolerance.one_signed
        return tolerance.absolute * np.where(is_relative, np.minimum(1, size), 1) / 8

    gains = optimal_gains(problem, components, allowed, solver)
    if not is_zero.any():
        return gains
    inner = np.where(problem.by_row(free.label >= 0), free.inner, components.inner)
    rows, members = (
        reaching_policy(problem, inner, free.label >= 0, ending=False),
        components.members(is_zero),
    )
    tied = gains.tied & ~problem.by_row(members)
    tied[rows[members]] = True
    low, high, estimate = (
        np.where(is_zero, 0.0, x) for x in (gains.low, gains.high, gains.estimate)
    )
    return Gains(low, high, estimate, tied, gains.relative_values)


def _where_to_stay(
    problem: Problem,
    strong: Components,
    components: EndComponents,
    gains: Gains,
    tolerance: Tolerance,
    solver: Solver,
) -> tuple[FloatArray, FloatArray, IndexArray]:
    merged = quotient(problem, components)
    stops = np.flatnonzero(merged.origin == STOP)
    which = components.label[merged.problem.owners(stops)]
    reward, error = np.zeros((2, merged.problem.n_rows))
    reward[stops], error[stops] = gains.estimate[which], gains.errors[which]
    choice = merged.problem._replace(reward=reward, reward_error=error)
    found = solve_certified(
        choice,
        sweep_order(choice, strong),
        initial_values(choice, np.zeros(problem.n_states)),
        replace(tolerance, start=merged.merged(tolerance.start)),
        Solver(solver.method, float64_only=solver.float64_only),
    )
    staying = merged.stopping(found.tied)
    inner = np.where(problem.by_row(staying), gains.tied, components.inner)
    allowed = inner | merged.original(found.tied, problem.n_rows)
    rows = reaching_policy(problem, allowed, staying | (components.label < 0), ending=True)
    return found.values[merged.head], found.errors[merged.head], rows
