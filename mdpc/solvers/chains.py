"""The part of a model that one policy can reach from the start, which is often a small part."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from mdpc.jit import kernel
from mdpc.matrices import BoolArray, FloatArray, IndexArray, Matrices
from mdpc.parallel import run
from mdpc.solvers.problem import Problem, offsets, select


class Chain(NamedTuple):
    matrices: Matrices  # with only these states, and only the rows that the policy may take
    states: np.ndarray  # their numbers in the whole model
    rows: np.ndarray
    weights: FloatArray | None  # of those rows; None if the policy is deterministic there


def reachable(whole: Matrices, taken: BoolArray | None = None) -> BoolArray:
    """The states that the rows which are `taken`, by default all, can reach from the start."""
    taken = np.ones(len(whole.R), bool) if taken is None else taken
    problem, reached = Problem.of(replace(whole, minimise=False), 1.0), whole.start > 0
    run(_reach, problem.size, problem, taken, reached, np.empty(len(reached), np.int32))
    return reached


def chain_of(whole: Matrices, weights: FloatArray) -> Chain:
    problem = Problem.of(replace(whole, minimise=False), 1.0)
    reached = reachable(whole, taken := weights > 0)
    states, rows = np.flatnonzero(reached), np.flatnonzero(taken & problem.by_row(reached))
    counts = np.bincount(problem.owners(rows), minlength=len(reached))[states]
    part = select(problem, rows, offsets(counts), np.cumsum(reached, dtype=np.int32) - 1)
    matrices = replace(
        whole,
        first_row=part.first_row.view(np.int32),
        indptr=part.indptr.view(f"i{part.indptr.itemsize}"),
        indices=part.indices.view(np.int32),
        data=part.data,
        R=part.reward,
        ends=part.ends,
        a_indices=whole.a_indices[rows],
        terminal=whole.terminal[states],
        worth=whole.worth[states],
        start=whole.start[states],
        durations=None if whole.durations is None else whole.durations[rows],
    )
    return Chain(matrices, states, rows, None if counts.max() <= 1 else weights[rows])


@kernel
def _reach(problem: Problem, taken: BoolArray, reached: BoolArray, queue: IndexArray) -> None:
    """A breadth-first search from the states that are marked as reached."""
    count = done = 0
    for state in range(len(reached)):
        if reached[state]:
            queue[count] = state
            count += 1
    while done < count:
        state = int(queue[done])
        done += 1
        for row in range(problem.first_row[state], problem.first_row[state + 1]):
            if taken[row]:
                for entry in range(problem.indptr[row], problem.indptr[row + 1]):
                    target = problem.indices[entry]
                    if not reached[target]:
                        reached[target], queue[count] = True, target
                        count += 1
