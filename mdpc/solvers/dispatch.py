"""From matrices and an objective to values, a policy and an error bound."""

from dataclasses import replace

import numpy as np

from mdpc.ir import Objective
from mdpc.jit import expect
from mdpc.matrices import FloatArray, IndexArray, Matrices
from mdpc.solvers.certificate import UNDERFLOW, measure_residuals
from mdpc.solvers.criteria.average import average
from mdpc.solvers.criteria.discounted import discounted
from mdpc.solvers.criteria.total import total
from mdpc.solvers.criteria.uniformisation import uniformised
from mdpc.solvers.graph.end_components import end_components
from mdpc.solvers.linear.occupation import FEW_STATES
from mdpc.solvers.methods.selection import Solver
from mdpc.solvers.methods.topological import LATE_KERNELS
from mdpc.solvers.operators.jacobi import MACQUEEN_KERNELS
from mdpc.solvers.problem import ROUNDOFF, Problem, mask_of, signed, under_policy
from mdpc.solvers.results import (
    ClassKind,
    NoValue,
    Optimum,
    RecurrentClass,
    Settings,
    SolveResult,
    recording,
)
from mdpc.solvers.tolerance import Tolerance, have_one_sign

_AS_COSTS: dict[ClassKind, ClassKind] = {"inf": "-inf", "-inf": "inf"}


def solve(
    matrices: Matrices,
    objective: Objective,
    settings: Settings = Settings(),
    weights: FloatArray | None = None,
    guess: FloatArray | None = None,
) -> SolveResult:
    """The optimal values, and the first declared actions that attain them. May raise NoValue.

    `weights` gives a policy, as the probability of each row in its state. To evaluate it is to
    solve the problem in which it is the only one. A `guess` of the values, NaN where there is
    none, may save time.
    """
    return _solve(matrices, objective, settings, weights, guess)


def solve_for_measure(
    matrices: Matrices, objective: Objective, settings: Settings, weights: FloatArray | None = None
) -> SolveResult:
    """For a figure that is reported beside the values, such as the share of time that a buffer is
    full. With many states, the digits of a tiny one are not worth minutes in multiprecision."""
    if matrices.n_states > FEW_STATES:
        found = _solve(matrices, objective, settings, weights, float64_only=True)
        if found.error_bound <= settings.tolerance:
            return replace(found, accuracy="reached")
    return _solve(matrices, objective, settings, weights)


@np.errstate(all="ignore")  # values that overflow end as a bound of inf
def _solve(
    matrices: Matrices,
    objective: Objective,
    settings: Settings,
    weights: FloatArray | None,
    guess: FloatArray | None = None,
    float64_only: bool = False,
) -> SolveResult:
    whole = Problem.of(matrices, objective.discount)
    problem = (
        whole if weights is None else under_policy(whole, np.ascontiguousarray(weights, float))
    )
    unit = 1.0  # of the bias
    if objective.kind == "average" and (durations := matrices.durations) is not None:
        if weights is not None:
            durations = under_policy(whole._replace(reward=durations), weights).reward
        problem, unit = uniformised(problem, durations)
    likeliest = None if weights is None else whole.argmax(np.ascontiguousarray(weights, float))
    # Zeros that were never written take no memory, and their copy would.
    worth = signed(matrices, matrices.worth) if matrices.worth.any() else matrices.worth
    paid = (problem.reward,) if objective.kind == "average" else (problem.reward, worth)
    tolerance = Tolerance(settings.tolerance, matrices.start, have_one_sign(*paid))
    solver = Solver(settings.method, settings.trace, float64_only)
    if guess is not None:
        solver.guess = np.where(np.isfinite(guess), signed(matrices, guess), np.nan)
    try:
        with recording() as route:
            if objective.kind == "average":
                found: Optimum = average(problem, tolerance, solver, settings.bias)
            elif objective.kind == "total":
                endless = objective.endless and signed(matrices, objective.endless)
                found = total(problem, worth, tolerance, solver, endless)
            else:
                found = discounted(problem, worth, tolerance, solver)
    except NoValue as fault:
        classes = _as_reported(fault.classes, matrices, likeliest)
        raise NoValue(fault.cause, fault.state, classes) from None
    values, classes = found.values, _as_reported(found.classes, matrices, likeliest)
    values[np.abs(values) < UNDERFLOW] = 0.0  # as the certificate takes them to be
    if np.isnan(start_value := tolerance.at_start(values)) and classes:
        raise NoValue("mixed", int(np.argmax(np.isinf(values) & (matrices.start > 0))), classes[:2])
    given = ROUNDOFF * np.abs(np.where(matrices.terminal, values, 0.0))
    errors = np.nan_to_num(found.errors + given, nan=np.inf, posinf=np.inf)
    accuracy = tolerance.accuracy(values, errors)
    if accuracy == "rounding" and solver.float64_only:  # it was value iteration that gave up
        accuracy = "missed"
    return SolveResult(
        values=signed(matrices, values),
        rows=found.rows if likeliest is None else likeliest,
        start_value=signed(matrices, start_value),
        error_bound=float(errors.max()),
        accuracy=accuracy,
        start_bound=tolerance.start_bound(values, errors),
        route=route.lines(),
        bias=None if found.bias is None else signed(matrices, unit * found.bias),
        bias_bound=found.bias_bound and unit * found.bias_bound,
        classes=classes,
        trace=tuple(signed(matrices, each) for each in found.trace),
    )


def expect_solving(objective: Objective) -> None:
    """On a first run, the kernels that come late in a solve are then compiled beside the others."""
    early = MACQUEEN_KERNELS if objective.kind == "discounted" else ()
    expect(*early, *LATE_KERNELS, measure_residuals)


def weights_of(matrices: Matrices, rows: IndexArray) -> FloatArray:
    """The deterministic policy that takes `rows` (-1: none), as weights."""
    return mask_of(rows[rows >= 0], len(matrices.R)).astype(float)


def always_ends(matrices: Matrices) -> bool:
    """Whether every policy ends the episode with probability 1, from every state."""
    problem = Problem.of(matrices, 1.0)
    return not len(end_components(problem, np.ones(problem.n_rows, bool)))


def _as_reported(
    classes: tuple[RecurrentClass, ...], matrices: Matrices, rows: IndexArray | None
) -> tuple[RecurrentClass, ...]:
    """In the model's own sense, and with the rows of the matrices."""
    return tuple(
        replace(
            each,
            kind=_AS_COSTS.get(each.kind, each.kind) if matrices.minimise else each.kind,
            rows=each.rows if rows is None else rows[each.states],
        )
        for each in classes
    )
