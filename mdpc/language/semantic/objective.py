"""The objective: `discount`, `horizon`, `average`, `final` and `endless`, and their options."""

from dataclasses import replace
from functools import partial
from numbers import Integral, Real
from typing import Any

from mdpc import ir, limits
from mdpc.diagnostics import Span, SpecError, error
from mdpc.language.overrides import Overrides
from mdpc.language.semantic import statements
from mdpc.language.semantic.constants import constant
from mdpc.language.semantic.declarations import Declarations
from mdpc.language.semantic.messages import per_cent
from mdpc.language.semantic.real_domains import infinity_of
from mdpc.language.semantic.scope import Context, Scope
from mdpc.language.syntax.parser import parse_option
from mdpc.language.syntax.tree import Tree

_ALONE = "`average` stands alone: it cannot go with `discount` or `horizon`"
_PARTS = ("discount", "horizon")


def set_constants(context: Context, lines: Declarations, overrides: Overrides) -> Overrides:
    """Where the file says `discount beta`, turns the option into one that sets `beta`."""
    for part, value in overrides.criterion.items():
        line = lines.first(part)
        if line is None or part in overrides.detached or overrides.average:
            continue
        written = line.children[0].ungrouped()
        symbol = context.symbols.get(written.name) if written.kind == "name" else None
        if symbol is None or symbol.kind != "constant":
            _check_not_shared(context, lines, overrides, part, written)
            continue
        if written.name in (*overrides.constants, *overrides.expressions):
            message = f"--{part} sets `{written.name}`, so the other value given for it is ignored"
            context.warn(message, written.span)
        context.set_by[written.name] = f"--{part}"
        setting = Overrides(expressions={written.name: value})
        if not isinstance(value, str):
            setting = Overrides(constants={written.name: _checked(part, value, None)})
        cleared: dict[str, Any] = {part: None}
        overrides = replace(overrides.then(setting), **cleared)
    return overrides


def _check_not_shared(
    context: Context, lines: Declarations, overrides: Overrides, part: str, written: Tree
) -> None:
    """Replacing a line that reads a constant would leave the rest of the model with its value."""
    replaced = [*overrides.criterion, *["horizon", "final"] * overrides.removes_horizon]
    others = lines.all_but("model", "constant", "function", *replaced)
    constants = {name for name, symbol in context.symbols.items() if symbol.kind == "constant"}
    if shared := constants & context.dependencies([written]) & context.dependencies(others):
        name = min(shared, key=lambda name: (name not in written.names(), name))
        message = f"--{part} cannot replace this, since the model also reads `{name}` elsewhere"
        raise error(message, written.span, f"change both with --set {name}=VALUE")


def parts_of(lines: Declarations, overrides: Overrides) -> dict[str, Any]:
    """The discount and the horizon that are in force, each as a syntax tree or a number."""
    written = {part: line.children[0] for part in _PARTS if (line := lines.first(part))}
    return _changed(written, overrides)


def _changed(parts: dict[str, Any], overrides: Overrides) -> dict[str, Any]:
    if overrides.average:
        if overrides.criterion:
            raise error(_ALONE)
        return {}
    if overrides.removes_horizon and "horizon" in parts:
        parts = {"discount": parts.get("discount", 1)}
    return parts | {
        part: parse_option(value, f"--{part}") if isinstance(value, str) else value
        for part, value in overrides.criterion.items()
    }


def criterion(
    scope: Scope, lines: Declarations, parts: dict[str, Any], overrides: Overrides
) -> ir.Objective:
    """The criterion of a file, without its final reward."""
    given = lines.all("average") + lines.all(*_PARTS)
    if overrides.has_criterion:
        for line in given + lines.all("final"):
            scope.count_as_read(line)
    elif given and given[0].kind == "average" and parts:
        raise error(_ALONE, given[0].span)
    if not (given or parts or overrides.average):
        raise SpecError() if scope.context.incomplete else _missing(lines.head)
    return _objective(scope, parts, given[0].span if given else lines.head)


def overridden(scope: Scope, objective: ir.Objective, overrides: Overrides) -> ir.Objective:
    """The objective of a model that has no text, as the options change it."""
    parts = {"discount": objective.discount, "horizon": objective.horizon}
    kept = {p: v for p, v in parts.items() if v is not None and objective.kind != "average"}
    found = _objective(scope, _changed(kept, overrides), objective.span)
    others = {
        "minimise": objective.minimise,
        "final_reward": objective.final_reward if found.horizon else None,
        "endless": objective.endless if found.kind == "total" else None,
    }
    return found.model_copy(update=others)


