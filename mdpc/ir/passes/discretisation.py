"""Turns a spec with real quantities into a finite one: a Markov chain approximation.

Multilinear interpolation is a draw among the corners of a cell, one variable at a time (Kushner
and Dupuis, 2001; Gordon, 1995). It comes last in each body, so rewards, faults and `terminal when`
see the exact next state.
"""

from collections.abc import Iterator, Mapping
from typing import Any, Literal, NamedTuple

import numpy as np

from mdpc import ir
from mdpc.ir.passes import build
from mdpc.ir.passes.quadrature import real_draws, with_quadrature
from mdpc.ir.visit import assigned_in, rewrite, statements_in

NODES_VARIABLE = "quadrature nodes"
_START_OUTCOMES = 20_000  # the most combinations of nodes for the real draws of the start

# The states of a finite spec are those that can be reached from the real start, or from all points
# of the grid at the first step, or from all points at every step.
Extent = Literal["start", "first step", "every step"]


class Grid(NamedTuple):
    variables: Mapping[str, np.ndarray]  # ascending points
    # By `parameter_key`. Where `is_relative`, they run from 0 at one end to 1 at the other.
    parameters: Mapping[str, np.ndarray]
    nodes: int  # of each real draw


def parameter_key(action: ir.Action, parameter: ir.Parameter) -> str:
    return f"{action.name}.{parameter.name}"


def is_relative(parameter: ir.Parameter) -> bool:
    """Whether a parameter's grid is relative to its ends, because those vary with the state."""
    assert isinstance(parameter.domain, ir.Interval)
    return parameter.bounds is not None and not isinstance(parameter.domain.grid, tuple)


def real_variables(spec: ir.Spec) -> list[ir.Variable]:
    return [each for each in spec.variables if isinstance(each.domain, ir.Interval)]


def discretised(spec: ir.Spec, grid: Grid, extent: Extent = "start") -> ir.Spec:
    points = {name: build.array(own.tolist(), spec.span) for name, own in grid.variables.items()}
    variables = [
        _on_points(each, points[each.name]) if each.name in points else each
        for each in spec.variables
    ]
    actions = []
    for action in spec.actions:
        body = with_quadrature(action.body + spec.after, grid.nodes)
        changed = [each for each in real_variables(spec) if f"{each.name}'" in assigned_in(body)]
        first = [build.assign(_exact(each), build.current(each)) for each in changed]
        body = _interpolated((*first, *body, *_range_checks(body, changed)), changed, points, spec)
        actions.append(_with_finite_parameters(action.model_copy(update={"body": body}), grid))
    start = _start(spec, variables, points, everywhere=extent != "start")
    if extent == "every step":
        start = ir.GridStart(**dict(start), variables=tuple(points))
    changes = {"variables": tuple(variables), "actions": tuple(actions), "start": start}
    return spec.model_copy(update=changes | {"after": (), "policies": ()})


def for_lookahead(spec: ir.Spec, most_nodes: int) -> ir.Spec:
    """The spec with real states and actions but finite draws, in which a step that ends the episode
    terminates. One more variable, the last, holds the number of nodes for each draw."""
    nodes = ir.Variable(name=NODES_VARIABLE, domain=ir.Interval(), initial=0.0, span=spec.span)
    ending = termination(spec, final=True)
    actions = tuple(
        each.model_copy(
            update={
                "body": with_quadrature(each.body + spec.after, build.current(nodes), most_nodes)
                + ending
            }
        )
        for each in spec.actions
    )
    changes = {"variables": (*spec.variables, nodes), "actions": actions}
    return spec.model_copy(
        update=changes | {"start": _exact_start(spec), "after": (), "policies": ()}
    )


def sketched(spec: ir.Spec, count: int = 3) -> ir.Spec:
    """The spec with real states, but only `count` values for each real parameter and draw."""
    actions = []
    for action in spec.actions:
        parameters = [_without_grid(each) for each in action.parameters]
        points = {
            parameter_key(action, each): np.unique(np.linspace(*ends, count))
            for each in parameters
            if isinstance(each.domain, ir.Interval)
            for ends in [(0.0, 1.0) if each.bounds else each.domain.ends]
        }
        body = with_quadrature(action.body + spec.after, count)
        action = action.model_copy(update={"body": body, "parameters": tuple(parameters)})
        actions.append(_with_finite_parameters(action, Grid({}, points, count)))
    changes = {"actions": tuple(actions), "start": _exact_start(spec, count)}
    return spec.model_copy(update=changes | {"after": (), "policies": ()})


def _without_grid(parameter: ir.Parameter) -> ir.Parameter:
    if not isinstance(parameter.domain, ir.Interval):
        return parameter
    return parameter.model_copy(update={"domain": ir.Interval(ends=parameter.domain.ends)})


