"""A file's declarations: which may stand together, and the names that they introduce."""

from collections import defaultdict
from collections.abc import Iterator

from mdpc import ir
from mdpc.diagnostics import Diagnostic, Span, SpecError
from mdpc.language.semantic.constants import literal
from mdpc.language.semantic.messages import clash, quote
from mdpc.language.semantic.scope import Context, Symbol
from mdpc.language.syntax.tree import Tree

TABLE_LINES = ("row", "LINES", "start_state", "terminal_states")
_TABLE = ("states", "actions", "estimated", *TABLE_LINES)
_RULES = ("variable", "action", "after", "start_when", "start_block", "terminal_when")
_ONCE = (
    "model",
    "discount",
    "horizon",
    "average",
    "final",
    "endless",
    "start_block",
    "after",
    "view",
)


class Declarations:
    def __init__(self, file: Tree) -> None:
        self.source = file.source
        self.head = file.children[0].head  # for messages that have no better place
        self._by_kind: dict[str, list[Tree]] = defaultdict(list)
        for tree in file.children:
            self._by_kind[tree.kind].append(tree)

    def all(self, *kinds: str) -> list[Tree]:
        return sorted((tree for kind in kinds for tree in self._by_kind[kind]), key=_start)

    def all_but(self, *kinds: str) -> list[Tree]:
        return self.all(*self._by_kind.keys() - kinds)

    def first(self, *kinds: str) -> Tree | None:
        firsts = (tree for kind in kinds for tree in self._by_kind[kind][:1])
        return min(firsts, key=_start, default=None)

    @property
    def is_table(self) -> bool:
        return self.first(*_TABLE) is not None

    def check(self, context: Context) -> None:
        for kind in _ONCE:
            for again in self._by_kind[kind][1:]:
                message = f"{quote(again.head)} is given twice"
                context.error(message, again.head, (self._by_kind[kind][0].head, "first here"))
        if (table := self.first(*_TABLE)) and (rule := self.first(*_RULES)):
            raise _mixed(table, rule, is_table=bool(self.first("states", "row", "LINES")))


def _start(tree: Tree) -> int:
    return tree.start


def _mixed(table: Tree, rule: Tree, is_table: bool) -> SpecError:
    own, odd = (table, rule) if is_table else (rule, table)
    form, other = ("a table", "rules") if is_table else ("rules", "a table")
    hint = "a file has one form: `states` and rows, or `var` and `action`"
    if odd.kind in ("start_state", "terminal_states"):
        hint = f"in rules, write `{odd.head.text} when` and a condition"
    elif odd.kind in ("start_when", "terminal_when"):
        hint = f"in a table, name the states: `{odd.head.text} STATE`"
    message = f"this line belongs to {other}, but the file is written as {form}"
    related = ((own.head, f"this belongs to {form}"),)
    return SpecError(Diagnostic("error", message, odd.span, hint, related=related))


_KINDS = {
    "constant": "constant",
    "function": "function",
    "enum": "enum",
    "variable": "state variable",
    "action": "action",
    "policy": "policy",
}


def declare_symbols(context: Context, lines: Declarations) -> None:
    owners: dict[str, list[ir.Enum]] = {}
    for tree in lines.all(*_KINDS):
        name = tree.children[0]
        is_new = _add(context, name, Symbol(_KINDS[tree.kind], name.span, tree))
        if is_new and tree.kind == "enum":
            members = tuple(dict.fromkeys(member.name for member in tree.children[1:]))
            enum = ir.Enum(name=name.name, members=members)
            context.symbols[name.name].value = all_members(enum, name.span)
            for member in tree.children[1:]:
                _add_member(context, member, enum, owners.setdefault(member.name, []))


def all_members(enum: ir.Enum, span: Span) -> ir.Literal:
    return literal(enum.members, ir.Array(element=enum, length=len(enum.members)), span)


def _add(context: Context, name: Tree, symbol: Symbol) -> bool:
    other = context.symbols.setdefault(name.name, symbol)
    context.uses[name.span] = other
    if other is not symbol:
        context.report(clash(name, other.kind, other.span))
    return other is symbol


def _add_member(context: Context, name: Tree, enum: ir.Enum, owners: list[ir.Enum]) -> None:
    is_shared = bool(owners) and owners[-1] is not enum
    if is_shared or _add(context, name, Symbol("enum member", name.span)):
        owners.append(enum)
        context.symbols[name.name].value = literal(
            name.name, context.types.shared(owners), name.span
        )


def constants(context: Context) -> Iterator[ir.Constant]:
    for name, symbol in context.symbols.items():
        if symbol.kind == "constant" and isinstance(symbol.value, ir.Literal):
            yield ir.Constant(name=name, type=symbol.value.type, value=symbol.value.value)
