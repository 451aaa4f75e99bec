"""Walking and rewriting the IR. An IR-to-IR pass is a function given to `rewrite`."""

from collections.abc import Callable
from typing import Any, TypeVar

from mdpc import ir

T = TypeVar("T", bound=ir.Node | tuple[ir.Node, ...])


def rewrite(root: T, rule: Callable[[Any], Any]) -> T:
    """Applies `rule` to every node but types, children first, and puts the result in its place.

    For a member of a tuple, such as a statement, the rule may give a tuple of any length instead.
    A node that does not change keeps its identity.
    """
    if isinstance(root, tuple):
        results = (rewrite(node, rule) for node in root)
        nodes = tuple(n for each in results for n in (each if isinstance(each, tuple) else [each]))
        is_same = list(map(id, nodes)) == list(map(id, root))
        return root if is_same else nodes  # type: ignore[return-value]
    fields = ((name, old, rewrite(old, rule)) for name, old in root.branches())
    changes = {name: new for name, old, new in fields if new is not old}
    return rule(root.model_copy(update=changes) if changes else root)


def replace_choices(body: ir.Body, use: Callable[[ir.Expr], ir.Statement | ir.Body]) -> ir.Body:
    """Replaces each `Choose` by the statements that `use` makes of what it chooses."""
    return rewrite(body, lambda node: use(node.action) if isinstance(node, ir.Choose) else node)


def key_of(target: ir.Local | ir.Next) -> str:
    """The name of a local, or `x'` for a next-state variable."""
    return f"{target.name}'" if isinstance(target, ir.Next) else target.name


def blocks_of(statement: ir.Statement) -> list[ir.Body]:
    match statement:
        case ir.If() | ir.Chance():
            arms = [arm.body for arm in statement.arms]
            return arms if statement.otherwise is None else [*arms, statement.otherwise]
        case ir.For() | ir.While():
            return [statement.body]
        case _:
            return []


def statements_in(body: ir.Body) -> list[ir.Statement]:
    """Every statement at any depth, in the order written."""
    found: list[ir.Statement] = []
    for statement in body:
        found.append(statement)
        for block in blocks_of(statement):
            found += statements_in(block)
    return found


def has_draw(body: ir.Body) -> bool:
    return any(isinstance(statement, ir.Draw | ir.Chance) for statement in statements_in(body))


def is_drawing_loop(statement: ir.Statement) -> bool:
    return isinstance(statement, ir.For | ir.While) and has_draw(statement.body)


def assigned_in(body: ir.Body) -> frozenset[str]:
    writes = (s for s in statements_in(body) if isinstance(s, ir.Assign | ir.Draw))
    return frozenset(key_of(statement.target) for statement in writes)


def mentioned_in(*nodes: ir.Node) -> frozenset[str]:
    """The locals and next-state variables that the nodes read or set, by `key_of`."""
    found = (n for node in nodes for n in node.walk() if isinstance(n, ir.Local | ir.Next))
    return frozenset(map(key_of, found))


def reads_step(expression: ir.Node) -> bool:
    return any(isinstance(node, ir.Step) for node in expression.walk())


def fixed_step(condition: ir.Expr | None) -> int | None:
    """The step that `step == 3` in a condition names."""
    for node in condition.walk() if condition else ():
        match node:
            case ir.Compare(operator="==", left=ir.Step(), right=ir.Literal(value=step)):
                return step
    return None
