"""The expectation over a transition of an expression that reads `x'` or the action.

It is evaluated as a state expression of another spec, whose state is a whole transition.
"""

from typing import Any

import numpy as np

from mdpc import ir
from mdpc.diagnostics import error
from mdpc.ir.visit import rewrite
from mdpc.matrices import FloatArray
from mdpc.model import Model
from mdpc.reports.columns import spans

_ACTION = "the action"
_CHUNK = 1 << 18  # transitions that are unpacked at once


def _parameters(expression: ir.Expr) -> set[str]:
    """The free locals: `action`, and the actions' parameters."""
    bound = {n.name for n in expression.walk() if isinstance(n, ir.Let | ir.Reduce)}
    return {n.name for n in expression.walk() if isinstance(n, ir.Local)} - bound


def reads_transition(expression: ir.Expr) -> bool:
    return bool(_parameters(expression)) or any(isinstance(n, ir.Next) for n in expression.walk())


class TransitionMean:
    """After `terminate` there is no next state, and `x'` is `x`."""

    def __init__(self, model: Model, expression: ir.Expr) -> None:
        self._model, spec, free = model, model.spec, _parameters(expression)

        def rule(node: Any) -> Any:
            if isinstance(node, ir.Next):
                return ir.Current(name=f"{node.name}'", type=node.type, span=node.span)
            is_free = isinstance(node, ir.Local) and node.name in free
            return _by_action(model, node) if is_free else node

        self._expression = rewrite(expression, rule)
        numbers = ir.Domain(type=ir.INT, high=len(model.actions) - 1)
        variables = (
            *spec.variables,
            *(each.model_copy(update={"name": f"{each.name}'"}) for each in spec.variables),
            ir.Variable(name=_ACTION, domain=numbers, span=spec.span),
        )
        pairs = spec.model_copy(update={"variables": variables, "table": None})
        self._pairs = model.after_pass(pairs)

    def of(self, rows: np.ndarray, step: int) -> FloatArray:
        """The mean for each of these rows of the step's matrices."""
        matrices = self._model.matrices(step)
        first, entries = spans(matrices.indptr[rows], matrices.indptr[rows + 1])
        ending = np.flatnonzero(matrices.ends[rows])
        owners = np.concatenate([np.repeat(np.arange(len(rows)), np.diff(first)), ending])
        states, actions = matrices.s_indices[rows][owners], matrices.a_indices[rows][owners]
        targets = np.concatenate([matrices.indices[entries], states[len(entries) :]])
        weighted = np.concatenate([matrices.data[entries], matrices.ends[rows][ending]])
        for begin in range(0, len(owners), _CHUNK):
            part = slice(begin, begin + _CHUNK)
            weighted[part] *= self._values(states[part], targets[part], actions[part], step)
        return np.asarray(np.bincount(owners, weighted, len(rows)), float)

    def _values(self, states: Any, targets: Any, actions: Any, step: int) -> FloatArray:
        model, pairs = self._model, self._pairs
        ends = (model.layout.positions(model.states[each]) for each in (states, targets))
        packed = pairs.layout.pack(np.column_stack([*ends, actions]))
        values = pairs.evaluate(self._expression, packed, step)
        for wrong in np.flatnonzero(~np.isfinite(values))[:1]:
            before, after = (model.layout.label(model.states[s[wrong]]) for s in (states, targets))
            where = f"{model.actions[actions[wrong]]} leads from {before} to {after}"
            raise error(f"this is {values[wrong]} where {where}", self._expression.span)
        return values


def _by_action(model: Model, local: ir.Local) -> ir.Expr:
    """The action itself or one of its arguments, which is 0 in an action that lacks it."""
    values: list[Any] = []
    for number in range(len(model.actions)):
        action, arguments = model.actions.decode(number)
        own = {
            p.name: (p.domain.type, a) for p, a in zip(action.parameters, arguments, strict=True)
        }
        default = (
            (ir.ACTION, number) if local.type == ir.ACTION else (local.type, _ZEROS.get(local.type))
        )
        type, value = own.get(local.name, default)
        if type != local.type or value is None:
            message = f"`{action.name}` has no parameter `{local.name}` of the same type as others"
            raise error(message, local.span, "compare the whole action, as in `action == move(up)`")
        values.append(value)
    listed = ir.Array(element=local.type, length=len(values))
    container = ir.Literal(value=tuple(values), type=listed, span=local.span)
    key = ir.Current(name=_ACTION, type=ir.INT, span=local.span)
    return ir.Index(container=container, key=key, type=local.type, span=local.span)


_ZEROS: dict[ir.Type, Any] = {ir.BOOL: False, ir.INT: 0, ir.REAL: 0.0}
