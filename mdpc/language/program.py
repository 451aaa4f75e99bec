"""A checked spec, and expressions in its scope."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any, TypeVar

from mdpc import ir
from mdpc.diagnostics import Diagnostic, Source, SpecError, error
from mdpc.ir.passes import build
from mdpc.ir.passes.amounts import without_counts
from mdpc.language.overrides import Overrides
from mdpc.language.semantic import declarations, distributions, objective
from mdpc.language.semantic.constants import literal
from mdpc.language.semantic.constraints import constrained
from mdpc.language.semantic.expressions import RULES
from mdpc.language.semantic.real_domains import with_grids
from mdpc.language.semantic.scope import Context, FatalError, Scope, Symbol
from mdpc.language.semantic.spec import check_file, with_start
from mdpc.language.semantic.uncertain import Uncertain
from mdpc.language.syntax.parser import parse_option
from mdpc.language.syntax.tree import Tree

T = TypeVar("T")
_NONE = Overrides()


def analyse(
    source: Source, overrides: Overrides = _NONE, points: Mapping[str, list[Any]] | None = None
) -> "Program":
    """Checks a spec. Raises SpecError with all its static errors.

    `points` makes constants run-time parameters, and gives their values at each point.
    """
    spec, context = check_file(source, overrides, points)
    diagnostics = context.in_order()
    if spec is None:
        raise SpecError(*(d for d in diagnostics if d.level == "error"))
    if not (spec.amounts or spec.objective.is_timed):
        return Program(spec, diagnostics, source, context.overrides, context)
    return Program(without_counts(spec), diagnostics, source, context.overrides, context, spec)


def changed_objective(
    stated: ir.Objective, overrides: Overrides, names: Context | None = None
) -> ir.Objective:
    """An objective as the options change it. Their expressions may read `names`."""
    return _within(names or Context(RULES), lambda s: objective.overridden(s, stated, overrides))


@dataclass(frozen=True, eq=False)
class Program:
    spec: ir.Spec
    warnings: list[Diagnostic]
    source: Source | None  # None for an IR that has no text
    overrides: Overrides
    _context: Context = field(repr=False)
    written: ir.Spec | None = None  # with named amounts and races, which the back ends do not see

    @staticmethod
    def of(spec: ir.Spec, overrides: Overrides = _NONE) -> "Program":
        for name in (*overrides.constants, *overrides.expressions):
            hint = "compile the spec again with the new value"
            raise error(f"`{name}` cannot be set in a model that is already compiled", hint=hint)
        if overrides.has_criterion:
            changed = changed_objective(spec.objective, overrides, _context_of(spec))
            spec = spec.model_copy(update={"objective": changed})
            if spec.table and 1 < spec.table.periods < (changed.horizon or spec.table.periods + 1):
                raise error(
                    f"the arrays have {spec.table.periods} periods, which limits the horizon"
                )
        context = _context_of(spec)
        spec = _within(context, lambda scope: constrained(scope, spec, [], overrides))
        spec = _within(context, lambda scope: with_start(scope, spec, overrides.start))
        spec = _within(context, lambda scope: with_grids(scope, spec, overrides.grid))
        return Program(spec, [], None, overrides, context)

    @property
    def uncertain(self) -> tuple[Uncertain, ...]:
        return self._context.uncertain

    @property
    def view(self) -> ir.View | None:
        return self._context.view

    def condition(self, text: str, origin: str = "--where") -> ir.Expr:
        return self._check(text, origin, Scope.condition)

    def number(self, text: str, origin: str = "--measure") -> ir.Expr:
        return self._check(text, origin, Scope.real)

    def measure(self, text: str, origin: str = "--measure") -> ir.Expr:
        """A number that may also read `x'`, and as locals `action` and the actions' parameters."""

        def check(scope: Scope, tree: Tree) -> ir.Expr:
            inner = replace(scope.inner(tree), in_body=True)
            types = {p.name: p.domain.type for a in self.spec.actions[::-1] for p in a.parameters}
            for name, type in (types | {"action": ir.ACTION}).items():
                if not scope.find(name):
                    local = ir.Local(name=name, type=type, span=tree.span)
                    inner.locals[name] = Symbol("parameter", tree.span, value=local)
            for variable in self.spec.variables:
                if not scope.find(variable.name):  # a table's `state`
                    current = build.current(variable)
                    inner.locals[variable.name] = Symbol("state variable", tree.span, value=current)
            return inner.real(tree)

        return self._check(text, origin, check)

    def policy(self, text: str, origin: str = "--policy") -> ir.Policy:
        return self._check(
            text, origin, lambda scope, tree: distributions.policy(scope, text, tree, tree.span)
        )

    def _check(self, text: str, origin: str, check: Callable[[Scope, Tree], T]) -> T:
        tree = parse_option(text, origin)
        return _within(self._context, lambda scope: check(scope, tree))


def _within(known: Context, check: Callable[[Scope], T]) -> T:
    context = known.fresh_copy()
    with suppress(FatalError), context.attempt():
        result = check(Scope(context))
    if context.diagnostics:
        raise SpecError(*context.in_order())
    return result


def _context_of(spec: ir.Spec) -> Context:
    """Rebuilds the symbol table of a spec that has no text."""
    context, span = Context(RULES), spec.span
    context.has_step = spec.objective.horizon is not None
    types = [variable.domain.type for variable in spec.variables]
    types += [p.domain.type for action in spec.actions for p in action.parameters]
    enums = {type.name: type for type in types if isinstance(type, ir.Enum)}
    if [v.name for v in spec.variables] == ["state"] and isinstance(types[0], ir.Enum):
        states = {member: index for index, member in enumerate(types[0].members)}
        context.types.declare_table(states, {})
        context.types.state_type = enums.pop(types[0].name)
    plain = {}
    for action, first in zip(spec.actions, spec.action_offsets, strict=False):
        if action.parameters:
            context.symbols[str(action.name)] = Symbol("action", span)
            context.actions[action.name] = first, action
        else:
            plain[action.name] = first
    context.types.actions = plain
    for enum in enums.values():
        context.symbols[enum.name] = Symbol(
            "enum", span, value=declarations.all_members(enum, span)
        )
        for member in enum.members:
            shared = context.types.shared([e for e in enums.values() if member in e.members])
            context.symbols[str(member)] = Symbol(
                "enum member", span, value=literal(member, shared, span)
            )
    for constant in spec.constants:
        value = literal(constant.value, constant.type, span)
        context.symbols[constant.name] = Symbol("constant", span, value=value)
    for variable in spec.variables:
        current = build.current(variable)
        context.symbols[variable.name] = Symbol("state variable", span, value=current)
    return context
