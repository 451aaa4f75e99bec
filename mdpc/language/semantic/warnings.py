"""Warnings that need only the text: what is legal, but was probably not meant."""

import re
from collections.abc import Iterator
from itertools import pairwise

from mdpc import ir
from mdpc.diagnostics import Diagnostic, Span
from mdpc.ir.visit import blocks_of, key_of, mentioned_in, statements_in
from mdpc.language.semantic.scope import Context
from mdpc.language.syntax.tree import Tree

_REMEMBERED = 100  # assignments; a bound keeps the search linear in a generated body


def report_warnings(context: Context, file: Tree, spec: ir.Spec) -> None:
    for name, symbol in context.symbols.items():
        if symbol.kind == "constant" and not symbol.read:
            context.warn(
                f"the constant `{name}` is never used", symbol.span, "use it, or remove it"
            )
    for tree in file.walk():
        if tree.kind in ("call", "array"):
            _decimal_commas(context, tree.children[tree.kind == "call" :])
    context.report(*_overwritten(spec))
    for body in (*(action.body for action in spec.actions), spec.after):
        context.report(*_set_again(body))


def _decimal_commas(context: Context, items: list[Tree]) -> None:
    if len(items) < 3:
        return
    source = items[0].source
    gaps = [(a.end, source.text[a.end : b.start]) for a, b in pairwise(items)]
    if not any(gap.startswith(", ") for _, gap in gaps):
        return
    for comma, gap in gaps:
        before = re.search(r"(?<![\w.])[0-9]+$", source.text[max(0, comma - 20) : comma])
        after = re.match(r"[0-9]+(?![\w.])", source.text[comma + 1 : comma + 21])
        if gap == "," and before and after:
            span = Span(source, comma - len(before[0]), comma + 1 + len(after[0]))
            hint = f"write `{before[0]}.{after[0]}` for one, or `{before[0]}, {after[0]}` for two"
            context.warn(f"`{span.text}` is two numbers", span, hint)


def _overwritten(spec: ir.Spec) -> Iterator[Diagnostic]:
    """Finds where `after` overwrites an `x'` that an action has set, without reading it."""
    lost = _set_from_current(spec.after) | _set_unread(spec.after, set())
    for action in spec.actions if lost else ():
        for node in _assignments(action.body):
            if (name := _sets_next(node)) in lost and not _are_apart(node, lost[name]):
                message = f"`after` overwrites `{name}'`, which `{action.name}` has set"
                hint = f"read `{name}'` here, not `{name}`, to go on from the action's value"
                related = ((node.span, "this value is lost"),)
                yield Diagnostic("warning", message, lost.pop(name).span, hint, related=related)


def _sets_next(assignment: ir.Assign) -> str:
    """The name of the state variable that is set, or "" for a local."""
    return assignment.target.name if isinstance(assignment.target, ir.Next) else ""


def _assignments(body: ir.Body) -> list[ir.Assign]:
    return [node for node in statements_in(body) if isinstance(node, ir.Assign)]


def _are_apart(first: ir.Assign, second: ir.Assign) -> bool:
    """Whether they are sure to set different elements."""
    pairs = zip(first.indices, second.indices, strict=False)
    return any(
        isinstance(a, ir.Literal) and isinstance(b, ir.Literal) and a.value != b.value
        for a, b in pairs
    )


def _set_from_current(body: ir.Body) -> dict[str, ir.Assign]:
    """Assignments like `x' = x + 1` in a body that never reads `x'`. `x' = x` is deliberate."""
    read = {name for statement in body for name in _read(statement)}
    return {
        name: node
        for node in _assignments(body)
        if (name := _sets_next(node)) not in read
        and not isinstance(node.value, ir.Current | ir.Index)
        and any(isinstance(part, ir.Current) and part.name == name for part in node.value.walk())
    }