def _exact_start(spec: ir.Spec, nodes: int | None = None) -> ir.Start:
    start = spec.start.model_copy(update={"body": _start_body(spec, nodes)})
    if spec.start.body is None:
        not_terminal = [
            ir.Not(operand=t.condition, type=ir.BOOL, span=spec.span) for t in spec.terminals
        ]
        start = start.model_copy(update={"condition": build.all_of(start.condition, *not_terminal)})
    return start


def _on_points(variable: ir.Variable, points: ir.Literal) -> ir.Variable:
    domain = ir.Domain(type=ir.REAL, numbers=points.value)
    return variable.model_copy(update={"domain": domain, "initial": None})


def _exact(variable: ir.Variable) -> ir.Local:
    """The local that holds a variable's next value until it is moved to a point of the grid."""
    return build.local(f"next {variable.name}", variable.type, variable.span)


def _in_locals(body: ir.Body, variables: list[ir.Variable]) -> ir.Body:
    """The body with the local `_exact(x)` in place of `x'`, for each of the variables."""
    exact = {variable.name: _exact(variable) for variable in variables}
    return rewrite(body, lambda n: exact.get(n.name, n) if isinstance(n, ir.Next) else n)


def _element(whole: ir.Expr, indices: tuple[ir.Expr, ...]) -> ir.Expr:
    return build.index(whole, *indices) if indices else whole


def _reads(node: ir.Node | None, variables: list[ir.Variable]) -> bool:
    names = {variable.name for variable in variables}
    return node is not None and any(
        isinstance(n, ir.Current) and n.name in names for n in node.walk()
    )


def _interpolated(
    body: ir.Body,
    changed: list[ir.Variable],
    points: Mapping[str, ir.Literal],
    spec: ir.Spec | None = None,
) -> ir.Body:
    """Keeps the exact next values in locals, and then draws a neighbouring point for each. Given a
    `spec`, its terminal conditions are tested in between."""
    if spec and any(_reads(terminal, changed) for terminal in spec.terminals):
        body += termination(spec, final=False)
    body = _in_locals(body, changed)
    return body + tuple(s for each in changed for s in _neighbours(each, points[each.name]))


def _neighbours(variable: ir.Variable, points: ir.Literal) -> Iterator[ir.Statement]:
    """Sets `x'` to one of the two points around its exact value, by the weights of linear
    interpolation."""
    name, span = variable.name, variable.span
    cell, side = (build.local(f"{what} of {name}", ir.INT, span) for what in ("cell", "side"))
    share = build.local(f"share of {name}", ir.REAL, span)
    low, high = build.index(points, cell), build.index(points, build.plus(cell, 1))
    for indices in build.elements(variable):
        exact = _element(_exact(variable), indices)
        way = build.binary(build.minus(exact, low), "/", build.minus(high, low))
        below = build.minus(build.call("bisect", points, exact), 1)
        yield build.assign(cell, build.call("max", below, 0))
        yield build.assign(share, build.call("clamp", way, 0.0, 1.0))
        yield build.draw_side(side, share)
        neighbour = build.index(points, build.plus(cell, side))
        yield build.assign(build.next_value(variable), neighbour, *indices)


def _range_checks(body: ir.Body, changed: list[ir.Variable]) -> Iterator[ir.Require]:
    assignments = (each for each in statements_in(body) if isinstance(each, ir.Assign))
    last = {each.target.name: each.span for each in assignments if isinstance(each.target, ir.Next)}
    for variable in changed:
        assert isinstance(variable.domain, ir.Interval)
        ends, span = variable.domain.ends, last[variable.name]
        written = f"real({ends[0]:.12g}, {ends[1]:.12g})" if np.isfinite(ends).any() else "real"
        slack = variable.domain.tolerance
        widest = np.nan_to_num([ends[0] - slack, ends[1] + slack])  # leaves out the infinities
        low, high = (build.number(end, span) for end in widest.tolist())
        for place, indices in enumerate(build.elements(variable)):
            exact = _element(build.next_value(variable), indices)
            target = f"{variable.name}'" + f"[{place}]" * len(indices)
            yield ir.Require(
                condition=build.between(low, exact, high),
                message=f"`{target}` ends up as {{}}, outside its domain {written}",
                details=(exact,),
                hint="hold it in with `clamp`, guard the action with `when`, or widen the domain",
                span=span,
            )


