"""Reads and writes the packed state in generated code."""

import math

from mdpc import ir, limits
from mdpc.codegen import abi
from mdpc.codegen.arithmetic import greatest, least
from mdpc.codegen.builder import BOOL, INT, REAL, Value
from mdpc.codegen.containers import lower_bound
from mdpc.codegen.data import kind_of
from mdpc.codegen.function import Function


def value_at(code: Function, domain: ir.Domain, position: Value) -> Value:
    if isinstance(domain, ir.Interval):
        return position.reinterpreted(REAL)
    if domain.numbers is not None:
        numbers = code.table(domain.numbers, type(domain.numbers[0]))
        return numbers.load(position, kind_of(domain.type))
    if domain.type == ir.BOOL:
        return position.to(BOOL)
    if isinstance(domain.type, ir.Enum):
        return position.within(0, domain.size - 1)
    return (position + domain.low if domain.low else position).within(domain.low, domain.high)


def position_of(code: Function, domain: ir.Domain, value: Value) -> tuple[Value, Value]:
    """A value's position in a domain, and whether it is there at all."""
    if isinstance(domain, ir.Interval):
        return _position_in_interval(domain, value)
    if domain.numbers is None:
        position = value - domain.low if domain.low else value.to(INT)
        return position, position.below(domain.size)
    numbers = code.table(domain.numbers, type(domain.numbers[0]))
    if value.kind == INT:
        position = lower_bound(code, numbers, domain.size, value)
        return position, numbers.load(position).equals(value)
    # 0.1 + 0.2 is the domain's 0.3, but never so loosely that two of its numbers could be meant.
    gaps = [b - a for a, b in zip(domain.numbers, domain.numbers[1:], strict=False)]
    near = greatest(abs(value), min(gaps, default=1.0)) * limits.SUM_TOLERANCE
    tolerance = (near < (most := min(gaps, default=math.inf) / 4)).select(near, most)
    position = lower_bound(code, numbers, domain.size, value - tolerance)
    return position, abs(numbers.load(position, REAL) - value) <= tolerance


def _position_in_interval(domain: ir.Interval, value: Value) -> tuple[Value, Value]:
    """`x + (high - x)` may pass `high` by a rounding error, and is then `high`."""
    (low, high), slack = domain.ends, domain.tolerance
    is_there = (value > math.nextafter(low - slack, -math.inf)) & (
        value < math.nextafter(high + slack, math.inf)
    )
    kept = greatest(value, low) if low > -math.inf else value
    kept = least(kept, high) if high < math.inf else kept
    return (kept + 0.0).reinterpreted(INT), is_there


def is_surely_in(domain: ir.Domain, value: Value) -> bool:
    if domain.type not in (ir.INT, ir.REAL):
        return True
    in_range = domain.low <= value.low and value.high <= domain.high
    return domain.numbers is None and value.kind == INT and in_range


def current(code: Function, name: str) -> Value:
    return code.once(("variable", name), lambda: _unpack(code, code.context.layout.variables[name]))


def _unpack(code: Function, variable: ir.Variable) -> Value:
    layout = code.context.layout
    slots = layout.slots[variable.name]
    if variable.length is None:
        return value_at(code, variable.domain, _position_in_slot(code, slots.start))
    array = code.allocate(variable.type, variable.span)
    code.state_word(0)  # read now: a value first read inside the loop could not be used after it
    for i in code.each_index(variable.length):
        array.store(i, value_at(code, variable.domain, _position_in_slot(code, i + slots.start)))
    return array


def _position_in_slot(code: Function, slot: Value | int) -> Value:
    layout = code.context.layout
    if layout.valuations is not None:
        return code.table(layout.valuations).load(code.state_word(0) * len(layout.sizes) + slot)
    if isinstance(slot, int):
        field = layout.fields[slot]
        return code.state_word(field.word) >> field.shift & field.mask
    word, shift, mask = _field_of(code, slot)
    return code.io.load(word + abi.STATE) >> shift & mask


def _field_of(code: Function, slot: Value) -> list[Value]:
    fields = code.context.layout.fields
    table = code.once("fields", lambda: code.table([(f.word, f.shift, f.mask) for f in fields]))
    return [table.load(slot * 3 + column) for column in range(3)]


def set_slot(code: Function, state: Value, slot: Value | int, position: Value) -> None:
    """Writes one position into the packed state at `state`."""
    if isinstance(slot, int):
        field = code.context.layout.fields[slot]
        kept = state.load(field.word) & ~(field.mask << field.shift)
        state.store(field.word, kept | position << field.shift)
    else:
        word, shift, mask = _field_of(code, slot)
        state.store(word, state.load(word) & ((mask << shift) ^ -1) | position << shift)
