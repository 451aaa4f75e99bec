"""Runs a model's generated code on given states, without exploring the model.

Each call makes a workspace of its own, so threads may share a model.
"""

from collections.abc import Callable, Iterator
from functools import partial
from math import prod
from typing import Any, NamedTuple

import numpy as np

from mdpc import ir, limits, progress
from mdpc.codegen import NativeModel, abi
from mdpc.codegen.enumerating import APART_WORDS
from mdpc.codegen.function import Site
from mdpc.codegen.routines import unavailable
from mdpc.codegen.start import fixed_slots, start_box, uniform_real_slots
from mdpc.diagnostics import Diagnostic, Span, SpecError, TooLarge, error
from mdpc.jit import budgets, kernel, runner
from mdpc.matrices import FloatArray, IndexArray, Int64Array, Matrices, Pairs
from mdpc.model.expansion import Routines, enter
from mdpc.model.runtime_errors import explain_fault
from mdpc.model.simulator import Options


class Outcome(NamedTuple):
    state: Int64Array | None  # None after `terminate`
    probability: float
    reward: float
    row: int | None  # of a table


class Queries(NamedTuple):
    native: NativeModel
    way_to: Callable[[Int64Array, int], str | None]  # the path to a state at a step, for a fault

    def _call(
        self, routine: Any, state: Int64Array, step: int, argument: int = 0, in_state: bool = True
    ) -> tuple[int, abi.Workspace]:
        space = self.native.workspace(enumerating=True)
        space.enter(state, step)
        while (result := routine(space.address, argument)) == abi.FAULT:
            if space.grow():
                continue
            if in_state:
                raise self._fault(space)
            raise explain_fault(self.native, space, in_state=False)
        return result, space

    def _fault(self, space: abi.Workspace, site: Site | None = None) -> SpecError:
        way = partial(self.way_to, space.state, int(space.cells[-1]))
        return explain_fault(self.native, space, way, site)

    def options(self, state: Int64Array, step: int) -> Options:
        count, space = self._call(self.native.available_actions.call, state, step)
        if count > 0:
            return Options(space.actions[:count].tolist(), None)
        return Options([], float(space.reals[abi.REWARD]))

    def outcomes(self, state: Int64Array, action: int, step: int) -> list[Outcome]:
        words = len(state)
        count, space = self._call(self.native.expand_apart, state, step, action)
        probabilities, records = _records(space, count, words + APART_WORDS)
        rewards, rows, terminated = records[:, words:].T.copy()
        columns = (c.tolist() for c in (terminated, probabilities, rewards.view(np.float64), rows))
        return [
            Outcome(None if ended else target, probability, reward, None if row < 0 else row)
            for target, ended, probability, reward, row in zip(
                records[:, :words], *columns, strict=True
            )
        ]

    def choices(self, policy: ir.Policy, state: Int64Array, step: int) -> dict[int, float]:
        if not (available := self.options(state, step).actions):
            return {}
        count, space = self._call(self.native.expand_policy(policy), state, step)
        probabilities, actions = _records(space, count, 1)
        chosen = dict(zip(actions[:, 0].tolist(), probabilities.tolist(), strict=True))
        for action in chosen.keys() - available:
            space.cells[abi.ACTION] = action
            raise explain_fault(self.native, space, site=unavailable(policy))
        return chosen

    def row_weights(
        self, policy: ir.Policy, states: Int64Array, block: Matrices | Pairs, first_step: int
    ) -> FloatArray:
        """The probability that `policy` gives to each row of one step, or of a block of steps."""
        code = self.native.available_actions.call, self.native.expand_policy(policy)
        space = self.native.workspace(enumerating=True)
        weights, done, slices = np.zeros(len(block.a_indices)), 0, budgets()
        while done < block.n_states:
            last = min(done + next(slices), block.n_states)
            rows = block.first_row, block.a_indices, weights
            weigh = runner(_weigh_rows, 5 * (last - done))
            done = weigh(Routines.of(*code, space), states, *rows, first_step, done, last)
            if done < last and not space.grow():
                site = unavailable(policy) if space.cells[abi.ACTION] >= 0 else None
                raise self._fault(space, site)
        return weights

    def each(self, routine: Any, states: Int64Array, step: int) -> FloatArray:
        """Runs a routine that gives a number for each state."""
        states, results = np.ascontiguousarray(states, np.int64), np.empty(len(states))
        space, done, slices = self.native.workspace(enumerating=False), 0, budgets()
        space.cells[-1] = step
        while done < len(states):
            count = min(next(slices), len(states) - done)
            space.cells[abi.INPUT] = states[done:].ctypes.data
            space.cells[abi.OUTPUT] = results[done:].ctypes.data
            if routine(space.address, count) == abi.FAULT:
                raise self._fault(space)
            done += count
        return results

    def states_where(self, condition: ir.Expr, limit: int) -> Int64Array:
        layout = self.native.layout
        fixed = fixed_slots(condition, layout)
        if layout.intervals.keys() - fixed:
            hint = "give each real variable one value, as in `x == 0.5 and y == 0`"
            raise error("the real states where this holds cannot be listed", condition.span, hint)
        box = layout.box(fixed)
        return self._search(box, self.native.evaluate(condition), limit, condition.span)

    def starts(self, limit: int) -> tuple[Int64Array, FloatArray]:
        """The first `limit` start states, and their probabilities among these."""
        native, spec = self.native, self.native.spec
        box = start_box(spec, native.layout)
        if uniform_real_slots(spec, native.layout):
            hint = "give each real variable one value, as in `--start 'x == 0.5'`"
            raise error("the real start states cannot be listed", spec.start.span, hint)
        if spec.table and spec.table.start is not None:
            states = np.flatnonzero(spec.table.start)[:, None]
            weights = spec.table.start[states[:, 0]]
        elif spec.start.body is not None:
            initial = native.layout.join(np.array([box[0]], np.int64))[0]
            count, space = self._call(native.expand_start, initial, 0, in_state=False)
            weights, states = _records(space, count, native.layout.words)
        else:
            is_one = prod(box[1]) == 1 and not spec.start.condition
            states = self._search(box, None if is_one else native.may_start, limit, spec.start.span)
            # For a single state, asking whether it has actions saves compiling `may_start`.
            if is_one and self.options(states[0], 0).worth is not None:
                states = states[self.each(native.may_start, states, 0) > 0]
            return self._as_start(states, np.ones(len(states)))
        if spec.start.condition:
            kept = self.each(native.may_start, states, 0) > 0
            states, weights = states[kept], weights[kept]
        return self._as_start(states[:limit], weights[:limit])

    def _as_start(self, states: Int64Array, weights: FloatArray) -> tuple[Int64Array, FloatArray]:
        if not len(states):
            hint = "a start state agrees with each `=` and with `start when`, and is not terminal"
            raise error("there is no start state", self.native.spec.start.span, hint)
        return states, weights / weights.sum()

    def _search(
        self, box: tuple[list[int], list[int]], test: Any, limit: int, span: Span
    ) -> Int64Array:
        found, count = [], 0
        for states in self._valuations(*box, span):
            found.append(states[self.each(test, states, 0) > 0] if test else states)
            if (count := count + len(found[-1])) >= limit:
                break
        return np.concatenate(found)[:limit]

    def _valuations(self, firsts: list[int], counts: list[int], span: Span) -> Iterator[Int64Array]:
        """All states in a box of field values, in batches. The last field varies fastest."""
        total, done, batch = prod(counts), 0, 1024
        # Among too many to try, the first few may still hold all that the caller asked for.
        tried_anyway = limits.START_CANDIDATES // 100 // max(len(counts), 1)
        while done < total:
            if total > limits.START_CANDIDATES and done > tried_anyway:
                message = (
                    f"there are {total:,} valuations to try, "
                    f"more than the limit of {limits.START_CANDIDATES:,}"
                )
                hint = "give variables a value with `=` or `==`, or draw them in `start { }`"
                raise TooLarge(Diagnostic("error", message, span, hint))
            numbers = np.arange(done, min(done + batch, total))
            contents = np.tile(np.array(firsts, np.int64)[:, None], len(numbers))
            for field in reversed(np.flatnonzero(np.array(counts) > 1)):
                numbers, digits = np.divmod(numbers, counts[field])
                contents[field] += digits
            yield self.native.layout.join(contents.T)
            done, batch = done + batch, min(4 * batch, 1024 + 500_000 // (1 + len(counts)))
            progress.report("Finding states", min(done, total), total)


def _records(space: abi.Workspace, count: int, words: int) -> tuple[FloatArray, Int64Array]:
    """The probabilities of the outcomes that a routine has listed, and their contents."""
    records = space.outcomes[: count * (1 + words)].reshape(count, 1 + words)
    return records[:, 0].copy().view(np.float64), records[:, 1:].copy()


@kernel
def _weigh_rows(
    routines: Routines,
    states: Int64Array,
    first_row: IndexArray,
    a_indices: IndexArray,
    weights: FloatArray,
    first_step: int,
    first: int,
    last: int,
) -> int:
    """Returns the place that it has reached, which is short of `last` at a fault."""
    for place in range(first, last):
        if first_row[place] == first_row[place + 1]:
            continue
        enter(routines, states[place % len(states)])
        routines.cells[-1] = first_step + place // len(states)
        count = routines.expand(routines.address, 0)
        if count == abi.FAULT:
            return place
        for at in range(0, 2 * count, 2):
            action = routines.outcomes[at + 1]
            row = _row_of(a_indices, first_row[place], first_row[place + 1] - 1, action)
            if a_indices[row] != action:
                routines.cells[abi.ACTION] = action
                return place
            weights[row] = routines.probabilities[at]
    return last


@kernel
def _row_of(a_indices: IndexArray, low: int, high: int, action: int) -> int:
    """A binary search for the row of `action`, between `low` and `high` inclusive."""
    while low < high:
        middle = low + (high - low) // 2
        low, high = (low, middle) if a_indices[middle] >= action else (middle + 1, high)
    return low
