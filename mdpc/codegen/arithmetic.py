"""Python's arithmetic on machine numbers. A check is left out where the operands' bounds allow."""

import math
import operator

from mdpc import ir, limits
from mdpc.codegen import abi
from mdpc.codegen.builder import BOOL, INT, REAL, Operand, Value
from mdpc.codegen.function import Function, Site, shared
from mdpc.diagnostics import Span
from mdpc.ir.types import INT_MAX, INT_MIN

_CHECKED = {"+": ("sadd", operator.add), "-": ("ssub", operator.sub), "*": ("smul", operator.mul)}
ROUNDINGS = {"floor": "llvm.floor.f64", "ceil": "llvm.ceil.f64", "round": "llvm.rint.f64"}


def _overflow(span: Span, symbol: str) -> Site:
    return Site(
        span,
        lambda left, right: f"integer overflow: {left} {symbol} {right} does not fit in 64 bits",
        "a real number, such as `2.0`, has a far wider range",
        (ir.INT, ir.INT),
    )


def _with_overflow(code: Function, name: str, left: Value, right: Value) -> tuple[Value, Value]:
    pair = code.call("{i64, i1}", f"llvm.{name}.with.overflow.i64", left, right)
    return code.emit(INT, f"extractvalue {pair}, 0"), code.emit(BOOL, f"extractvalue {pair}, 1")


def exact(code: Function, symbol: str, left: Value, right: Value, span: Span) -> Value:
    """Applies `+`, `-` or `*`, with a check for integer overflow."""
    name, operation = _CHECKED[symbol]
    if left.kind == REAL:
        return operation(left, right)
    corners = [operation(a, b) for a in (left.low, left.high) for b in (right.low, right.high)]
    if min(corners) >= INT_MIN and max(corners) <= INT_MAX:
        result = operation(left, right)
    else:
        result, overflowed = _with_overflow(code, name, left, right)
        code.require(~overflowed, _overflow(span, symbol), left, right)
    return result.within(min(corners), max(corners))


def is_finite(value: Value) -> Value:
    return abs(value) < math.inf


def cancelled(total: Value, magnitude: Value) -> Value:
    """0 where `total` is only the rounding error of terms of that summed magnitude."""
    is_noise = (abs(total) <= magnitude * limits.CANCELLATION) & (magnitude < math.inf)
    return is_noise.select(0.0, total)


def cancelled_by_branch(total: Value, terms: list[Value]) -> Value:
    """Like `cancelled`, but behind a branch that is rarely taken, and so is well predicted."""
    code, result = total.code, total.code.cell(total)
    # Two terms cancel only if they are about as large as each other.
    size, factor = (abs(terms[0]), 4) if len(terms) == 2 else (summed_magnitudes(terms), 1)
    with code.if_then(abs(total) <= size * (factor * limits.CANCELLATION), rarely=True):
        result.set(cancelled(total, summed_magnitudes(terms)))
    return result.get()


def summed_magnitudes(terms: list[Value]) -> Value:
    return sum(map(abs, terms[1:]), abs(terms[0]))


def accumulate(total: Value, rounding: Value, amount: Value) -> None:
    """Compensated summation by Knuth's two-sum: the reals at both addresses add up to the sum."""
    before = total.load(0, REAL)
    after = before + amount
    arrived = after - before
    total.store(0, after)
    rounding.store(0, rounding.load(0, REAL) + ((before - (after - arrived)) + (amount - arrived)))


class CompensatedSum:
    def __init__(self, code: Function) -> None:
        self._total, self._rounding = code.cell(0.0), code.cell(0.0)

    def add(self, amount: Value) -> None:
        accumulate(self._total.address, self._rounding.address, amount)

    def get(self) -> Value:
        return self._total.get() + self._rounding.get()


def rest(taken: Value) -> Value:
    """1 - `taken`, but 0 if that is negative or only a rounding error."""
    return greatest(cancelled(taken.code.value(1.0) - taken, abs(taken) + 1.0), 0.0)


def least(best: Value, *others: Operand) -> Value:
    for operand in others:
        other = best.code.value(operand, best.kind)
        low, high = min(best.low, other.low), min(best.high, other.high)
        best = (other < best).select(other, best).within(low, high)
    return best


