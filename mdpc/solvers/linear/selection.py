"""The choice of a linear solver for each policy of one large component.

Sweeps come first. Each other method is tried once the work so far has cost about what it would, and
after a failure not until several times more work is done. So no method wastes more than a constant
share of the time, and no property of the matrix has to be guessed beforehand.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from mdpc.matrices import FloatArray
from mdpc.parallel import run
from mdpc.solvers.linear import LinearSystem
from mdpc.solvers.linear.direct import LEAST_LU_COST, Elimination, eliminate, lu_cost, lu_solve
from mdpc.solvers.linear.iterative import GaussSeidel
from mdpc.solvers.results import record

# Solves a system by its strongly connected components, given x, the damping and the residual to
# reach. It gives the residual reached, or None if the system has no small components.
ByComponents = Callable[[LinearSystem, FloatArray, float, float], float | None]

_SEARCH_COST = 300  # of finding the components, in sweeps: a depth-first search misses the cache
_KRYLOV_COST = 2000  # sweeps; BiCGSTAB has slow stretches and dearer steps, so it beats no fewer
_LITTLE_DRIFT = 0.25  # of an equation's weight; with less, BiCGSTAB seldom fails
_BACK_OFF = 4  # times the work so far, after which a method that failed is tried again


@dataclass(eq=False)
class LinearSolver:
    room: Elimination
    by_components: ByComponents
    tolerance: float  # the residual at which a system counts as solved
    relative: bool  # whether values matter only up to a constant
    sweeps: int  # the work so far

    def __post_init__(self) -> None:
        self.sweeps_until_direct = self._elimination_effort = 0
        self._due: dict[str, float] = {
            "components": _SEARCH_COST,
            "krylov": _KRYLOV_COST,
            "lu": LEAST_LU_COST,
        }
        self._krylov_works: bool | None = None  # until it is tried
        self._sweeps_left = 0.0 if not self.sweeps else np.inf  # to the tolerance, at the last rate

    def solve_directly(
        self, system: LinearSystem, x: FloatArray, damping: float, residual: float
    ) -> float | None:
        """Gives the residual reached, or None if no direct method is worth its cost."""
        reached = 0.0 if self._eliminate(system, x, damping) else None
        if reached is None:
            reached = self._by_components(system, x, damping, residual)
        if reached is None and self._factor(system, x, damping):
            reached = 0.0
        if reached is not None:
            self.sweeps_until_direct = self.sweeps
        return reached

    def iterate(
        self, method: GaussSeidel, x: FloatArray, residual: float, sweeps: float, drift: float
    ) -> float:
        """Gives the residual reached. `drift` is the mean over the equations."""
        first = reached = method.iterate(x, residual, 0)
        began = method.sweeps
        if self._krylov_works is None and drift < _LITTLE_DRIFT:
            self._due["krylov"] = 0
        if reached > residual and (self._krylov_works or self._is_due("krylov", _KRYLOV_COST)):
            before, after = method.krylov(x, residual, max(_KRYLOV_COST, self.sweeps) / _BACK_OFF)
            self._krylov_works, reached = after < max(residual, before / 2), min(reached, after)
            self._due["krylov"] = _BACK_OFF * (self.sweeps + method.sweeps)
        if reached > residual:
            reached = method.iterate(x, residual, sweeps)
        if self.tolerance < reached < first:
            rate = np.log(first / reached) / (method.sweeps - began)
            self._sweeps_left = (np.log(reached) - np.log(self.tolerance)) / rate
        else:
            self._sweeps_left = np.inf if reached > residual else 0
        self.sweeps += method.sweeps
        return reached

    def _is_due(self, method: str, cost: float) -> bool:
        return self.sweeps >= self._due[method] and self._sweeps_left > cost

    def _eliminate(self, system: LinearSystem, x: FloatArray, damping: float) -> bool:
        """It counts its own work, and stops at a share of the work so far."""
        effort = 16 + self.sweeps // _BACK_OFF
        if effort < self._elimination_effort:
            return False
        solved = run(eliminate, 8 * system.size, system, x, damping, effort, self.room)
        self._elimination_effort = 0 if solved else 2 * effort
        record("GTH eliminations", solved)
        return solved

    def _by_components(
        self, system: LinearSystem, x: FloatArray, damping: float, residual: float
    ) -> float | None:
        """One policy often has small components, though all policies together have only one."""
        # A chain with under two successors a state is seldom strongly connected.
        hardly_branches = (
            len(system.weights) < 2 * len(x) and self._due["components"] <= _SEARCH_COST
        )
        if not (hardly_branches or self._is_due("components", _SEARCH_COST)):
            return None
        reached = self.by_components(system, x, damping, residual)
        failed = reached is None
        self._due["components"] = 2 * _BACK_OFF * max(self.sweeps, _SEARCH_COST) * failed
        self._sweeps_left = self._sweeps_left if failed else np.inf
        return reached

    def _factor(self, system: LinearSystem, x: FloatArray, damping: float) -> bool:
        if not self._is_due("lu", LEAST_LU_COST):
            return False
        if (cost := lu_cost(system)) > min(self.sweeps, self._sweeps_left):
            self._due["lu"] = min(cost, _BACK_OFF * self.sweeps)  # a later policy may be narrower
            return False
        # Factors that have lost digits still serve for iterative refinement, but not for a policy
        # that may never end. Relative values do not mind an error in their common level.
        allowed = np.inf if self.relative else 1e-7 if damping else 1e-2
        solved = lu_solve(system, x, damping, allowed)
        record("sparse LU factorisations")
        # Sweeps often suffice for what the next policy changes.
        self._due["lu"] = self.sweeps + (cost / _BACK_OFF if solved else self.sweeps)
        return solved
