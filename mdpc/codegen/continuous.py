"""The real distributions, each by its quantile function and the probabilities of its two tails.

A draw is the quantile of a uniform number, so every draw uses exactly one random number.
"""

import ctypes
import math
from collections.abc import Callable, Sequence
from functools import cache, reduce
from operator import and_
from typing import NamedTuple

from llvmlite import binding

from mdpc import ir
from mdpc.codegen.arithmetic import greatest, is_finite, least
from mdpc.codegen.builder import REAL, Operand, Value
from mdpc.codegen.function import Function, Site, shared
from mdpc.diagnostics import Span

Formula = Callable[..., Value]  # of the code, a number and the parameters


class Family(NamedTuple):
    requirement: str
    is_valid: Callable[..., Value]
    quantile: Formula
    below: Formula
    above: Formula  # not 1 - below, which loses a small tail to rounding
    is_certain: Callable[..., Value] | None = None  # whether the parameters leave one outcome


def check(code: Function, name: str, parameters: Sequence[Value], span: Span) -> None:
    family, written = FAMILIES[name], name.removeprefix("real_")

    def describe(*values: float) -> str:
        listed = ", ".join(f"{value:.12g}" for value in values)
        return f"`{written}` cannot have the parameters {listed}"

    site = Site(span, describe, family.requirement, (ir.REAL,) * len(parameters))
    is_valid = reduce(and_, map(is_finite, parameters), family.is_valid(*parameters))
    code.require(is_valid, site, *parameters)


def quantile(code: Function, name: str, at: Operand, parameters: Sequence[Value]) -> Value:
    return FAMILIES[name].quantile(code, code.value(at), *parameters)


def _c(name: str, *operands: Value) -> Value:
    return operands[0].code.call(REAL, name, *operands)


def _scipy(name: str, *operands: Value) -> Value:
    # The last argument is one that Cython adds to each function.
    return operands[0].code.call(REAL, _linked(name), *operands, 0)


@cache
def _linked(name: str) -> str:
    """Makes a function of `scipy.special` known to LLVM, and gives its symbol."""
    from scipy import LowLevelCallable
    from scipy.special import cython_special

    exported = cython_special.__pyx_capi__
    overloads = (key for key in exported if key.removeprefix("__pyx_fuse_").lstrip("01") == name)
    functions = (LowLevelCallable.from_cython(cython_special, key) for key in overloads)
    function = next(each for each in functions if each.signature.startswith("double (double"))
    prototype = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)
    pointer_in = prototype(("PyCapsule_GetPointer", ctypes.pythonapi))
    binding.add_symbol(f"scipy.{name}", pointer_in(function.function, function.signature.encode()))
    return f"scipy.{name}"


def _normal_above(z: Value) -> Value:
    return _c("erfc", z * math.sqrt(0.5)) * 0.5


@shared(REAL, REAL)
def _normal_quantile(code: Function, p: Value) -> None:
    """Abramowitz and Stegun's 26.2.23, refined by Halley's method. SciPy is slow to import."""
    tail = least(p, code.value(1.0) - p)
    t = _c("llvm.sqrt.f64", _c("log", tail) * -2.0)
    numerator = (t * 0.010328 + 0.802853) * t + 2.515517
    z = t - numerator / (((t * 0.001308 + 0.189269) * t + 1.432788) * t + 1.0)
    for _ in range(2):
        step = (_normal_above(z) - tail) * math.sqrt(2 * math.pi) * _c("exp", z * z * 0.5)
        z += step / (code.value(1.0) - z * step * 0.5)
    z = tail.equals(0.0).select(math.inf, tail.equals(0.5).select(0.0, z))
    code.ret((p < 0.5).select(z * -1.0, z))


def _positive_part(x: Value) -> Value:
    return greatest(x, 0.0)


def _clipped(x: Value) -> Value:
    return least(_positive_part(x), 1.0)


def _complement(x: Value) -> Value:
    return x.code.value(1.0) - x


def _hazard_at(p: Value) -> Value:
    """The cumulative hazard at which the distribution function is `p`."""
    return _c("log1p", p * -1.0) * -1.0


def _cdf_at_hazard(hazard: Value) -> Value:
    return _c("expm1", hazard * -1.0) * -1.0


def _weibull_hazard(x: Value, shape: Value, scale: Value) -> Value:
    return _c("pow", _positive_part(x) / scale, shape)


