"""The default method: strongly connected components are solved one at a time, each after those
that it leads to (topological value iteration; Dai, Mausam, Weld and Goldsmith, 2011)."""

from functools import partial
from typing import Any, NamedTuple

import numpy as np

from mdpc import progress
from mdpc.jit import kernel
from mdpc.matrices import FloatArray
from mdpc.parallel import run
from mdpc.solvers import checkpoint
from mdpc.solvers.graph.scc import Order, gabow, strong_components, sweep_order
from mdpc.solvers.linear import LinearSystem
from mdpc.solvers.linear.direct import Elimination, eliminate
from mdpc.solvers.linear.iterative import SWEEP_KERNELS, sweep
from mdpc.solvers.linear.selection import LinearSolver
from mdpc.solvers.methods.modified_policy_iteration import (
    StagnationMonitor,
    modified_policy_iteration,
)
from mdpc.solvers.operators.gauss_seidel import (
    DAMPING,
    OPERATOR_KERNELS,
    GaussSeidelOperator,
    Iterate,
    back_up,
    store,
    write_equations,
)
from mdpc.solvers.problem import EXACT_REWARDS, Problem
from mdpc.solvers.results import record

_SMALL_COMPONENT = 30_000  # entries; a model may have too many such to return to Python for each
_SMALL_ITERATIONS = 16  # after which a small component is treated as a large one
_BETWEEN_REPORTS = 4_000_000  # entries
_SMALL_PART = 1000  # states of a policy's component, for which more digits cost next to nothing


class _Workspace(NamedTuple):
    system: LinearSystem
    x: FloatArray
    elimination: Elimination


def solve_by_components(
    problem: Problem,
    order: Order,
    values: FloatArray,
    tolerance: FloatArray,
    *,
    relative: bool = False,
    ceiling: float = np.inf,
) -> bool:
    """Iterates in place until each state's residual is within its tolerance, and says if it is.

    A value may begin as NaN. `relative` values are wanted only up to a constant in each component.
    Given a `ceiling`, it gives up on values above that, and as soon as they stall.
    """
    current = Iterate(values, np.full(problem.n_states, -1, np.int32), tolerance)
    n, entries = int(np.diff(order.bounds).max()), len(problem.data)
    room = _Workspace(LinearSystem.empty(n, entries), np.empty(n), Elimination.empty(n, entries))
    density = problem.size / max(len(order.states), 1)
    largest, stride = max(1, int(_SMALL_COMPONENT / density)), int(_BETWEEN_REPORTS / density) + 1
    component, count, work = 0, len(order.bounds) - 1, 4 * problem.size
    while component < count:
        progress.report("Solving", int(order.bounds[component]), len(order.states))
        checkpoint.save_if_due()
        limit = int(order.bounds[component]) + stride
        if order.bounds[component + 1] - order.bounds[component] <= largest:
            first = component
            component = run(
                _solve_small, work, problem, order, current, room, first, limit, largest
            )
            solved = order.bounds[component] - order.bounds[first]
            record("states solved in small components", int(solved))
        if component < count and order.bounds[component] < limit:
            if not _solve_large(problem, order, current, room, component, relative, ceiling):
                return False
            component += 1
    return True


def _solve_large(
    problem: Problem,
    order: Order,
    current: Iterate,
    room: _Workspace,
    component: int,
    relative: bool,
    ceiling: float,
) -> bool:
    record("large components solved by modified policy iteration")
    first, last = order.bounds[component : component + 2].tolist()
    tolerance = float(current.tolerance[order.states[first:last]].min()) / 2
    by_components = partial(_solve_policy, tolerance=tolerance, relative=relative)
    sweeps = int(order.sweeps[component])
    solver = LinearSolver(room.elimination, by_components, tolerance, relative, sweeps)
    operator = GaussSeidelOperator(
        problem, order, (first, last), current, room.system, solver, relative
    )
    monitor = StagnationMonitor(operator.magnitude, ceiling, relapses=2 if relative else np.inf)
    converged = modified_policy_iteration(operator, current.values, monitor)
    order.sweeps[component] = solver.sweeps_until_direct or order.sweeps[component]
    return converged


def _solve_policy(
    system: LinearSystem,
    x: FloatArray,
    damping: float,
    residual: float,
    tolerance: float,
    relative: bool,
) -> float | None:
    """Solves one policy's equations by their own components, if those are much smaller."""
    n = len(x)
    matrix = np.arange(n + 1, dtype=np.uint32), system.indptr, system.columns, system.weights
    chain = Problem(
        *matrix, system.escape, system.constant + damping * x, EXACT_REWARDS, 1.0, damping
    )
    components = strong_components(chain)
    # Apart from their gain, relative values are too large for the sweeps that a large part needs.
    if (largest := np.bincount(components.label).max()) > (_SMALL_PART if relative else n / 4):
        return None
    record("policies evaluated by their components")
    residual = max(tolerance, residual / 100) if largest > max(_SMALL_PART, n / 100) else tolerance
    order = sweep_order(chain, components, np.arange(n, dtype=np.int32))
    if not solve_by_components(chain, order, x, np.full(n, residual)):
        return None
    return residual if residual > tolerance else 0.0


@kernel
def _solve_small(
    problem: Problem,
    order: Order,
    current: Iterate,
    room: _Workspace,
    component: int,
    limit: int,
    largest: int,
) -> int:
    """Goes on to the first component that begins past the limit, is large, or fails to converge."""
    while component < len(order.bounds) - 1 and order.bounds[component] < limit:
        # Numba's `int` keeps 32 bits, and the callees would then be compiled a second time.
        span: Any = np.int64(order.bounds[component]), np.int64(order.bounds[component + 1])
        if span[1] - span[0] > largest or not _policy_iteration(
            problem, order, current, span, room
        ):
            break
        component += 1
    return component


@kernel
def _policy_iteration(
    problem: Problem, order: Order, current: Iterate, span: tuple[int, int], room: _Workspace
) -> bool:
    """Policy iteration with elimination. While that costs too much, sweeps stand in for it."""
    first, last = span
    x, evaluated = room.x[: last - first], False
    for iteration in range(_SMALL_ITERATIONS):
        residual = back_up(problem, order, current, x[:0], first, last)
        if residual == 0 or last - first == 1 or (evaluated and residual < 0):
            return True
        if abs(residual) == np.inf:
            continue
        drift = write_equations(problem, order, current, span, span, 0, room.system, x)
        damping = DAMPING if residual > 0 and problem.discount_rate == 0 else 0.0
        solved = eliminate(room.system, x, damping, 16 * (iteration + 2), room.elimination)
        sweep(room.system, x, 0, len(x), drift > 0, 0 if solved else 16)
        evaluated = solved and damping == 0
        store(order, current.values, first, x)
    return False


LATE_KERNELS = (*OPERATOR_KERNELS, eliminate, _solve_small, *SWEEP_KERNELS, gabow)
