"""Real domains, `real` and `real(low, high)`, their grids, and the actions that take a real."""

import math
from collections.abc import Iterator, Mapping
from typing import Any

from mdpc import ir, limits
from mdpc.diagnostics import Span, error
from mdpc.ir.visit import rewrite
from mdpc.language import spelling
from mdpc.language.semantic.constants import constant, evaluated, from_data, is_closed, literal
from mdpc.language.semantic.messages import mismatch
from mdpc.language.semantic.scope import Scope
from mdpc.language.syntax.parser import parse_option
from mdpc.language.syntax.tree import Tree

_INFINITIES = {"inf": math.inf, "+inf": math.inf, "-inf": -math.inf}


def infinity_of(tree: Tree) -> float | None:
    """The value of `inf` or `-inf`, which are not expressions, or None for any other text."""
    return _INFINITIES.get("".join(tree.text.split()))


def is_interval(scope: Scope, tree: Tree) -> bool:
    tree = tree.ungrouped()
    name = tree.children[0] if tree.kind == "call" else tree
    is_real = name.kind == "name" and name.name == "real" and not scope.find("real")
    return is_real or tree.kind == "gridded"


def ends_of(scope: Scope, tree: Tree) -> ir.Range:
    """The ends of a tree that `is_interval`. One that is absent is an infinite literal."""
    tree = tree.ungrouped()
    if tree.kind == "gridded":
        if not is_interval(scope, tree.children[0]):
            hint = "write `real(LOW, HIGH) grid ...`; any other domain is solved exactly"
            raise error("only a real domain has a `grid`", tree.children[0].span, hint)
        return ends_of(scope, tree.children[0])
    if tree.kind == "name":
        least, most = (literal(end, ir.REAL, tree.span) for end in (-math.inf, math.inf))
        return ir.Range(low=least, high=most)
    if len(tree.children) != 3 or tree.children[1].kind == "generator":
        raise error("`real` takes two ends", tree.span, "write `real(LOW, HIGH)`")

    def end(written: Tree) -> ir.Expr:
        infinity = None if scope.find("inf") else infinity_of(written)
        return literal(infinity, ir.REAL, written.span) if infinity else scope.real(written)

    low, high = scope.each(tree.children[1:], end)
    return ir.Range(low=low, high=high)


def bounded_ends_of(scope: Scope, tree: Tree, what: str) -> ir.Range:
    ends = ends_of(scope, tree)
    if any(isinstance(end, ir.Literal) and math.isinf(end.value) for end in (ends.low, ends.high)):
        raise error(f"{what} needs two finite ends", tree.span, "write `real(LOW, HIGH)`")
    return ends


def domain(scope: Scope, tree: Tree) -> ir.Interval:
    ends = ends_of(scope, tree)
    low, high = (evaluated(scope, end, "a domain").value for end in (ends.low, ends.high))
    if not low < high:
        hint = "write the lower end first; one number that never changes is a `const`"
        raise error(f"this domain is empty: {low:g} is not below {high:g}", tree.span, hint)
    interval = ir.Interval(ends=(low, high))
    if interval.is_bounded and math.isinf(high - low):
        hint = "`real` without ends holds every finite number"
        raise error("the width of this domain is past the largest number", tree.span, hint)
    return _with_written_grid(scope, interval, tree, varies=False)


def parameter(scope: Scope, name: str, tree: Tree) -> ir.Parameter:
    ends = bounded_ends_of(scope, tree, "a real parameter")
    low, high = (
        evaluated(scope, end, "a domain").value if is_closed(end) else absent
        for end, absent in ((ends.low, -math.inf), (ends.high, math.inf))
    )
    if not low <= high:
        message = f"this domain is empty: {low:g} is not below {high:g}"
        raise error(message, tree.span, "write the lower end first")
    varies = not (is_closed(ends.low) and is_closed(ends.high))
    interval = _with_written_grid(scope, ir.Interval(ends=(low, high)), tree, varies)
    return ir.Parameter(name=name, domain=interval, bounds=ends if varies else None)


def _with_written_grid(scope: Scope, bare: ir.Interval, tree: Tree, varies: bool) -> ir.Interval:
    if tree.kind != "gridded":
        return bare
    written = tree.children[1]
    return _with_grid(scope, bare, constant(scope, written, "a grid"), written.span, varies)


