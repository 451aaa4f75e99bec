"""The expected reward of a transition: its summation, and the tails of unbounded draws.

Enumeration truncates a tail at `limits.NEGLIGIBLE_TAIL` of the probability. That is enough for the
transition probabilities, but not for a reward that grows nearly as fast as the probability falls.
The reward that is lost is estimated as the probability that was cut times the largest payment. If
that is not negligible, the body is enumerated again for its reward alone, with the cut squared.
A payment that only begins beyond the cut is not seen, so `tail_bounds` estimates it from the text.
"""

from collections.abc import Callable

from mdpc import ir, limits
from mdpc.codegen import abi
from mdpc.codegen.arithmetic import accumulate, cancelled, greatest, is_finite
from mdpc.codegen.builder import BOOL, REAL, Value
from mdpc.codegen.function import Function, Site, shared
from mdpc.codegen.tail_bounds import UNBOUNDED, TailPayment, tail_payment
from mdpc.diagnostics import Span
from mdpc.ir.visit import has_draw, statements_in

UNDERFLOW = 1e-300  # no smaller probability is followed
# The share of the expected absolute payment that a tail may lose. The usual cut meets it wherever
# no payment is 500 times the mean, so ordinary models are enumerated once.
_RELATIVE_LOSS = 2.0**-44
_COARSER = 1000.0  # payments have levelled off if a cut this much larger sees the same largest one


def tails_in(body: ir.Body) -> list[ir.Statement]:
    """The statements that have a tail."""
    return [
        node
        for node in statements_in(body)
        if (isinstance(node, ir.Draw) and node.distribution in UNBOUNDED)
        or (isinstance(node, ir.While) and has_draw(node.body))
    ]


def is_refining(code: Function) -> Value:
    """Whether this pass is for the reward alone."""
    return code.once("refining", lambda: code.io.load(abi.TAIL_CUT).differs(0))


def tail_cut(code: Function) -> Value:
    """The probability at which this pass truncates a tail."""
    return is_refining(code).select(code.io.load(abi.TAIL_CUT, REAL), limits.NEGLIGIBLE_TAIL)


def note_cut(code: Function, probability: Value) -> None:
    code.io.store(abi.CUT_PROBABILITY, code.io.load(abi.CUT_PROBABILITY, REAL) + probability)


def note_payment(code: Function, magnitude: Value) -> None:
    code.io.store(abi.LARGEST_PAYMENT, greatest(code.io.load(abi.LARGEST_PAYMENT, REAL), magnitude))


def unseen_payment(spec: ir.Spec, action: ir.Action) -> TailPayment:
    """The most that the action could pay beyond the first cut, as far out as that could matter."""
    if not tails_in(action.body + spec.after):
        return TailPayment(0.0, False)
    second_cut, farthest = limits.NEGLIGIBLE_TAIL**2, tail_payment(spec, action, UNDERFLOW)
    if farthest.largest * second_cut > limits.SUM_TOLERANCE:
        return farthest
    return tail_payment(spec, action, second_cut)


