"""Chooses between stored matrices and the factored operator, from estimates of both costs.

Exploring always begins by storing, so a small model never pays for the choice. Each time that the
matrices have doubled, the states found so far give a floor under their final size. The choice
follows from the model and the free memory, and never from a clock.
"""

import math
from dataclasses import replace
from functools import cached_property
from random import Random
from typing import TYPE_CHECKING, Literal, NamedTuple

import numpy as np

from mdpc import limits
from mdpc.codegen import NativeModel, abi
from mdpc.diagnostics import Diagnostic, TooLarge
from mdpc.matrices import IndexArray, Int64Array
from mdpc.model import memory
from mdpc.model.counting import reaches
from mdpc.model.explorer import PastMaxStates, bytes_needed, too_large

if TYPE_CHECKING:
    from mdpc.factored import Analysis, Unsupported

Operator = Literal["auto", "stored", "factored"]

_FIRST_LOOK = 1 << 17  # entries
_SAMPLED_STATES = 24
_SAMPLED_WORK = 400_000  # outcomes and loop rounds, after which the sample is large enough
ENTRY_SECONDS = 30e-9  # to store an entry, and to solve with it
_ROUND_SECONDS = 5e-9  # of the enumerator
_WORTH_ANALYSING = 0.3  # seconds of storing
_SPARSE = 48  # entries of a state; with fewer, Gauss-Seidel sweeps are worth more than factoring
_WORTH_COUNTING = 16  # states are counted once the matrices take this part of the free memory
_GROWTH = 4  # of the states found, that may still be expected


class Size(NamedTuple):
    """An estimate for stored matrices."""

    states: float
    rows: float
    entries: float
    seconds: float

    def times(self, factor: float) -> "Size":
        return Size(*(each * factor for each in self))

    def bytes(self, words: int = 1) -> float:
        return bytes_needed(words, *map(int, self[:3]))

    def fits(self) -> bool:
        needed = self.bytes()
        return needed <= memory.ALWAYS_FITS or needed <= memory.free_memory()


class Factor(Exception):
    """Ends an exploration in favour of the factored operator."""