def _set_unread(body: ir.Body, read: set[str]) -> dict[str, ir.Assign]:
    """The variables that every path sets before any path reads them. Extends `read`."""
    lost: dict[str, ir.Assign] = {}
    for statement in body:
        if isinstance(statement, ir.If | ir.Chance):
            read |= {name for arm in statement.arms for name in _read(arm.head)}
            first, *others = (_set_unread(block, read) for block in blocks_of(statement))
            lost = {n: s for n, s in first.items() if all(n in other for other in others)} | lost
            continue
        read.update(_read(statement))
        if not isinstance(statement, ir.Assign) or statement.indices:
            continue
        if (name := _sets_next(statement)) and name not in read:
            lost.setdefault(name, statement)
    return lost


def _read(root: ir.Node) -> Iterator[str]:
    """The variables whose next values are read."""
    targets = {id(node.target) for node in root.walk() if isinstance(node, ir.Assign)}
    return (n.name for n in root.walk() if isinstance(n, ir.Next) and id(n) not in targets)


def _set_again(body: ir.Body) -> Iterator[Diagnostic]:
    """Finds where `x'` is set and then, on every path, set anew from `x`."""
    earlier: list[ir.Assign] = []
    for previous, statement in pairwise((None, *body)):
        assert statement
        for block in blocks_of(statement):
            yield from _set_again(block)
        # `x' ~ binomial(x, p)` is a draw, followed by an assignment of its outcome.
        is_drawn = isinstance(previous, ir.Draw) and previous.span.start > statement.span.start
        parts = (previous, statement) if previous and is_drawn else (statement,)
        for first in earlier:
            name, second = _sets_next(first), _always_sets(statement, first)
            if not second or any(name in _read(part) for part in parts):
                continue
            if any(_computes_from(part, name) for part in parts):
                message = f"`{name}'` is set again from `{name}`, which loses its earlier change"
                hint = f"read `{name}'` here, not `{name}`, to go on from that value"
                related = ((first.span, "this value is lost"),)
                yield Diagnostic("warning", message, second.span, hint, related=related)
        written = {key_of(node.target) for node in _assignments((statement,))}
        earlier = [
            node
            for node in earlier
            if not (_always_sets(statement, node) or written & mentioned_in(*node.indices))
        ]
        earlier = [*earlier, *_changes(statement)][-_REMEMBERED:]


def _changes(statement: ir.Statement) -> Iterator[ir.Assign]:
    """The assignments to the next state after which the following statement may run."""
    if isinstance(statement, ir.Assign) and _sets_next(statement):
        yield statement
    for block in blocks_of(statement):
        if block and not isinstance(block[-1], ir.Terminate | ir.Break):
            inner = (node for each in block for node in _changes(each))
            yield from (node for node in inner if not mentioned_in(*node.indices))


def _always_sets(statement: ir.Statement, like: ir.Assign) -> ir.Assign | None:
    """An assignment to the same variable or element, if every path has one."""
    if isinstance(statement, ir.If | ir.Chance):
        found = [
            next(filter(None, (_always_sets(each, like) for each in block)), None)
            for block in blocks_of(statement)
        ]
        return found[0] if all(found) else None
    if not isinstance(statement, ir.Assign) or _sets_next(statement) != _sets_next(like):
        return None
    ours, theirs = (ir.to_json(node.indices, spans=False) for node in (statement, like))
    return statement if ours == theirs else None


def _computes_from(node: ir.Node, name: str) -> bool:
    """Whether a value is worked out from the current `name`. A plain copy undoes a move."""
    match node:
        case ir.Assign(value=inner) | ir.Convert(operand=inner):
            return _computes_from(inner, name)
        case ir.Conditional():
            return _computes_from(node.then, name) or _computes_from(node.otherwise, name)
        case ir.If() | ir.Chance():
            return any(_computes_from(each, name) for block in blocks_of(node) for each in block)
        case ir.Current() | ir.Index(container=ir.Current()):
            return False
    return any(isinstance(part, ir.Current) and part.name == name for part in node.walk())
