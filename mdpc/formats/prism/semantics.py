"""Semantic analysis of a PRISM model: resolves names, checks types and expands renamed modules."""

import math
import operator
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, fields, is_dataclass, replace
from typing import Any, TypeVar

from mdpc.diagnostics import error
from mdpc.formats.prism import syntax
from mdpc.formats.prism.syntax import Command, Constant, Expr, Formula, Module, Variable, named
from mdpc.language import spelling

# The built-in names that a translation uses. The model's own names must not shadow them.
_FUNCTIONS = ("abs", "min", "max", "floor", "ceil", "log")
_DISTRIBUTIONS = ("uniform", "bernoulli", "categorical")
_LOGICAL = ("!", "&", "|", "=>", "<=>")
_ARITY = {"floor": 1, "ceil": 1, "round": 1, "pow": 2, "mod": 2, "log": 2}
_TYPE_NOUNS = {"int": "an integer", "double": "a number", "bool": "a boolean"}
_ARITHMETIC: dict[str, Callable[..., Any]] = {
    "+": lambda *terms: sum(terms),
    "-": operator.neg,
    "*": operator.mul,
    "/": operator.truediv,
    "pow": math.pow,
    "floor": math.floor,
    "ceil": math.ceil,
    "min": min,
    "max": max,
}


class Scope:
    """The names of a model: what they stand for, their types, and their spelling in the spec."""

    def __init__(self) -> None:
        self.declared: dict[str, Constant | Formula | Variable] = {}
        self._types: dict[str, str | None] = {}  # None marks a name whose type is being inferred
        self._constant: dict[str, bool] = {}
        self._values: dict[str, float | None] = {}
        self._spellings: dict[str, str] = {}
        self._taken = {*spelling.RESERVED, *_FUNCTIONS, *_DISTRIBUTIONS, "bool"}

    def declare(self, declaration: Constant | Formula | Variable) -> None:
        name = declaration.name
        if name.text in self.declared:
            raise error(f"{name.text} is declared twice", name.span)
        self.declared[name.text] = declaration

    def define(self, preferred: str, value: Expr) -> Expr:
        """Declares a formula that the translation adds to the model."""
        while preferred in self.declared:
            preferred += "_"
        self.declare(Formula(named(preferred), value))
        return named(preferred)

    def formula(self, expr: Expr) -> Expr | None:
        found = self.declared.get(expr.text) if expr.kind == "name" else None
        return found.value if isinstance(found, Formula) else None

    def fresh(self, preferred: str) -> str:
        """A spec has one namespace where PRISM has several, so a name may gain underscores."""
        word = re.sub(r"\W|^(?=\d)|^$", "_", preferred.strip('"'), flags=re.ASCII)
        while word in self._taken:
            word += "_"
        self._taken.add(word)
        return word

    def spelt(self, name: str) -> str:
        if name not in self._spellings:
            self._spellings[name] = self.fresh(name)
        return self._spellings[name]

    def is_constant(self, expr: Expr) -> bool:
        if formula := self.formula(expr):
            if expr.text not in self._constant:
                self._constant[expr.text] = self.is_constant(formula)
            return self._constant[expr.text]
        if expr.kind == "name":
            return isinstance(self.declared.get(expr.text), Constant)
        return all(map(self.is_constant, expr.operands))

    def number(self, expr: Expr) -> float | None:
        """The value of plain arithmetic on constants, or None."""
        if expr.kind in ("int", "double"):
            return float(expr.text)
        if expr.kind == "name":
            if expr.text not in self._values:
                value = getattr(self.declared[expr.text], "value", None)
                self._values[expr.text] = value and self.number(value)
            return self._values[expr.text]
        operands = [self.number(operand) for operand in expr.operands]
        if expr.kind not in _ARITHMETIC or None in operands:
            return None
        try:
            return _ARITHMETIC[expr.kind](*operands)
        except (ArithmeticError, ValueError):
            return None

    def expect(self, expr: Expr, wanted: str, *, constant: bool = False) -> str:
        """The type of an expression that must fit `wanted`. An integer fits `double`."""
        found = self.type(expr)
        if found != wanted and (found, wanted) != ("int", "double"):
            is_quotient = wanted == "int" and found == "double" and bool(expr.operands)
            hint = "/ always gives a real; round it with floor" if is_quotient else None
            message = f"expected {_TYPE_NOUNS[wanted]}, but this is of type {found}"
            raise error(message, expr.span, hint)
        if constant and not self.is_constant(expr):
            raise error("this must be constant, but it reads a variable", expr.span)
        return found

    def type(self, expr: Expr) -> str:
        kind, operands = expr.kind, expr.operands
        if not operands:
            return self._type_of_name(expr) if kind == "name" else kind
        if len(operands) != _ARITY.get(kind, len(operands)):
            raise error(f"{kind} takes {_ARITY[kind]} argument(s)", expr.span)
        if kind == "?":
            self.expect(operands[0], "bool")
            return self._common_type(*operands[1:])
        if kind in ("=", "!="):
            self._common_type(*operands)
            return "bool"
        wanted = "bool" if kind in _LOGICAL else "int" if kind == "mod" else "double"
        types = {self.expect(operand, wanted) for operand in operands}
        if kind in (*_LOGICAL, "in", "<", "<=", ">", ">="):
            return "bool"
        if kind in ("floor", "ceil", "round"):
            return "int"
        return "double" if "double" in types or kind in ("/", "log") else "int"

    def _common_type(self, left: Expr, right: Expr) -> str:
        first = self.type(left)
        second = self.expect(right, "bool" if first == "bool" else "double")
        return first if first == second else "double"

    def _type_of_name(self, name: Expr) -> str:
        if name.text not in self._types:
            self._types[name.text] = None
            self._types[name.text] = self._declared_type(name)
        found = self._types[name.text]
        if found is None:
            raise error(f"{name.text} is defined in a circle", name.span)
        return found

    def _declared_type(self, name: Expr) -> str:
        match self.declared.get(name.text):
            case Variable(bounds=bounds):
                return "int" if bounds else "bool"
            case Formula(value=value):
                return self.type(value)
            case Constant(value=None, name=declared):
                hint = f"give it one: --set {name.text}=VALUE"
                raise error(f"the constant {name.text} has no value", declared.span, hint)
            case Constant(type=stated, value=Expr() as value):
                self.expect(value, stated or self.type(value), constant=True)
                return stated or self.type(value)
        what = "label" if name.text.startswith('"') else "name"
        nearest = spelling.suggestion(name.text, self.declared)
        raise error(f"unknown {what} {name.text}", name.span, nearest)


