"""Checks a whole file and assembles its `ir.Spec`."""

from collections.abc import Mapping
from contextlib import suppress
from functools import partial
from pathlib import PurePath
from typing import Any

from mdpc import ir
from mdpc.diagnostics import Source, Span, error
from mdpc.language.migration import upgraded
from mdpc.language.overrides import Overrides
from mdpc.language.semantic import (
    amounts,
    declarations,
    distributions,
    objective,
    real_domains,
    shapes,
    statements,
    tables,
    warnings,
)
from mdpc.language.semantic.constants import literal
from mdpc.language.semantic.constraints import constrained
from mdpc.language.semantic.declarations import Declarations
from mdpc.language.semantic.expressions import RULES, connected
from mdpc.language.semantic.messages import no_uniform_start, quote
from mdpc.language.semantic.observation import observation
from mdpc.language.semantic.points import with_points
from mdpc.language.semantic.resolution import Resolver
from mdpc.language.semantic.scope import Context, FatalError, Scope
from mdpc.language.semantic.uncertain import uncertain_constants
from mdpc.language.syntax.lexer import tokens
from mdpc.language.syntax.parser import parse_file, parse_option
from mdpc.language.syntax.tree import Tree


def check_file(
    source: Source, overrides: Overrides, points: Mapping[str, list[Any]] | None = None
) -> tuple[ir.Spec | None, Context]:
    """The spec, unless there are errors. The context has the diagnostics and names either way."""
    context, spec = Context(RULES, allowance=len(source.text)), None
    context.points = points or {}
    with suppress(FatalError), context.attempt():
        file = _parsed(context, source)
        spec = _spec(Scope(context), Declarations(file), overrides)
        if spec:
            warnings.report_warnings(context, file, spec)
    return spec, context


def _parsed(context: Context, source: Source) -> Tree:
    file, errors = parse_file(source)
    context.report(*errors)
    if not file.children:
        hint = "`mdpc examples` lists models to start from"
        raise error("the file is empty: it declares no model", Span(source, 0, 0), hint)
    context.incomplete = any(tree.kind == "BROKEN" for tree in file.children)
    for tree in file.walk() if errors else ():
        if tree.kind == "BROKEN":
            context.unparsed |= {token.name for token in tokens(source, tree.start, tree.end)}
    return file


def _spec(scope: Scope, lines: Declarations, overrides: Overrides) -> ir.Spec | None:
    context = scope.context
    declarations.declare_symbols(context, lines)
    lines.check(context)
    if lines.is_table:
        tables.declare_labels(context, lines)
    overrides = context.overrides = objective.set_constants(context, lines, overrides)
    resolved = Resolver(context, lines, overrides)
    parts: dict[str, Any] = {}
    with context.attempt():
        parts |= (
            tables.spec_fields(scope, lines)
            if lines.is_table
            else _rule_fields(scope, lines, resolved.signatures)
        )
    with context.attempt():
        final = objective.final_reward(scope, lines.first("final"), overrides)
    with context.attempt():
        endless = objective.endless(scope, lines, resolved.objective, overrides)
    with context.attempt():
        parts["policies"] = tuple(_policies(scope, lines))
    with context.attempt():
        parts["observation"] = observation(scope, lines)
    with context.attempt():
        rows = len(parts["table"].state) if "table" in parts else None
        parts["amounts"] = amounts.completed(
            scope, parts.get("amounts", ()), lines.first("final"), rows
        )
    if view := lines.first("view"):
        context.view = shapes.view(scope, view, statements.check_body(scope, view.children[0]))
    with context.attempt():
        context.uncertain = uncertain_constants(scope, lines)
    _check_one_sense(context)
    if context.errors or resolved.objective is None:
        return None
    spec = ir.Spec(
        name=_name(lines),
        objective=resolved.objective.model_copy(
            update={"final_reward": final, "endless": endless, "minimise": "cost" in context.senses}
        ),
        constants=tuple(declarations.constants(context)),
        span=lines.head,
        **parts,
    )
    real_domains.check_real_actions(scope, spec)
    spec = real_domains.with_grids(scope, upgraded(spec), overrides.grid)
    spec = objective.timed(context, spec)
    spec = constrained(scope, spec, lines.all("constraint"), overrides)
    spec = with_start(scope, spec, overrides.start)
    return with_points(spec, len(next(iter(context.points.values())))) if context.points else spec


def _name(lines: Declarations) -> str:
    title = lines.first("model")
    return title.children[0].name if title else PurePath(lines.source.name).stem.strip("<>")