def termination(spec: ir.Spec, final: bool) -> ir.Body:
    """Pays the discounted worth and terminates if the next state is terminal or, with `final`, if
    it is at the horizon."""
    objective = spec.objective

    def one_step_on(node: Any) -> Any:
        if isinstance(node, ir.Current):
            return ir.Next(name=node.name, type=node.type, span=node.span)
        return build.plus(node, 1) if isinstance(node, ir.Step) else node

    def arm(condition: ir.Expr, worth: ir.Expr | None) -> ir.Arm:
        body: ir.Body = (ir.Terminate(span=condition.span),)
        if worth and objective.kind != "average":
            amount = build.binary(worth, "*", float(objective.discount))
            body = (ir.Pay(amount=amount, span=worth.span), *body)
        return ir.Arm(head=condition, body=body)

    arms = [arm(terminal.condition, terminal.worth) for terminal in spec.terminals]
    if final and objective.horizon is not None:
        is_over = build.compare(ir.Step(type=ir.INT, span=spec.span), ">=", objective.horizon)
        arms.append(arm(is_over, objective.final_reward))
    return rewrite((ir.If(arms=tuple(arms), span=spec.span),), one_step_on) if arms else ()


def _with_finite_parameters(action: ir.Action, grid: Grid) -> ir.Action:
    """Restricts each real parameter to its grid. Where its ends vary, the body first moves the
    grid's point between them."""
    listed = {}
    first: list[ir.Assign] = []
    placed: dict[str, ir.Expr] = {}
    conditions = [action.guard]
    for parameter in action.real_parameters:
        name, numbers = parameter.name, grid.parameters[parameter_key(action, parameter)]
        listed[name] = ir.Parameter(
            name=name, domain=ir.Domain(type=ir.REAL, numbers=tuple(numbers.tolist()))
        )
        if parameter.bounds:
            ends = _substituted((parameter.bounds.low, parameter.bounds.high), placed)
            low, high = ends
            value: ir.Expr = build.local(name, ir.REAL, action.span)
            if is_relative(parameter):
                value = build.plus(low, build.binary(value, "*", build.minus(high, low)))
            placed[name] = build.call("clamp", value, low, high)
            first.append(
                build.assign(build.local(f"placed {name}", ir.REAL, low.span), placed[name])
            )
            conditions.append(build.compare(low, "<=", high))
    body = _substituted(
        action.body, {name: s.target for name, s in zip(placed, first, strict=True)}
    )
    parameters = tuple(listed.get(each.name, each) for each in action.parameters)
    changes = {"parameters": parameters, "guard": build.all_of(*conditions)}
    return action.model_copy(update=changes | {"body": (*first, *body)})


def _substituted(nodes: tuple[Any, ...], values: Mapping[str, ir.Expr]) -> tuple[Any, ...]:
    return rewrite(nodes, lambda n: values.get(n.name, n) if isinstance(n, ir.Local) else n)


def _uniform_draws(variables: list[ir.Variable]) -> Iterator[ir.Statement]:
    """Draws each element of each variable uniformly."""
    for variable in variables:
        value = build.local(f"start of {variable.name}", variable.domain.type, variable.span)
        for indices in build.elements(variable):
            yield from build.draw_from(variable.domain, value)
            yield build.assign(build.next_value(variable), value, *indices)


def _start_body(spec: ir.Spec, nodes: int | None = None) -> ir.Body:
    """A body that sets each variable without an `=`. It runs once, so it affords many nodes."""
    body = spec.start.body or ()
    written = assigned_in(body)
    unset = [v for v in spec.variables if v.initial is None and f"{v.name}'" not in written]
    body = (*_uniform_draws(unset), *body)
    affordable = int(_START_OUTCOMES ** (1 / max(real_draws(body), 1)))
    return with_quadrature(body, nodes or min(max(affordable, 2), 2048))


def _start(
    spec: ir.Spec, variables: list[ir.Variable], points: Mapping[str, ir.Literal], everywhere: bool
) -> ir.Start:
    reals, body = real_variables(spec), _start_body(spec)
    first = []
    for each in reals:
        zeros = 0.0 if each.length is None else (0.0,) * each.length
        value = zeros if each.initial is None else each.initial
        first.append(
            build.assign(_exact(each), ir.Literal(value=value, type=each.type, span=each.span))
        )
    if not everywhere:
        nodes = spec.start.condition.walk() if spec.start.condition else ()
        # The neighbours of a start that `x == 0.5` fixes do not satisfy that.
        fixes = any(
            isinstance(n, ir.Compare) and n.operator == "==" and _reads(n, reals) for n in nodes
        )
        body = _interpolated((*first, *body), reals, points)
        return ir.Start(
            body=body, condition=None if fixes else spec.start.condition, span=spec.start.span
        )
    body = _in_locals(body, reals)
    sets_others = any(key.endswith("'") for key in assigned_in(body))
    on_grid = _uniform_draws([each for each in variables if each.name in points])
    condition = None if _reads(spec.start.condition, reals) else spec.start.condition
    body = (*first, *body, *on_grid) if sets_others else tuple(on_grid)
    return ir.Start(body=body, condition=condition, span=spec.start.span)