def _missing(span: Span) -> SpecError:
    message = "the model does not say how rewards add up: with `discount`, `horizon` or `average`"
    return error(message, span, "add a line such as `discount 0.95`, `horizon 20` or `average`")


def _objective(scope: Scope, parts: dict[str, Any], span: Span) -> ir.Objective:
    values = dict(zip(parts, scope.each(parts.items(), partial(_value, scope)), strict=True))
    if "horizon" in values:
        return ir.Objective(kind="horizon", span=span, **values)
    if not values:
        return ir.Objective(kind="average", span=span)
    return ir.Objective(
        kind="total" if values["discount"] == 1 else "discounted", span=span, **values
    )


def _value(scope: Scope, item: tuple[str, Any]) -> Any:
    part, given = item
    if not isinstance(given, Tree):
        return _checked(part, given, None)
    number = constant(scope, given, f"the {part}", ir.INT if part == "horizon" else ir.REAL)
    return _checked(part, number.value, number.span)


def _checked(part: str, value: Any, span: Span | None) -> float | int:
    if isinstance(value, bool) or not isinstance(value, Real):
        raise error(f"the {part} cannot be {value}", span)
    if part == "discount":
        if not 0 <= (factor := float(value)) <= 1:
            message = f"the discount must be from 0 to 1, not {factor:.15g}"
            raise error(message, span, per_cent(factor))
        return factor
    if not isinstance(value, Integral) or not 1 <= int(value) <= limits.HORIZON:
        message = f"the horizon must be an integer from 1 to the limit of {limits.HORIZON:,}"
        raise error(f"{message}, not {value}", span, None if span else "`none` removes it")
    return int(value)


def final_reward(scope: Scope, line: Tree | None, overrides: Overrides) -> ir.Expr | None:
    if line is None:
        return None
    pay = line.children[0] if line.children[0].kind == "pay" else None
    if scope.context.has_step:
        return statements.payment(scope, pay) if pay else None
    if overrides.has_criterion or scope.context.incomplete:  # it goes with its horizon
        if pay:
            scope.context.note_sense(pay.children[0].span)
        return None
    hint = "add one, as in `horizon 10`, or give a worth to the `terminal` states"
    raise error("a final reward is paid at the horizon, and there is no `horizon`", line.span, hint)


def timed(context: Context, spec: ir.Spec) -> ir.Spec:
    """If the spec has a `race`, its discount or average is for each unit of time."""
    if context.timed is None:
        return spec
    objective = spec.objective
    if not any(isinstance(node, ir.Race) for node in spec.walk()):
        if context.timed.text == "race" and not _accrues(spec):  # constants have ruled it out
            return spec
        hint = "`race { RATE -> STATEMENT }` lets time pass; without one, leave out `per time`"
        raise error(
            "nothing accrues `per time`, since the model runs no `race`", context.timed, hint
        )
    if objective.horizon is not None:
        hint = "give a `discount` for each unit of time, or ask for the `average`"
        raise error("a model with a `race` cannot have a horizon", objective.span, hint)
    if objective.discount == 0:
        raise error("in a model with a `race`, the discount must be above 0", objective.span)
    changed = objective.model_copy(update={"time_discount": objective.discount})
    return spec.model_copy(update={"objective": changed})


def _accrues(spec: ir.Spec) -> bool:
    return any(isinstance(node, ir.Pay) and node.per_time for node in spec.walk())


def endless(
    scope: Scope, lines: Declarations, objective: ir.Objective | None, overrides: Overrides
) -> float | None:
    """What an episode that never ends is worth, if the file says so and the criterion is total."""
    if (line := lines.first("endless")) is None:
        return None
    sense, amount, *others = line.children[0].children
    for other in filter(None, others):
        raise error("`endless` takes only `inf` or `-inf`", other.span, "leave this out")
    scope.context.note_sense(sense.span)
    worth = infinity_of(amount)
    if worth is None:
        hint = "with `endless cost inf` or `endless reward -inf`, only policies that end count"
        raise error("an episode that never ends can be worth `inf` or `-inf`", amount.span, hint)
    if objective is None or objective.kind == "total":
        return worth
    read = {name for each in lines.all("discount") for name in each.names()}
    if overrides.has_criterion or (read and (overrides.constants or overrides.expressions)):
        return None
    hint = "write `discount 1` with no `horizon`, or remove this line"
    raise error("`endless` belongs to the total reward, which is `discount 1`", line.span, hint)
