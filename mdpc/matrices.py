"""A model as sparse matrices: all that the solvers see of it."""

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, Protocol

import numpy as np
from numpy.typing import NDArray

if TYPE_CHECKING:
    from scipy.sparse import csr_array

FloatArray = NDArray[np.float64]
IndexArray = NDArray[np.int32]
Int64Array = NDArray[np.int64]
BoolArray = NDArray[np.bool_]

MOST_INT32 = 2**31 - 2


def index_type(entries: int) -> Any:
    """Of `indptr`. The other indices count states or rows, and always have 32 bits."""
    return np.int32 if entries <= MOST_INT32 else np.int64


def begins_pair(state: np.ndarray, action: np.ndarray) -> BoolArray:
    """Whether each outcome is the first of its state-action pair, in columns sorted by pair."""
    return (np.diff(state, prepend=-1) | np.diff(action, prepend=-1)) != 0


@dataclass(frozen=True, eq=False)
class Matrices:
    """A row for each available state-action pair, ordered by state and then by action.

    A row's entries are positive and name each next state once. Together with its share of `ends`
    they sum to 1, up to rounding. A terminal state has no rows.
    """

    first_row: IndexArray  # state s owns the rows first_row[s]:first_row[s + 1]
    indptr: IndexArray  # the three arrays of `P`
    indices: IndexArray
    data: FloatArray
    R: FloatArray  # each row's expected reward, or its expected cost where `minimise` is set
    ends: FloatArray  # each row's probability of `terminate`
    a_indices: IndexArray  # each row's place in the model's action list
    terminal: BoolArray
    worth: FloatArray  # the value of each state that has no rows; 0 for the others
    start: FloatArray  # each state's probability at the start
    minimise: bool = False
    durations: FloatArray | None = None  # each row's mean time, with races and no discount

    @property
    def n_states(self) -> int:
        return len(self.first_row) - 1

    @cached_property
    def P(self) -> "csr_array":
        # Imported late: a textbook model is solved in less time than this import takes.
        from scipy.sparse import csr_array

        return csr_array((self.data, self.indices, self.indptr), (len(self.R), self.n_states))

    @cached_property
    def s_indices(self) -> IndexArray:
        return np.repeat(np.arange(self.n_states, dtype=np.int32), np.diff(self.first_row))


@dataclass(frozen=True, eq=False)
class Pairs:
    """The rows of `Matrices`, without their entries."""

    first_row: IndexArray
    a_indices: IndexArray

    @property
    def n_states(self) -> int:
        return len(self.first_row) - 1

    @cached_property
    def s_indices(self) -> IndexArray:
        return np.repeat(np.arange(self.n_states, dtype=np.int32), np.diff(self.first_row))


class Stages(Protocol):
    """A model with a horizon. All steps number the states alike."""

    def matrices(self, step: int) -> Matrices:
        """The decision at `step`: the same object at every step unless the model reads `step`."""

    def block(self, stop: int) -> tuple[int, Matrices]:
        """The decisions of one or more steps just before `stop`, and the first of those steps.

        Of n states, state s at step first + k has the place k * n + s in `first_row`, `terminal`
        and `worth`. The successors in `indices` keep their own numbers.
        """

    def present(self, step: int) -> BoolArray:
        """The states that have a value at `step`. Their successors have one at the next step."""

    def extent(self, step: int) -> int:
        """No state from this number on can be reached in that many steps or fewer."""

    def final_values(self) -> FloatArray:
        """Each state's terminal worth or final reward once the decisions are used up."""
