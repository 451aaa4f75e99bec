"""The optimum at a temperature: a Boltzmann policy, and a proof by two ordinary solves.

Pay each action -T log π beside its reward. The value of π is then its soft value, which is a lower
bound. No policy's entropy exceeds its cross-entropy with π (Gibbs's inequality), so the ordinary
optimum with these rewards is an upper bound. At the solution all actions tie, and the two agree.
"""

from dataclasses import replace

import numpy as np

from mdpc import progress, solvers
from mdpc.analysis import solver_messages
from mdpc.analysis.policies import StochasticPolicy
from mdpc.analysis.randomised.candidate import Candidate
from mdpc.analysis.reporting.solution import Solved
from mdpc.analysis.totals import with_bonus
from mdpc.diagnostics import SpecError, error
from mdpc.matrices import FloatArray
from mdpc.model import Model
from mdpc.model.memory import require_memory
from mdpc.solvers import HorizonResult, Settings, SolveResult
from mdpc.solvers.methods.policy_iteration import policy_iteration
from mdpc.solvers.operators.jacobi import expected_values
from mdpc.solvers.operators.soft import SoftOperator, log_boltzmann
from mdpc.solvers.problem import NOISE, Problem, signed
from mdpc.solvers.tolerance import LIKELY_STEPS


@np.errstate(all="ignore")  # values that overflow end as a bound of inf
def soft_optimum(model: Model, settings: Settings) -> Candidate:
    objective, temperature = model.objective, model.objective.temperature or 0.0
    finer = replace(settings, tolerance=settings.tolerance / 4)

    def bonus(step: int) -> FloatArray:
        """It is raised by more than its rounding, so that the bound holds."""
        matrices, own = model.matrices(step), -temperature * logarithms[step]
        choices = np.diff(matrices.first_row)[matrices.s_indices]
        return own + NOISE * (choices > 1) * (np.abs(matrices.R) + own + temperature * choices)

    upper: SolveResult | HorizonResult
    with solver_messages.explaining_no_value(model):
        if objective.horizon is None:
            logarithms = [_by_newton(model, temperature, settings)]
            paid = with_bonus(model, bonus).matrices(0)
            upper = solvers.solve(paid, objective, replace(finer, bias=False))
        else:
            logarithms = _by_induction(model, temperature)
            summary = not settings.bias
            upper = solvers.backward_induction(
                with_bonus(model, bonus), objective, finer, summary=summary
            )
    policy = StochasticPolicy(model, "optimal", [np.exp(each) for each in logarithms])

    def gap(solution: Solved) -> float:
        own = solution.values
        best = upper.values if solution.steps is None else upper.values[: solution.steps]
        differs = solution.present & (best != own)
        gap = float(np.abs(best[differs] - own[differs]).max(initial=0)) + upper.error_bound
        if not gap <= settings.tolerance * np.abs(own).max(initial=1.0, where=np.isfinite(own)):
            raise _no_solution(model, settings)
        return gap

    return Candidate(policy, gap, "solutions for the upper bound: 1")


def _by_newton(model: Model, temperature: float, settings: Settings) -> FloatArray:
    matrices, objective = model.matrices(), model.objective

    def q_values(log_policy: FloatArray, tolerance: float) -> FloatArray:
        paid = with_bonus(model, lambda _: -temperature * log_policy).matrices(0)
        with progress.listening(None):
            found = solvers.solve(
                paid, objective, Settings(settings.method, tolerance), np.exp(log_policy)
            )
        return signed(matrices, solvers.q_values_and_ties(matrices, objective, found)[0])

    problem = Problem.of(matrices, objective.discount)
    residual = settings.tolerance / 8 * (problem.discount_rate or 1 / LIKELY_STEPS)
    operator = SoftOperator(problem, temperature, residual, q_values)
    if not policy_iteration(operator, np.zeros(problem.n_rows)):
        raise _no_solution(model, settings)
    return operator.log_policy


def _by_induction(model: Model, temperature: float) -> list[FloatArray]:
    horizon, first = model.objective.horizon or 0, model.matrices()
    size = 16 * horizon * len(first.R)
    require_memory(size, f"the probabilities at {horizon:,} steps", "shorten the horizon")
    values, logarithms = signed(first, model.stages.final_values()), []
    for step in reversed(range(horizon)):
        progress.report("Backward induction", horizon - step, horizon)
        problem = Problem.of(matrices := model.matrices(step), 1.0)
        q = problem.reward + model.objective.discount * expected_values(problem, values)
        logarithms.append(log_boltzmann(problem, q, temperature))
        soft = problem.max(q) - temperature * problem.max(logarithms[-1])
        values = np.where(matrices.terminal, signed(first, matrices.worth), soft)
    return logarithms[::-1]


def _no_solution(model: Model, settings: Settings) -> SpecError:
    message = f"cannot solve the soft Bellman equation to the tolerance {settings.tolerance:g}"
    hints = {
        "total": "a loop may be worth inf with its entropy: lower the temperature, or discount",
        "average": "under `average` it needs every state to be reachable from every other",
    }
    return error(
        message, model.objective.span, hints.get(model.objective.kind, "allow a larger --tolerance")
    )
