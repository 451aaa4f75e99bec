"""The state of semantic analysis: the symbol table and diagnostics of a file, and nested scopes.

A check that fails raises SpecError. One with no diagnostics says that the cause has already been
reported, so that a single mistake gives a single message.
"""

from collections import ChainMap
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from copy import copy
from dataclasses import dataclass, field, replace
from math import inf
from operator import call
from typing import Any, TypeVar

from mdpc import ir, limits
from mdpc.diagnostics import Diagnostic, Span, SpecError, error
from mdpc.language.evaluator import Evaluator
from mdpc.language.overrides import Overrides
from mdpc.language.semantic.messages import advice, clash, mismatch
from mdpc.language.syntax.errors import too_deep, too_many_errors
from mdpc.language.syntax.literals import Labels
from mdpc.language.syntax.tree import Tree
from mdpc.language.types import Converter, describe

Rule = Callable[[Any, Tree], ir.Expr]  # checks one kind of expression, given a Scope
_NODE_WORK = 50  # checking a node takes as long as so many operations on constants


class FatalError(Exception):
    """Checking cannot go on. The reason is among the diagnostics."""


@dataclass(eq=False)
class Symbol:
    kind: str  # as a message calls it: "constant", "state variable", "local", ...
    span: Span
    tree: Tree | None = None  # the declaration
    value: ir.Expr | None = None  # None where it has none, or its declaration has an error
    read: bool = False
    broken: bool = False
    until: int = 0  # the offset at which the scope of a local ends
    nodes: int = 0  # the size and nesting depth of a function without parameters, once inlined
    depth: int = 0


class Context:
    """What the checks of one file share. `allowance` raises the limits of work for a long text."""

    def __init__(self, rules: Mapping[str, Rule], allowance: int = 0) -> None:
        self.rules = rules
        self.overrides = Overrides()  # as `objective.set_constants` has rewritten them
        self.points: Mapping[str, list[Any]] = {}  # the values of run-time parameters
        self.uncertain: tuple[Any, ...] = ()  # the constants that have a distribution
        self.set_by: dict[str, str] = {}  # the option that sets a constant, unless it is --set
        self.symbols: dict[str, Symbol] = {}
        self.uses: dict[Span, Symbol] = {}
        self.unparsed: set[str] = set()  # words on lines with syntax errors, which may declare them
        self.incomplete = False  # whether the file has syntax errors
        self.diagnostics: dict[tuple[Span | None, str], Diagnostic] = {}
        self.types = Converter()
        self.evaluator = Evaluator(limits.FOLDING_WORK + 10 * allowance)
        self.variables: dict[str, ir.Variable] = {}
        self.actions: dict[str | int, tuple[int, ir.Action]] = {}  # each with its first index
        self.labels: dict[str, Labels] = {}  # a table's, for "state" and "action"
        self.senses: dict[str, Span] = {}  # where `reward` and `cost` first stand
        self.amounts: dict[str, Span] = {}  # where each name of an amount first stands
        self.view: ir.View | None = None
        self.timed: Span | None = None  # the first `race` or `per time` that was checked
        self.slots = 0  # variables and array elements in the state
        self.has_step = False
        self.horizon: int | None = None
        self.depth = self.deepest = 0
        self.nodes, self.most_nodes = 0, limits.EXPANDED_NODES + allowance
        self.errors = 0
        self._serial = 0

    def dependencies(self, trees: Iterable[Tree], skipped: Iterable[str] = ()) -> set[str]:
        """The names that the trees read, directly or through constants and functions."""
        seen, pending = {*skipped}, [*trees]
        while pending:
            for name in pending.pop().names() - seen:
                seen.add(name)
                symbol = self.symbols.get(name)
                if symbol and symbol.tree and symbol.kind in ("constant", "function"):
                    pending.append(symbol.tree.children[1 if symbol.kind == "constant" else -1])
        return seen.difference(skipped)

    def fresh_copy(self) -> "Context":
        """A copy with the same names, no diagnostics, and none of the limits used up."""
        context = copy(self)
        context.uses, context.diagnostics = {}, {}
        context.errors = context.nodes = context.depth = 0
        context.evaluator = Evaluator(limits.FOLDING_WORK)
        return context

    def in_order(self) -> list[Diagnostic]:
        return sorted(self.diagnostics.values(), key=lambda d: d.span.start if d.span else inf)

    def report(self, *diagnostics: Diagnostic) -> None:
        for diagnostic in diagnostics:
            key = diagnostic.span, diagnostic.message
            self.errors += diagnostic.level == "error" and key not in self.diagnostics
            self.diagnostics.setdefault(key, diagnostic)
            if self.errors >= limits.ERRORS:
                raise self.fatal(SpecError(too_many_errors()))

    def error(
        self, message: str, span: Span, *related: tuple[Span, str], hint: str | None = None
    ) -> None:
        self.report(Diagnostic("error", message, span, hint, related=related))

    def note_sense(self, word: Span) -> None:
        if word.start <= self.senses.get(word.text, word).start:
            self.senses[word.text] = word

    def warn(self, message: str, span: Span, hint: str | None = None) -> None:
        self.report(Diagnostic("warning", message, span, hint))

    def fatal(self, reason: SpecError) -> FatalError:
        self.diagnostics |= {(d.span, d.message): d for d in reason.diagnostics}
        return FatalError()

    @contextmanager
    def attempt(self) -> Iterator[None]:
        """Reports an error in the block, and carries on after it."""
        try:
            yield
        except SpecError as fault:
            self.report(*fault.diagnostics)

    @contextmanager
    def deeper(self, tree: Tree, levels: int = 1) -> Iterator[None]:
        self.check_depth(tree, levels)
        self.depth += levels
        try:
            yield
        finally:
            self.depth -= levels

    def check_depth(self, tree: Tree, levels: int) -> None:
        """Enforces the limit on nesting, for IR that lies `levels` below the present depth."""
        self.deepest = max(self.deepest, self.depth + levels)
        if self.depth + levels > limits.NESTING:
            raise self.fatal(too_deep(tree.span))

    def count_inlined(self, nodes: int, call: Tree) -> None:
        """Counts the nodes that inlining a `def` adds, and enforces the limit on them."""
        self.nodes += nodes
        self.evaluator.work -= _NODE_WORK
        if self.nodes > self.most_nodes or self.evaluator.work < 0:
            message = "with every `def` written out, the model is larger than the limit of "
            hint = "a `def` that uses another twice doubles in size; keep the value in a `let`"
            raise self.fatal(error(f"{message}{limits.EXPANDED_NODES:,} parts", call.span, hint))

    def fresh_local(self, name: str, type: ir.Type, span: Span) -> ir.Local:
        """A new local, under a name that no user can write."""
        self._serial += 1
        return ir.Local(type=type, span=span, name=f"{name}#{self._serial}")


