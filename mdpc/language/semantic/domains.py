"""The domains of state variables and of actions' parameters.

Where a parameter's range reads the state, interval arithmetic finds its widest extent.
"""

import math
from typing import Any

from mdpc import ir, limits
from mdpc.diagnostics import error
from mdpc.language.semantic import containers, real_domains
from mdpc.language.semantic.constants import constant, evaluated
from mdpc.language.semantic.interval_arithmetic import STEP, interval_of, interval_of_domain
from mdpc.language.semantic.messages import mismatch, range_hint
from mdpc.language.semantic.scope import Context, Scope
from mdpc.language.syntax.tree import Tree


def variable(scope: Scope, tree: Tree) -> ir.Variable:
    name, count, values, first = tree.children
    domain: ir.Domain
    if real_domains.is_interval(scope, values):
        domain = real_domains.domain(scope, values)
    else:
        domain = _domain(scope, values, containers.domain(scope, values))
    if domain.size == 0:
        raise error(f"`{name.name}` has no values: its domain is empty", values.span)
    length = count and constant(scope, count, "the length of an array", ir.INT).value
    if count and length < 0:
        raise error(f"the length of an array cannot be {length}", count.span)
    if (length or 1) + scope.context.slots > limits.COMPUTED_ELEMENTS:
        message = f"the state has more than the limit of {limits.COMPUTED_ELEMENTS:,} elements"
        raise error(message, (count or name).span)
    scope.context.slots += length or 1
    declared = ir.Variable(name=name.name, domain=domain, length=length, span=name.span)
    with scope.context.attempt():
        if first:
            return declared.model_copy(update={"initial": _initial(scope, declared, first)})
    return declared


def _initial(scope: Scope, variable: ir.Variable, tree: Tree) -> Any:
    given, domain = constant(scope, tree, "a start value"), variable.domain
    is_whole = isinstance(given.type, ir.Array)
    type = variable.type if is_whole else domain.type
    value = evaluated(scope, scope.expect(given, type, f"`{variable.name}`"), "").value
    for item in value if is_whole else [value]:
        if not domain.holds(item):
            message = f"`{variable.name}` starts at {item}, which is outside its domain"
            is_pair = len(domain.numbers or ()) == 2
            raise error(message, tree.span, "a range is written `low..high`" if is_pair else None)
    return value if is_whole or variable.length is None else (value,) * variable.length


def _domain(scope: Scope, tree: Tree, values: ir.Expr | ir.Range) -> ir.Domain:
    if isinstance(values, ir.Range):
        low, high = (evaluated(scope, end, "a domain").value for end in (values.low, values.high))
        if high - low >= 2**63 - 1:
            raise error("this domain has more values than the limit of 2 ** 63 - 1", tree.span)
        return ir.Domain(type=ir.INT, low=low, high=high)
    if not isinstance(values.type, ir.Array):
        hint = range_hint(values)
        raise mismatch(values, "a range, `bool`, an enum or an array of numbers", "a domain", hint)
    items, type = evaluated(scope, values, "this domain").value, values.type.element
    if type not in (ir.INT, ir.REAL):
        if isinstance(type, ir.Enum | ir.Scalar) and items == ir.Domain(type=type).values:
            return ir.Domain(type=type)
        hint = "declare an `enum` for named values"
        if isinstance(type, ir.Enum):
            hint = f"write `{type.name}`, and rule out the other members with `when`"
        raise mismatch(values, "an array of numbers, or a whole enum", "a domain", hint)
    if len(set(items)) < len(items) or not all(map(math.isfinite, items)):
        raise error("the numbers of a domain must be distinct and finite", tree.span)
    return ir.Domain(type=type).model_copy(update={"numbers": tuple(sorted(items))})


def signature(context: Context, tree: Tree) -> tuple[ir.Action, Scope]:
    """An action with only its parameters, and the scope in which to check its guard and body."""
    name, listed = tree.children[:2]
    scope = Scope(context, block=tree)
    parameters: list[ir.Parameter] = []
    for word, values in (p.children for p in (listed.children if listed else ())):
        local = None
        with context.attempt():
            parameters.append(_parameter(scope, word, values, parameters))
            local = ir.Local(type=parameters[-1].domain.type, span=word.span, name=word.name)
        scope.declare(word, "parameter", local)
    return ir.Action(name=name.name, parameters=tuple(parameters), span=name.span), scope


def _parameter(scope: Scope, name: Tree, tree: Tree, earlier: list[ir.Parameter]) -> ir.Parameter:
    if real_domains.is_interval(scope, tree):
        return real_domains.parameter(scope, name.name, tree)
    values, context = containers.domain(scope, tree), scope.context
    real_domains.refuse_real_parameters(values, earlier, "a finite domain")
    if not isinstance(values, ir.Range) or containers.length(values) is not None:
        return ir.Parameter(name=name.name, domain=_domain(scope, tree, values))
    sources: list[Any] = [*context.variables.values(), *earlier]
    known = {source.name: interval_of_domain(source.domain) for source in sources}
    known[STEP] = 0, (context.horizon or 1) - 1
    low, high = interval_of(values.low, known)[0], interval_of(values.high, known)[1]
    if not -(2**63) <= low < 2**63 or not -(2**63) <= high < 2**63:
        hint = "bound it with `min`, `max` or `clamp`"
        raise error(f"the widest range of `{name.name}` cannot be worked out", tree.span, hint)
    domain = ir.Domain(type=ir.INT, low=int(low), high=int(high))
    return ir.Parameter(name=name.name, domain=domain, bounds=values)
