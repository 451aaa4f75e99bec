"""How sure a result is, where the model was estimated from counts.

Each resample draws every pair's probabilities from the Dirichlet distribution of its counts (the
Bayesian bootstrap; Rubin, 1981), and each mean amount from its Student's t distribution. That alone
is too sure of a short log, for two reasons.

- An outcome that was never seen has no chance. So every other resample gives each pair one more
  observation, of an outcome that is picked anew for each resample, as in the imprecise Dirichlet
  model (Walley, 1996). It may lead to a state that the log lacks, so its amount varies as that of
  a further state would, by Student's t. The interval holds the central 95% of both halves.
- A policy that was chosen for its estimated value is worth less than that (the optimiser's curse;
  Smith and Winkler, 2006). The bootstrap measures this optimism (Efron, 1983), and the worse end of
  the interval moves by it.

Many resamples are solved at once, as the disjoint parts of one model.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy.sparse import csr_array

from mdpc import ir, limits, progress, solvers
from mdpc.diagnostics import error
from mdpc.matrices import BoolArray, FloatArray, Matrices, begins_pair
from mdpc.model import Model
from mdpc.solvers import Settings

LEVEL = 0.95
_FEWEST, _MOST = 80, 1000  # resamples, by default
_BUDGET = 20_000_000  # transitions in all the resamples, within those limits
_BATCH = 1_000_000  # transitions that are solved at once
_SETTINGS = Settings(tolerance=1e-5, bias=False)
# Where all actions are equally good, a resample's choice follows the noise of the data as well as
# its own, so the bootstrap sees only this share of the optimism.
_SEEN_OPTIMISM = 0.5**0.5

Weights = Callable[[int], FloatArray]


@dataclass(frozen=True, eq=False)
class Uncertainty:
    interval: tuple[float, float]  # for the start value of the policy in the true model
    resamples: int
    best: FloatArray | None  # [step, row of the matrices]: the share of resamples that choose it


def resample(
    model: Model, policy: Weights, is_chosen: bool, count: int | None = None, seed: int = 0
) -> Uncertainty:
    """`is_chosen` says that the policy is the optimum of the estimate. May raise NoValue."""
    seen = model.spec.evidence
    assert seen
    estimate, steps = model.matrices(), model.objective.horizon or 1
    size = (len(estimate.data) + len(estimate.R)) * steps
    if count is None:
        count = min(max(_BUDGET // size, _FEWEST), _MOST)
    if not _FEWEST <= count <= limits.RESAMPLES:
        raise error(f"the resamples must be 0, or from {_FEWEST} to {limits.RESAMPLES:,}")
    if max(abs(seen.reward).max(), seen.sd.max()) > limits.SQUARED_AMOUNT:
        message = f"an amount is past the limit of {limits.SQUARED_AMOUNT:g} for resampling"
        raise error(message, seen.span, "give --resamples 0")
    posterior, rng = _Posterior(seen, estimate), np.random.default_rng(seed)
    values, optimism, best = [], [], np.zeros((steps, len(estimate.R)))
    adds_unseen = np.arange(count) % 2 == 1
    for first in range(0, count, batch := max(1, _BATCH // size)):
        progress.report("Resampling", first, count)
        flags = adds_unseen[first : first + batch]
        with progress.listening(None):
            drawn = _Copies(model, posterior.draw(rng, flags), len(flags))
            values.append(drawn.solve(drawn.repeated(policy))[0])
            if is_chosen:
                optimum, chosen = drawn.solve()
                best += [chosen(step).reshape(len(flags), -1).sum(0) for step in range(steps)]
                same = _Copies(model, _tiled(estimate, len(flags)), len(flags))
                with np.errstate(invalid="ignore"):
                    optimism.append(optimum - same.solve(chosen)[0])
    every, tails = np.concatenate(values), [(1 - LEVEL) / 2, (1 + LEVEL) / 2]
    ends = [np.quantile(every[half::2], tails, method="inverted_cdf") for half in (0, 1)]
    low, high = float(np.min(ends)), float(np.max(ends))
    if is_chosen:
        gaps = np.concatenate(optimism)[::2]
        bias = float(gaps[np.isfinite(gaps)].sum()) / len(gaps) / _SEEN_OPTIMISM
        low, high = (low, high - min(bias, 0)) if model.minimise else (low - max(bias, 0), high)
    return Uncertainty((low, high), count, best / count if is_chosen else None)


class _Posterior:
    """What the observations say of the outcomes of each row of the matrices."""

    def __init__(self, seen: ir.Evidence, estimate: Matrices) -> None:
        self._seen, self._estimate = seen, estimate
        begins = begins_pair(seen.state, seen.action)
        self._firsts, self._row = np.flatnonzero(begins), np.cumsum(begins) - 1
        self._is_known = np.isnan(np.add.reduceat(seen.count, self._firsts))
        self._count = np.where(self._is_known[self._row], 0, seen.count)
        # One observation's worth of the pooled variance keeps a pair that was seen once uncertain.
        freedom = np.maximum(self._count - 1, 0)
        squares, observed = freedom * seen.sd**2, seen.reward[self._count > 0]
        pooled = (
            squares.sum() / freedom.sum()
            if freedom.any()
            else observed.var()
            if len(observed)
            else 0
        )
        self._freedom = np.add.reduceat(freedom, self._firsts) + 2
        self._squares = np.where(self._is_known, 0, np.add.reduceat(squares, self._firsts) + pooled)

    def draw(self, rng: np.random.Generator, adds_unseen: BoolArray) -> Matrices:
        seen, row, copies = self._seen, self._row, len(adds_unseen)
        rows, size = len(self._firsts), self._estimate.n_states
        weight = rng.standard_gamma(self._count, (copies, len(row)))
        weight = np.where(self._is_known[row], seen.probability, weight)
        added = rng.standard_exponential((copies, rows)) * adds_unseen[:, None] * ~self._is_known
        total = np.add.reduceat(weight, self._firsts, axis=1) + added
        weight, added = weight / total[:, row], added / total
        variance = self._squares / rng.chisquare(self._freedom, (copies, rows))
        noise = np.sqrt(variance[:, row] / np.maximum(self._count, 1))
        amount = seen.reward + noise * rng.standard_normal(noise.shape)
        unseen = rng.integers(len(row), size=(copies, 1))
        surprise = seen.reward.std() * rng.standard_t(max(size - 1, 1), (copies, 1))
        R = np.add.reduceat(weight * amount, self._firsts, axis=1)
        R += added * (seen.reward[unseen] + surprise)
        copy = np.arange(copies, dtype=np.int32)[:, None]
        data = np.hstack([weight, added]).ravel()
        origins = (np.append(row, np.arange(rows)) + copy * rows).ravel()
        targets = np.hstack(
            [np.tile(seen.target, (copies, 1)), np.repeat(seen.target[unseen], rows, 1)]
        )
        P = csr_array(
            (data, (origins, (targets + copy * size).ravel())), (copies * rows, copies * size)
        )
        P.eliminate_zeros()
        indptr, indices = P.indptr.astype(np.int32), P.indices.astype(np.int32)
        whole = _tiled(self._estimate, copies)
        return replace(whole, indptr=indptr, indices=indices, data=P.data, R=R.ravel())


def _tiled(m: Matrices, copies: int) -> Matrices:
    def shifted(indices: np.ndarray, stride: int) -> np.ndarray:
        return (indices + stride * np.arange(copies, dtype=np.int32)[:, None]).ravel()

    names = ("data", "R", "ends", "a_indices", "terminal", "worth")
    same: dict[str, Any] = {name: np.tile(getattr(m, name), copies) for name in names}
    return replace(
        m,
        first_row=np.append(np.int32(0), shifted(m.first_row[1:], len(m.R))),
        indptr=np.append(np.int32(0), shifted(m.indptr[1:], len(m.data))),
        indices=shifted(m.indices, m.n_states),
        start=np.tile(m.start / copies, copies),
        **same,
    )


@dataclass(frozen=True)
class _Copies:
    """Variants of a model side by side. Under a horizon, these are its `Stages`."""

    model: Model
    whole: Matrices
    count: int

    def solve(self, policy: Weights | None = None) -> tuple[FloatArray, Weights]:
        """Each variant's start value, and the policy."""
        objective, start = self.model.objective, self.model.matrices().start
        found: Any
        if objective.horizon is None:
            found = solvers.solve(self.whole, objective, _SETTINGS, policy(0) if policy else None)
        else:
            found = solvers.backward_induction(self, objective, _SETTINGS, policy)
        values, rows = np.atleast_2d(found.values)[0], np.atleast_2d(found.rows)
        at_start = values.reshape(self.count, -1)[:, start > 0] @ start[start > 0]
        return at_start, lambda step: solvers.weights_of(self.whole, rows[step])

    def repeated(self, policy: Weights) -> Weights:
        return lambda step: np.tile(policy(step), self.count)

    def matrices(self, step: int) -> Matrices:
        return self.whole

    def block(self, stop: int) -> tuple[int, Matrices]:
        return stop - 1, self.whole

    def present(self, step: int) -> BoolArray:
        return np.ones(self.whole.n_states, bool)

    def extent(self, step: int) -> int:
        return self.whole.n_states

    def final_values(self) -> FloatArray:
        return np.tile(self.model.stages.final_values(), self.count)
