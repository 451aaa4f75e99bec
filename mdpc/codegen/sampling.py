"""The back end that follows one path."""

from collections.abc import Callable
from itertools import accumulate

from mdpc import ir
from mdpc.codegen import abi, continuous
from mdpc.codegen.arithmetic import to_integer
from mdpc.codegen.builder import INT, POINTER, REAL, Operand, Value
from mdpc.codegen.containers import lower_bound
from mdpc.codegen.distributions import Weights
from mdpc.codegen.function import Function, shared
from mdpc.codegen.statements import Lowering

_MAX_LINEAR_SEARCH = 32


class Sampling(Lowering):
    """The generated function returns 1 after `terminate`, or a policy's action, or else 0."""

    def draw(self, node: ir.Statement | None, weights: Callable[[], Weights]) -> Value:
        return sample(self.code, weights())

    def _draw(self, node: ir.Draw) -> None:
        if node.distribution not in continuous.FAMILIES:
            return super()._draw(node)
        code, parameters = self.code, [self.evaluate(each) for each in node.arguments]
        continuous.check(code, node.distribution, parameters, node.span)
        value = continuous.quantile(code, node.distribution, open_uniform(code), parameters)
        if node.rounding:
            value = to_integer(code, node.rounding, value, node.span)
        return self._set_local(node.target, value)

    def arrive(self, state: Value) -> None:
        self.code.copy(self.code.io.at(abi.STATE), state, self.code.context.layout.words)
        self._end(0)

    def choose(self, action: Value) -> None:
        self.code.ret(action)

    def terminate(self) -> None:
        self._end(1)

    def _end(self, result: int) -> None:
        """There is only one path, so its payments are the whole reward."""
        self.code.io.store(abi.REWARD, self._pending.get())
        self.code.io.store(abi.REWARD_MAGNITUDE, self._pending_magnitude.get())
        self.code.ret(result)


def sample(code: Function, weights: Weights) -> Value:
    if weights.table is None:
        return random_below(code, weights.size) + weights.first
    if weights.known and len(weights.known) > _MAX_LINEAR_SEARCH:
        totals = list(accumulate(weights.known))
        # The point is never 0, so no weight of 0 is drawn.
        point = (code.value(1.0) - uniform(code)) * totals[-1]
        return lower_bound(code, code.table(totals, float), len(totals), point)
    return _scan(code, weights.table, weights.size) + weights.first


@shared(INT, POINTER, INT)
def _scan(code: Function, table: Value, count: Value) -> None:
    with code.if_then(count.equals(1)):
        code.ret(0)
    with code.loop():  # rounding may leave a sliver past the last weight: draw again
        left = code.cell(uniform(code))
        with code.for_range(count) as i:
            left.set(left.get() - table.load(i, REAL))
            with code.if_then(left.get() < 0.0):
                code.ret(i)


def _random_bits(code: Function) -> Value:
    """SplitMix64."""
    bits = code.io.load(abi.RANDOM) + 0x9E3779B97F4A7C15
    code.io.store(abi.RANDOM, bits)
    bits = (bits ^ bits >> 30) * 0xBF58476D1CE4E5B9
    bits = (bits ^ bits >> 27) * 0x94D049BB133111EB
    return bits ^ bits >> 31


def uniform(code: Function) -> Value:
    return (_random_bits(code) >> 11).to(REAL) * 2.0**-53


def open_uniform(code: Function) -> Value:
    """Never 0 or 1, where a quantile may be infinite."""
    return ((_random_bits(code) >> 12).to(REAL) + 0.5) * 2.0**-52


def random_below(code: Function, count: Operand) -> Value:
    bits, scale = (
        code.emit("i128", f"zext {x} to i128") for x in (_random_bits(code), code.value(count))
    )
    return code.emit(INT, f"trunc {bits * scale >> 64} to i64")
