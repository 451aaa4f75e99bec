"""Memoises a loop that draws, by the values that it reads.

The dealer's turn in blackjack depends on the card showing and not on the player's hand. Such a loop
becomes a function of its inputs, whose distribution of results, its summary, is cached. To the body
around it, the loop is then a single draw that sets the variables which the loop assigns.
"""

from mdpc import ir
from mdpc.codegen import abi, outcome_buffer, rewards
from mdpc.codegen.builder import INT, POINTER, REAL, Cell, Value
from mdpc.codegen.data import words_of
from mdpc.codegen.distributions import Weights
from mdpc.codegen.enumerating import Enumerating, transfer
from mdpc.codegen.expressions import Slot
from mdpc.codegen.function import Function, shared
from mdpc.ir.visit import assigned_in, is_drawing_loop, mentioned_in, reads_step

# A remembered summary is its key, the cells `abi.SUMS`, the number of its records, and those.
_COUNT, _RECORDS = len(abi.SUMS), len(abi.SUMS) + 1


class Memoising(Enumerating):
    def statement(self, node: ir.Statement) -> None:
        variables = self.code.context.layout.variables
        if not is_drawing_loop(node) or (variables and _variables_read(node) == variables.keys()):
            return super().statement(node)  # a loop that reads the whole state never repeats
        needed = self.liveness.before(node) | self.assigned.keys()
        inputs = sorted(needed & mentioned_in(node) & self.evaluate.names.keys())
        outputs = sorted(self.liveness.after(node) & assigned_in((node,)))
        slots = [slot for key in outputs for slot in self.slots[key]]
        width = 1 + sum(words_of(slot.type) for slot in slots)
        table = Cell(self.code.stack(1), POINTER)

        def weights() -> Weights:
            summary = self._summary(node, inputs, outputs, width)
            sums = [summary.load(cell, REAL) for cell in abi.SUMS]
            self.pay(sums[abi.REWARD] + sums[abi.REWARD_ROUNDING], sums[abi.REWARD_MAGNITUDE])
            self.end_with(sums[abi.ENDS] + sums[abi.ENDS_ROUNDING])
            rewards.note_payment(self.code, sums[abi.LARGEST_PAYMENT])
            table.set(summary.at(_RECORDS))
            count, cut = summary.load(_COUNT), sums[abi.CUT_PROBABILITY]
            return Weights(count, self.code.value(0), table.get(), stride=width, cut=cut)

        outcome = self.draw(node, weights)
        transfer(self.code, table.get().at(outcome * width + 1), slots, saving=False)
        for key in outputs:
            self.wrote(key)
        return None

    def _summary(
        self, loop: ir.Statement, inputs: list[str], outputs: list[str], width: int
    ) -> Value:
        """The address of the loop's summary, which is worked out if it is not remembered."""
        code, function = (
            self.code,
            self.code.sibling(f"{self.code.name}.{self.code.label()}", INT, POINTER),
        )
        inner = Enumerating(function, loop.span, self.coverage)
        inner.assigned, inner.domain_sites = self.assigned, self.domain_sites
        ours, theirs = [], []
        for name in sorted(mentioned_in(loop) & self.evaluate.names.keys()):
            held = self.evaluate.names[name]
            slots = self.slots[name] if isinstance(held, Slot) else [_stored(code, held)]
            if name in inputs:
                ours += slots
                theirs += inner.adopt(name, slots, loop.span)
            else:  # it is not live, but a statement that is never reached may read it
                inner.declare(name, slots[0].type, loop.span)
        context = self._state_read_by(loop)
        length = len(context) + sum(words_of(slot.type) for slot in ours)
        key = code.stack(length)
        key.store_all(0, *context)
        transfer(code, key.at(len(context)), ours, saving=True)
        transfer(function, function.parameters[0].at(len(context)), theirs, saving=False)
        inner.lower_part((loop,), outputs)

        place = _slot_of(code, key, length)
        with code.if_then(place.load().equals(0)):
            _compute(code, function, key, length, width, place)
        return place.load(0, POINTER).at(length)

    def _state_read_by(self, loop: ir.Statement) -> list[Value]:
        """The start of a cache key: an id of the loop, and what it reads of the step and state."""
        code, layout = self.code, self.code.context.layout
        unassigned = {
            key[:-1] for key in mentioned_in(loop) - self.assigned.keys() if key[-1] == "'"
        }
        masks = [0] * layout.words
        for name in (_variables_read(loop) | unassigned) & layout.slots.keys():
            for field in (layout.fields[slot] for slot in layout.slots[name]):
                masks[field.word] |= field.mask << field.shift
        step = [code.step] if reads_step(loop) else []
        words = [code.state_word(word) & mask for word, mask in enumerate(masks) if mask]
        cut = [code.io.load(abi.TAIL_CUT)] if rewards.tails_in((loop,)) else []
        return [code.table([0]).to(INT), *cut, *step, *words]


def _variables_read(loop: ir.Statement) -> set[str]:
    return {node.name for node in loop.walk() if isinstance(node, ir.Current)}


def _stored(code: Function, parameter: Value) -> Slot:
    type = {INT: ir.INT, REAL: ir.REAL}.get(parameter.kind, ir.BOOL)
    return Slot(code.cell(parameter).address, type)


@shared(POINTER, POINTER, INT)
def _slot_of(code: Function, key: Value, length: Value) -> None:
    """The slot for `key` in a direct-mapped cache. A different entry there is evicted."""
    place = code.buffer(abi.SUMMARY_SLOTS).at(
        outcome_buffer.hash_words(code, key, length) >> 64 - abi.SUMMARY_BITS
    )
    with code.if_then(place.load().differs(0)):
        held = place.load()
        place.store(
            0, outcome_buffer.words_equal(code, held.to(POINTER), key, length).select(held, 0)
        )
    code.ret(place)


def _compute(
    code: Function, loop: Function, key: Value, length: int, width: int, place: Value
) -> None:
    io, memory = code.io, code.buffer(abi.SUMMARIES)
    with code.if_then(io.load(abi.SUMMARY_WORDS_USED) > abi.SUMMARY_WORDS - length - _RECORDS):
        code.zero(code.buffer(abi.SUMMARY_SLOTS), 1 << abi.SUMMARY_BITS)
        io.store(abi.SUMMARY_WORDS_USED, 0)
    entry = memory.at(io.load(abi.SUMMARY_WORDS_USED))
    room = io.load(abi.RECORD_WORDS)
    summary, pools = entry.at(length), memory.at(room + abi.SUMMARY_WORDS)
    code.copy(entry, key, length)

    # The loop gets its own sums and buffers. Those of the body are restored afterwards.
    lent = dict.fromkeys(abi.SUMS, code.value(0))
    lent |= {
        abi.OUTCOMES: summary.at(_RECORDS),
        abi.POOLS: pools,
        abi.POOLS + 1: pools.at(room),
    }
    saved = {cell: io.load(cell) for cell in lent}
    for cell, word in lent.items():
        io.store(cell, word)
    count = code.call(INT, loop.name, io, key)
    summary.store_all(0, *map(io.load, abi.SUMS))
    for cell, word in saved.items():
        io.store(cell, word)

    count = outcome_buffer.merge(code, summary.at(_RECORDS), code.checked(count), width)
    summary.store(_COUNT, count)
    io.store(
        abi.SUMMARY_WORDS_USED,
        io.load(abi.SUMMARY_WORDS_USED) + count * width + (length + _RECORDS),
    )
    place.store(0, entry)
