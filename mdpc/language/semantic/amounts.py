"""Named amounts: `as NAME` and `count`, in statements, rows, `terminal` and `final`."""

import math
from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from mdpc import ir, limits
from mdpc.diagnostics import Span, error
from mdpc.language.semantic.constants import literal
from mdpc.language.semantic.messages import not_finite
from mdpc.language.semantic.points import varies
from mdpc.language.semantic.scope import Context, Scope
from mdpc.language.syntax.tree import Tree

Named = dict[str, ir.Expr]  # what one line adds to each name


def name_of(context: Context, clause: Tree) -> str | None:
    """Declares the name of a `reward`, `cost` or `count`, if it has one."""
    if (title := clause.children[-1]) is None:
        if clause.kind == "tally":
            hint = f"write `{' '.join(clause.text.split())} as NAME`"
            raise error("a `count` is added up under a name, and this has none", clause.span, hint)
        return None
    (name,) = title.children
    if name.name not in context.amounts and len(context.amounts) == limits.AMOUNTS:
        raise error(f"there are more named amounts than the limit of {limits.AMOUNTS}", name.span)
    if name.start < context.amounts.get(name.name, name.span).end:
        context.amounts[name.name] = name.span
    return name.name


def named_in(scope: Scope, line: Tree) -> Named:
    """The named amounts of a row, or of a `terminal` or `final` line."""
    found: Named = {}
    for clause in clauses_of(line):
        if per_time := clause.children[2]:
            hint = "write the model as rules, and this in an action that has a `race`"
            raise error("no time passes here, so nothing accrues", per_time.span, hint)
        if name := name_of(scope.context, clause):
            amount = scope.real(clause.children[1])
            if name in found:
                terms, signs = (found[name], amount), (False, False)
                amount = ir.Sum(terms=terms, subtracted=signs, type=ir.REAL, span=amount.span)
            found[name] = amount
    return found


def clauses_of(line: Tree) -> list[Tree]:
    return [part for part in line.children if part and part.kind in ("pay", "tally")]


def names_of(context: Context) -> list[str]:
    return sorted(context.amounts, key=lambda name: context.amounts[name].start)


def of_rules(
    scope: Scope, terminals: Sequence[ir.Terminal], lines: list[Tree]
) -> tuple[ir.Amount, ...]:
    """The amounts of a model in rules. `lines` has the syntax tree of each terminal."""
    worths = scope.each(lines, lambda line: named_in(scope, line))

    def terminals_of(name: str) -> Iterator[ir.Terminal]:
        if any(name in named for named in worths):
            for terminal, named in zip(terminals, worths, strict=True):
                nothing = literal(0.0, ir.REAL, terminal.worth.span)
                yield terminal.model_copy(update={"worth": named.get(name, nothing)})

    return tuple(
        ir.Amount(name=name, terminals=tuple(terminals_of(name))) for name in scope.context.amounts
    )


def of_table(
    scope: Scope,
    table: ir.Table,
    rows: Iterable[tuple[int, Named]],
    ends: Iterable[tuple[ir.Expr, Named]],
) -> tuple[ir.Amount, ...]:
    """The amounts of a table. `rows` pairs the number of a row, and `ends` the condition of a
    `terminal` line, with what it adds to each name."""
    context = scope.context
    states = context.labels["state"].listed
    columns = {name: np.zeros(len(table.state)) for name in context.amounts}
    varying: dict[str, list[ir.VaryingRow]] = {name: [] for name in columns}
    chances = {each.row: each.probability for each in table.varying}
    for row, named in rows:
        for name, amount in named.items():
            if varies(amount):
                chance = literal(float(table.probability[row]), ir.REAL, amount.span)
                formulas = {"probability": chances.get(row, chance), "reward": amount}
                varying[name].append(ir.VaryingRow(row=row, **formulas))
                continue
            value = context.evaluator.compile(amount)({"state": states[table.state[row]]})
            columns[name][row] = _finite(value, amount.span)
    ends = list(ends)
    return tuple(
        ir.Amount(
            name=name,
            rows=column,
            varying=tuple(varying[name]),
            terminals=tuple(
                ir.Terminal(condition=condition, worth=named[name])
                for condition, named in ends
                if name in named
            ),
        )
        for name, column in columns.items()
    )


def _finite(value: float, span: Span) -> float:
    if not math.isfinite(value):
        raise not_finite(value, span)
    return value


def completed(
    scope: Scope, found: Sequence[ir.Amount], final: Tree | None, rows: int | None
) -> tuple[ir.Amount, ...]:
    """All amounts in the order of the text, with what `final` adds. `rows` counts a table's."""
    context, by_name = scope.context, {amount.name: amount for amount in found}
    last: Named = {}
    if final and context.has_step:
        last = named_in(scope, final)
    for clause in clauses_of(final) if final else ():
        name_of(context, clause)  # the name stays when an option removes the horizon
    column = None if rows is None else np.zeros(rows)
    return tuple(
        by_name.get(name, ir.Amount(name=name, rows=column)).model_copy(
            update={"final": last.get(name)}
        )
        for name in names_of(context)
    )
