"""Finds the values of a real draw at which a later comparison changes its outcome.

A reward or a next state may jump there, as in `if demand > stock`. The statements after the draw
are executed symbolically, and each comparison is solved for the draw. To miss a threshold, or to
find one too many, changes only how fast the quadrature converges.
"""

from collections.abc import Callable
from functools import reduce
from itertools import islice
from typing import Any

from mdpc import ir
from mdpc.ir.passes import build
from mdpc.ir.passes.discretisation import termination
from mdpc.ir.visit import assigned_in, key_of, statements_in

Undo = Callable[[ir.Expr], ir.Expr]  # from a value of an operation to that of one operand
Inverse = tuple[Undo, ...]  # from a value of an expression to that of the draw
# Either an expression that can be evaluated before the draw, or an inverse for each piece of one
# that is piecewise monotone in the draw. The empty list stands for any other expression.
Symbolic = ir.Expr | list[Inverse]

# A local's expression and its pieces could double with each assignment.
_MOST_NODES, _MOST_PIECES, _MOST_STEPS = 200, 16, 16
_INVERSES = {"exp": "log", "log": "exp"}
_PIECEWISE = ("min", "max", "clamp", "abs")
# A threshold is evaluated whichever branch is taken, so it may use only what cannot fault.
_TOTAL_FUNCTIONS = (*_PIECEWISE, *_INVERSES, "sqrt", "sin", "cos", "atan", "tanh", "erf")


def with_thresholds(spec: ir.Spec) -> ir.Spec:
    """The spec with a `ThresholdDraw` for each real draw of a transition that has thresholds."""
    ending = termination(spec, final=False)
    actions = tuple(
        each.model_copy(update={"body": _marked(each.body, spec.after + ending)})
        for each in spec.actions
    )
    return spec.model_copy(update={"actions": actions, "after": _marked(spec.after, ending)})


def _marked(body: ir.Body, following: ir.Body) -> ir.Body:
    return tuple(
        _marked_statement(each, body[place + 1 :] + following)
        if any(isinstance(inner, ir.Draw) and inner.is_real for inner in statements_in((each,)))
        else each
        for place, each in enumerate(body)
    )


def _marked_statement(node: Any, following: ir.Body) -> ir.Statement:
    match node:
        case ir.If() | ir.Chance():
            arms = (a.model_copy(update={"body": _marked(a.body, following)}) for a in node.arms)
            otherwise = node.otherwise and _marked(node.otherwise, following)
            return node.model_copy(update={"arms": tuple(arms), "otherwise": otherwise})
        case ir.For() | ir.While():  # any round may be the last
            return node.model_copy(update={"body": _marked(node.body, following)})
    found: list[ir.Expr] = []
    _Execution({node.target.name: [()]}, found).run(following)
    distinct = {repr(ir.to_json(each, spans=False)): each for each in found}
    kept = tuple(distinct.values())[:_MOST_PIECES]
    return ir.ThresholdDraw(**dict(node), thresholds=kept) if kept else node


