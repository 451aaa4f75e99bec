"""Kernels that play whole episodes under a fixed policy."""

from typing import NamedTuple

import numpy as np

from mdpc.analysis.policies import Actor
from mdpc.codegen.abi import FAULT, RANDOM
from mdpc.jit import kernel
from mdpc.matrices import FloatArray, Int64Array
from mdpc.model.simulator import TERMINATED, Core, duration, options, reset, reward, step

ENDINGS = ("terminal", "terminated", "truncated")
_GOES_ON, _TERMINAL, _TERMINATED, _TRUNCATED = range(-1, 3)

# The places in `Rollout.counts` and `Rollout.running`.
EPISODES, STEPS, TRUNCATED, LENGTH, RECORDED, BEGUN = range(6)
_RETURN, _WEIGHT, _CLOCK, _WARMED_UP = range(4)
RUNNING = 4  # its length
NEGLIGIBLE_WEIGHT = 1e-6


class Rollout(NamedTuple):
    discount: float
    average: bool
    max_steps: int
    shown: int  # the episodes to record
    returns: FloatArray  # one for each episode to be played
    counts: Int64Array
    running: FloatArray
    seeds: FloatArray  # the generator's state for each episode, as bits; empty for one stream
    start: Int64Array  # the key in which every episode begins; empty for the model's start
    timed: bool = False  # whether the simulator says how long each step takes


class Trajectories(NamedTuple):
    """A row for each step, and for the state in which an episode stops."""

    episode: Int64Array
    step: Int64Array
    action: Int64Array
    ending: Int64Array
    reward: FloatArray
    key: Int64Array
    arguments: FloatArray  # the action's real ones
    time: FloatArray

    @classmethod
    def of(cls, rows: int, core: Core) -> "Trajectories":
        episode, step, action, ending = np.empty((4, rows), np.int64)
        key = np.empty((rows, len(core.key)), np.int64)
        arguments = np.empty((rows, len(core.arguments)))
        return cls(episode, step, action, ending, np.empty(rows), key, arguments, np.empty(rows))


@kernel
def play_episodes(
    core: Core, actor: Actor, rollout: Rollout, record: Trajectories, budget: int
) -> int:
    """Plays up to `budget` steps. A negative result is an error status."""
    counts = rollout.counts
    counts[RECORDED] = 0
    while budget > 0 and counts[EPISODES] < len(rollout.returns):
        if not counts[BEGUN] and begin(core, rollout) == FAULT:
            return FAULT
        # With a constant, the plain loop is compiled apart, and is a tenth quicker.
        if counts[EPISODES] < rollout.shown or rollout.timed or rollout.average:
            budget = advance(core, actor, rollout, record, budget, False)
        else:
            budget = advance(core, actor, rollout, record, budget, True)
    return min(budget, 0)


@kernel
def begin(core: Core, rollout: Rollout) -> int:
    rollout.counts[BEGUN], rollout.counts[LENGTH] = 1, 0
    rollout.running[_RETURN], rollout.running[_WEIGHT] = 0.0, 1.0
    rollout.running[_CLOCK] = 0.0
    if len(rollout.seeds):
        core.reals[RANDOM] = rollout.seeds[rollout.counts[EPISODES]]
    status = reset(core)
    for word in range(len(rollout.start)):
        core.key[word] = rollout.start[word]
    return status


@kernel
def advance(
    core: Core, actor: Actor, rollout: Rollout, record: Trajectories, budget: int, is_plain: bool
) -> int:
    """Plays up to `budget` steps of the episode that has begun. Gives the budget that is left, or
    an error status. A plain episode is not shown, timed or averaged."""
    counts, running, ending = rollout.counts, rollout.running, _GOES_ON
    length, shown = counts[LENGTH], not is_plain and counts[EPISODES] < rollout.shown
    timed, average = not is_plain and rollout.timed, not is_plain and rollout.average
    earned, weight, clock = running[_RETURN], running[_WEIGHT], running[_CLOCK]
    while budget and ending == _GOES_ON:
        budget -= 1
        # A long-run average leaves out a warm-up, the first tenth, which depends on the start.
        if average and length == rollout.max_steps // 10:
            earned, running[_WARMED_UP] = 0.0, clock
        if shown:
            _record_state(core, rollout, record, length, clock)
        count, action = options(core), -1
        if count < 0:
            return count
        if not count:
            ending = _TERMINAL
        elif length == rollout.max_steps or (timed and weight < NEGLIGIBLE_WEIGHT):
            ending = _TRUNCATED
        else:
            action = actor.act(core, actor.data, count)
            status = action if action < 0 else step(core, action)
            if status < 0:
                return status
            length, ending = length + 1, _TERMINATED if status == TERMINATED else _GOES_ON
        if shown:
            _record_step(core, rollout, record, action, ending)
        if ending != _TRUNCATED:
            earned += weight * reward(core)
            time = duration(core) if timed else 1.0
            weight = next_weight(weight, rollout.discount**time if timed else rollout.discount)
            clock += time
    counts[STEPS] += length - counts[LENGTH]
    counts[LENGTH] = length
    running[_RETURN], running[_WEIGHT], running[_CLOCK] = earned, weight, clock
    if ending != _GOES_ON:
        _end_episode(rollout, ending == _TRUNCATED and length == rollout.max_steps)
    return budget


@kernel
def _record_state(
    core: Core, rollout: Rollout, record: Trajectories, length: int, clock: float
) -> None:
    row = rollout.counts[RECORDED]
    record.episode[row], record.step[row], record.time[row] = (
        rollout.counts[EPISODES],
        length,
        clock,
    )
    for word in range(len(core.key)):
        record.key[row, word] = core.key[word]


@kernel
def _record_step(
    core: Core, rollout: Rollout, record: Trajectories, action: int, ending: int
) -> None:
    row = rollout.counts[RECORDED]
    record.action[row], record.ending[row] = action, ending
    record.reward[row] = np.nan if ending == _TRUNCATED else reward(core)
    for slot in range(len(core.arguments)):
        record.arguments[row, slot] = core.arguments[slot]
    rollout.counts[RECORDED] += 1


@kernel
def _end_episode(rollout: Rollout, is_cut: bool) -> None:
    counts, running = rollout.counts, rollout.running
    if rollout.average:  # an episode that ends has a long-run average of 0
        running[_RETURN] *= 1 / (running[_CLOCK] - running[_WARMED_UP]) if is_cut else 0.0
    rollout.returns[counts[EPISODES]] = running[_RETURN]
    counts[TRUNCATED] += is_cut
    counts[EPISODES] += 1
    counts[BEGUN] = 0


@kernel
def next_weight(weight: float, discount: float) -> float:
    """The discount weight of the next step, flushed to 0 before it becomes a slow subnormal."""
    return weight * discount if weight > 1e-200 else 0.0
