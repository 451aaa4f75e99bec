"""The states of a model whose transitions are factored, and never stored unless they are asked for.

A cell is a valuation's place in a dense array. The search is breadth first, a layer at a time, and
the states are numbered by layer and then by cell.
"""

import threading
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from copy import copy
from dataclasses import replace
from functools import cached_property, partial, reduce
from itertools import count, islice

import numpy as np

from mdpc import ir, progress
from mdpc.codegen import NativeModel, abi
from mdpc.codegen.layout import Field
from mdpc.diagnostics import Diagnostic, SpecError, error
from mdpc.factored import Analysis, Survey, Transitions, Unsupported
from mdpc.factored.coverage import FactoredCoverage
from mdpc.factored.decisions import EXPAND, HAS_ACTION, strides_of
from mdpc.matrices import BoolArray, FloatArray, IndexArray, Int64Array, Matrices, Pairs
from mdpc.model import lints, memory, state_index
from mdpc.model.choices import choices_of
from mdpc.model.explorer import Explorer, too_large
from mdpc.model.queries import Queries
from mdpc.model.runtime_errors import Path, describe_path, explain_fault
from mdpc.model.selection import Selector, Size, size_of_a_state
from mdpc.model.simulator import Simulator
from mdpc.model.stages import grid_slots, is_time_dependent

_AT_ONCE = 1 << 20  # states that are packed or unpacked
_SIMULATED_STEPS = 4_000


def factored(
    native: NativeModel, selector: Selector, max_states: int | None, is_forced: bool
) -> "Factored | None":
    """None if the model turns out not to factor, and may be stored instead."""
    if not selector.obstacle() and isinstance(selector.analysis, Analysis):
        try:
            return Factored(native, selector.analysis, max_states)
        except Unsupported as obstacle:
            selector.refused = obstacle.with_traceback(None)
    if is_forced:
        span = getattr(selector.refused or selector.analysis, "span", None) or native.spec.span
        message = f"the model cannot be factored, because {selector.obstacle()}"
        raise error(message, span, "without `--operator factored`, its matrices are stored")
    return None