class _Execution:
    """`values` has the locals and next-state variables that the draw or a later statement set."""

    def __init__(self, values: dict[str, Symbolic], thresholds: list[ir.Expr]) -> None:
        self._values, self._thresholds = values, thresholds

    def _with(self, values: dict[str, Symbolic]) -> "_Execution":
        return _Execution(self._values | values, self._thresholds)

    def run(self, body: ir.Body) -> dict[str, Symbolic]:
        for node in body:
            changed: dict[str, Symbolic] = {key: [] for key in assigned_in((node,))}
            match node:
                case ir.Assign(indices=()):
                    changed[key_of(node.target)] = self._value(node.value)
                case ir.If() | ir.Chance():
                    for arm in node.arms:
                        self._value(arm.head)
                    blocks = *(arm.body for arm in node.arms), node.otherwise or ()
                    ends = [self._with({}).run(block) for block in blocks]
                    changed = {key: _pieces([end.get(key, []) for end in ends]) for key in changed}
                case ir.For():
                    self._with(changed | {node.variable.name: []}).run(node.body)
                case ir.While():
                    self._with(changed).run(node.body)
                case _:
                    for child in node.children():
                        self._value(child)
            self._values |= {key: _if_small(value) for key, value in changed.items()}
        return self._values

    def _value(self, node: Any) -> Symbolic:
        """It also notes the thresholds of the comparisons in the expression."""
        match node:
            case ir.Literal() | ir.Current() | ir.Step():
                return node
            case ir.Local() | ir.Next():
                return self._values.get(key_of(node), node)
            case ir.Let():
                return self._with({node.name: _if_small(self._value(node.value))})._value(node.body)
            case ir.Reduce():
                return []
        parts = [self._value(child) for child in node.children()]
        known = [each for each in parts if isinstance(each, ir.Expr)]
        if len(known) == len(parts):
            return _rebuilt(node, known) or []
        if len(known) == len(parts) - 1:
            place = [isinstance(each, list) for each in parts].index(True)
            if isinstance(node, ir.Compare) and node.operator not in ("==", "!="):
                for steps in _pieces(parts):
                    self._thresholds.append(reduce(lambda at, step: step(at), steps, known[0]))
            if steps_back := _steps_back(node, place, known):
                return [(step, *rest) for step in steps_back for rest in _pieces(parts)]
        is_piecewise = isinstance(node, ir.Conditional) or _calls(node, _PIECEWISE)
        return _pieces(parts) if is_piecewise else []


def _calls(node: ir.Node, functions: Any) -> bool:
    return isinstance(node, ir.Call) and node.function in functions


def _pieces(values: list[Symbolic]) -> list[Inverse]:
    return [piece for value in values if isinstance(value, list) for piece in value][:_MOST_PIECES]


def _if_small(value: Symbolic) -> Symbolic:
    if isinstance(value, list):
        return [piece for piece in value if len(piece) <= _MOST_STEPS]
    return [] if any(islice(value.walk(), _MOST_NODES, None)) else value


def _rebuilt(node: Any, parts: list[ir.Expr]) -> ir.Expr | None:
    """The node with new children, unless it might fault."""
    match node:
        case ir.Binary(operator="/"):
            return _quotient(*parts)
        case ir.Index(
            container=ir.Expr(type=ir.Array(length=int(length))), key=ir.Literal() as key
        ):
            is_total = 0 <= key.value < length
        case ir.Binary():
            is_total = node.operator == "*"
        case _:
            total = ir.Sum, ir.Convert, ir.Compare, ir.Not, ir.Logic, ir.Conditional
            is_total = isinstance(node, total) or _calls(node, _TOTAL_FUNCTIONS)
    children = iter(parts)
    changes = {
        name: tuple(islice(children, len(old))) if isinstance(old, tuple) else next(children)
        for name, old in node.branches()
    }
    return node.model_copy(update=changes) if is_total else None


def _steps_back(node: Any, place: int, others: list[ir.Expr]) -> list[Undo]:
    """To the operand at `place`, given the other operands."""
    match node:
        case ir.Sum():
            signs = list(node.subtracted)
            is_negated = signs.pop(place)
            moved = {"subtracted": (is_negated, *(each == is_negated for each in signs))}
            return [lambda at: node.model_copy(update=moved | {"terms": (at, *others)})]
        case ir.Binary(operator="*"):
            return [lambda at: _quotient(at, others[0])]
        case ir.Binary(operator="/") if place == 0:
            return [lambda at: build.binary(at, "*", others[0])]
        case ir.Binary(operator="/"):
            return [lambda at: _quotient(others[0], at)]
        case ir.Call(function="abs"):
            return [lambda at: at, lambda at: build.binary(at, "*", -1.0)]
        case ir.Call() if node.function in _INVERSES:
            return [lambda at: build.call(_INVERSES[node.function], at)]
    return []


def _quotient(dividend: ir.Expr, divisor: ir.Expr) -> ir.Expr:
    """Any number where the divisor is 0."""
    held = build.local("divisor of a threshold", ir.REAL, divisor.span)
    safe = build.choice(build.compare(held, "==", 0.0), build.number(1.0, held.span), held)
    fields: dict[str, Any] = {"name": held.name, "type": ir.REAL, "span": held.span}
    return build.binary(dividend, "/", ir.Let(value=divisor, body=safe, **fields))
