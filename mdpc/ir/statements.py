"""The statements of a body.

A draw yields a number; the checker writes every other distribution with one. A map written in
place and `bernoulli` become a `Chance` whose arms assign; `uniform` over an array, and any other
map, draw an index and then read it; `if c then DIST else DIST` becomes an `If`.
"""

from typing import Literal

from mdpc.ir.base import Node, Place
from mdpc.ir.expressions import Expr, Local, Next, Range, RealDistribution
from mdpc.ir.types import REAL


class Statement(Node):
    span: Place


Body = tuple[Statement, ...]
FiniteDistribution = Literal[
    "uniform", "categorical", "binomial", "poisson", "geometric", "negative_binomial",
    "hypergeometric",
]  # fmt: skip


class Assign(Statement):
    """Sets `target[i][j]...`; the first assignment to a local declares it.

    Locals of separate blocks may share a name and differ in type.
    """

    target: Local | Next
    indices: tuple[Expr, ...] = ()
    value: Expr


class Draw(Statement):
    """Sets the number `target`.

    The arguments are `uniform(int, int)`, `categorical(array of real)`, `binomial(int, real)`,
    `poisson(real)`, `geometric(real)`, `negative_binomial(real, real)` and `hypergeometric(int,
    int, int)`. A real distribution takes reals, and gives an integer only with a `rounding`.
    """

    target: Local
    distribution: FiniteDistribution | RealDistribution
    arguments: tuple[Expr, ...]
    rounding: Literal["round", "floor", "ceil"] | None = None

    @property
    def is_real(self) -> bool:
        return self.target.type == REAL


class ThresholdDraw(Draw):
    """A real draw, and values of it at which what follows may jump. Only quadrature reads one."""

    thresholds: tuple[Expr, ...]


class Arm(Node):
    """A branch, with its condition in an `If` or its real probability in a `Chance`."""

    head: Expr
    body: Body


class Chance(Statement):
    arms: tuple[Arm, ...]
    otherwise: Body | None = None  # takes the probability that is left


class Race(Chance):
    """The first of independent exponential clocks, whose rates are the heads of the arms.

    Only a spec as written has one.
    """


class Elapse(Statement):
    """Tells the simulator how long this transition takes. Only a pass writes one."""

    duration: Expr


class If(Statement):
    arms: tuple[Arm, ...]  # the first whose condition holds
    otherwise: Body = ()


class For(Statement):
    variable: Local
    over: Range | Expr
    body: Body


class While(Statement):
    condition: Expr
    body: Body


class Break(Statement):
    pass


class Pay(Statement):
    """`reward` or `cost`, as written: `Objective.minimise` says which."""

    amount: Expr
    name: str | None = None  # under which it is also added up
    per_time: bool = False  # the amount is a rate or, after the pass for races, has accrued at one
    is_paid: bool = True  # False for a `count`, which only a spec as written has


class Require(Statement):
    """Faults unless the condition holds. Only a pass writes one."""

    condition: Expr
    message: str  # for `str.format`, which is given the details
    details: tuple[Expr, ...] = ()
    hint: str | None = None


class Terminate(Statement):
    pass


class Choose(Statement):
    """Ends a policy's body with the action that it chooses."""

    action: Expr