T = TypeVar("T")


@dataclass(frozen=True)
class System:
    """A checked model, with its constants set and its renamed modules written out."""

    scope: Scope
    is_chain: bool
    variables: list[Variable]
    modules: list[Module]
    rewards: list[syntax.Rewards]
    init: Expr  # holds in the initial states
    has_rates: bool  # in place of probabilities: it is a `ctmc`


def assemble(declarations: Sequence[syntax.Declaration], settings: Mapping[str, Expr]) -> System:
    def every(kind: type[T]) -> list[T]:
        return [each for each in declarations if isinstance(each, kind)]

    scope = Scope()
    for constant in every(Constant):
        scope.declare(replace(constant, value=settings.get(constant.name.text, constant.value)))
    for formula in every(Formula):
        scope.declare(formula)
    modules = _modules(
        [each for each in declarations if isinstance(each, Module | syntax.Copy)], scope
    )
    variables = [*every(Variable), *(each for module in modules for each in module.variables)]
    for variable in variables:
        scope.declare(variable)
    for variable in variables:
        _check_variable(variable, scope)
    for module in modules:
        writable = {each.name.text for each in (*every(Variable), *module.variables)}
        for command in module.commands:
            _check_command(command, writable, scope)
    is_chain = any(kind.is_chain for kind in every(syntax.Kind))
    init = _init(every(syntax.Init), variables, scope)
    has_rates = any(kind.has_rates for kind in every(syntax.Kind))
    return System(scope, is_chain, variables, modules, every(syntax.Rewards), init, has_rates)