def _with_grid(
    scope: Scope, interval: ir.Interval, grid: ir.Literal, span: Span, varies: bool
) -> ir.Interval:
    points, (low, high) = grid.value, interval.ends
    if isinstance(grid.type, ir.Array) and grid.type.element in (ir.INT, ir.REAL):
        points = tuple(sorted(map(float, points)))
        if len(set(points)) < len(points) or not all(map(math.isfinite, points)):
            raise error("the points of a grid must be distinct and finite", span)
        for point in (point for point in points if not low <= point <= high):
            message = f"the point {point:.12g} is outside the domain {spelling.interval(low, high)}"
            raise error(message, span)
    elif grid.type != ir.INT:
        raise mismatch(grid, "a number of points or an array of them", "a grid")
    elif not (varies or interval.is_bounded):
        hint = f"say where they lie, as in `linspace(-5, 5, {points})`"
        raise error("a domain without two ends has no place for a number of points", span, hint)
    count = points if isinstance(points, int) else len(points)
    if not 2 <= count <= limits.CONSTANT_ELEMENTS:
        message = f"a grid has from 2 to {limits.CONSTANT_ELEMENTS:,} points, not {count:,}"
        raise error(message, span)
    return interval.model_copy(update={"grid": points})


def with_grids(scope: Scope, spec: ir.Spec, grids: Mapping[str, Any]) -> ir.Spec:
    """The spec with other grids for the real variables and parameters that are named."""
    if not grids:
        return spec
    owners: list[Any] = [*spec.variables, *(p for each in spec.actions for p in each.parameters)]
    real = [owner.name for owner in owners if isinstance(owner.domain, ir.Interval)]
    for name in (name for name in grids if name not in real):
        hint = f"the real ones are {', '.join(dict.fromkeys(real))}" if real else "it has none"
        message = f"the model has no real variable or parameter `{name}` to give a grid"
        raise error(message, hint=spelling.suggestion(str(name), real) or hint)

    def regridded(node: Any) -> Any:
        is_named = isinstance(node, ir.Variable | ir.Parameter) and node.name in grids
        if not (is_named and isinstance(node.domain, ir.Interval)):
            return node
        if isinstance(given := grids[node.name], str):
            grid = constant(scope, parse_option(given, f"--grid {node.name}"), "a grid")
        else:
            grid = from_data(given, getattr(node, "span", spec.span))
        varies = bool(getattr(node, "bounds", None))
        interval = _with_grid(scope, node.domain, grid, grid.span, varies)
        return node.model_copy(update={"domain": interval})

    return rewrite(spec, regridded)


def refuse_real_parameters(
    root: ir.Node, parameters: list[ir.Parameter] | tuple[ir.Parameter, ...], what: str
) -> None:
    """The list of a state's actions is made before any real parameter has a value."""
    real = {each.name for each in parameters if isinstance(each.domain, ir.Interval)}
    for node in root.walk() if real else ():
        if isinstance(node, ir.Local) and node.name in real:
            hint = f"limit it by its ends, which may read the state: `{node.name}: real(LOW, HIGH)`"
            raise error(f"{what} cannot read the real parameter `{node.name}`", node.span, hint)


def check_real_actions(scope: Scope, root: ir.Node) -> None:
    """An action's number does not hold its real arguments, so such an action cannot be stored."""
    real = {name for name, (_, action) in scope.context.actions.items() if action.real_parameters}
    nodes = list(root.walk()) if real else []
    chosen = {id(end) for n in nodes if isinstance(n, ir.Choose) for end in _results(n.action)}
    for node in nodes:
        if isinstance(node, ir.MakeAction) and node.name in real and id(node) not in chosen:
            message = "an action with a real argument can only be what a policy chooses"
            hint = f"choose the argument, as in `{node.name}([-1, 1][i])`, or draw from a map"
            raise error(message, node.span, hint)


def _results(expr: ir.Expr) -> Iterator[ir.Expr]:
    if isinstance(expr, ir.Conditional):
        yield from (*_results(expr.then), *_results(expr.otherwise))
    elif isinstance(expr, ir.Let):
        yield from _results(expr.body)
    else:
        yield expr
