"""Optimal values and policies of sparse matrices, each with a proved bound on its error.

A criterion reduces the objective to problems of one sparse form. A method iterates on those with a
Bellman operator, and the certificate alone decides what may be claimed of the result.
"""

from mdpc.solvers.criteria.finite_horizon import backward_induction
from mdpc.solvers.dispatch import always_ends, expect_solving, solve, solve_for_measure, weights_of
from mdpc.solvers.q_values import q_values_and_ties
from mdpc.solvers.results import (
    HorizonResult,
    Method,
    NoValue,
    RecurrentClass,
    Settings,
    SolveResult,
)

__all__ = [
    "HorizonResult",
    "Method",
    "NoValue",
    "RecurrentClass",
    "Settings",
    "SolveResult",
    "always_ends",
    "backward_induction",
    "expect_solving",
    "q_values_and_ties",
    "solve",
    "solve_for_measure",
    "weights_of",
]
