"""The occupation measure of a Markov chain: how often it is in each state, from the start.

The total of any reward is its inner product with the measure (Puterman, section 6.9), so one
measure gives them all. Only `DiscountedVisits.total` proves anything.
"""

from typing import Any, NamedTuple

import numpy as np

from mdpc.jit import kernel
from mdpc.matrices import FloatArray, Matrices
from mdpc.parallel import run
from mdpc.solvers.problem import NOISE, ROUNDOFF, Problem, max_norm, select, under_policy

FEW_STATES = 2000  # with more, iterative methods come first, since factors may fill in
_KRYLOV_STEPS = _PASSES = 5000
_SWEEPS = 16  # between two measurements of the residual, each of which costs several
_SCAN_COST = 1 / 8  # of passing over a state with nothing to push, in entries
NEGLIGIBLE_VISITS = 1e-14  # fewer are lost in the rounding of the others


class Occupation(NamedTuple):
    visits: FloatArray  # the expected discounted number of visits to each transient state
    rates: FloatArray  # the long-run visits per unit of time to each recurrent state


def occupation(chain: Matrices, discount: float) -> Occupation:
    """Each state of `chain` can be reached, and has at most one row."""
    from scipy.sparse import csgraph, csr_array, eye_array

    n, acting = chain.n_states, np.diff(chain.first_row) > 0
    moves = csr_array((chain.data, chain.indices, chain.indptr[chain.first_row]), (n, n))
    recurrent, label = np.zeros(n, bool), np.zeros(n, int)
    if discount == 1:
        _, label = csgraph.connected_components(moves, connection="strong")
        sources = np.repeat(label, np.diff(moves.indptr))
        leaving = sources[sources != label[moves.indices]], label[acting][chain.ends > 0]
        recurrent = acting & ~np.isin(label, np.concatenate(leaving))

    def balance(states: np.ndarray) -> Any:
        part = moves if len(states) == n else moves[states][:, states]
        return (eye_array(len(states)) - discount * part).T

    visits, rates = np.zeros((2, n))
    if len(states := np.flatnonzero(~recurrent)):
        problem, pushed = Problem.of(chain, discount), None
        if n > FEW_STATES:
            transient = select(problem, np.flatnonzero(~recurrent[acting]))
            pushed = _by_pushing(transient, chain.start, _PASSES * problem.size)
        if pushed:
            visits = np.where(recurrent | (pushed[0] < NEGLIGIBLE_VISITS), 0.0, pushed[0])
        else:
            visits[states] = _visits(balance(states), chain.start[states])
    if len(states := np.flatnonzero(recurrent)):
        _, heads, classes = np.unique(label[states], return_index=True, return_inverse=True)
        shares = _stationary(balance(states), heads)
        entering = np.bincount(classes, (chain.start + visits @ moves)[states])
        times = 1.0 if chain.durations is None else chain.durations[chain.first_row[states]]
        rates[states] = shares * (entering / np.bincount(classes, shares * times))[classes]
    return Occupation(visits.clip(0), rates.clip(0))


class DiscountedVisits(NamedTuple):
    """Visits x that leave the residual r = start - x (I - γP) in the balance equations.

    For any rewards R with the values V, the start value is x·R + r·V, and |V| ≤ max |R| / (1 - γ).
    A chance of ending in every row acts as a discount does.
    """

    by_state: FloatArray
    by_row: FloatArray
    residual: float  # a proved bound on the sum of |r|
    discount_rate: float  # with the least chance of ending

    def total(self, paid: Matrices) -> tuple[float, float]:
        """The start value of the same chain with other rewards, and its error bound."""
        ended = self.by_state[paid.terminal] * paid.worth[paid.terminal]
        terms = np.concatenate([self.by_row * paid.R, ended])
        largest = np.abs(paid.R).max(initial=0) / self.discount_rate + max_norm(paid.worth)
        rounding = 64 * ROUNDOFF * np.abs(terms).sum()  # NumPy adds in pairs
        return float(terms.sum()) + 0.0, float(self.residual * largest + rounding)


def discounted_visits(
    chain: Matrices, weights: FloatArray | None, discount: float, work: float
) -> DiscountedVisits | None:
    """Of the policy that takes the rows with these weights. None if it takes more than `work`."""
    problem = Problem.of(chain, discount)
    mixed = problem if weights is None else under_policy(problem, weights)
    if (found := _by_pushing(mixed, chain.start, work)) is None:
        return None
    visits, residual = found
    by_row = problem.by_row(visits) * (1.0 if weights is None else weights)
    rate = problem.discount_rate + discount * problem.ends.min(initial=1)
    return DiscountedVisits(visits, by_row, residual, rate)