def _triangular_quantile(_: Function, p: Value, low: Value, mode: Value, high: Value) -> Value:
    width = high - low
    rising = low + _c("llvm.sqrt.f64", p * width * (mode - low))
    falling = high - _c("llvm.sqrt.f64", _complement(p) * width * (high - mode))
    return least(greatest((p * width < mode - low).select(rising, falling), low), high)


def _triangular_below(_: Function, x: Value, low: Value, mode: Value, high: Value) -> Value:
    rising = (x - low) * (x - low) / ((high - low) * (mode - low))
    falling = _complement((high - x) * (high - x) / ((high - low) * (high - mode)))
    return (x <= low).select(0.0, (x >= high).select(1.0, (x < mode).select(rising, falling)))


def _are_positive(*parameters: Value) -> Value:
    return reduce(and_, (each > 0.0 for each in parameters))


FAMILIES = {
    "real_uniform": Family(
        "the lower end comes first, and the distance between the two is finite",
        lambda low, high: (low <= high) & is_finite(high - low),
        lambda _, p, low, high: least(low + p * (high - low), high),
        lambda _, x, low, high: _clipped((x - low) / (high - low)),
        lambda _, x, low, high: _clipped((high - x) / (high - low)),
        lambda low, high: low.equals(high),
    ),
    "normal": Family(
        "in `normal(mean, sd)` both are finite, and `sd` is not negative",
        lambda mean, sd: sd >= 0.0,
        lambda code, p, mean, sd: mean + sd * _normal_quantile(code, p),
        lambda _, x, mean, sd: _normal_above((mean - x) / sd),
        lambda _, x, mean, sd: _normal_above((x - mean) / sd),
        lambda mean, sd: sd.equals(0.0),
    ),
    "lognormal": Family(
        "in `lognormal(mu, sigma)` both are finite, and `sigma` is not negative",
        lambda mu, sigma: sigma >= 0.0,
        lambda code, p, mu, sigma: _c("exp", mu + sigma * _normal_quantile(code, p)),
        lambda _, x, mu, sigma: _normal_above((mu - _c("log", _positive_part(x))) / sigma),
        lambda _, x, mu, sigma: _normal_above((_c("log", _positive_part(x)) - mu) / sigma),
        lambda mu, sigma: sigma.equals(0.0),
    ),
    "exponential": Family(
        "in `exponential(rate)` the rate is finite and above 0",
        _are_positive,
        lambda _, p, rate: _hazard_at(p) / rate,
        lambda _, x, rate: _cdf_at_hazard(_positive_part(x) * rate),
        lambda _, x, rate: _c("exp", _positive_part(x) * rate * -1.0),
    ),
    "gamma": Family(
        "in `gamma(shape, scale)` both are finite and above 0",
        _are_positive,
        lambda _, p, shape, scale: _scipy("gammaincinv", shape, p) * scale,
        lambda _, x, shape, scale: _scipy("gammainc", shape, _positive_part(x) / scale),
        lambda _, x, shape, scale: _scipy("gammaincc", shape, _positive_part(x) / scale),
    ),
    "beta": Family(
        "in `beta(a, b)` both are finite and above 0",
        _are_positive,
        lambda _, p, a, b: _scipy("betaincinv", a, b, p),
        lambda _, x, a, b: _scipy("betainc", a, b, _clipped(x)),
        lambda _, x, a, b: _scipy("betainc", b, a, _clipped(_complement(x))),
    ),
    "weibull": Family(
        "in `weibull(shape, scale)` both are finite and above 0",
        _are_positive,
        lambda code, p, shape, scale: _c("pow", _hazard_at(p), code.value(1.0) / shape) * scale,
        lambda _, x, shape, scale: _cdf_at_hazard(_weibull_hazard(x, shape, scale)),
        lambda _, x, shape, scale: _c("exp", _weibull_hazard(x, shape, scale) * -1.0),
    ),
    "triangular": Family(
        "in `triangular(low, mode, high)` all are finite, and in that order",
        lambda low, mode, high: (low <= mode) & (mode <= high),
        _triangular_quantile,
        _triangular_below,
        lambda code, x, *corners: _triangular_below(code, *(v * -1.0 for v in (x, *corners[::-1]))),
        lambda low, mode, high: low.equals(high),
    ),
}