def _modules(declarations: list[Module | syntax.Copy], scope: Scope) -> list[Module]:
    known = {each.name.text: each for each in declarations if isinstance(each, Module)}
    modules: dict[str, Module] = {}
    for each in declarations:
        if each.name.text in modules:
            raise error(f"the module {each.name.text} is declared twice", each.name.span)
        if isinstance(each, syntax.Copy):
            if each.original.text not in known:
                raise error(f"unknown module {each.original.text}", each.original.span)
            each = known[each.name.text] = _Renaming(each, scope).copy(known[each.original.text])
        modules[each.name.text] = each
    return list(modules.values())


class _Renaming:
    """PRISM expands formulas before it renames, so a formula that changes is copied."""

    def __init__(self, copy: syntax.Copy, scope: Scope) -> None:
        self.name, self.scope = copy.name, scope
        self.names: dict[str, Expr] = {}
        for old, new in copy.renamings:
            if old.text in self.names:
                raise error(f"{old.text} is renamed twice", old.span)
            if scope.formula(old):
                hint = "PRISM expands formulas first: rename the variables that it reads"
                raise error(f"the formula {old.text} cannot be renamed", old.span, hint)
            self.names[old.text] = new
        self.actions = dict(self.names)

    def copy(self, original: Module) -> Module:
        for variable in original.variables:
            if variable.name.text not in self.names:
                message = f"{self.name.text} must rename the variable {variable.name.text}"
                raise error(message, self.name.span)
        return Module(self.name, self.renamed(original.variables), self.renamed(original.commands))

    def renamed(self, node: Any) -> Any:
        match node:
            case Expr(kind="name"):
                return self._name(node)
            case Expr():
                return Expr(node.kind, self.renamed(node.operands), node.text, node.span)
            case Command(action, guard, branches):
                action = self.actions.get(action.text, action)
                return Command(action, self.renamed(guard), self.renamed(branches))
            case tuple():
                return tuple(map(self.renamed, node))
            case _ if is_dataclass(node) and not isinstance(node, type):
                return type(node)(*(self.renamed(getattr(node, f.name)) for f in fields(node)))
        return node

    def _name(self, name: Expr) -> Expr:
        if name.text not in self.names and (formula := self.scope.formula(name)):
            self.names[name.text] = name  # stops at a cycle, which the type check reports
            if (copied := self.renamed(formula)) != formula:
                self.names[name.text] = self.scope.define(f"{name.text}_{self.name.text}", copied)
        return replace(name, text=self.names.get(name.text, name).text)


def _check_variable(variable: Variable, scope: Scope) -> None:
    for bound in variable.bounds:
        scope.expect(bound, "int", constant=True)
    if variable.initial:
        scope.expect(variable.initial, scope.type(variable.name), constant=True)


def _check_command(command: Command, writable: set[str], scope: Scope) -> None:
    scope.expect(command.guard, "bool")
    for branch in command.branches:
        scope.expect(branch.probability, "double")
        assigned = set()
        for assignment in branch.assignments:
            target = assignment.target
            scope.expect(assignment.value, scope.type(target))
            if target.text not in writable:
                raise error(f"{target.text} is not a variable of this module", target.span)
            if target.text in assigned:
                raise error(f"{target.text} is set twice in one update", target.span)
            assigned.add(target.text)


def _init(blocks: list[syntax.Init], variables: list[Variable], scope: Scope) -> Expr:
    if not blocks:
        defaults = ((v.name, v.initial or v.least) for v in variables)
        return syntax.joined("&", (syntax.apply("=", name, value) for name, value in defaults))
    for clash in (*(block.condition for block in blocks[1:]), *(v.initial for v in variables)):
        if clash:
            raise error("init ... endinit already gives the initial states", clash.span)
    scope.expect(blocks[0].condition, "bool")
    return blocks[0].condition
