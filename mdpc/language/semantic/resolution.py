"""Checks constants, functions, variables and actions' parameters in order of dependency."""

from contextlib import suppress
from dataclasses import replace
from graphlib import CycleError, TopologicalSorter
from typing import Any

from mdpc import ir, limits
from mdpc.diagnostics import SpecError, error
from mdpc.ir.passes import build
from mdpc.language import spelling
from mdpc.language.overrides import Overrides
from mdpc.language.semantic import (
    distributions,
    domains,
    expressions,
    objective,
    points,
)
from mdpc.language.semantic.constants import constant, from_data, literal
from mdpc.language.semantic.declarations import Declarations
from mdpc.language.semantic.messages import too_many_actions, with_article
from mdpc.language.semantic.scope import Context, FatalError, Scope, Symbol
from mdpc.language.syntax.parser import parse_option
from mdpc.language.syntax.tree import Tree
from mdpc.language.types import container, parts

_CRITERION = "#criterion"
_NEVER_DRAWN = ("disjunction", "conjunction", "not", "comparison", "sum", "product")


class Resolver:
    def __init__(self, context: Context, lines: Declarations, overrides: Overrides) -> None:
        self.objective: ir.Objective | None = None
        self.signatures: list[tuple[Scope, ir.Action, Tree]] = []
        self._context, self._scope = context, Scope(context)
        self._lines, self._overrides = lines, overrides
        self._replacements = _replacements(context, overrides)
        self._criterion = objective.parts_of(lines, overrides)
        context.has_step = "horizon" in self._criterion
        for name in _in_order(context, self._needs()):
            with context.attempt():
                self._resolve(name)

    def _needs(self) -> dict[str, set[str]]:
        trees = [part for part in self._criterion.values() if isinstance(part, Tree)]
        needs = {_CRITERION: {name for tree in trees for name in tree.names()}}
        previous = _CRITERION  # an action's index follows from those before it
        for name, symbol in self._context.symbols.items():
            if name in self._replacements:
                needs[name] = self._replacements[name].names()
            elif symbol.tree and symbol.kind not in ("enum", "policy"):
                needs[name] = _needed(symbol.tree)
            if symbol.kind == "action":
                needs[name].add(previous)
                previous = name
        return needs

    def _resolve(self, name: str) -> None:
        if name == _CRITERION:
            self.objective = objective.criterion(
                self._scope, self._lines, self._criterion, self._overrides
            )
            self._context.horizon = self.objective.horizon
            return
        symbol = self._context.symbols[name]
        assert symbol.tree
        symbol.broken = True  # it stays so if the check below raises
        getattr(self, f"_{symbol.tree.kind}")(symbol, symbol.tree)
        symbol.broken = False

    def _constant(self, symbol: Symbol, tree: Tree) -> None:
        name, written = tree.children[:2]
        self._scope.count_as_read(written)
        if (values := self._context.points.get(name.name)) is not None:
            like = ir.Array(element=self._type(written) or ir.REAL, length=None)
            symbol.value = points.by_point(from_data(values, name.span, like))
            return
        if name.name in self._replacements:
            value = self._value(self._replacements[name.name])
        elif name.name in self._overrides.constants:
            value = self._given(name, self._type(written))
        else:
            symbol.value = self._value(written)
            return
        if (
            isinstance(value, ir.Literal)
            and value.value == ()
            and type(like := self._type(written)) is type(value.type)
        ):
            value = literal((), container(list(parts(like)), 0), value.span)
        symbol.value = value

    def _value(self, tree: Tree) -> ir.Expr:
        if values := next(iter(self._context.points.values()), None):
            expr = replace(self._scope, constant=True).check(tree)
            if points.reads_point(expr):
                return points.derived(expr, len(values))
        return constant(self._scope, tree, "a constant")

    def _given(self, name: Tree, like: ir.Type | None) -> ir.Literal:
        data, context = self._overrides.constants[name.name], self._context
        if hasattr(data, "shaped_like"):  # a table; the program keeps it as plain data
            data = data.shaped_like(name.name, like)
            context.overrides = context.overrides.then(Overrides(constants={name.name: data}))
        return from_data(data, name.span, like)

    def _type(self, replaced: Tree) -> Any:
        """The type that a replaced constant has in the file, or None if it has an error there."""
        with suppress(SpecError, FatalError):
            return constant(Scope(self._context.fresh_copy()), replaced, "a constant").type
        return None

    def _function(self, symbol: Symbol, tree: Tree) -> None:
        """Finds the errors that do not depend on the arguments, even if there is no call."""
        context = self._context
        scope, nodes, errors = Scope(context, call=tree.children[0]), context.nodes, context.errors
        for name in expressions.parameters_of(tree):
            scope.declare(name, "parameter", None)
        name, _, body = tree.children
        with context.attempt():
            if body.kind in _NEVER_DRAWN and not scope.locals:
                expressions.call_declared(scope, symbol, name, name, [])  # caches the body
            else:
                distributions.distribution(scope, body, certain=True)
        context.nodes = nodes
        if context.errors > errors:
            raise SpecError

    def _variable(self, symbol: Symbol, tree: Tree) -> None:
        variable = domains.variable(self._scope, tree)
        self._context.variables[variable.name] = variable
        symbol.value = build.current(variable)

    def _action(self, symbol: Symbol, tree: Tree) -> None:
        action, scope = domains.signature(self._context, tree)
        self.signatures.append((scope, action, tree))
        first, before = next(reversed(self._context.actions.values()), (0, None))
        first += before.size if before else 0
        if first + action.size > limits.ACTIONS:
            raise too_many_actions(first + action.size, symbol.span)
        if any(local.broken for local in scope.locals.values()):
            raise SpecError
        self._context.actions[action.name] = first, action


