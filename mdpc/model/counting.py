"""A lower bound on the number of states, by bit-state hashing (Holzmann, 1988).

The search keeps two layers of states, and a bit for each hash value. A state whose bit is taken
is lost, so every state that is counted is a different one, and can be reached.
"""

import numpy as np

from mdpc import progress
from mdpc.codegen import NativeModel
from mdpc.codegen.abi import FAULT
from mdpc.jit import budgets, kernel, runner
from mdpc.matrices import Int64Array
from mdpc.model.expansion import Routines, enter

_BITS_A_STATE = 16
_LAYER_SHARE = 8  # of the states that are asked for, which one layer has room for
_MIXER = 0x2545F4914F6CDD1D

# The cursor: states in the queue so far, those expanded, where their layer ends, and all counted.
QUEUED, DONE, LAYER_END, COUNTED = range(4)


def reaches(native: NativeModel, starts: Int64Array, count: int) -> bool:
    """Whether at least `count` states are seen to be reachable. Rows with faults are left out."""
    options, expand = native.available_actions.optimised(), native.expand.optimised()
    space = native.workspace(enumerating=True, memoising=True)
    space.grow_fully()
    space.cells[-1] = 0
    bits = np.zeros(1 << (count * _BITS_A_STATE // 64).bit_length(), np.int64)
    queue = np.empty((1 << (count // _LAYER_SHARE).bit_length(), starts.shape[1]), np.int64)
    routines, cursor = Routines.of(options, expand, space), np.zeros(4, np.int64)
    starts = starts[: len(queue)]
    queue[: len(starts)], cursor[[QUEUED, LAYER_END]] = starts, len(starts)
    for budget in budgets():
        runner(_search, budget)(routines, queue, bits, cursor, budget)
        progress.report("Counting states", int(cursor[COUNTED]))
        if cursor[COUNTED] >= count or cursor[DONE] == cursor[QUEUED]:
            break
    return bool(cursor[COUNTED] >= count)


@kernel
def _search(
    routines: Routines, queue: Int64Array, bits: Int64Array, cursor: Int64Array, budget: int
) -> None:
    words, last = queue.shape[1], len(queue) - 1
    while budget > 0 and cursor[DONE] < cursor[QUEUED]:
        if cursor[DONE] == cursor[LAYER_END]:
            cursor[LAYER_END] = cursor[QUEUED]
            routines.cells[-1] += 1
        enter(routines, queue[cursor[DONE] & last])
        cursor[DONE] += 1
        budget -= 1
        for choice in range(routines.options(routines.address, 0)):
            count = routines.expand(routines.address, routines.actions[choice])
            budget -= 1 + count
            for first in range(1, 0 if count == FAULT else count * (1 + words), 1 + words):
                state = routines.outcomes[first : first + words]
                if _is_new(bits, state):
                    cursor[COUNTED] += 1
                    if cursor[QUEUED] - cursor[DONE] <= last:
                        for word in range(words):
                            queue[cursor[QUEUED] & last, word] = state[word]
                        cursor[QUEUED] += 1


@kernel
def _is_new(bits: Int64Array, state: Int64Array) -> bool:
    """Neighbouring words get neighbouring bits, which suits the cache and rules out collisions."""
    mixed = state[0] // (64 * len(bits))
    for word in range(1, len(state)):
        mixed = (mixed ^ mixed >> 32) * _MIXER + state[word]
    place = state[0] + ((mixed ^ mixed >> 32) * _MIXER >> 24)
    word, bit = place >> 6 & len(bits) - 1, np.int64(1) << (place & 63)
    is_new = not bits[word] & bit
    bits[word] |= bit
    return is_new
