"""Turns a spec and a policy into a spec with one action, which does what the policy would.

The policy's real arguments are then used as they are, and need no grid.
"""

from collections.abc import Iterator
from typing import Any

from mdpc import ir
from mdpc.diagnostics import Span, SpecError, error
from mdpc.ir.passes import build
from mdpc.ir.visit import mentioned_in, replace_choices, rewrite


def following(spec: ir.Spec, policy: ir.Policy | None) -> ir.Spec:
    """Without a policy, an available action is drawn uniformly, and so is each real argument."""
    chosen = build.local("chosen action", ir.INT, spec.span)
    first = [build.assign(chosen, build.number(0, spec.span))]
    arms = []
    for place, action in enumerate(spec.actions):
        body: list[ir.Statement] = []
        for parameter in action.parameters:
            held, own = _chosen_argument(action, parameter), _parameter_local(action, parameter)
            value = 0.0 if parameter in action.real_parameters else _any_value(parameter.domain)
            first.append(
                build.assign(held, ir.Literal(value=value, type=held.type, span=held.span))
            )
            if policy is None and parameter in action.real_parameters:
                body.append(build.draw(own, "real_uniform", *build.ends_of(parameter, own.span)))
            else:
                body.append(build.assign(own, held))
        if policy and (condition := _is_available(action)):
            name = policy.name.replace("{", "{{").replace("}", "}}")
            message = f"the policy `{name}` picks an action that is not available"
            hint = "choose by the state: `if ... then ... else ...`"
            body.append(
                ir.Require(condition=condition, message=message, hint=hint, span=policy.span)
            )
        arms.append(ir.Arm(head=build.compare(chosen, "==", place), body=(*body, *action.body)))
    choice = _by_policy(spec, policy, chosen) if policy else tuple(_at_random(spec, chosen))
    whole = (*first, *choice, ir.If(arms=tuple(arms), span=spec.span))
    action = ir.Action(name="policy", body=whole, span=spec.span)
    return spec.model_copy(update={"actions": (action,), "policies": ()})


def _any_value(domain: ir.Domain) -> Any:
    return domain.values[0] if domain.size else 0


def _parameter_local(action: ir.Action, parameter: ir.Parameter) -> ir.Local:
    """The local by which the action's body and guard read a parameter."""
    return build.local(parameter.name, parameter.domain.type, action.span)


def _chosen_argument(action: ir.Action, parameter: ir.Parameter) -> ir.Local:
    """The local that keeps an argument from when the action is chosen until it is run."""
    return build.local(f"{parameter.name} of {action.name}", parameter.domain.type, action.span)


def _is_available(action: ir.Action) -> ir.Expr | None:
    return build.all_of(*(_is_allowed(action, each) for each in action.parameters), action.guard)


def _is_allowed(action: ir.Action, parameter: ir.Parameter) -> ir.Expr | None:
    own, domain, span = _parameter_local(action, parameter), parameter.domain, action.span
    if isinstance(domain, ir.Interval) or parameter.bounds:
        low, high = build.ends_of(parameter, span)
        return build.between(low, own, high)
    if isinstance(domain.values, range):
        return build.between(build.number(domain.low, span), own, build.number(domain.high, span))
    listed = build.array(domain.values, span, domain.type)
    return ir.Contains(item=own, container=listed, type=ir.BOOL, span=span)


def _record_choice(
    spec: ir.Spec, place: int, arguments: list[ir.Expr], chosen: ir.Local
) -> ir.Body:
    action = spec.actions[place]
    held = (_chosen_argument(action, parameter) for parameter in action.parameters)
    declaration = build.assign(chosen, build.number(place, chosen.span))
    return declaration, *map(build.assign, held, arguments)


