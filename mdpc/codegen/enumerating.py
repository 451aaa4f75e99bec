"""The back end that follows every path of a body, and leaves a record for each in OUTCOMES.

At a draw, a path saves its live variables as a frame, and is resumed from that with each outcome.
At any later draw the frame waits in a pool, where equal frames are merged before the next round.
So forty coin flips are forty rounds of at most 41 frames, and a body with one draw needs no pool.
Rewards are not part of a frame: each is weighted by the probability of its path when it is paid.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import NamedTuple

from mdpc import ir, limits
from mdpc.codegen import abi, outcome_buffer, rewards
from mdpc.codegen.arithmetic import accumulate, least
from mdpc.codegen.builder import REAL, Cell, Value
from mdpc.codegen.coverage import Coverage
from mdpc.codegen.data import words_of
from mdpc.codegen.distributions import Weights, too_many_outcomes
from mdpc.codegen.expressions import Slot
from mdpc.codegen.function import Function
from mdpc.codegen.liveness import Liveness
from mdpc.codegen.statements import Lowering
from mdpc.diagnostics import Span
from mdpc.ir.visit import assigned_in, has_draw

_HEADER = 2  # a frame begins with its probability and the number of its draw

# Where rewards are kept apart, a state is followed by its reward, table row and `terminate` flag.
APART_WORDS = 3


class _Waiting(NamedTuple):
    """A draw whose frames are pooled and merged before they are resumed."""

    number: int
    arrival: str
    departure: str
    slots: list[Slot]


class _Tail(NamedTuple):
    """The probability that has entered a `while` loop, and that is still in it."""

    loop: ir.While
    entered: Cell
    waiting: Cell
    negligible: Cell


def transfer(code: Function, words: Value, slots: list[Slot], saving: bool) -> None:
    """Copies variables to, or from, consecutive words."""
    offset = 0
    for slot in slots:
        ends = words.at(offset), slot.address
        code.copy(*(ends if saving else ends[::-1]), words_of(slot.type))
        offset += words_of(slot.type)


class Enumerating(Lowering):
    """The generated function returns the number of records.

    With `apart`, outcomes that differ only in their reward are not merged.
    """

    def __init__(
        self, code: Function, span: Span, coverage: Coverage | None, apart: bool = False
    ) -> None:
        super().__init__(code, coverage)
        self._span, self._apart = span, apart
        self._probability, self._found = code.cell(1.0), code.cell(0)
        self._paid, self._row = code.cell(0.0), code.cell(-1)
        # The draw in progress: its number, its frame, and its place among its weights.
        self._active, self._frame = code.cell(0), code.cell(code.buffer(abi.POOLS))
        self._weights, self._stride = code.cell(code.buffer(abi.POOLS)), code.cell(0)
        self._base, self._outcome, self._left = code.cell(0.0), code.cell(0), code.cell(0)
        # The round in progress, and the next.
        self._pools = code.cell(code.buffer(abi.POOLS)), code.cell(code.buffer(abi.POOLS + 1))
        self._unvisited, self._pooled = code.cell(0), code.cell(0)
        self._next_path = code.label()
        self._resumes: list[str] = []
        self._waiting: list[_Waiting] = []
        self._tails: list[_Tail] = []
        self._tail: _Tail | None = None
        # What may have happened on the way to the code being written.
        self._has_drawn = False
        self._written: set[str] = set()

    def lower(self, body: ir.Body) -> None:
        if has_draw(body):
            self.liveness = Liveness(body, frozenset(k for k in assigned_in(body) if k[-1] == "'"))
        self.follows_tails = not self._apart and bool(rewards.tails_in(body))
        super().lower(body)

    def _packed_next_state(self) -> Value:
        if self.follows_tails:
            self.code.jump_if(rewards.is_refining(self.code), self._next_path)
        return super()._packed_next_state()

    def adopt(self, key: str, slots: list[Slot], span: Span) -> list[Slot]:
        """Declares a variable that is passed in from another function."""
        self.declare(key, slots[0].type, span)
        self.slots[key] += [Slot(self.code.stack(1), slot.type) for slot in slots[1:]]
        self.wrote(key)
        return self.slots[key]

    def lower_part(self, body: ir.Body, outputs: list[str]) -> None:
        """Like `lower`, for a part of a body: its records hold the variables `outputs`."""
        self.liveness = Liveness(body, frozenset(outputs))
        self.follows_tails = bool(rewards.tails_in(body))
        self.block(body)
        slots = [slot for key in outputs for slot in self.slots[key]]
        count = sum(words_of(slot.type) for slot in slots)
        transfer(self.code, words := self.code.stack(count), slots, saving=True)
        self._record(words, count, terminated=False)
        self.close()

    def took_row(self, row: Value) -> None:
        self._row.set(row)

    def wrote(self, key: str) -> None:
        self._written.add(key)

    @contextmanager
    def alternatives(self) -> Iterator[Callable[[], None]]:
        before, after = (self._has_drawn, self._written), []

        def begin() -> None:
            after.append((self._has_drawn, self._written))
            self._has_drawn, self._written = before[0], set(before[1])

        yield begin
        self._has_drawn |= any(has_drawn for has_drawn, _ in after)
        self._written = self._written.union(*(written for _, written in after))

    @contextmanager
    def looping(self, loop: ir.For | ir.While) -> Iterator[bool]:
        code, outer, draws = self.code, self._tail, has_draw(loop.body)
        if draws:
            self._has_drawn = True
            self._written |= assigned_in(loop.body)
        if draws and isinstance(loop, ir.While) and not outer:
            with code.prologue():
                self._tail = _Tail(loop, code.cell(0.0), code.cell(0.0), code.cell(False))
            self._tails.append(self._tail)
            self._tail.entered.add(self._probability.get())
        yield not draws
        self._tail = outer

    def draw(self, node: ir.Statement | None, weights: Callable[[], Weights]) -> Value:
        code, number = self.code, len(self._resumes)
        live = sorted(self.liveness.before(node) & self.slots.keys()) if node else []
        untouched = [key for key in live if key in self.assigned and key not in self._written]
        slots = [slot for key in live if key not in untouched for slot in self.slots[key]]
        slots += [Slot(self._paid.address, ir.REAL)] * self._apart

        def restore() -> None:
            transfer(code, self._frame.get().at(_HEADER), slots, saving=False)
            for key in untouched:
                self.reset(key)

        if self._has_drawn:
            self._wait(_Waiting(number, code.label(), code.label(), slots))
            restore()
        else:
            transfer(code, self._frame.get().at(_HEADER), slots, saving=True)
        self._begin(number, found := weights(), node.span if node else self._span)
        self._resumes.append(code.label())
        code.place(self._resumes[-1])
        restore()
        self._has_drawn = True
        return self._outcome.get().within(found.first.low, found.first.high + found.size.high - 1)

    def _wait(self, draw: _Waiting) -> None:
        self._waiting.append(draw)
        if self._tail:
            self._tail.waiting.add(self._probability.get())
        self.code.jump(draw.arrival)
        self.code.place(draw.departure)
        if self._tail:
            with self.code.if_then(self._tail.negligible.get()):
                rewards.note_cut(self.code, self._probability.get())
                self.code.jump(self._next_path)

    def _begin(self, number: int, weights: Weights, span: Span) -> None:
        code = self.code
        if weights.size.high > limits.OUTCOMES:
            code.require(weights.size <= limits.OUTCOMES, too_many_outcomes(span))
        if self._tail:
            code.consume_fuel(weights.size, self._tail.loop.span, "this `while` loop")
        elif self._has_drawn:
            code.consume_fuel(weights.size, span, "this draw")
        if weights.cut:
            rewards.note_cut(code, self._probability.get() * weights.cut)
        if weights.table is None:
            self._base.set(self._probability.get() / weights.size.to(REAL))
        else:
            self._base.set(self._probability.get())
        self._stride.set(weights.stride if weights.table else 0)
        self._weights.set(weights.table or code.once("one", lambda: code.table([1.0], float)))
        self._active.set(number)
        self._outcome.set(weights.first - 1)
        self._left.set(weights.size)
        code.jump(self._next_path)

    def pay(self, amount: Value, magnitude: Value | None = None) -> None:
        self._paid.add(amount)
        super().pay(amount, magnitude)

    def arrive(self, state: Value) -> None:
        self._record(state, self.code.context.layout.words, terminated=False)

    def choose(self, action: Value) -> None:
        self._record(self.code.cell(action).address, 1, terminated=False)

    def end_with(self, share: Value | float) -> None:
        """Ends the episode with that fraction of this path's probability."""
        io = self.code.io
        accumulate(io.at(abi.ENDS), io.at(abi.ENDS_ROUNDING), self._probability.get() * share)

    def terminate(self) -> None:
        code = self.code
        self.end_with(1.0)
        if self._apart:
            self._record(code.io.at(abi.STATE), code.context.layout.words, terminated=True)
        code.jump(self._next_path)

    def _record(self, words: Value, count: int, terminated: bool) -> None:
        code, buffer = self.code, self.code.buffer(abi.OUTCOMES)
        width = 1 + count + APART_WORDS * self._apart
        record = (
            outcome_buffer.append(code, buffer, self._found, width, self._span)
            if self._resumes
            else buffer
        )
        if not self._resumes:
            self._found.set(1)
        record.store(0, self._probability.get())
        code.copy(record.at(1), words, count)
        if self._apart:
            record.store_all(1 + count, self._paid.get(), self._row.get(), terminated)
        code.jump(self._next_path)

    def close(self) -> None:
        """Writes the dispatch after a path: to the next outcome, frame or round, or the return."""
        code = self.code
        code.place(self._next_path)
        if self.follows_tails:
            rewards.note_payment(code, self._pending_magnitude.get())
        self._flush_reward(self._probability.get())
        if self._resumes:
            with code.if_then(self._left.get() > 0):
                self._resume()
        if self._waiting:
            self._next_frame()
        code.ret(self._found.get())

    def _flush_reward(self, weight: Value) -> None:
        """Adds the pending payments of this path to REWARD, multiplied by `weight`."""
        with self.code.if_then(self._pending_magnitude.get().differs(0.0)):
            rewards.add(
                self.code, self._pending.get() * weight, self._pending_magnitude.get() * weight
            )
        self._pending.set(0.0)
        self._pending_magnitude.set(0.0)

    def _resume(self) -> None:
        weight = self._weights.get()
        self._weights.set(weight.at(self._stride.get()))
        self._left.add(-1)
        self._outcome.add(1)
        self._probability.set(self._base.get() * weight.load(0, REAL))
        self.code.jump_if(self._probability.get().equals(0.0), self._next_path)
        self.code.switch(self._active.get(), dict(enumerate(self._resumes[:-1])), self._resumes[-1])

    def _next_frame(self) -> None:
        code, next_pool = self.code, self._pools[1]
        sizes = [sum(words_of(slot.type) for slot in draw.slots) for draw in self._waiting]
        width = _HEADER + max(sizes)
        self._frame.set(self._frame.get().at(width))
        with code.if_then(self._unvisited.get().equals(0)):
            with code.if_then(self._pooled.get().equals(0)):
                code.ret(self._found.get())
            self._next_round(width)
        self._unvisited.add(-1)
        self._probability.set(self._frame.get().load(0, REAL))
        departures = {draw.number: draw.departure for draw in self._waiting}
        code.switch(self._frame.get().load(1), departures, self._waiting[0].departure)

        for draw, size in zip(self._waiting, sizes, strict=True):
            code.place(draw.arrival)
            frame = outcome_buffer.append(code, next_pool.get(), self._pooled, width, self._span)
            frame.store_all(0, self._probability.get(), draw.number)
            transfer(code, frame.at(_HEADER), draw.slots, saving=True)
            code.zero(frame.at(_HEADER + size), width - _HEADER - size)
            code.jump(self._next_path)

    def _next_round(self, width: int) -> None:
        this_pool, next_pool = self._pools
        filled = next_pool.get()
        self._unvisited.set(outcome_buffer.merge(self.code, filled, self._pooled.get(), width))
        self._pooled.set(0)
        self._frame.set(filled)
        next_pool.set(this_pool.get())
        this_pool.set(filled)
        for tail in self._tails:
            threshold = least(tail.entered.get(), 1.0) * rewards.tail_cut(self.code)
            tail.negligible.set(tail.waiting.get() < threshold)
            tail.waiting.set(0.0)