def _needed(tree: Tree) -> set[str]:
    """The names that a declaration depends on. For an action, only its parameters count."""
    needing = tree.children[1:2] if tree.kind in ("action", "constant") else tree.children[1:]
    trees = [inner for part in needing if part for inner in part.walk()]
    own = [t.children[0] for t in trees if t.kind in ("parameter", "clause")]
    own += expressions.parameters_of(tree) if tree.kind == "function" else []
    return {t.name for t in trees if t.kind == "name"} - {name.name for name in own}


def _in_order(context: Context, needs: dict[str, set[str]]) -> list[str]:
    """Sorts the names topologically. A cycle is reported and left out."""
    while True:
        graph = {name: sorted(n for n in needed if n in needs) for name, needed in needs.items()}
        try:
            return list(TopologicalSorter(graph).static_order())
        except CycleError as fault:
            cycle = fault.args[1][:0:-1]
            _report_cycle(context, [name for name in cycle if name != _CRITERION])
            for name in cycle:
                del needs[name]


def _report_cycle(context: Context, cycle: list[str]) -> None:
    for name in cycle:
        context.symbols[name].broken = True
    first, chain = context.symbols[cycle[0]], " -> ".join([*cycle, cycle[0]])
    hint = "a `def` cannot call itself; use `sum` or a loop" if first.kind == "function" else None
    message = f"`{cycle[0]}` is defined in a circle: {spelling.shortened(chain, 200)}"
    context.error(message, first.span, hint=hint)


def _replacements(context: Context, overrides: Overrides) -> dict[str, Tree]:
    """The expressions that stand in for constants. Also checks the names of the other overrides."""
    trees = {}
    for name in (*overrides.constants, *overrides.expressions):
        symbol = context.symbols.get(name)
        with context.attempt():
            if not (symbol and symbol.kind == "constant") and name not in context.unparsed:
                raise _no_constant(context, str(name))
            if name in overrides.expressions:
                option = context.set_by.get(name, f"--set {name}")
                trees[name] = parse_option(overrides.expressions[name], option)
    return trees


def _no_constant(context: Context, name: str) -> SpecError:
    constants = [known for known, symbol in context.symbols.items() if symbol.kind == "constant"]
    listed = spelling.shortened(", ".join(constants), 200)
    hint = f"its constants are {listed}" if constants else "it has no constants"
    if name in ("discount", "gamma", "horizon"):
        hint = f"use --{name.replace('gamma', 'discount')}"
    other = context.symbols.get(name)
    cause = f": it is {with_article(other.kind)}" if other else ""
    message = f"the model has no constant `{name}` to set{cause}"
    return error(message, hint=spelling.suggestion(name, constants) or hint)