def greatest(best: Value, *others: Operand) -> Value:
    for operand in others:
        other = best.code.value(operand, best.kind)
        low, high = max(best.low, other.low), max(best.high, other.high)
        best = (other > best).select(other, best).within(low, high)
    return best


def magnitude(code: Function, value: Value, span: Span) -> Value:
    if value.kind == REAL:
        return abs(value)
    return greatest(value, exact(code, "-", code.value(0), value, span))


def sign(code: Function, value: Value, span: Span) -> Value:
    code.require(value.equals(value), Site(span, "nan cannot be made an integer"))
    return ((value > 0).to(INT) - (value < 0).to(INT)).within(-1, 1)


def to_integer(code: Function, rounding: str, value: Value, span: Span) -> Value:
    if value.kind == INT:
        return value
    whole = code.call(REAL, ROUNDINGS[rounding], value)
    site = Site(span, lambda x: f"integer overflow: {x} is no 64-bit integer", types=(ir.REAL,))
    code.require((whole >= float(INT_MIN)) & (whole < -float(INT_MIN)), site, value)
    return whole.to(INT)


def divide(code: Function, symbol: str, left: Value, right: Value, span: Span) -> Value:
    """Applies `/`, `//` or `%` as Python does."""
    if right.low <= 0 <= right.high and not right.known:
        code.require(right.differs(0), Site(span, "division by zero"))
    if symbol == "/":
        return left / right
    if left.kind == INT and left.low >= 0 and right.low > 0:
        if symbol == "//":
            return (left // right).within(0, left.high)
        return (left % right).within(0, right.high - 1)
    if left.kind == REAL:
        return _divide_reals(code, symbol, left, right)
    wraps = left.equals(INT_MIN) & right.equals(-1)  # the processor traps on this one
    if symbol == "//":
        code.require(~wraps, _overflow(span, symbol), left, right)
    divisor = wraps.select(1, right)
    remainder = left.remainder(divisor)
    adjusted = remainder.differs(0) & ((remainder ^ divisor) < 0)
    if symbol == "//":
        return left / divisor - adjusted.to(INT)
    return adjusted.select(remainder + divisor, remainder)


def _divide_reals(code: Function, symbol: str, left: Value, right: Value) -> Value:
    remainder = left.remainder(right)
    adjusted = remainder.differs(0.0) & ((remainder < 0.0) ^ (right < 0.0))
    if symbol == "%":
        return adjusted.select(remainder + right, remainder)
    quotient = (left - remainder) / right - adjusted.to(REAL)
    whole = code.call(REAL, "llvm.floor.f64", quotient)
    return whole + (quotient - whole > 0.5).to(REAL)


def power(code: Function, base: Value, exponent: Value, span: Span) -> Value:
    if base.kind == REAL:
        if exponent.known == 2:
            return base * base
        site = Site(span, "division by zero: 0 is raised to a negative power")
        code.require(~(base.equals(0.0) & (exponent < 0.0)), site)
        return code.call(REAL, "pow", base, exponent)
    negative = Site(
        span,
        lambda base, exponent: f"the integer {base} is raised to the negative power {exponent}",
        "make the base a real number, as in `2.0 ** n`",
        (ir.INT, ir.INT),
    )
    code.require(exponent >= 0, negative, base, exponent)
    code.require(_integer_power(code, base, exponent), _overflow(span, "**"), base, exponent)
    return code.io.load(abi.DETAILS)


@shared(BOOL, INT, INT)
def _integer_power(code: Function, base: Value, exponent: Value) -> None:
    """Says whether the power fits, and leaves it in DETAILS."""
    result, square, left = code.cell(1), code.cell(base), code.cell(exponent)

    def times(a: Value, b: Value) -> Value:
        product, overflowed = _with_overflow(code, "smul", a, b)
        with code.if_then(overflowed):
            code.ret(False)
        return product

    with code.loop() as done:
        with code.if_then(left.get().to(BOOL)):
            result.set(times(result.get(), square.get()))
        left.set(left.get() >> 1)
        code.jump_if(left.get().equals(0), done)
        square.set(times(square.get(), square.get()))
    code.io.store(abi.DETAILS, result.get())
    code.ret(True)