T = TypeVar("T")
U = TypeVar("U")


@dataclass(frozen=True)
class Scope:
    context: Context
    locals: ChainMap[str, Symbol] = field(default_factory=ChainMap)
    block: Tree | None = None  # the scope of a new local ends with this block
    in_body: bool = False  # whether `x'` may be read
    in_start: bool = False
    in_loop: bool = False
    widened: dict[Tree | None, ir.Type] = field(default_factory=dict)  # locals, by declaration
    constant: bool = False  # whether this is evaluated at compile time, so lengths may vary
    call: Tree | None = None  # the outermost call of a `def` that is being inlined

    @property
    def types(self) -> Converter:
        return self.context.types

    def inner(self, block: Tree) -> "Scope":
        return replace(self, locals=self.locals.new_child(), block=block)

    def find(self, name: str) -> Symbol | None:
        for names in self.locals.maps:
            if name in names:
                return names[name]
        return self.context.symbols.get(name)

    def use(self, name: Tree) -> Symbol | None:
        if symbol := self.find(name.name):
            symbol.read = True
            self.context.uses[name.span] = symbol
            if symbol.broken:
                raise SpecError
        return symbol

    def count_as_read(self, tree: Tree) -> None:
        """A constant is not unused just because an option has replaced the line that uses it."""
        for symbol in filter(None, map(self.find, tree.names())):
            symbol.read = True

    def declare(self, name: Tree, kind: str, value: ir.Expr | None) -> None:
        """Adds a local. One without a value has an error, so its uses report no further one."""
        if other := self.find(name.name):
            self.context.report(clash(name, other.kind, other.span))
        until = self.block.end if self.block else 0
        symbol = Symbol(kind, name.span, name, value, broken=value is None, until=until)
        self.locals[name.name] = self.context.uses[symbol.span] = symbol

    def check(self, tree: Tree) -> ir.Expr:
        context, tree = self.context, tree.ungrouped()
        if self.call:
            context.count_inlined(1, self.call)
        if not tree.children:
            return context.rules[tree.kind](self, tree)
        with context.deeper(tree):
            return context.rules[tree.kind](self, tree)

    def each(self, items: Iterable[T], check: Callable[[T], U]) -> list[U]:
        """Checks every item, even if some fail, and only then fails itself."""
        results, failed = [], False
        for item in items:
            try:
                results.append(check(item))
            except SpecError as fault:
                self.context.report(*fault.diagnostics)
                failed = True
        if failed:
            raise SpecError
        return results

    def both(self, first: Callable[[], T], second: Callable[[], U]) -> tuple[T, U]:
        """Like `each`, for two checks of different types."""
        results: list[Any] = self.each((first, second), call)
        return results[0], results[1]

    def number(self, tree: Tree) -> ir.Expr:
        return self.as_number(self.check(tree))

    def as_number(self, expr: ir.Expr) -> ir.Expr:
        """Converts a boolean to an integer, and refuses what is not a number."""
        if expr.type is ir.INT or expr.type == ir.REAL:
            return expr
        if not self.types.fits(expr.type, ir.INT):
            raise mismatch(expr, "a number")
        return self.types.convert(expr, ir.INT)

    def real(self, tree: Tree) -> ir.Expr:
        return self.types.convert(self.number(tree), ir.REAL)

    def integer(self, tree: Tree) -> ir.Expr:
        return self.expect(self.check(tree), ir.INT)

    def condition(self, tree: Tree) -> ir.Expr:
        return self.expect(self.check(tree), ir.BOOL)

    def expect(self, expr: ir.Expr, type: ir.Type, subject: str | None = None) -> ir.Expr:
        if not self.types.fits(expr.type, type):
            raise mismatch(expr, describe(type), subject, advice(expr, type))
        return self.types.convert(expr, type)