def size_of_a_state(
    native: NativeModel, states: Int64Array, step: int = 0, room: float = math.inf
) -> Size:
    """The mean over a sample of the states, with one action from each. Dear ones keep it small.

    Given the words of `room` for outcomes, it is a quick estimate, and may be far too low.
    """
    options, expand = native.available_actions.call, native.expand.call
    space, random = native.workspace(enumerating=True, memoising=True), Random(0)
    samples, work, fewest = [], 0, 3 if room == math.inf else 1
    for state in states[random.choices(range(len(states)), k=_SAMPLED_STATES)]:
        space.enter(state, step)
        actions, outcomes = max(0, options(space.address, 0)), 0
        if actions:
            action = int(random.choice(space.actions[:actions]))
            while (outcomes := expand(space.address, action)) == abi.FAULT:
                if space.cells[abi.RECORD_WORDS] >= room or not space.grow():
                    break
            if outcomes != abi.FAULT and space.cells[abi.SUMMARY_WORDS_USED]:
                expand(space.address, action)  # the explorer mostly finds such a loop memoised
        if outcomes == abi.FAULT and space.cells[abi.SITE] == abi.NO_ROOM:
            outcomes = min(len(space.outcomes) // 2, math.prod(native.layout.sizes))
        elif outcomes == abi.FAULT:  # the exploration reports it, unless it is for their number
            outcomes = limits.OUTCOMES * native.context.sites[space.cells[abi.SITE]].is_limit
        rounds = limits.STEP_WORK - int(space.cells[abi.FUEL])
        seconds = actions * ((outcomes + 1) * ENTRY_SECONDS + rounds * _ROUND_SECONDS)
        samples.append((1, actions, actions * outcomes, seconds))
        if (work := work + outcomes + rounds) > _SAMPLED_WORK and len(samples) >= fewest:
            break
    return Size(*np.mean(samples, axis=0).tolist())


def _successors(native: NativeModel, state: Int64Array, step: int) -> Int64Array:
    """A sample of those of one state, by simulation."""
    options, sample = native.available_actions.call, native.sample
    space, random, found = native.workspace(enumerating=False), Random(0), []
    space.cells[abi.RANDOM] = 0
    for _ in range(_SAMPLED_STATES):
        space.enter(state, step)
        actions = space.actions[: max(0, options(space.address, 0))]
        if len(actions) and sample(space.address, int(random.choice(actions))) == 0:
            found.append(space.state.copy())
    return np.unique(found or [state], axis=0)


class Selector:
    """Watches an exploration. It may raise `Factor`, or `TooLarge` if neither way can work."""

    def __init__(self, native: NativeModel, may_factor: bool, repeats: int) -> None:
        """The matrices would be built `repeats` times."""
        self._native, self._repeats, self._next_look = native, repeats, _FIRST_LOOK
        self.may_factor, self._room, self._has_counted = may_factor, _FIRST_LOOK, False
        self.state_size = Size(1, 0, 0, 0)  # the latest estimate
        self.refused: Unsupported | None = None  # what showed only once the tables were built

    @cached_property
    def analysis(self) -> "Analysis | Unsupported":
        from mdpc.factored import Analysis, Unsupported

        try:
            return Analysis(self._native)
        except Unsupported as obstacle:
            return obstacle.with_traceback(None)

    @cached_property
    def _free_memory(self) -> int:
        return memory.free_memory()

    def _has_room(self, needed: float) -> bool:
        return needed <= memory.ALWAYS_FITS or needed <= self._free_memory

    def _fits(self, size: Size) -> bool:
        return self._has_room(size.bytes(self._native.layout.words))

    def obstacle(self) -> str | None:
        """Why the model cannot be factored."""
        if isinstance(analysis := self.refused or self.analysis, Exception):
            return analysis.reason + (f" (line {analysis.span.line})" if analysis.span else "")
        if not self._has_room(analysis.bytes):
            return f"that would take about {analysis.bytes / 1e9:,.1f} GB"
        return None

    def reason_to_store(self) -> str | None:
        """If the model was large enough for the question to arise."""
        if "analysis" not in vars(self):
            return None
        if obstacle := self.obstacle():
            return f"it cannot be factored, because {obstacle}"
        return "factoring it would take longer; `--operator factored` shows why"

    def watch(
        self, states: Int64Array, successors: IndexArray, starts: int, space: abi.Workspace
    ) -> None:
        """Is shown the states found so far, and the columns of the entries."""
        step, room = int(space.cells[-1]), int(space.cells[abi.RECORD_WORDS])
        if starts >= _FIRST_LOOK and not len(successors) and not space.cells[abi.SITE]:
            self.look(states[:starts], step)
        while len(successors) >= self._next_look:
            found = max(starts, int(successors[: self._next_look].max()) + 1)
            self._next_look *= 2
            self.look(states[:found], step)
            self._count(states[:starts], found)
        if self.may_factor and space.cells[abi.SITE] == abi.NO_ROOM and room > self._room:
            # One row alone may take seconds, and the states that it leads to are not known yet.
            self._room = room
            self.look(_successors(self._native, space.state, step), step)

    def look(self, states: Int64Array, step: int) -> None:
        layout = self._native.layout
        self.state_size = each = size_of_a_state(self._native, states, step, self._room)
        found = max(len(states), each.entries / max(each.rows, 1))  # a row's outcomes are states
        likely = each.times(min(math.prod(layout.sizes), _GROWTH * found))
        seconds, fits = likely.seconds * self._repeats, self._fits(likely)
        is_dense = each.seconds > _SPARSE * ENTRY_SECONDS and seconds > _WORTH_ANALYSING
        least = each.times(len(states))
        if self.may_factor and (is_dense or not fits) and not self.obstacle():
            assert not isinstance(self.analysis, Exception)
            if self.analysis.seconds < seconds or not self._fits(least.times(2)):
                raise Factor
        if not self._fits(least):
            least = size_of_a_state(self._native, states, step).times(len(states))
            if not self._fits(least.times(0.5)):  # which is safely below the truth
                raise self.refusal(least)

    def _count(self, starts: Int64Array, found: int) -> None:
        """Where states have few successors, those found so far stay few until the memory is full.
        To count them is many times quicker than to store them."""
        native, each = self._native, self.state_size
        words, valuations = native.layout.words, math.prod(native.layout.sizes)
        if self._has_counted or self._fits(each.times(_WORTH_COUNTING * found)):
            return
        self._has_counted = True
        # The sample may overstate the rows, so it counts by half, as it does in `look`.
        least = max(each.times(found / 2).bytes(words) / found, bytes_needed(words, 1, 0, 0))
        most = math.ceil(self._free_memory / least)
        if most <= valuations and reaches(native, starts, most):
            raise self.refusal(each.times(most))

    def reconsider(self, refusal: TooLarge) -> None:
        """Raises the refusal of stored matrices, with the reason, unless factoring may do."""
        if not self.may_factor or self._native.spec.table or isinstance(refusal, PastMaxStates):
            raise refusal
        if obstacle := self.obstacle():
            first = refusal.diagnostics[0]
            notes = *first.notes, f"it cannot be factored, because {obstacle}"
            raise TooLarge(replace(first, notes=notes)) from None

    def refusal(self, size: Size) -> TooLarge:
        needed, free = size.bytes(self._native.layout.words) / 1e9, self._free_memory / 1e9
        limit = f"for the {free:.1f} GB of free memory"
        first = too_large(self._native.spec, limit, 0, 0).diagnostics[0]
        notes = [
            f"the {size.states:,.0f} states found so far have about {size.entries:.1e} "
            f"transitions, which would take {needed:,.1f} GB",
            *first.notes[1:],
        ]
        return TooLarge(Diagnostic("error", first.message, first.span, first.hint, tuple(notes)))
