"""The checked model: frozen pydantic nodes, where the front end and the back ends meet."""

# ruff: noqa: F401
from mdpc.ir.base import SPAN_COLUMN, Node, to_json
from mdpc.ir.expressions import (
    REAL_DISTRIBUTIONS,
    Binary,
    Call,
    Compare,
    Conditional,
    Contains,
    Convert,
    Current,
    Expr,
    Index,
    Let,
    Literal,
    Local,
    Logic,
    MakeAction,
    MakeArray,
    MakeMap,
    Next,
    Not,
    Quantile,
    Range,
    RealDistribution,
    Reduce,
    Step,
    Sum,
)
from mdpc.ir.objective import Constraint, Objective
from mdpc.ir.spec import (
    Action,
    Amount,
    Constant,
    Domain,
    Evidence,
    Interval,
    Observation,
    Parameter,
    Policy,
    Spec,
    Start,
    Table,
    Terminal,
    Variable,
    VaryingRow,
)
from mdpc.ir.statements import (
    Arm,
    Assign,
    Body,
    Break,
    Chance,
    Choose,
    Draw,
    Elapse,
    For,
    If,
    Pay,
    Race,
    Require,
    Statement,
    Terminate,
    While,
)
from mdpc.ir.types import ACTION, BOOL, INT, REAL, STRING, Array, Enum, Map, Scalar, Type
from mdpc.ir.view import Shape, View
