"""Constraints on totals, by column generation (Dantzig and Wolfe, 1960; Altman, 1999).

The totals that policies can attain form a polytope whose vertices are deterministic policies. A
small linear program finds the best mixture of the vertices known so far, and a price for each
constraint. With those prices paid, an ordinary solve finds the next vertex. Its value is the
Lagrangian dual function, and so a proved upper bound on the constrained optimum.

Any policy that improves the mixture will serve as the next vertex, so a cheaper search is asked
first, and the exact one only when that fails (heuristic pricing; Lübbecke and Desrosiers, 2005).
"""

from collections.abc import Callable
from dataclasses import dataclass
from fractions import Fraction
from typing import Any, NamedTuple

import numpy as np

from mdpc import progress
from mdpc.matrices import FloatArray
from mdpc.solvers.linear.simplex import Mixture, best_mixture
from mdpc.solvers.problem import NOISE

# This much more room for each constraint breaks ties among prices, for the worth of more room.
_INFINITESIMAL = Fraction(1, 2**600)
_LEAST_SHARE = 2.0**-300
_GROWTH = 8.0  # of the penalty for a shortfall, each time that it proves too low
_MOST_GROWTH = 2.0**80


@dataclass(frozen=True, eq=False)
class Vertex:
    """A deterministic policy that maximises a weighted sum of the totals."""

    policy: Any
    totals: FloatArray
    errors: FloatArray  # a proved bound for each total
    upper: float  # no policy has a higher weighted sum
    is_exact: bool = True  # otherwise it is only a good one

    @property
    def is_finite(self) -> bool:
        return bool(np.isfinite(self.totals).all())


# Finds the vertex for some weights. Given a gap that is still to be closed, it may be inexact.
Oracle = Callable[[FloatArray, float], Vertex]


class ConstrainedOptimum(NamedTuple):
    vertices: list[Vertex]  # the first is the one to follow in states that none of them visits
    shares: FloatArray
    prices: FloatArray
    upper: float
    found: int  # vertices in all

    @property
    def totals(self) -> FloatArray:
        return self.shares @ np.array([vertex.totals for vertex in self.vertices])


class Infeasible(Exception):
    """No policy meets the constraints that have a `weight`; `closest` comes closest to them."""

    def __init__(self, weights: FloatArray, closest: Vertex) -> None:
        self.weights, self.closest = weights, closest


class InfiniteTotal(Exception):
    """The search needs a policy one of whose totals is infinite, or has no limit."""


class ColumnGeneration:
    """Maximises `aim @ totals`, such that `totals[j] + constants[j] ≥ 0` for each constraint j.

    The search ends at a gap of `tolerance`, or with 0 when no vertex improves the mixture.
    """

    def __init__(
        self, oracle: Oracle, aim: FloatArray, constants: FloatArray, tolerance: float
    ) -> None:
        self._oracle, self._aim, self._tolerance = oracle, aim, tolerance
        self._constants, self._m = constants, len(constants)
        self._room = [Fraction(each) + _INFINITESIMAL for each in constants.tolist()]
        self._vertices: list[Vertex] = []
        self._upper = np.inf
        self._bounding: Vertex  # the one that proves it

    def solve(self) -> ConstrainedOptimum:
        first = self._add(np.zeros(self._m))
        sizes = np.maximum(np.abs(first.totals[: self._m]), np.abs(self._constants))
        self._penalties = (abs(self._aim @ first.totals) or 1.0) / np.where(sizes, sizes, 1.0)
        mixture = self._feasible_mixture()
        # With one vertex, the optimum without constraints meets them.
        while len(self._vertices) > 1 and not self._is_close(mixture):
            if not self._improves(self._next(mixture), mixture):
                break
            mixture = self._feasible_mixture()
        used = [i for i in np.argsort(-mixture.shares) if mixture.shares[i] > _LEAST_SHARE]
        vertices, shares = [self._vertices[i] for i in used], mixture.shares[used]
        if not vertices[0].is_exact:  # it may act badly in the states that it never visits
            vertices, shares = [self._bounding, *vertices], np.append(0.0, shares)
        return ConstrainedOptimum(
            vertices, shares, mixture.prices, self._upper, len(self._vertices)
        )

    def _is_close(self, mixture: Mixture) -> bool:
        return self._upper - mixture.value < self._tolerance * min(1.0, abs(mixture.value))

    def _feasible_mixture(self) -> Mixture:
        """Raises the penalties until the best mixture has no shortfall."""
        growth = 1.0
        while any((mixture := self._mixture()).shortfalls):
            errors = mixture.shares @ np.array([each.errors for each in self._vertices])
            shortfalls, allowed = np.array(mixture.shortfalls, float), errors[: self._m]
            if (shortfalls <= allowed + NOISE * np.abs(self._constants)).all():
                more = zip(self._room, mixture.shortfalls, strict=True)
                self._room = [room + short + _INFINITESIMAL for room, short in more]
                continue
            vertex = self._next(mixture)
            if not self._improves(vertex, mixture) or growth > _GROWTH**2:
                self._try_to_refute(mixture.prices)
            if growth > _MOST_GROWTH and not self._improves(vertex, mixture):
                raise InfiniteTotal
            if growth <= _MOST_GROWTH:
                growth, self._penalties = growth * _GROWTH, self._penalties * _GROWTH
        return mixture

    def _try_to_refute(self, prices: FloatArray) -> None:
        """No policy is feasible if the priced slacks cannot add up to 0 (Farkas's lemma)."""
        weights = prices / prices.sum()
        vertex = self._oracle(self._padded(weights), 0.0)
        if vertex.upper + weights @ self._constants < -NOISE * weights @ np.abs(self._constants):
            raise Infeasible(weights, vertex)
        if vertex.is_finite:
            self._vertices.append(vertex)

    def _next(self, mixture: Mixture) -> Vertex:
        vertex = self._add(mixture.prices, abs(self._upper - mixture.value))
        if vertex.is_exact or self._improves(vertex, mixture, self._tolerance / 2):
            return vertex
        return self._add(mixture.prices)

    def _add(self, prices: FloatArray, gap: float = 0.0) -> Vertex:
        progress.report("Pricing the constraints", len(self._vertices))
        for _ in range(2):
            vertex = self._oracle(self._aim + self._padded(prices), gap)
            upper = vertex.upper + float(prices @ self._constants)
            if upper <= self._upper:
                self._upper, self._bounding = upper, vertex
            if vertex.is_finite or not np.isfinite(upper):
                break
            # A policy may use an amount for ever where it is free. Any price at all stops that.
            prices = np.where(prices > 0, prices, 2.0**-30)
        if not vertex.is_finite:
            raise InfiniteTotal
        self._vertices.append(vertex)
        return vertex

    def _improves(self, vertex: Vertex, mixture: Mixture, by: float = 0.0) -> bool:
        """Whether its reduced cost exceeds `by`, in spite of the errors."""
        weights = self._aim + self._padded(mixture.prices)
        known = self._vertices[: len(mixture.shares)]
        best = max(known, key=lambda each: weights @ each.totals)
        errors = vertex.errors + best.errors + NOISE * np.abs(vertex.totals)
        return bool(weights @ (vertex.totals - best.totals) > by + np.abs(weights) @ errors)

    def _mixture(self) -> Mixture:
        totals = np.array([vertex.totals for vertex in self._vertices])
        return best_mixture(totals @ self._aim, totals[:, : self._m], self._room, self._penalties)

    def _padded(self, prices: FloatArray) -> FloatArray:
        return np.pad(prices, (0, len(self._aim) - self._m))