def follow_tails(code: Function, action: ir.Action, enumerate_paths: Callable[[], Value]) -> None:
    """After a first pass over the action, corrects REWARD. OUTCOMES and ENDS stay as they are."""
    body = action.body + code.context.spec.after
    if not any(isinstance(node, ir.Pay) for node in statements_in(body)):
        return
    io, site = code.io, _divergence(tails_in(body))
    unseen = unseen_payment(code.context.spec, action)

    def again(at: Value) -> Value:
        clear(code)
        io.store(abi.TAIL_CUT, at)
        succeeded = enumerate_paths().differs(abi.FAULT)
        io.store(abi.TAIL_CUT, 0)
        with code.if_then(~succeeded & io.load(abi.SITE).equals(abi.NO_ROOM)):
            code.ret(abi.FAULT)
        return succeeded

    latest = code.cell(limits.NEGLIGIBLE_TAIL)
    with code.loop() as done:
        has_converged = _has_converged(code)
        may_pay_beyond = _may_pay_beyond_cut(code, unseen.largest)
        code.jump_if(has_converged & ~may_pay_beyond, done)
        code.require(latest.get() > UNDERFLOW, site)
        before, largest = [io.load(cell) for cell in abi.SUMS], io.load(abi.LARGEST_PAYMENT)
        previous = latest.get()
        latest.set(greatest(previous * previous, UNDERFLOW))
        with code.if_then(again(latest.get()), holds=False):
            # The body cannot go so far, as in `min(2 ** n, cap)`, which overflows. The last
            # estimate stands if it had converged, or if the payments had levelled off before its
            # cut; but not if a case that pays too much may just have begun. The NaN of inf / inf,
            # as in a logistic function, is no sign of that.
            if unseen.has_cases:
                faulty = io.load(abi.DETAILS, REAL)
                code.require(~may_pay_beyond | ~faulty.equals(faulty), site)
            code.refuel()
            with code.if_then(has_converged, holds=False):
                succeeded = again(previous * _COARSER)
                code.require(succeeded & io.load(abi.LARGEST_PAYMENT).equals(largest), site)
            io.store_all(abi.SUMS.start, *before)
            code.jump(done)
        for cell in (abi.ENDS, abi.ENDS_ROUNDING):
            io.store(cell, before[cell])


def _cut_largest_and_mean(code: Function) -> list[Value]:
    cells = abi.CUT_PROBABILITY, abi.LARGEST_PAYMENT, abi.REWARD_MAGNITUDE
    return [code.io.load(cell, REAL) for cell in cells]


def _has_converged(code: Function) -> Value:
    probability, largest, mean = _cut_largest_and_mean(code)
    return ~(probability * largest > mean * _RELATIVE_LOSS)


def _may_pay_beyond_cut(code: Function, unseen: float) -> Value:
    """Whether a payment that begins beyond the cut could matter: `if n > 60 { reward 1e20 }`."""
    probability, largest, mean = _cut_largest_and_mean(code)
    return (
        probability * (code.value(float(unseen)) - largest)
        > greatest(mean, 1.0) * limits.SUM_TOLERANCE
    )


def _divergence(tails: list[ir.Statement]) -> Site:
    names = (node.distribution if isinstance(node, ir.Draw) else "while" for node in tails)
    listed = " or ".join(f"`{name}`" for name in dict.fromkeys(names))
    message = f"what the tail of {listed} pays does not settle, so its expectation may be infinite"
    hint = "cap the amount with `min`; if an integer power overflows, write a real base, as `2.0`"
    return Site(tails[0].span, message, hint)


def finite(code: Function, amount: Value, span: Span) -> Value:
    word = code.context.spec.objective.payment

    def describe(amount: float) -> str:
        return f"the {word} is {'not a number (NaN)' if amount != amount else amount}"

    hint = "look for the logarithm of 0, the root of a negative number, or a huge power"
    code.require(is_finite(amount), Site(span, describe, hint, (ir.REAL,)), amount)
    return amount


def clear(code: Function) -> None:
    for cell in abi.SUMS:
        code.io.store(cell, 0.0)


@shared(BOOL, REAL, REAL)
def add(code: Function, amount: Value, magnitude: Value) -> None:
    accumulate(code.io.at(abi.REWARD), code.io.at(abi.REWARD_ROUNDING), amount)
    code.io.store(abi.REWARD_MAGNITUDE, code.io.load(abi.REWARD_MAGNITUDE, REAL) + magnitude)
    code.ret(True)


def finalise(code: Function) -> None:
    total = finite(code, code.io.load(abi.REWARD, REAL), code.context.spec.span)
    total += code.io.load(abi.REWARD_ROUNDING, REAL)
    code.io.store(abi.REWARD, cancelled(total, code.io.load(abi.REWARD_MAGNITUDE, REAL)))
