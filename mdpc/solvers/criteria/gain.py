"""The optimal gain of each end component, by a vanishing discount (Puterman, section 8.2.2).

The advantages under any relative values bound the gain from both sides. The relative values that
close this gap are built up from solutions of the residual problem at ever smaller discount rates.
Periodic chains, and policies with several recurrent classes, then need no special treatment.
"""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from mdpc.matrices import FloatArray
from mdpc.solvers import checkpoint
from mdpc.solvers.certificate import gain_bounds
from mdpc.solvers.graph.end_components import EndComponents
from mdpc.solvers.graph.scc import Components, sweep_order
from mdpc.solvers.methods.selection import Solver
from mdpc.solvers.methods.value_iteration import relative_value_iteration
from mdpc.solvers.operators.difference_form import near_best, residual_problem
from mdpc.solvers.operators.jacobi import JacobiOperator
from mdpc.solvers.problem import Problem, mask_of, select
from mdpc.solvers.results import Gains, record
from mdpc.solvers.tolerance import tolerance_share

# The discount rates, as negative powers of 2. The second series begins further from 0 and falls
# more slowly, so that each of its solutions is a good first guess for the next.
_RATES = (20, 30, 40, 44, 48, 52, 52, 52)
_CAUTIOUS_RATES = (8, 14, 20, 26, 32, 38, 44, 48, 52, 52)

Allowed = Callable[[Gains], FloatArray]  # the width of each end component's bounds


def optimal_gains(
    whole: Problem,
    components: EndComponents,
    allowed: Allowed,
    solver: Solver,
    guess: FloatArray | None = None,
) -> Gains:
    """Narrows the bounds until they are as close as `allowed`, or as rounding lets them be.
    `guess` gives relative values to begin with."""
    inner = np.flatnonzero(components.inner)
    problem = whole if len(inner) == whole.n_rows else select(whole, inner)
    search = _Search(problem, components, solver, guess, relative=True)
    found, converged = search.run(_RATES, allowed)
    if not converged and solver.method == "auto":
        # To subtract the gain while iterating is quicker, but may diverge among policies with
        # several recurrent classes. Plain discounted solutions always converge.
        search = _Search(problem, components, solver, guess, relative=False)
        again, converged = search.run(_CAUTIOUS_RATES, allowed)
        found = again if converged or not found.width <= again.width else found
    if solver.may_add_precision(problem) and not found.is_within(allowed(found)):
        from mdpc.solvers.multiprecision import certified_gains

        found = certified_gains(problem, components, found, allowed)
    return replace(found, tied=mask_of(inner[found.tied], whole.n_rows))


class _Search:
    def __init__(
        self,
        problem: Problem,
        components: EndComponents,
        solver: Solver,
        guess: FloatArray | None,
        relative: bool,
    ) -> None:
        self._components, self._solver, self._relative = components, solver, relative
        labels = Components(np.maximum(components.label, 0))
        self._order = sweep_order(problem, labels, np.zeros(0, np.int32))
        self._values = np.zeros(problem.n_states)
        if guess is not None:
            self._values = components.relative_to_heads(guess)
            problem = residual_problem(problem, self._values)
        error = problem.reward_error if len(problem.reward_error) else np.zeros(problem.n_rows)
        self._residual = problem._replace(reward_error=error)

    def run(self, rates: tuple[int, ...], allowed: Allowed) -> tuple[Gains, bool]:
        """Also says whether each solution converged."""
        share = tolerance_share(self._residual)
        found, rounding = self._bounds(np.zeros(len(self._components)))
        for power in rates:
            target = share * np.maximum(allowed(found), 0)
            if found.is_within(np.maximum(target, rounding)):
                break
            residual = share * target[found.high > found.low].min(initial=np.inf) / 8
            converged = self._improve(found, 2.0**-power, residual)
            found, rounding = self._bounds(target / 4)
            if not converged:
                return found, False
        return found, True

    def _improve(self, found: Gains, rate: float, residual: float) -> bool:
        record("solutions for the gain" + " with relative values" * self._relative)
        problem, step, solver = self._residual, np.zeros(self._residual.n_states), self._solver
        gain = problem.by_row(found.estimate[self._components.label])
        centred = problem._replace(reward=problem.reward - gain)
        if solver.method == "value-iteration":
            operator = JacobiOperator(centred)
            with checkpoint.iterating_on(step):
                converged = relative_value_iteration(
                    operator, step, self._span, residual, self._watch
                )
            solver.float64_only |= not converged
        else:
            centred = centred._replace(discount_rate=rate)
            converged = solver.solve(
                centred, self._order, step, residual, self._values, self._relative
            )
        step = self._components.relative_to_heads(step)
        self._values += step
        self._residual = residual_problem(problem, step)
        return converged

    def _bounds(self, window: FloatArray) -> tuple[Gains, FloatArray]:
        """Also gives the width below which rounding keeps the bounds from going."""
        residual, components = self._residual, self._components
        tied = near_best(residual, window[components.label])
        low, high = gain_bounds(residual, tied, components)
        best = residual.argmax(residual.reward)
        error = residual.reward_error[best]
        # The states with the least rounding error give the best estimate.
        clearest = error <= components.reduce(np.minimum, error)[components.label]
        estimate = components.reduce(np.maximum, np.where(clearest, residual.reward[best], -np.inf))
        rounding = 8 * components.reduce(np.maximum, error)
        return Gains(low, high, estimate, tied, self._values), rounding

    def _span(self, change: FloatArray) -> float:
        reduce = self._components.reduce
        return (reduce(np.maximum, change) - reduce(np.minimum, change)).max()

    def _watch(self, step: FloatArray) -> bool:
        return self._solver.watch(self._components.relative_to_heads(step), self._values)
