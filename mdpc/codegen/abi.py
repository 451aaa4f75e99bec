"""The memory through which Python and kernels talk to generated code.

Every routine takes the address of the cells and one integer, and returns an integer: FAULT, or what
its own description says. A workspace serves one thread.
"""

import ctypes
from dataclasses import dataclass, field

import numpy as np

from mdpc import limits
from mdpc.jit.intrinsics import padded

Routine = ctypes.CFUNCTYPE(ctypes.c_int64, ctypes.c_int64, ctypes.c_int64)
RealRoutine = ctypes.CFUNCTYPE(ctypes.c_double, ctypes.c_int64, ctypes.c_int64)

FAULT = -1
OUT_OF_STEPS = -2
NO_ROOM = -1  # in SITE: the call is to be made again after `Workspace.grow`

DETAIL_WORDS = 16
POOL_WORDS = 3 * limits.OUTCOMES
_FIRST_RECORD_WORDS = 4096
SUMMARY_WORDS = 4_000_000  # the cache of memoised loops is cleared when it fills these
SUMMARY_BITS = 17  # of a summary's hash

# The cells of a workspace, by index.
REWARD = 0  # also the worth of a state that ends the episode
REWARD_ROUNDING = 1  # the rounding error of that sum so far
REWARD_MAGNITUDE = 2  # the expected sum of the absolute payments
ENDS = 3  # the probability of `terminate`
ENDS_ROUNDING = 4
CUT_PROBABILITY = 5  # a bound on the probability in the tails that were truncated
LARGEST_PAYMENT = 6  # on one path, in magnitude
SUMS = range(7)  # the cells above, which a transition accumulates
TAIL_CUT = 7  # the probability at which `rewards.follow_tails` truncates tails; 0 outside it
SITE = 8  # where a fault happened
FUEL = 9  # what is left of limits.STEP_WORK
RANDOM = 10  # the generator's state
ACTION_COUNT = 11
ACTION = 12  # the one being taken, or -1
# The addresses of buffers.
ACTIONS = 13
OUTCOMES = 14  # records of a probability and the words that it belongs to
POOLS = 15  # and 16: records of paths that wait at a draw
SLOTS = 17  # the hash table that merges records
ROUNDINGS = 18  # for each record that is being merged, the rounding error of its sum
WEIGHTS = 19  # the probabilities of a draw, where they are computed at run time
PMF = 20  # the probability mass function of the last draw from a family such as the binomial
INPUT = 21  # and OUTPUT: the states that `routines.each_state` reads, and its results
OUTPUT = 22
# What PMF holds: the family, its three parameters and its cut; the first outcome; their number.
PMF_KEY = 23
PMF_FIRST = 28
PMF_COUNT = 29
SUMMARIES = 30  # the addresses of loops' summaries, followed by three pools to make them in
SUMMARY_SLOTS = 31
SUMMARY_WORDS_USED = 32
RECORD_WORDS = 33  # the present length of OUTCOMES and of each pool, at most POOL_WORDS
ARGUMENTS = 34  # the addresses of the action's real arguments, and of their lower and upper ends
LOWS = 35
HIGHS = 36
COVERAGE = 37  # the address of the flags that `Coverage` reads
DURATION = 38  # of the last transition, in a model that keeps a clock
DETAILS = 39  # the values that a fault's message shows
STATE = DETAILS + DETAIL_WORDS  # the packed state, then the step


@dataclass
class Needs:
    """What the routines that have been compiled so far need of a workspace."""

    state_words: int
    actions: int
    coverage: np.ndarray  # the model's flags
    arguments: int = 0  # the most real parameters of any action
    weights: int = 0  # the length of WEIGHTS
    stack_words: int = 0  # no frame or record is longer, but for a few words
    buffers: set[int] = field(default_factory=set)


class Workspace:
    """Serves the routines that were compiled before it was made.

    The buffers for enumeration start small, and grow when a routine runs out of room.
    """

    def __init__(self, needs: Needs, enumerating: bool, memoising: bool) -> None:
        self.cells = padded(STATE + needs.state_words + 1)
        self.reals = self.cells.view(np.float64)
        self.address = self.cells.ctypes.data
        self.state = self.cells[STATE:-1]
        self._buffers: dict[int, np.ndarray] = {}
        self._memoising = memoising and SUMMARIES in needs.buffers
        self.actions = self._reserve(ACTIONS, needs.actions)
        self._record_coverage(needs.coverage)
        self._reserve(WEIGHTS, needs.weights)
        rows = padded(3 * needs.arguments).view(np.float64).reshape(3, needs.arguments)
        self.arguments, self.lows, self.highs = rows
        if needs.arguments:
            self.cells[ARGUMENTS : HIGHS + 1] = [row.ctypes.data for row in rows]
        if PMF in needs.buffers:  # a sampler cannot try again, so this one cannot grow
            self._reserve(PMF, limits.OUTCOMES)
        if enumerating:
            self._reserve_records(_FIRST_RECORD_WORDS + needs.state_words + needs.stack_words)

    def grow(self) -> bool:
        """After a fault, enlarges the buffers if they were the cause, and says whether it did."""
        if self.cells[SITE] != NO_ROOM:
            return False
        self._reserve_records(min(8 * int(self.cells[RECORD_WORDS]), POOL_WORDS))
        self.cells[SITE] = 0
        return True

    def follow(self, leader: "Workspace") -> None:
        """Gets ready to work beside `leader`: at its step, with as much room and its own flags."""
        self.cells[-1] = leader.cells[-1]
        self._record_coverage(padded(len(leader.coverage)))
        if self.cells[RECORD_WORDS] < leader.cells[RECORD_WORDS]:
            self._reserve_records(int(leader.cells[RECORD_WORDS]))

    def _record_coverage(self, flags: np.ndarray) -> None:
        self.coverage, self.cells[COVERAGE] = flags, flags.ctypes.data

    def grow_fully(self) -> None:
        """For a caller that cannot try again. Memory that is never written costs nothing."""
        self._reserve_records(POOL_WORDS)

    def _reserve_records(self, words: int) -> None:
        self.cells[RECORD_WORDS] = words
        self.outcomes = self._reserve(OUTCOMES, words)
        self._reserve(POOLS, words)
        self._reserve(POOLS + 1, words)
        self._reserve(SLOTS, 1 << words.bit_length())
        self._reserve(ROUNDINGS, words // 2)
        if self._memoising:
            self._reserve(SUMMARIES, SUMMARY_WORDS + 3 * words)
            self._reserve(SUMMARY_SLOTS, 1 << SUMMARY_BITS)[:] = 0
            self.cells[SUMMARY_WORDS_USED] = 0

    def _reserve(self, cell: int, words: int) -> np.ndarray:
        self._buffers[cell] = buffer = padded(words, np.empty)
        self.cells[cell] = buffer.ctypes.data
        return buffer

    def enter(self, state: np.ndarray, step: int) -> None:
        self.state[:] = state
        self.cells[-1] = step
