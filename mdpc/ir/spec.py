"""A whole checked model."""

from collections.abc import Sequence
from itertools import accumulate
from math import inf, isfinite, prod
from typing import Any

from mdpc import limits
from mdpc.diagnostics import error
from mdpc.ir.base import Column, Node, Place
from mdpc.ir.expressions import Expr, Range
from mdpc.ir.objective import Objective
from mdpc.ir.statements import Body, Draw
from mdpc.ir.types import BOOL, REAL, Array, Enum, Type


class Domain(Node):
    """The values of a variable or parameter: `low..high`, `numbers`, or all of a bool or enum."""

    type: Type
    low: int = 0
    high: int = 0
    numbers: tuple[int, ...] | tuple[float, ...] | None = None  # ascending

    @property
    def values(self) -> Sequence[Any]:
        if self.type == BOOL:
            return (False, True)
        if isinstance(self.type, Enum):
            return self.type.members
        return range(self.low, self.high + 1) if self.numbers is None else self.numbers

    @property
    def size(self) -> int:
        values = self.values
        return max(0, self.high - self.low + 1) if isinstance(values, range) else len(values)

    def holds(self, value: Any) -> bool:
        return value in self.values


class Interval(Domain):
    """The finite reals between two ends. A real parameter counts once in the list of actions."""

    type: Type = REAL
    ends: tuple[float, float] = (-inf, inf)
    grid: int | tuple[float, ...] | None = None  # a solver's points, ascending, or their number

    @property
    def values(self) -> Sequence[Any]:
        raise error("this needs a list of a domain's values, which a real domain does not have")

    @property
    def size(self) -> int:
        return 1

    def holds(self, value: Any) -> bool:
        return self.ends[0] <= value <= self.ends[1] and isfinite(value)

    @property
    def tolerance(self) -> float:
        """How far rounding may take a value past an end."""
        return limits.END_TOLERANCE * max(filter(isfinite, (*map(abs, self.ends), 0.0)))

    @property
    def is_bounded(self) -> bool:
        return -inf < self.ends[0] and self.ends[1] < inf


class Variable(Node):
    name: str
    domain: Domain
    length: int | None = None  # of an array
    initial: Any = None  # a value of the domain, or a tuple of `length` of them; None: anywhere
    span: Place

    @property
    def type(self) -> Type:
        element = self.domain.type
        return element if self.length is None else Array(element=element, length=self.length)


class Parameter(Node):
    name: str
    domain: Domain  # its widest range in any state
    bounds: Range | None = None  # where they read the state, `step` or earlier parameters


class Action(Node):
    """A family of actions, one for each value of the parameters. A table's have only a name."""

    name: str | int
    parameters: tuple[Parameter, ...] = ()
    guard: Expr | None = None
    body: Body = ()
    span: Place

    @property
    def size(self) -> int:
        return prod(parameter.domain.size for parameter in self.parameters)

    @property
    def real_parameters(self) -> tuple[Parameter, ...]:
        return tuple(each for each in self.parameters if isinstance(each.domain, Interval))


class Terminal(Node):
    condition: Expr
    worth: Expr  # real


class Start(Node):
    """The start distribution. Without a body, it is uniform over the non-terminal states that
    agree with the initial values."""

    condition: Expr | None = None  # restricts the start, with or without a body
    body: Body | None = None  # sets x'; reads no current state
    span: Place


class GridStart(Start):
    """Asks that, if the model reads `step`, each state of each step be listed with all values of
    these variables. Only the pass that puts real variables on a grid writes one."""

    variables: tuple[str, ...]


class VaryingRow(Node):
    """A table row that reads `step`. These expressions stand in for its columns."""

    row: int
    probability: Expr
    reward: Expr


class Table(Node):
    """Outcomes as columns, sorted by state, then action, then as written.

    Rows with the same state and action are a distribution: checked and rescaled unless one varies.
    """

    valuations: Column  # int64 (states, variables and array elements): places in their domains
    state: Column  # int32
    action: Column  # int32, in the model's action list
    target: Column  # int32; -1 ends the episode
    probability: Column
    reward: Column
    varying: tuple[VaryingRow, ...] = ()
    periods: int = 1  # `probability` and `reward` hold this many steps' rows, one after another
    start: Column | None = None  # each state's probability, in place of a start body
    worth: Column | None = None  # in place of `terminals`: a state with no rows is worth this
    # Where each row's two numbers stand in the source, (rows, 2) of SPAN_COLUMN; empty if left out.
    places: Column | None = None


class Amount(Node):
    """What is added up under one name, apart from the statements that bear the name."""

    name: str
    terminals: tuple[Terminal, ...] = ()  # the first that holds counts; with none, it is 0
    final: Expr | None = None
    rows: Column | None = None  # for each row of a table
    varying: tuple[VaryingRow, ...] = ()  # the rows in which it reads `step`


class Evidence(Node):
    """The rows of an `estimated` table, with the observations that they rest on."""

    state: Column
    action: Column
    target: Column
    probability: Column
    reward: Column
    count: Column  # NaN in a row whose probability is not written as a fraction, and so is known
    sd: Column  # of the observed rewards
    span: Place


class Constant(Node):
    name: str
    type: Type
    value: Any


class Policy(Node):
    name: str
    body: Body  # every path ends in `Choose`
    span: Place


class Observation(Node):
    """What a learner sees in place of the state. The solvers take no notice of it."""

    values: tuple[Expr, ...]  # numbers, or members of enums
    linear: bool = False  # whether they are features, in which its estimates are linear
    span: Place


class Spec(Node):
    name: str
    objective: Objective
    constants: tuple[Constant, ...] = ()
    variables: tuple[Variable, ...]  # a table in a file has one, `state`
    actions: tuple[Action, ...]
    after: Body = ()
    table: Table | None = None
    evidence: Evidence | None = None
    start: Start
    terminals: tuple[Terminal, ...] = ()  # the first that holds counts
    policies: tuple[Policy, ...] = ()
    amounts: tuple[Amount, ...] = ()  # only in a spec as written
    observation: Observation | None = None
    span: Place  # the file's first declaration, for faults that have no better place

    @property
    def action_offsets(self) -> list[int]:
        """Where each declaration begins in the list of all actions, and then that list's length."""
        return list(accumulate((action.size for action in self.actions), initial=0))

    @property
    def is_real(self) -> bool:
        """Whether a variable, a parameter or a draw is real, so that the model is not finite."""
        return self.table is None and any(
            isinstance(node, Interval) or (isinstance(node, Draw) and node.is_real)
            for node in self.walk(leaves=Expr)
        )
