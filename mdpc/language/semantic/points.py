"""Constants as run-time parameters, so that many points of a sweep share one compilation.

The model gets a last state variable, the point, which never changes. Such a constant becomes the
array of its values, indexed by the point. A use that needs its value at compile time, as in a
domain, is then an ordinary error.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from mdpc import ir, limits
from mdpc.diagnostics import Span, error
from mdpc.ir.visit import reads_step
from mdpc.language.evaluator import Evaluator
from mdpc.language.semantic.constants import check_size, literal
from mdpc.language.types import size
from mdpc.matrices import begins_pair

POINT = "#point"


def by_point(values: ir.Literal) -> ir.Expr:
    assert isinstance(values.type, ir.Array)
    point = ir.Current(type=ir.INT, span=values.span, name=POINT)
    return ir.Index(type=values.type.element, span=values.span, container=values, key=point)


def reads_point(expr: ir.Node) -> bool:
    return any(isinstance(node, ir.Current) and node.name == POINT for node in expr.walk())


def varies(expr: ir.Node) -> bool:
    """Whether a number in a table reads `step` or the point."""
    return reads_point(expr) or reads_step(expr)


def derived(expr: ir.Expr, count: int) -> ir.Expr:
    """A constant that depends on the point, worked out once for each."""
    check_size(size(expr.type) * count, expr.span)
    code = Evaluator(limits.FOLDING_WORK).compile(expr)
    values = tuple(code({POINT: point}) for point in range(count))
    return by_point(literal(values, ir.Array(element=expr.type, length=count), expr.span))


def with_points(spec: ir.Spec, count: int) -> ir.Spec:
    """The spec that starts at each point with equal probability."""
    span, domain = spec.span, ir.Domain(type=ir.INT, high=count - 1)
    changes: dict[str, Any] = {
        "variables": (*spec.variables, ir.Variable(name=POINT, domain=domain, span=span))
    }
    if spec.start.body is not None:
        drawn = ir.Local(type=ir.INT, span=span, name=POINT)
        ends = literal(0, ir.INT, span), literal(count - 1, ir.INT, span)
        draw = ir.Draw(span=span, target=drawn, distribution="uniform", arguments=ends)
        assign = ir.Assign(
            span=span, target=ir.Next(type=ir.INT, span=span, name=POINT), value=drawn
        )
        changes["start"] = spec.start.model_copy(update={"body": (*spec.start.body, draw, assign)})
    if spec.table:
        changes["table"] = _copied(spec, spec.table, count)
        changes["amounts"] = tuple(
            each.model_copy(
                update={
                    "rows": _column(spec, each.rows, each.varying, "reward", count),
                    "varying": (),
                }
            )
            for each in spec.amounts
        )
    return spec.model_copy(update=changes)


def _copied(spec: ir.Spec, table: ir.Table, count: int) -> ir.Table:
    """A copy of the table for each point, with its formulas worked out."""
    states, points = len(table.valuations), np.arange(count, dtype=np.int32)
    shift = np.repeat(points * states, len(table.state))
    state, action = np.tile(table.state, count) + shift, np.tile(table.action, count)
    probability = _column(spec, table.probability, table.varying, "probability", count)
    firsts = np.flatnonzero(begins_pair(state, action))
    _require(abs(probability - 0.5) <= 0.5 + limits.SUM_TOLERANCE, spec.span)  # from 0 to 1
    sums = np.add.reduceat(probability := probability.clip(0, 1), firsts)
    _require(abs(sums - 1) <= limits.SUM_TOLERANCE, spec.span)
    return ir.Table(
        valuations=np.column_stack(
            [np.tile(table.valuations, (count, 1)), np.repeat(points, states)]
        ),
        state=state,
        action=action,
        target=np.tile(table.target, count) + shift,
        probability=probability / np.repeat(sums, np.diff(firsts, append=len(state))),
        reward=_column(spec, table.reward, table.varying, "reward", count),
        start=None if table.start is None else np.tile(table.start / count, count),
    )


def _column(
    spec: ir.Spec, known: Any, varying: Sequence[ir.VaryingRow], part: str, count: int
) -> np.ndarray:
    assert spec.table
    column, states = np.tile(known, (count, 1)), spec.variables[0].domain.values
    for row in varying:
        formula = getattr(row, part)
        if reads_step(formula):
            raise error("a table that reads `step` has no run-time parameters", formula.span)
        code = Evaluator(limits.FOLDING_WORK).compile(formula)
        state = states[spec.table.state[row.row]]
        column[:, row.row] = [code({"state": state, POINT: point}) for point in range(count)]
    _require(np.isfinite(column), spec.span)
    return column.ravel()


def _require(holds: np.ndarray, span: Span) -> None:
    if not holds.all():
        raise error("the table is not valid at some point", span)
