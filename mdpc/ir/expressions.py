"""Typed expressions. Names are resolved, constants folded, and each `def` inlined.

Nothing converts silently: operands have the same type unless a node says otherwise, and the
checker inserts `Convert`. Integer arithmetic faults on overflow; real arithmetic may give an
infinity or NaN, which is a fault only where it becomes a reward, a probability or an integer.
"""

import typing
from typing import Any

from mdpc.ir.base import Node, Place
from mdpc.ir.types import Type


class Expr(Node):
    type: Type
    span: Place


class Literal(Expr):
    value: Any


class Current(Expr):
    """A state variable, `x`."""

    name: str


class Next(Expr):
    """The next state so far, `x'`."""

    name: str


class Local(Expr):
    """A local, a parameter or a loop's variable. Within one name's scope, it is not bound again."""

    name: str


class Step(Expr):
    pass


class Let(Expr):
    """Binds an argument of a `def`."""

    name: str
    value: Expr
    body: Expr


class Convert(Expr):
    """Widens bool to int to real, element by element in an array or map of known length."""

    operand: Expr


class Sum(Expr):
    """Adds or subtracts each term in turn, starting from 0.

    A real result of at most `limits.CANCELLATION` times the (finite) sum of the terms' magnitudes
    is 0: that is how `1 - 0.7 - 0.3` comes out as it does on paper.
    """

    terms: tuple[Expr, ...]
    subtracted: tuple[bool, ...]


class Binary(Expr):
    """`/` takes reals; `/`, `//` and `%` fault on 0; an integer `**` faults on a negative exponent.

    A real `**` is C's `pow`, but 0 to a negative power faults. `join` is `+` on arrays of known
    lengths, which may differ.
    """

    operator: typing.Literal["*", "/", "//", "%", "**", "join"]
    left: Expr
    right: Expr


class Compare(Expr):
    """Numbers take any operator. Other scalars and arrays, of any lengths, take `==` and `!=`."""

    operator: typing.Literal["==", "!=", "<", "<=", ">", ">="]
    left: Expr
    right: Expr


class Contains(Expr):
    """Whether `item` is an element of an array, a key of a map or a character of a string."""

    item: Expr
    container: Expr


class Not(Expr):
    operand: Expr


class Logic(Expr):
    operator: typing.Literal["and", "or"]
    operands: tuple[Expr, ...]


class Conditional(Expr):
    condition: Expr
    then: Expr
    otherwise: Expr


class Call(Expr):
    """`min` and `max` take two or more numbers; `clamp(x, lo, hi)` is `min(max(x, lo), hi)`.

    `floor`, `ceil` and `round` turn a real into an integer. `sqrt` and those after it are C's.
    `sign` gives an integer. `zip` makes a map of an array of keys and one of values.
    `bisect(ascending, x)`, for passes, is the first index that holds at least x, or else the last.
    `len` takes an array, map or string; `keys` and `values` give a map's columns as arrays.
    """

    function: typing.Literal[
        "min", "max", "abs", "clamp", "floor", "ceil", "round", "sign", "len", "keys", "values",
        "zip", "sqrt", "exp", "log", "sin", "cos", "tan", "asin", "acos", "atan", "atan2", "tanh",
        "erf", "lgamma", "bisect",
    ]  # fmt: skip
    arguments: tuple[Expr, ...]


RealDistribution = typing.Literal[
    "real_uniform", "normal", "lognormal", "exponential", "gamma", "beta", "weibull", "triangular"
]
REAL_DISTRIBUTIONS: tuple[str, ...] = typing.get_args(RealDistribution)


class Quantile(Expr):
    """The value below which a distribution has the probability `at`. Wrong parameters fault."""

    distribution: RealDistribution
    arguments: tuple[Expr, ...]
    at: Expr


class Cumulative(Expr):
    """The probability of a value below `at`, or NaN if that is. Wrong parameters fault."""

    distribution: RealDistribution
    arguments: tuple[Expr, ...]
    at: Expr


class Index(Expr):
    """Reads an array, string or map. A key that is missing, or there twice, faults."""

    container: Expr
    key: Expr


class MakeArray(Expr):
    elements: tuple[Expr, ...]


class MakeMap(Expr):
    keys: tuple[Expr, ...]
    values: tuple[Expr, ...]


class Range(Node):
    """The integers `low..high`, both included; for a real parameter, the reals between them."""

    low: Expr
    high: Expr


class Reduce(Expr):
    """A generator over a range or an array's elements, with `name` bound to each in turn.

    `any` and `all` stop early; `min` and `max` of nothing fault; a real `sum` cancels like `Sum`.
    `array` collects the items: it has no condition, and its type has their number.
    """

    function: typing.Literal["sum", "prod", "any", "all", "min", "max", "array"]
    name: str
    over: Range | Expr
    condition: Expr | None
    item: Expr


class MakeAction(Expr):
    """An action in a policy. Arguments outside the parameters' widest domains fault."""

    name: str
    arguments: tuple[Expr, ...]
