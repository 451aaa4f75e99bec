"""Each distribution as weights over consecutive integers. Both back ends read them."""

import math
from collections.abc import Callable, Sequence
from functools import reduce
from operator import and_
from typing import NamedTuple

from mdpc import ir, limits
from mdpc.codegen import abi, continuous, rewards
from mdpc.codegen.arithmetic import ROUNDINGS, CompensatedSum, greatest, least, rest
from mdpc.codegen.builder import BOOL, INT, POINTER, REAL, Cell, Operand, Value
from mdpc.codegen.expressions import Expressions, range_length
from mdpc.codegen.function import Function, Site, shared
from mdpc.codegen.tail_bounds import UNBOUNDED
from mdpc.diagnostics import Span, error
from mdpc.language.semantic.messages import exact_fractions, per_cent

_EDGES = {"round": -0.5, "floor": 0.0, "ceil": -1.0}  # where the reals that give 0 begin
_SHOWN = 8  # weights that a message lists


class Weights(NamedTuple):
    size: Value
    first: Value  # the outcome that the first weight belongs to
    table: Value | None  # None for a uniform distribution
    known: Sequence[float] | None = None  # the table, where it is constant
    stride: int = 1  # words from one weight to the next
    cut: Value | None = None  # a bound on the probability beyond the last outcome


def weigh(evaluate: Expressions, node: ir.Draw | ir.Chance) -> Weights:
    if isinstance(node, ir.Chance):
        return _chance(evaluate, node)
    if node.distribution in continuous.FAMILIES:
        return _rounded(evaluate.code, node, [evaluate(each) for each in node.arguments])
    if node.distribution == "categorical":
        (array,) = node.arguments
        if isinstance(array, ir.Literal) and (weights := constant(evaluate.code, array.value)):
            return weights
        row = evaluate.view(array)
        return checked(evaluate.code, row.address, row.length, wrong_sum(evaluate.code, node.span))
    return _FAMILIES[node.distribution](evaluate.code, node.span, *map(evaluate, node.arguments))


def _chance(evaluate: Expressions, node: ir.Chance) -> Weights:
    code, heads = evaluate.code, [arm.head for arm in node.arms]
    known = [head.value for head in heads if isinstance(head, ir.Literal)]
    is_constant = len(known) == len(heads) and node.otherwise is None
    if is_constant and (weights := constant(code, known)):
        return weights
    table, taken = code.buffer(abi.WEIGHTS), code.value(0.0)
    for i, head in enumerate(heads):
        table.store(i, probability := evaluate(head))
        taken += probability
    if node.otherwise is not None:
        table.store(len(heads), rest(taken))
    count = code.value(len(heads) + (node.otherwise is not None))
    return checked(code, table, count, wrong_sum(code, node.span))


def constant(code: Function, weights: Sequence[float]) -> Weights | None:
    """Validates constant weights at compile time. Gives None if they are not a distribution."""
    if not all(0 <= weight <= 1 for weight in weights):
        return None
    if abs((total := math.fsum(weights)) - 1) > limits.SUM_TOLERANCE:
        return None
    scaled = [weight / total for weight in weights]
    return Weights(code.value(len(scaled)), code.value(0), code.table(scaled, float), scaled)


def checked(code: Function, table: Value, count: Value, site: Operand) -> Weights:
    """Validates and normalises weights at run time. `site` comes from `wrong_sum`."""
    needs = code.context.needs
    needs.weights = max(needs.weights, min(count.high, limits.OUTCOMES))
    with code.if_then(_rescale(code, table, count), holds=False):
        code.fail(site)
    return Weights(count, code.value(0), code.buffer(abi.WEIGHTS))


def wrong_sum(code: Function, span: Span) -> int:
    types = ir.BOOL, ir.REAL, ir.INT, ir.Array(element=ir.REAL, length=_SHOWN)
    return code.site(Site(span, _describe, _suggest, types))


def _describe(is_sum: bool, number: float, count: int, weights: tuple[float, ...]) -> str:
    if not is_sum:
        return _not_a_probability(number)
    terms = [f"{weight:.12g}" for weight in weights[:count]] + ["..."] * (count > _SHOWN)
    return f"the probabilities sum to {number:.12g}, not 1: {' + '.join(terms) or 'there are none'}"


def _not_a_probability(number: float) -> str:
    return f"the probability {number:.12g} is not between 0 and 1"


def _suggest(is_sum: bool, number: float, count: int, weights: tuple[float, ...]) -> str | None:
    if not is_sum:
        return per_cent(number)
    return exact_fractions(list(weights[:count])) if count <= _SHOWN else None