class Factored:
    """It has the members of `Stationary` and `TimeDependent`. Threads may share it."""

    def __init__(self, native: NativeModel, analysis: Analysis, max_states: int | None) -> None:
        self._prepare(native)
        self.analysis = analysis
        memory.require_share(int(analysis.bytes))
        self.operator, self.survey = Transitions(analysis), Survey()
        starts, self.start = Queries(native, lambda *_: None).starts(analysis.cells + 1)
        self._starts = self._cells_of(starts).astype(np.int32)
        self._layers: list[IndexArray] = []  # the states that are first found at each step
        self._present: list[np.ndarray] = []  # if it reads `step`, each step's cells as bits
        self._search(max_states)
        self._layer_ends = np.cumsum([len(layer) for layer in self._layers])
        self.cells = np.concatenate(self._layers)  # of each state
        self._layers = np.split(self.cells, self._layer_ends[:-1])
        self._is_cut = len(self._layers) - 1 == self._horizon and len(self._layers[-1]) > 0
        if self._is_cut and not self._varies:
            self._is_cut = not self._ends(self._layers[-1], 0)[0].all()

    def _prepare(self, native: NativeModel) -> None:
        self._native, self._spec, self._layout = native, native.spec, native.layout
        self._varies, self._horizon = is_time_dependent(self._spec), self._spec.objective.horizon
        self.minimise, self.has_terminals = self._spec.objective.minimise, False
        self._lock = threading.RLock()
        self._latest: tuple[int, Matrices] | None = None
        self._latest_pairs: tuple[int, Pairs] | None = None

    def _search(self, max_states: int | None) -> None:
        (seen, front), found = np.zeros((2, self.operator.cells), bool), 0
        front[self._starts] = True
        for step in count():
            layer = np.flatnonzero(front > seen).astype(np.int32) if step else self._starts
            self._layers.append(layer)
            if self._varies:
                self._present.append(np.packbits(front))
            seen |= front
            found += len(layer)
            progress.report("Exploring states", found)
            if max_states is not None and found > max_states:
                raise too_large(self._spec, f"for the limit of {max_states:,} states", found, 0)
            if self._spec.terminals or step == self._horizon:
                here = self._layer(step)
                is_terminal, _ = self._ends(here, step, partial(self._way, step))
                self.has_terminals |= bool(is_terminal.any())
                front[here[is_terminal]] = False
            if step == self._horizon or not (len(layer) or self._varies):
                return
            reached = self._expand(front, step, partial(self._way, step))
            front = self._with_whole_grid(reached) if self._varies else reached > seen

    def _with_whole_grid(self, cells: BoolArray) -> BoolArray:
        if slots := tuple(grid_slots(self._native)):
            by_slot = cells.reshape(self._layout.sizes)
            by_slot |= by_slot.any(slots, keepdims=True)
        return cells

    def _expand(self, front: BoolArray, step: int, way: Callable[[Int64Array], str]) -> BoolArray:
        """The cells that those of the front lead to."""
        status = front * np.uint8(EXPAND)
        reached, self.survey = self.operator.reach(status, step * self._varies, self.survey)
        for state in self._packed(np.flatnonzero(front & (status != EXPAND | HAS_ACTION))[:1]):
            self._raise_fault(state, step, partial(way, state))
        return reached

    def _raise_fault(self, state: Int64Array, step: int, way: Callable[[], str]) -> None:
        """The enumerator finds the fault again in that one state, and describes it."""
        native, expand = self._native, self._native.expand.call
        actions = Queries(native, lambda *_: way()).options(state, step).actions
        space = native.workspace(enumerating=True, memoising=True)
        space.enter(state, step)
        for action in actions:
            while expand(space.address, action) == abi.FAULT:
                if not space.grow():
                    raise explain_fault(native, space, way)
        raise Unsupported("an integer has more than 53 bits")

    @cached_property
    def _ending(self) -> tuple[ir.Expr, ir.Expr, ir.Expr]:
        """Whether a state is terminal; its worth; and its worth once the decisions are used up."""
        spec, zero = self._spec, _number(0, self._spec)
        holds = _first_that_holds(spec, lambda _: _number(1, spec), zero)
        final = _first_that_holds(
            spec, lambda each: each.worth, spec.objective.final_reward or zero
        )
        return holds, _first_that_holds(spec, lambda each: each.worth, zero), final

    def _ends(
        self, cells: IndexArray, step: int, way: Callable[[Int64Array], str] | None = None
    ) -> tuple[BoolArray, FloatArray]:
        """Which of the cells are terminal, and their worth."""
        is_last = step == self._horizon
        if not (self._spec.terminals or (is_last and self._spec.objective.final_reward)):
            return np.zeros(len(cells), bool), np.zeros(len(cells))
        native, states = self._native, self._packed(cells)
        queries = Queries(native, lambda state, at: way(state) if way else self._way_to(state, at))
        wanted = self._ending[0], self._ending[1 + is_last]
        is_terminal, worth = (queries.each(native.evaluate(each), states, step) for each in wanted)
        for state in states[~np.isfinite(worth)][:1]:
            queries.options(state, step)
        return is_terminal > 0, worth

    def _layer(self, step: int) -> IndexArray:
        if not self._varies:
            return self._layers[step]
        return np.flatnonzero(self._present_cells(step)).astype(np.int32)

    def _present_cells(self, step: int) -> BoolArray:
        return np.unpackbits(self._present[step], count=self.operator.cells).view(bool)

    def _way(self, step: int, goal: Int64Array) -> str:
        """From the goal backwards, each move is the likeliest one from the layer before."""
        size, cells, actions = self.operator.cells, [int(self._cells_of(goal[None])[0])], []
        later, chances, chosen = np.zeros(size), np.empty(size), np.empty(size, np.int32)
        for at in reversed(range(step)):
            later[cells[-1]] = 1.0
            self.operator.best(later, chances, chosen, 1.0, at * self._varies, paid=False)
            later[cells[-1]], layer = 0.0, self._layer(at)
            layer = layer[~self._ends(layer, at)[0]]
            cells.append(int(layer[np.nan_to_num(chances[layer]).argmax()]))
            actions.append(int(chosen[cells[-1]]))
        path = Path(list(range(len(cells))), actions[::-1].__getitem__)
        return describe_path(path, self._spec, self._layout, self._packed(np.array(cells[::-1])))

    def _way_to(self, state: Int64Array, step: int) -> str:
        return self.way_to(int(self.find(state[None])[0]), step)

    def way_to(self, state: int, step: int) -> str:
        depth = step if self._varies else int(self._layer_ends.searchsorted(state, "right"))
        return self._way(depth, self._packed(self.cells[state : state + 1])[0])

    @cached_property
    def _halves(self) -> list[Int64Array]:
        """The packed words of the leading and of the trailing fields. A cell's are their sum."""
        fields, strides = self._layout.fields, strides_of(self._layout.sizes)
        leading = sum(stride**2 >= self.operator.cells for stride in strides)

        def joined(words: Int64Array, field: Field) -> Int64Array:
            return np.add.outer(words, np.arange(field.size) << field.shift).ravel()

        return [reduce(joined, f, np.zeros(1, int)) for f in (fields[:leading], fields[leading:])]

    def _packed(self, cells: np.ndarray) -> Int64Array:
        (leading, trailing), states = self._halves, np.empty((len(cells), 1), np.int64)
        for first in range(0, len(cells), _AT_ONCE):
            high = (part := cells[first : first + _AT_ONCE]) // len(trailing)
            states[first : first + _AT_ONCE, 0] = (
                leading[high] + trailing[part - high * len(trailing)]
            )
        return states

    def _cells_of(self, states: Int64Array) -> Int64Array:
        """-1 for a word that is no valuation."""
        cells, sizes = np.empty(len(states), np.int64), self._layout.sizes
        for first in range(0, len(states), _AT_ONCE):
            positions = self._layout.positions(part := states[first : first + _AT_ONCE])
            is_valid = (positions < sizes).all(1) & (part[:, 0] >= 0)
            own = positions @ np.array(strides_of(sizes), np.int64)
            cells[first : first + _AT_ONCE] = np.where(is_valid, own, -1)
        return cells

    @cached_property
    def states(self) -> Int64Array:
        return self._packed(self.cells)

    @cached_property
    def _numbers(self) -> IndexArray:
        return np.append(self.by_cell(np.arange(len(self.cells), dtype=np.int32), -1), np.int32(-1))

    def find(self, states: Int64Array) -> IndexArray:
        return self._numbers[self._cells_of(states)]

    def by_cell(self, by_state: np.ndarray, elsewhere: float = 0) -> np.ndarray:
        dense = np.full(self.operator.cells, elsewhere, by_state.dtype)
        dense[self.cells] = by_state
        return dense

    def extent(self, step: int) -> int:
        is_all = self._varies or step >= len(self._layer_ends)
        return len(self.cells) if is_all else int(self._layer_ends[step])

    def present(self, step: int) -> BoolArray:
        if self._varies:
            return self._present_cells(step)[self.cells]
        flags = np.zeros(len(self.cells), bool)
        flags[: self.extent(step) if self._is_cut else None] = True
        return flags

    @cached_property
    def _terminals(self) -> tuple[BoolArray, FloatArray]:
        return self._ends(self.cells, 0)

    def terminals(self, step: int) -> tuple[BoolArray, FloatArray]:
        """Which states are terminal at a step before the horizon, and their worth."""
        if not (self._varies and self.has_terminals):
            return self._terminals if self.has_terminals else self._ends(self.cells[:1], 0)
        return self._among_present(step)

    def _among_present(self, step: int) -> tuple[BoolArray, FloatArray]:
        here = self.present(step)
        is_terminal, worth = np.zeros(len(here), bool), np.zeros(len(here))
        is_terminal[here], worth[here] = self._ends(self.cells[here], step)
        return is_terminal, worth

    def acting(self, step: int) -> BoolArray:
        """The states that take an action at that step."""
        here = self.present(step)
        return here > self.terminals(step)[0] if self.has_terminals else here

    def acting_by_cell(self, step: int) -> BoolArray:
        if self._varies and not self.has_terminals:
            return self._present_cells(step)
        return self.by_cell(self.acting(step))

    def final_values(self) -> FloatArray:
        return self._among_present(self._horizon or 0)[1]

    @property
    def may_end(self) -> bool:
        return self.has_terminals or self.operator.may_terminate

    @property
    def varies(self) -> bool:
        """Whether the transitions, or the states that act, differ from step to step."""
        return self._varies or self._is_cut

    def visited_often(self, pick: Callable[[int, list[int]], int]) -> int:
        """The cell that a simulation is in most often. `pick` is given a cell and its actions."""
        simulator, visits = Simulator(self._native, 0), Counter[int]()
        simulator.enter(self._packed(self._starts[:1])[0])
        cell_of = self._cell_finder()
        for _ in range(_SIMULATED_STEPS):
            cell = cell_of(simulator.state)
            visits[cell] += 1
            simulator.step(pick(cell, simulator.options().actions))
        return visits.most_common(1)[0][0]

    def _cell_finder(self) -> Callable[[Int64Array], int]:
        """For one state at a time, it is quicker than `_cells_of`."""
        places = list(zip(self._layout.fields, strides_of(self._layout.sizes), strict=True))
        return lambda state: sum(
            (int(state[0]) >> f.shift & f.mask) * stride for f, stride in places
        )

    def q_values(
        self, later: FloatArray, states: np.ndarray, discount: float, step: int
    ) -> FloatArray:
        """In the model's own sense, given the values by state: a row for each of these states, with
        NaN for each action that it lacks."""
        count, sign = self.operator.action_count, -1.0 if self.minimise else 1.0
        what = f"the {count:,} actions of each of {len(states):,} states"
        memory.require_memory(32 * count * len(states), what, "keep fewer states with --where")
        dense = self.by_cell(sign * np.nan_to_num(later, posinf=0, neginf=0))
        q = self.operator.q_values(dense, self.cells[states], discount, step * self._varies)
        q[~self.acting(step if self._varies else self._last_step)[states]] = np.nan
        return q * sign

    @property
    def _last_step(self) -> int:
        """Unless the model reads `step`, every state that ever acts does so at this one."""
        return (self._horizon or 1) - 1

    def pairs_of(self, states: np.ndarray, step: int) -> Pairs:
        has = ~np.isnan(self.q_values(np.zeros(len(self.cells)), states, 1.0, step))
        first_row = np.append(0, np.cumsum(has.sum(1))).astype(np.int32)
        return Pairs(
            first_row, np.broadcast_to(np.arange(has.shape[1], dtype="i4"), has.shape)[has]
        )

    def pairs(self, step: int) -> Pairs:
        step *= self._varies
        with self._lock:
            if not self._latest_pairs or self._latest_pairs[0] != step:
                self._latest_pairs = step, self.pairs_of(np.arange(len(self.cells)), step)
            return self._latest_pairs[1]

    def unavailable(self, actions: IndexArray, step: int) -> BoolArray:
        """Given an action or -1 for each state, the acting states that lack theirs."""
        later, q = np.zeros((2, self.operator.cells))
        self.operator.follow(later, q, self.by_cell(actions, -1), 1.0, step * self._varies)
        return np.isnan(q)[self.cells] & self.acting(step if self._varies else self._last_step)

    def choices(self, policy: ir.Policy, step: int) -> tuple[IndexArray, FloatArray]:
        """For each state, a column of the policy's actions, padded with -1, and one of their
        probabilities."""
        queries, acting = Queries(self._native, self._way_to), self.acting(step)
        found = choices_of(queries, policy, self.states[acting], step)
        shape = len(found[0]), len(acting)
        actions, probabilities = np.full(shape, -1, np.int32), np.zeros(shape)
        actions[:, acting], probabilities[:, acting] = found
        for own in actions:
            for state in np.flatnonzero(self.unavailable(own, step))[:1]:
                way = self.way_to(int(state), step)
                try:
                    queries.choices(policy, self.states[state], step)
                except SpecError as fault:
                    first = fault.diagnostics[0]
                    raise SpecError(
                        replace(first, notes=(*first.notes, f"path:   {way}"))
                    ) from None
        return actions, probabilities

    def paying(self, spec: ir.Spec) -> "Factored":
        """The same states and transitions, with the payments of `spec` as rewards."""
        other = copy(self)
        for name in ("_ending", "_terminals"):
            vars(other).pop(name, None)
        objective = spec.objective.model_copy(update={"minimise": False})
        other._spec = spec.model_copy(update={"objective": objective})
        other._native, other.minimise = NativeModel(other._spec), False
        other.operator, other.survey = Transitions(Analysis(other._native)), Survey()
        for step in self._distinct_steps:
            way = partial(self._way_to, step=step)
            other._expand(self.acting_by_cell(step), step, way)
        return other

    @property
    def _distinct_steps(self) -> Iterable[int]:
        return range(self._horizon or 0) if self._varies else [self._last_step]

    def _acting_cells(self) -> Iterator[tuple[int, IndexArray]]:
        for step in self._distinct_steps:
            yield step * self._varies, self.cells[self.acting(step)]

    def reached_by_step(self) -> Iterator[BoolArray]:
        """The states in which an episode can be after exactly 0, 1, 2 and so on steps."""
        here = np.arange(len(self.cells)) < len(self.start)
        for step in count():
            yield here
            acting = self.by_cell(here & self.acting(step))
            here = self._expand(acting, step, partial(self._way_to, step=step))[self.cells]

    def lints(self) -> Iterator[Diagnostic]:
        spec = self._spec
        holding = set()  # the places of the `terminal when` that come first in some state
        chain = _first_that_holds(
            spec, lambda each: _number(spec.terminals.index(each), spec), _number(-1, spec)
        )
        steps = range((self._horizon or 0) + 1) if self._varies else [self._horizon or 0]
        for step in steps if spec.terminals else ():
            states = self.states[self.present(step)]
            queries = Queries(self._native, self._way_to)
            holding |= {
                *np.unique(queries.each(self._native.evaluate(chain), states, step)).tolist()
            }
        held = [each for place, each in enumerate(spec.terminals) if place in holding]
        coverage = FactoredCoverage(self.operator, self._acting_cells, held)
        yield from lints.of_coverage(self._native, coverage, coverage.changes)
        if spec.objective.final_reward and self._horizon and self.may_end:
            (last,) = islice(self.reached_by_step(), self._horizon, self._horizon + 1)
            if not (last > self._among_present(self._horizon)[0]).any():
                yield lints.unpaid_final_reward(spec.objective.final_reward)

    @cached_property
    def stored_size(self) -> Size:
        """An estimate for the matrices of one step."""
        step = (self._horizon or 0) // 2 * self._varies
        cells = self._layer(step) if self._varies and self._present[step].any() else self.cells
        sample = self._packed(cells[:: 1 + len(cells) // 1000])
        return size_of_a_state(self._native, sample, step).times(len(cells))

    @cached_property
    def _explorer(self) -> Explorer:
        if not self.stored_size.times(0.5).fits():
            raise Selector(self._native, False, 1).refusal(self.stored_size)
        layout = self._layout
        index = state_index.new_index(layout.words, layout.bits)
        index = state_index.grown(index, len(self.cells) + 1024, self.states)
        return Explorer(self._native, None, index)

    def matrices(self, step: int) -> Matrices:
        step *= self._varies
        with self._lock:
            if not self._latest or self._latest[0] != step:
                here = self.present(step if self._varies else self._last_step)
                built = self._explorer.expand_steps(lambda *_: None, step, here[None])
                if self._is_cut and not self._varies:
                    last = ~here
                    built.terminal[last], built.worth[last] = self._ends(
                        self.cells[last], self._horizon or 0
                    )
                built.start[: len(self.start)] = self.start
                self._latest = step, built
            return self._latest[1]

    def block(self, stop: int) -> tuple[int, Matrices]:
        return stop - 1, self.matrices(stop - 1)

    def blocks(self) -> Iterator[Matrices]:
        return map(self.matrices, range((self._horizon or 1) if self._varies else 1))


def _number(value: int, spec: ir.Spec) -> ir.Expr:
    return ir.Literal(value=float(value), type=ir.REAL, span=spec.span)


def _first_that_holds(
    spec: ir.Spec, value: Callable[[ir.Terminal], ir.Expr], otherwise: ir.Expr
) -> ir.Expr:
    for each in reversed(spec.terminals):
        otherwise = ir.Conditional(
            condition=each.condition,
            then=value(each),
            otherwise=otherwise,
            type=ir.REAL,
            span=each.condition.span,
        )
    return otherwise