def _by_pushing(chain: Problem, start: FloatArray, work: float) -> tuple[FloatArray, float] | None:
    """The visits, and a bound on their residual, which is at the level of rounding.

    It is Gauss-Seidel on the states whose residual is not far below the mean, as in the push
    method of Andersen, Chung and Lang (2006). So states that are seldom visited cost next to
    nothing. Each series of sweeps is carried on to the least residual on its line, but never
    cut back: where probability drifts, that would stall it.
    """
    visits, n = np.zeros(chain.n_states), chain.n_states
    while work > 0:
        left = start.copy()
        rounding = run(_measure_balance, chain.size, chain, visits, left)
        if (residual := float(np.abs(left).sum())) <= rounding:
            return visits, (residual + rounding) * (1 + 64 * ROUNDOFF)
        step, before = np.zeros(n), left.copy()
        pushed = run(_push, _SWEEPS * chain.size, chain, residual / (2 * n), _SWEEPS, step, left)
        work -= chain.size + pushed + _SWEEPS * _SCAN_COST * n
        left -= before
        visits += step * max(1, -np.einsum("i,i", before, left) / np.einsum("i,i", left, left))
    return None


@kernel
def _measure_balance(chain: Problem, visits: FloatArray, left: FloatArray) -> float:
    """Adds each state's inflow to `left`, and takes its outflow. Gives a running bound on the
    rounding (Wilkinson, 1963): each sum errs in proportion to its result."""
    sums = terms = 0.0
    for state in range(len(visits)):
        own, row = visits[state], chain.first_row[state]
        outflow = own
        if own != 0 and row < chain.first_row[state + 1]:
            outflow = own * (chain.discount_rate + chain.discount * chain.ends[row])
            for entry in range(chain.indptr[row], chain.indptr[row + 1]):
                target = chain.indices[entry]
                if target != state:
                    flow = own * chain.discount * chain.data[entry]
                    left[target] += flow
                    outflow += flow
                    sums += abs(left[target]) + abs(outflow)
        if own != 0:
            left[state] -= outflow
            sums, terms = sums + abs(left[state]), terms + abs(outflow)
    return 2 * ROUNDOFF * sums + NOISE * terms


@kernel
def _push(chain: Problem, least: float, sweeps: int, visits: FloatArray, left: FloatArray) -> int:
    """Sweeps forwards and backwards by turns. Gives the entries that it has read."""
    work, n = 0, len(left)
    for sweep in range(sweeps):
        for place in range(n):
            state = np.uint32(n - 1 - place if sweep % 2 else place)
            if abs(left[state]) <= least:
                continue
            own, row = left[state], chain.first_row[state]
            if row < chain.first_row[state + 1]:
                begin, end, moving = chain.indptr[row], chain.indptr[row + 1], chain.ends[row]
                for entry in range(begin, end):
                    moving += chain.data[entry] * (chain.indices[entry] != state)
                own /= chain.discount_rate + chain.discount * moving
                for entry in range(begin, end):
                    left[chain.indices[entry]] += chain.discount * own * chain.data[entry]
                work += int(end - begin) + 2
            visits[state] += own
            left[state] = 0.0
    return work


def _visits(balance: Any, start: FloatArray) -> FloatArray:
    found = _by_krylov(balance, start)
    return _by_factoring(balance, start) if found is None else found


def _stationary(balance: Any, heads: np.ndarray) -> FloatArray:
    """A multiple of each closed class's stationary distribution. `heads` has a state of each."""
    from scipy.sparse import diags_array

    pinned = np.zeros(balance.shape[0])
    if (found := _by_krylov(balance, pinned)) is not None:
        return found
    pinned[heads] = 1
    return _by_factoring(balance + diags_array(pinned), pinned)


def _by_krylov(matrix: Any, constant: FloatArray) -> FloatArray | None:
    from scipy.sparse.linalg import bicgstab

    if (n := len(constant)) <= FEW_STATES:
        return None
    # A guess without structure keeps the method from breaking down at a sparse start.
    guess, residual = np.random.default_rng(0).uniform(0.5, 1.5, n) / n, 1e-10 / np.sqrt(n)
    step, _ = bicgstab(
        matrix, constant - matrix @ guess, rtol=0, atol=residual, maxiter=_KRYLOV_STEPS
    )
    found = guess + step
    return found if np.linalg.norm(matrix @ found - constant) <= 100 * residual else None


def _by_factoring(matrix: Any, constant: FloatArray) -> FloatArray:
    from scipy.sparse.linalg import splu

    return splu(matrix.tocsc()).solve(constant)