@shared(BOOL, POINTER, INT)
def _rescale(code: Function, source: Value, count: Value) -> None:
    """Fills WEIGHTS with probabilities that sum to 1, or DETAILS with what is wrong."""

    def refuse(is_sum: bool, number: Value) -> None:
        code.io.store_all(abi.DETAILS, is_sum, number, count)
        code.copy(code.io.at(abi.DETAILS + 3), source, least(count, _SHOWN))
        code.ret(False)

    table, total = code.buffer(abi.WEIGHTS), CompensatedSum(code)
    with code.for_range(count) as i:
        weight = source.load(i, REAL)
        with code.if_then(_is_probability(weight), holds=False):
            refuse(False, weight)
        table.store(i, kept := greatest(weight, 0.0))
        total.add(kept)
    with code.if_then(abs(total.get() - 1.0) > limits.SUM_TOLERANCE):
        refuse(True, total.get())
    with code.if_then(total.get().differs(1.0)):
        _divide(code, table, count, total.get())
    code.ret(True)


def _is_probability(number: Value) -> Value:
    return (number >= -limits.SUM_TOLERANCE) & (number <= 1 + limits.SUM_TOLERANCE)


def _divide(code: Function, table: Value, count: Value, total: Value) -> None:
    with code.for_range(count) as i:
        table.store(i, table.load(i, REAL) / total)


def _probability(code: Function, number: Value, span: Span) -> Value:
    site = Site(span, _not_a_probability, per_cent, (ir.REAL,))
    code.require(_is_probability(number), site, number)
    return least(greatest(number, 0.0), 1.0)


def too_many_outcomes(span: Span) -> Site:
    message = f"this draw has more outcomes than the limit of {limits.OUTCOMES:,}"
    hint = "draw in coarser units, or spread the draw over several steps"
    return Site(span, message, hint, is_limit=True)


def _uniform(code: Function, span: Span, low: Value, high: Value) -> Weights:
    def describe(low: int, high: int) -> str:
        cause = "the array" if span.text.rstrip(") \t").endswith("]") else f"{low}..{high}"
        return f"`uniform` has nothing to draw from: {cause} is empty"

    code.require(low <= high, Site(span, describe, types=(ir.INT, ir.INT)), low, high)
    return Weights(range_length(code, low, high), low, None)


def _binomial(code: Function, span: Span, trials: Value, p: Value) -> Weights:
    site = Site(span, lambda n: f"`binomial` cannot have {n} trials", types=(ir.INT,))
    code.require(trials.below(2**53), site, trials)
    return _pmf(code, span, _binomial_pmf(code, trials.to(REAL), _probability(code, p, span)))


@shared(BOOL, REAL, REAL)
def _binomial_pmf(code: Function, n: Value, p: Value) -> None:
    odds = p / rest(p)
    mode = least(code.call(REAL, "llvm.floor.f64", (n + 1.0) * p), n)
    _tabulate(code, (1.0, n, p, 0.0), lambda k: (n - k) / (k + 1.0) * odds, 0.0, mode, n)


def _poisson(code: Function, span: Span, rate: Value) -> Weights:
    site = Site(span, lambda rate: f"`poisson` cannot have the rate {rate:g}", types=(ir.REAL,))
    code.require(rate >= 0.0, site, rate)
    code.require(rate < 2.0**52, too_many_outcomes(span))
    return _pmf(code, span, _poisson_pmf(code, rate))._replace(cut=rewards.tail_cut(code))


@shared(BOOL, REAL)
def _poisson_pmf(code: Function, rate: Value) -> None:
    mode = code.call(REAL, "llvm.floor.f64", rate)
    _tabulate(code, (2.0, rate, 0.0, 0.0), lambda k: rate / (k + 1.0), 0.0, mode, None)


def _geometric(code: Function, span: Span, p: Value) -> Weights:
    p = _probability(code, p, span)
    code.require(p > 0.0, Site(span, "`geometric` never succeeds with the probability 0"))
    return _pmf(code, span, _geometric_pmf(code, p))._replace(cut=rewards.tail_cut(code))


@shared(BOOL, REAL)
def _geometric_pmf(code: Function, p: Value) -> None:
    failure = rest(p)

    def following(weight: Value) -> Value:
        # For a small p, the rounding of 1 - p would be raised to a high power.
        return (p < 0.5).select(weight - weight * p, weight * failure)

    _tabulate(code, (3.0, p, 0.0, 0.0), lambda _: failure, 1.0, code.value(1.0), None, following)