def _policies(scope: Scope, lines: Declarations) -> list[ir.Policy]:
    def policy(tree: Tree) -> ir.Policy:
        name, choice = tree.children
        return distributions.policy(scope, name.name, choice, name.span)

    return scope.each(lines.all("policy"), policy)


def _check_one_sense(context: Context) -> None:
    if len(context.senses) > 1:
        first, second = sorted(context.senses.values(), key=lambda span: span.start)
        message = "a model gives either `reward` or `cost`, never both"
        hint = f"write this as a negative `{first.text}`"
        context.error(message, second, (first, f"`{first.text}` is used here"), hint=hint)


def with_start(scope: Scope, spec: ir.Spec, text: str | None) -> ir.Spec:
    """The spec with a start that is uniform where the condition holds."""
    if text is None:
        return spec
    tree = parse_option(text, "--start")
    changes = {
        "start": ir.Start(condition=scope.condition(tree), span=tree.span),
        "variables": tuple(v.model_copy(update={"initial": None}) for v in spec.variables),
        "table": spec.table and spec.table.model_copy(update={"start": None}),
    }
    return spec.model_copy(update=changes)


def _rule_fields(
    scope: Scope, lines: Declarations, signatures: list[tuple[Scope, ir.Action, Tree]]
) -> dict[str, Any]:
    """The fields of `ir.Spec` that differ between a table and rules."""
    context, after = scope.context, lines.first("after")
    if not lines.first("action") and not context.incomplete:
        hint = "declare one, as in `action wait { reward 1 }`"
        context.error("the model has no action", lines.head, hint=hint)
    bodies: dict[str, Any] = {
        "actions": tuple(_action(*signature) for signature in signatures),
        "after": statements.check_body(scope, after.children[0]) if after else (),
    }
    start, terminals = scope.both(
        lambda: _start(scope, lines),
        lambda: scope.each(lines.all("terminal_when"), partial(_terminal, scope)),
    )
    variables = sorted(context.variables.values(), key=lambda variable: variable.span.start)
    bodies["amounts"] = amounts.of_rules(scope, terminals, lines.all("terminal_when"))
    return bodies | {"variables": tuple(variables), "start": start, "terminals": tuple(terminals)}


def _action(scope: Scope, declared: ir.Action, tree: Tree) -> ir.Action:
    condition, block = tree.children[2:]
    guard = None
    with scope.context.attempt():
        if guard := condition and scope.condition(condition):
            real_domains.refuse_real_parameters(guard, declared.parameters, "a guard")
    return declared.model_copy(update={"guard": guard, "body": statements.check_body(scope, block)})


def _start(scope: Scope, lines: Declarations) -> ir.Start:
    block, conditions = lines.first("start_block"), lines.all("start_when")
    body = _start_body(scope, block) if block else None
    if not (block or conditions or scope.context.errors or scope.context.overrides.start):
        _check_start_values(scope.context)
    tests = scope.each([line.children[0] for line in conditions], scope.condition)
    span = block.head if block else conditions[0].span if conditions else lines.head
    return ir.Start(
        condition=connected("and", tests, span) if tests else None, body=body, span=span
    )


def _check_start_values(context: Context) -> None:
    for name, variable in context.variables.items():
        is_unbounded = isinstance(variable.domain, ir.Interval) and not variable.domain.is_bounded
        if is_unbounded and variable.initial is None:
            context.report(*no_uniform_start(name, variable.span).diagnostics)


def _start_body(scope: Scope, tree: Tree) -> ir.Body:
    context, (block,) = scope.context, tree.children
    body = statements.check_body(scope, block, in_start=True)
    for node in (node for statement in body for node in statement.walk()):
        if isinstance(node, ir.Current | ir.Step):
            message = f"`start` cannot read {quote(node.span)}: there is no state yet"
            hint = f"`{node.name}'` is its value so far" if isinstance(node, ir.Current) else None
            context.error(message, node.span, hint=hint)
    targets = (tree.children[0] for tree in block.walk() if tree.kind == "target")
    assigned = {target.children[0].name for target in targets if target.kind == "next"}
    for name, declared in () if context.errors else context.variables.items():
        if declared.initial is None and declared.length != 0 and name not in assigned:
            hint = f"set `{name}'` here, or give it a value with `=` where it is declared"
            context.error(f"`start` never sets `{name}`", tree.head, hint=hint)
    return body


def _terminal(scope: Scope, tree: Tree) -> ir.Terminal:
    test, pay = tree.children[:2]
    condition, worth = scope.both(
        lambda: scope.condition(test),
        lambda: statements.payment(scope, pay) if pay else literal(0.0, ir.REAL, tree.span),
    )
    return ir.Terminal(condition=condition, worth=worth)