def _at_random(spec: ir.Spec, chosen: ir.Local) -> Iterator[ir.Statement]:
    """Reservoir sampling: the nth available action replaces the choice with probability 1 / n."""
    span = spec.span
    count = build.local("available actions", ir.REAL, span)
    yield build.assign(count, build.number(0.0, span))
    for place, action in enumerate(spec.actions):
        reals = action.real_parameters
        arguments = [
            (_chosen_argument if p in reals else _parameter_local)(action, p)
            for p in action.parameters
        ]
        chance = build.binary(build.number(1.0, span), "/", count)
        arm = ir.Arm(head=chance, body=_record_choice(spec, place, [*arguments], chosen))
        finite = (_is_allowed(action, p) for p in action.parameters if p not in reals and p.bounds)
        # As in the list of a state's actions, ends that read a real argument are not tested.
        names = {each.name for each in reals}
        ends = (p.bounds for p in reals if p.bounds and not mentioned_in(p.bounds) & names)
        not_empty = (build.compare(each.low, "<=", each.high) for each in ends)
        body = build.when(
            build.all_of(*finite, action.guard, *not_empty),
            build.assign(count, build.plus(count, 1.0)),
            ir.Chance(arms=(arm,), otherwise=(), span=span),
        )
        for parameter in reversed([p for p in action.parameters if p not in reals]):
            values = build.array(parameter.domain.values, span, parameter.domain.type)
            body = (
                ir.For(
                    variable=_parameter_local(action, parameter), over=values, body=body, span=span
                ),
            )
        yield from body
    message = "a state that is not terminal has no action"
    yield ir.Require(condition=build.compare(count, ">", 0.0), message=message, span=span)


def _by_policy(spec: ir.Spec, policy: ir.Policy, chosen: ir.Local) -> ir.Body:
    """The policy's body, with assignments in place of each `Choose`, which always comes last."""
    names = [str(action.name) for action in spec.actions]

    def renamed(node: Any) -> Any:
        is_named = isinstance(node, ir.Local | ir.Let | ir.Reduce)
        return node.model_copy(update={"name": f"policy's {node.name}"}) if is_named else node

    def cases(key: ir.Expr, options: dict[Any, ir.Expr]) -> ir.Body:
        arms = tuple(
            ir.Arm(
                head=build.compare(
                    key, "==", ir.Literal(value=value, type=key.type, span=key.span)
                ),
                body=take(option),
            )
            for value, option in options.items()
        )
        never = build.boolean(False, key.span)
        fault = ir.Require(condition=never, message="this selects no action", span=key.span)
        return (ir.If(arms=arms, otherwise=(fault,), span=key.span),)

    def take(choice: ir.Expr) -> ir.Body:
        span = choice.span
        match choice:
            case ir.MakeAction():
                return _record_choice(
                    spec, names.index(choice.name), list(choice.arguments), chosen
                )
            case ir.Literal():
                return _record_choice(spec, *_decoded(spec, choice), chosen)
            case ir.Conditional():
                arm = ir.Arm(head=choice.condition, body=take(choice.then))
                return (ir.If(arms=(arm,), otherwise=take(choice.otherwise), span=span),)
            case ir.Let():
                bound = build.local(choice.name, choice.value.type, span)
                return build.assign(bound, choice.value), *take(choice.body)
            case ir.Index(container=ir.MakeArray(elements=options)):
                return cases(choice.key, dict(enumerate(options)))
        if any(isinstance(node, ir.MakeAction) for node in choice.walk()):
            raise _unsupported(span)
        numbers = range(spec.action_offsets[-1])
        return cases(choice, {n: ir.Literal(value=n, type=ir.ACTION, span=span) for n in numbers})

    body = replace_choices(rewrite(policy.body, renamed), take)
    for node in (n for each in body for n in each.walk() if isinstance(n, ir.MakeAction)):
        raise _unsupported(node.span)
    return body


def _unsupported(span: Span) -> SpecError:
    hint = "write it with `if ... then ... else ...`, or use `mdpc simulate`"
    return error("this choice among actions with arguments cannot be evaluated", span, hint)


def _decoded(spec: ir.Spec, choice: ir.Literal) -> tuple[int, list[ir.Expr]]:
    """The declaration and the arguments of an action that is given by its number."""
    place = sum(first <= choice.value for first in spec.action_offsets) - 1
    rest, arguments = choice.value - spec.action_offsets[place], []
    for parameter in reversed(spec.actions[place].parameters):
        rest, position = divmod(rest, parameter.domain.size)
        domain = parameter.domain
        value = 0.0 if isinstance(domain, ir.Interval) else domain.values[position]
        arguments.append(ir.Literal(value=value, type=domain.type, span=choice.span))
    return place, [*reversed(arguments)]