def _negative_binomial(code: Function, span: Span, n: Value, p: Value) -> Weights:
    describe = "`negative_binomial` cannot wait for {:g} successes".format
    code.require(n >= 0.0, Site(span, describe, types=(ir.REAL,)), n)
    p = _probability(code, p, span)
    code.require(p > 0.0, Site(span, "`negative_binomial` never succeeds with the probability 0"))
    code.require(n / p < 2.0**52, too_many_outcomes(span))
    fits = _negative_binomial_pmf(code, n, p)
    return _pmf(code, span, fits)._replace(cut=rewards.tail_cut(code))


@shared(BOOL, REAL, REAL)
def _negative_binomial_pmf(code: Function, n: Value, p: Value) -> None:
    failure = rest(p)
    mode = code.call(REAL, "llvm.floor.f64", greatest(n - 1.0, 0.0) * failure / p)
    _tabulate(code, (4.0, n, p, 0.0), lambda k: (k + n) / (k + 1.0) * failure, 0.0, mode, None)


def _hypergeometric(code: Function, span: Span, good: Value, bad: Value, drawn: Value) -> Weights:
    describe = "`hypergeometric` cannot draw {2} from {0} good and {1} bad".format
    is_valid = good.below(2**52) & bad.below(2**52) & drawn.below(good + bad + 1)
    code.require(is_valid, Site(span, describe, types=(ir.INT,) * 3), good, bad, drawn)
    return _pmf(code, span, _hypergeometric_pmf(code, *(n.to(REAL) for n in (good, bad, drawn))))


@shared(BOOL, REAL, REAL, REAL)
def _hypergeometric_pmf(code: Function, good: Value, bad: Value, drawn: Value) -> None:
    def ratio(k: Value) -> Value:
        return (good - k) * (drawn - k) / ((k + 1.0) * (bad - drawn + k + 1.0))

    lowest, highest = greatest(drawn - bad, 0.0), least(good, drawn)
    mode = code.call(REAL, "llvm.floor.f64", (drawn + 1.0) * (good + 1.0) / (good + bad + 2.0))
    mode = least(greatest(mode, lowest), highest)
    _tabulate(code, (5.0, good, bad, drawn), ratio, lowest, mode, highest)


def _rounded(code: Function, node: ir.Draw, parameters: list[Value]) -> Weights:
    name, rounding = node.distribution, node.rounding
    if not rounding:
        hint = "`round`, `floor` or `ceil` around the distribution makes its outcomes integers"
        raise error("the outcomes of a real draw cannot be listed", node.span, hint)
    continuous.check(code, name, parameters, node.span)
    if (symbol := f"{rounding}.{name}") not in code.module.functions:
        _rounded_pmf(code.sibling(symbol, BOOL, *[REAL] * len(parameters)), name, rounding)
    weights = _pmf(code, node.span, code.call(BOOL, symbol, code.io, *parameters))
    return weights._replace(cut=rewards.tail_cut(code)) if name in UNBOUNDED else weights


def _rounded_pmf(code: Function, name: str, rounding: str) -> None:
    """Fills PMF with differences of the nearer tail. Each end takes the tail beyond it."""
    family, parameters = continuous.FAMILIES[name], code.parameters
    number = _ROUNDED + len(_EDGES) * [*continuous.FAMILIES].index(name) + [*_EDGES].index(rounding)
    padded: tuple[Operand, ...] = (float(number), *parameters, 0.0, 0.0)
    key = _return_if_cached(code, padded[:4])
    median = continuous.quantile(code, name, 0.5, parameters)
    middle, table = code.call(REAL, ROUNDINGS[rounding], median), code.buffer(abi.PMF)
    cut = rewards.tail_cut(code) if name in UNBOUNDED else code.value(rewards.UNDERFLOW)
    low_cut, cut = (cut * 0.5,) * 2 if name == "normal" else (code.value(rewards.UNDERFLOW), cut)
    is_spread = ~family.is_certain(*parameters) if family.is_certain else code.value(True)

    def below(k: Value) -> Value:
        return is_spread.select(family.below(code, k + _EDGES[rounding], *parameters), 0.0)

    def above(k: Value) -> Value:
        return is_spread.select(family.above(code, k + (_EDGES[rounding] + 1), *parameters), 0.0)

    first, last = code.cell(middle), code.cell(middle)
    for end, tail, smallest, step in ((first, below, low_cut, -1.0), (last, above, cut, 1.0)):
        with code.loop() as done:
            fits = (last.get() - first.get() < limits.OUTCOMES) & (abs(middle) < 2.0**51)
            with code.if_then(fits, holds=False):
                code.ret(False)
            code.jump_if(tail(end.get()) < smallest, done)
            end.add(step)
    left = code.cell(1.0)
    for end, tail, step in ((first, below, 1.0), (last, above, -1.0)):
        k, beyond = code.cell(end.get()), code.cell(0.0)
        with code.loop() as done:
            code.jump_if(k.get().equals(middle), done)
            so_far = greatest(tail(k.get() + step), beyond.get())
            table.store((k.get() - first.get()).to(INT), so_far - beyond.get())
            beyond.set(so_far)
            k.add(step)
        left.set(left.get() - beyond.get())
    table.store((middle - first.get()).to(INT), greatest(left.get(), 0.0))
    code.io.store(abi.PMF_FIRST, first.get().to(INT))
    code.io.store(abi.PMF_COUNT, (last.get() - first.get()).to(INT) + 1)
    code.io.store_all(abi.PMF_KEY, *key)
    code.ret(True)


_FAMILIES: dict[str, Callable[..., Weights]] = {
    "uniform": _uniform,
    "binomial": _binomial,
    "poisson": _poisson,
    "geometric": _geometric,
    "negative_binomial": _negative_binomial,
    "hypergeometric": _hypergeometric,
}
_ROUNDED = len(_FAMILIES) + 1  # in PMF_KEY, the number of the first rounded real distribution


def _pmf(code: Function, span: Span, fits: Value) -> Weights:
    code.require(fits, too_many_outcomes(span))
    count, first = code.io.load(abi.PMF_COUNT), code.io.load(abi.PMF_FIRST)
    return Weights(count, first, code.buffer(abi.PMF))


def _return_if_cached(code: Function, family: tuple[Operand, ...]) -> tuple[Operand, ...]:
    """Returns from the function if PMF holds this family and parameters. Gives the whole key."""
    key = (*family, rewards.tail_cut(code))
    held = [code.io.load(abi.PMF_KEY + i, REAL).equals(x) for i, x in enumerate(key)]
    with code.if_then(reduce(and_, held)):
        code.ret(True)
    code.io.store(abi.PMF_KEY, 0.0)
    return key


def _tabulate(
    code: Function,
    key: tuple[Operand, ...],
    ratio: Callable[[Value], Value],
    lowest: Operand,
    mode: Value,
    highest: Value | None,
    following: Callable[[Value], Value] | None = None,
) -> None:
    """Fills PMF from `ratio(k)`, the weight of k + 1 over that of k, unless it holds `key`."""
    key, cut = _return_if_cached(code, key), rewards.tail_cut(code)

    outcome, weight = code.cell(mode), code.cell(1.0)
    with code.loop() as done:
        lower = weight.get() / ratio(outcome.get() - 1.0)
        code.jump_if((outcome.get() <= lowest) | (lower < rewards.UNDERFLOW), done)
        with code.if_then(mode - outcome.get() > limits.OUTCOMES):
            code.ret(False)
        outcome.add(-1.0)
        weight.set(lower)
    code.io.store(abi.PMF_FIRST, outcome.get().to(INT))

    table, count, total = code.buffer(abi.PMF), code.cell(0), CompensatedSum(code)
    smallest = cut / 1e4 if highest is None else rewards.UNDERFLOW
    with code.loop() as done:
        with code.if_then(count.get().equals(limits.OUTCOMES)):
            code.ret(False)
        table.store(count.get(), weight.get())
        count.add(1)
        total.add(weight.get())
        if highest is not None:
            code.jump_if(outcome.get() >= highest, done)
        weight.set(following(weight.get()) if following else weight.get() * ratio(outcome.get()))
        code.jump_if((outcome.get() >= mode) & (weight.get() < smallest), done)
        outcome.add(1.0)

    if highest is None:
        beyond = weight.get() / (code.value(1.0) - ratio(outcome.get() + 1.0))
        _fold_tail(code, table, count, beyond, total.get() * cut)
    _divide(code, table, count.get(), total.get())
    code.io.store(abi.PMF_COUNT, count.get())
    code.io.store_all(abi.PMF_KEY, *key)
    code.ret(True)


def _fold_tail(code: Function, table: Value, count: Cell, beyond: Value, small: Value) -> None:
    """Adds `beyond` to the last weight, and that to the one before for as long as it is `small`."""
    tail = code.cell(beyond)
    with code.loop() as done:
        last = count.get() - 1
        tail.add(table.load(last, REAL))
        table.store(last, tail.get())
        code.jump_if(tail.get() >= small, done)
        count.set(last)
