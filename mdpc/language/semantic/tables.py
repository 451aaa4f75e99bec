"""Checks a model that is written as a table, a column at a time, and builds its IR."""

import math
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from itertools import accumulate, pairwise
from typing import Any

import numpy as np

from mdpc import ir, limits, progress
from mdpc.diagnostics import Diagnostic, Source, Span, SpecError, error
from mdpc.language import spelling
from mdpc.language.evaluator import Code
from mdpc.language.semantic.amounts import Named, named_in, of_table
from mdpc.language.semantic.constants import literal
from mdpc.language.semantic.declarations import TABLE_LINES, Declarations
from mdpc.language.semantic.evidence import evidence
from mdpc.language.semantic.messages import (
    exact_fractions,
    not_finite,
    per_cent,
    too_many_actions,
    with_article,
)
from mdpc.language.semantic.points import varies
from mdpc.language.semantic.scope import Context, Scope
from mdpc.language.spelling import RESERVED
from mdpc.language.syntax.bulk import Lines, Run, Unparsed, fill_lines, is_plain
from mdpc.language.syntax.literals import Label, Labels, label
from mdpc.language.syntax.parser import parse_part
from mdpc.language.syntax.table_kernels import ROW, START, TERMINAL, WordIndex
from mdpc.language.syntax.tree import Tree
from mdpc.language.types import declared_label


def declare_labels(context: Context, lines: Declarations) -> None:
    for kind in ("state", "action"):
        listed = lines.all(f"{kind}s")
        if not listed and not context.incomplete:
            hint = f"list them all, as in `{kind}s a, b, c`, so that a typo in a row is found"
            raise error(f"a table needs a line that declares its `{kind}s`", lines.head, hint)
        context.labels[kind] = Labels([line.children[0] for line in listed])
        _check_distinct(context, kind)
    context.types.declare_table(context.labels["state"], context.labels["action"])
    if symbol := context.symbols.get("state"):
        context.error(
            "in a table, `state` is the current state", symbol.span, hint="choose another name"
        )
    if len(context.types.actions) > limits.ACTIONS:
        raise too_many_actions(len(context.types.actions), lines.all("actions")[0].head)


def _check_distinct(context: Context, kind: str) -> None:
    labels = context.labels[kind]
    for index in labels.repeats:
        message = f"the {kind} `{spelling.name(labels.listed[index])}` is declared twice"
        context.error(message, labels.span(index))
    for name in filter(context.symbols.__contains__, labels):
        message = f"`{name}` is already the name of {with_article(kind)}"
        declared = labels.span(labels[name]), "declared here"
        context.error(
            message, context.symbols[str(name)].span, declared, hint="choose another name"
        )


def spec_fields(scope: Scope, lines: Declarations) -> dict[str, Any]:
    """The fields of `ir.Spec` that differ between a table and rules."""
    states, actions = scope.context.labels["state"], scope.context.labels["action"]
    if states.repeats:
        raise SpecError  # a state is declared twice, so rows would be judged against both
    checker = _TableChecker(scope, lines.source)
    table, terminals, amounts = checker.check(lines.all(*TABLE_LINES))
    type = scope.types.state_type
    assert type
    span = lines.all("states")[0].head
    return {
        "variables": (ir.Variable(name="state", domain=ir.Domain(type=type), span=span),),
        "actions": tuple(ir.Action(name=a, span=actions.span(i)) for i, a in enumerate(actions)),
        "start": ir.Start(span=span),
        "table": table,
        "terminals": terminals,
        "amounts": amounts,
        "evidence": checker.evidence(lines.first("estimated"), table),
    }


class _RowReader:
    """Reads a table's lines into columns, from syntax trees and from runs of plain lines."""

    def __init__(self, scope: Scope, source: Source) -> None:
        self.failed = False
        self.named: dict[int, Named] = {}  # by where their line starts
        self._scope, self._context, self._source = scope, scope.context, source
        self._formulas: dict[str, ir.Expr] = {}  # by their text

    def read(self, trees: list[Tree]) -> Lines:
        """The lines in the order written. A `terminal` line gives one for each of its states."""
        pieces = [tree if isinstance(tree, Run) else self._line(tree) for tree in trees]
        sizes = [piece.count if isinstance(piece, Run) else len(piece) for piece in pieces]
        lines, runs = Lines.empty(sum(sizes)), []
        for piece, ends in zip(pieces, pairwise(accumulate(sizes, initial=0)), strict=True):
            if isinstance(piece, Run):
                runs.append((piece, lines[slice(*ends)]))
            else:
                lines[slice(*ends)] = piece
        if runs:
            self._read_runs(runs)
        for column in (0, 1):
            self._evaluate_amounts(lines, column)
        return lines

    def formula(self, start: int, end: int) -> ir.Expr:
        """The amount at a place. Equal texts share one expression, with the spans of the first."""
        if (text := self._source.text[start:end]) not in self._formulas:
            self._formulas[text] = self._scope.real(parse_part(Span(self._source, start, end)))
        return self._formulas[text]

    def _line(self, line: Tree | Span) -> Lines:
        try:
            return self._checked(line if isinstance(line, Tree) else parse_part(line, "file"))
        except SpecError as fault:
            self._context.report(*fault.diagnostics)
            self.failed = True
            return Lines.empty(0)

    def _checked(self, tree: Tree) -> Lines:
        scope, parts = self._scope, tree.children
        pay = next((part for part in parts if part and part.kind == "pay"), None)
        chance = {"row": 3, "start_state": 1}.get(tree.kind)
        written = [parts[chance] if chance else None, pay and pay.children[1]]
        if not pay and (spread := next((p for p in parts if p and p.kind == "spread"), None)):
            raise error("`sd` follows a reward or a cost", spread.span)
        if pay:
            self._context.note_sense(pay.children[0].span)
        (kind, state, action, target), (probability, reward) = scope.both(
            lambda: self._kind_and_labels(tree),
            lambda: scope.each(zip(written, (1.0, 0.0), strict=True), self._amount),
        )
        if named := named_in(scope, tree):
            self.named[tree.start] = named
        places = [(part.start, part.end) if part else (0, 0) for part in written]
        return Lines(
            kind, state, action, target, probability, reward, (tree.start, tree.end), places
        )

    def _kind_and_labels(self, tree: Tree) -> tuple[Any, ...]:
        if tree.kind == "row":
            pairs = zip(tree.children, ("state", "action", "state"), strict=False)
            return ROW, *self._scope.each(pairs, lambda pair: self._index(*pair))
        if tree.kind == "start_state":
            return START, 0, 0, self._index(tree.children[0], "state")
        ends, states = Labels([tree.children[0]]), self._context.labels["state"]
        undeclared = [index for index, end in enumerate(ends) if end not in states]
        self._scope.each(undeclared, lambda i: self._known(ends.listed[i], "state", ends.span(i)))
        return TERMINAL, 0, 0, [states[end] for end in ends]

    def _index(self, tree: Tree, kind: str) -> int:
        return self._known(label(tree.text, tree.span), kind, tree.span)

    def _known(self, value: Label, kind: str, span: Span) -> int:
        labels = self._context.labels[kind]
        if self._context.incomplete and not labels:
            raise SpecError
        other = "action" if kind == "state" else "state"
        hint = None
        if value not in labels and value in self._context.labels[other]:
            hint = f"that is {with_article(other)}; a row is `STATE, ACTION -> TARGET`"
        elif len(labels) == 1 and isinstance(labels.listed[0], int):
            hint = f"`{kind}s` does not count them: it lists each one, as in `{kind}s 0, 1, 2`"
        return labels[declared_label(value, labels, kind, span, hint)]

    def _amount(self, given: tuple[Tree | None, float]) -> float:
        tree, default = given
        if tree is None:
            return default
        return _constant(self._formulas.setdefault(tree.text, self._scope.real(tree)))

    def _read_runs(self, runs: list[tuple[Run, Lines]]) -> None:
        declared = {kind: WordIndex(labels.texts) for kind, labels in self._context.labels.items()}
        for (run, lines), scanned in zip(runs, fill_lines(runs, declared), strict=True):
            progress.report("reading the table", run.start, len(self._source.text))
            for sense in scanned.senses:
                self._context.note_sense(sense)
            for unparsed in scanned.unparsed:
                self._fill_in(unparsed)
            wrong = (lines.state | lines.action | lines.target) < 0
            wrong |= np.isinf(lines.probability) | np.isinf(lines.reward)
            # The parser reads these lines again, and reports any error in them.
            for row in np.flatnonzero(wrong):
                if line := self._line(Span(self._source, *lines.place[row].tolist())):
                    lines[row : row + 1] = line

    def _fill_in(self, unparsed: Unparsed) -> None:
        """Reads the labels or amounts that the kernels could not."""
        value = self._value if unparsed.kind == "amount" else partial(self._respelt, unparsed.kind)
        values = np.array(list(map(value, *unparsed.places.T.tolist())))
        unparsed.column[unparsed.rows] = values[unparsed.ways]

    def _respelt(self, kind: str, start: int, end: int) -> int:
        """The index of a label that is not written as it was declared, or -1."""
        span = Span(self._source, start, end)
        with suppress(SpecError):
            if span.text not in RESERVED:
                return self._context.labels[kind].get(label(span.text, span), -1)
        return -1

    def _value(self, start: int, end: int) -> float:
        """The value of an amount: NaN if it is not constant, and infinity if it has an error."""
        if is_plain(text := self._source.text[start:end]):
            return float(text)
        with suppress(SpecError):
            return _constant(self.formula(start, end))
        return math.inf

    def _evaluate_amounts(self, lines: Lines, column: int) -> None:
        """Fills in the amounts that read `state`. Those that read `step` stay NaN."""
        amounts, states = lines.amounts[column], self._context.labels["state"].listed
        left = lines.taken(rows := np.flatnonzero(np.isnan(amounts)))
        owners = np.where(left.kind == ROW, left.state, left.target).tolist()
        codes: dict[str, Code | None] = {}
        values = []
        for kind, owner, start, end in zip(
            left.kind.tolist(), owners, *left.places[:, column].T.tolist(), strict=True
        ):
            if (text := self._source.text[start:end]) not in codes:
                expr = self._formulas[text]
                codes[text] = None if varies(expr) else self._context.evaluator.compile(expr)
            try:
                code = codes[text]
                values.append(code({"state": states[owner]}) if code else math.nan)
                if (code or kind == START) and not math.isfinite(values[-1]):
                    raise SpecError
            except SpecError:
                self._report_amount(Span(self._source, start, end), states[owner] if code else None)
        if not self.failed:
            amounts[rows] = values

    def _report_amount(self, amount: Span, state: Label | None) -> None:
        """Works out an amount that has failed once more, so that the message has its own place."""
        self.failed = True
        with self._context.attempt():
            if state is None:
                raise error("the start cannot depend on `step`", amount)
            expr = self._scope.real(parse_part(amount))
            value = self._context.evaluator.compile(expr)({"state": state})
            raise not_finite(value, amount)


def _constant(expr: ir.Expr) -> float:
    if isinstance(expr, ir.Literal) and math.isfinite(expr.value):
        return float(expr.value)
    return math.nan


class _TableChecker:
    """Checks the lines against one another, and builds the `ir.Table`."""

    def __init__(self, scope: Scope, source: Source) -> None:
        self._scope, self._context, self._source = scope, scope.context, source
        self._declared = scope.context.labels["state"]
        self._states, self._actions = self._declared.listed, scope.context.labels["action"].listed
        self._reader = _RowReader(scope, source)

    def check(
        self, trees: list[Tree]
    ) -> tuple[ir.Table, tuple[ir.Terminal, ...], tuple[ir.Amount, ...]]:
        lines = self._reader.read(trees)
        if self._reader.failed or self._context.incomplete:
            raise SpecError  # with lines missing, the checks below would mislead
        starts, ends, rows = map(lines.of_kind, (START, TERMINAL, ROW))
        del lines
        pairs = rows.state * np.int64(len(self._actions)) + rows.action
        if (pairs[1:] < pairs[:-1]).any():
            order = np.argsort(pairs, kind="stable")
            rows, pairs = rows.taken(order), pairs[order]
        self._rows = rows
        self._check_coverage(rows, ends)
        self._check_repeats(rows, pairs)
        self._rescale(rows, pairs)
        varying = tuple(self._varying(rows))
        table = ir.Table(
            valuations=np.arange(len(self._states), dtype=np.int64)[:, None],
            state=rows.state,
            action=rows.action,
            target=rows.target,
            places=rows.places.view(ir.SPAN_COLUMN)[:, :, 0],
            probability=np.nan_to_num(rows.probability) if varying else rows.probability,
            reward=np.nan_to_num(rows.reward) if varying else rows.reward,
            varying=varying,
            start=self._start(starts) if len(starts) else None,
        )
        return table, tuple(self._terminals(ends)), self._amounts(table, rows, ends)

    def evidence(self, line: Tree | None, table: ir.Table) -> ir.Evidence | None:
        return evidence(self._source, line, table, self._rows) if line else None

    def _amounts(self, table: ir.Table, rows: Lines, ends: Lines) -> tuple[ir.Amount, ...]:
        if not (named := self._reader.named):
            return ()
        starts = enumerate(rows.place[:, 0].tolist())
        conditions = (
            (self._terminal(ends[ends.place[:, 0] == start]).condition, named[start])
            for start in sorted(named.keys() & ends.place[:, 0].tolist())
        )
        own = ((row, named[start]) for row, start in starts if start in named)
        return of_table(self._scope, table, own, conditions)

    def _span(self, place: np.ndarray) -> Span:
        return Span(self._source, *place.tolist())

    def _error(self, message: str, line: Lines, hint: str | None = None, **more: Any) -> None:
        self._context.report(Diagnostic("error", message, self._span(line.place), hint, **more))

    def _state(self, index: int) -> str:
        return spelling.name(self._states[index])

    def _pair(self, row: Lines) -> str:
        return f"`{self._state(row.state)}, {spelling.name(self._actions[row.action])}`"

    def _amount(self, line: Lines, column: int) -> ir.Expr:
        value, span = float(line.amounts[column]), self._span(line.places[column])
        if math.isnan(value):
            return self._reader.formula(span.start, span.end).model_copy(update={"span": span})
        return literal(value, ir.REAL, span if span.text else self._span(line.place))

    def _check_coverage(self, rows: Lines, ends: Lines) -> None:
        is_terminal, has_rows = (np.zeros(len(self._states), bool) for _ in range(2))
        is_terminal[ends.target], has_rows[rows.state] = True, True
        self._check_once(ends, "terminal")
        for index in rows.state.searchsorted(np.flatnonzero(is_terminal & has_rows).astype("i4")):
            message = f"`{self._state(rows.state[index])}` is terminal, so it cannot have rows"
            self._error(message, rows[index], "its worth goes on the `terminal` line")
        for state in np.flatnonzero(~is_terminal & ~has_rows).tolist():
            name = self._state(state)
            message = f"the state `{name}` has no action, and is not terminal"
            hint = f"give it a row, or declare `terminal {name}`"
            self._context.error(message, self._declared.span(state), hint=hint)

    def _check_once(self, lines: Lines, word: str) -> None:
        for first, again in _repeats(lines, lines.target):
            message = f"`{self._state(again.target)}` is given twice after `{word}`"
            self._error(message, again, related=self._first(first, again))

    def _first(self, line: Lines, again: Lines) -> tuple[tuple[Span, str], ...]:
        return () if line.place[0] == again.place[0] else ((self._span(line.place), "first here"),)

    def _check_repeats(self, rows: Lines, pairs: np.ndarray) -> None:
        # One quick sort finds the few rows that may be repeats. An overflow only adds some.
        keys = pairs * len(self._states) + rows.target
        if (keys[1:] > keys[:-1]).all():
            return
        ordered = np.sort(keys)
        rows = rows[np.flatnonzero(np.isin(keys, ordered[1:][ordered[1:] == ordered[:-1]]))]
        named = self._reader.named  # a row that has names may differ in those alone
        own = np.array([start * (start in named) for start in rows.place[:, 0].tolist()])
        for first, row in _repeats(rows, own, rows.reward, rows.target, rows.action, rows.state):
            message = f"{self._pair(row)} already has a row to `{self._state(row.target)}`"
            hint = "change the target, or make one row with the sum of the probabilities"
            self._error(f"{message} with this reward", row, hint, related=self._first(first, row))

    def _rescale(self, lines: Lines, groups: np.ndarray) -> None:
        """Checks the probabilities, and makes each group's add up to 1 unless one varies."""
        chances, tolerance = lines.probability, limits.SUM_TOLERANCE
        if not len(lines):
            return
        outside = np.flatnonzero((chances < -tolerance) | (chances > 1 + tolerance))
        for index in outside:
            message = f"a probability must be from 0 to 1, not {chances[index]:.12g}"
            hint = per_cent(chances[index])
            self._context.error(message, self._span(lines.places[index, 0]), hint=hint)
        chances.clip(0, 1, out=chances)
        chances[outside] = np.nan  # so that their sums are not reported too
        bounds = np.flatnonzero(np.concatenate([[True], groups[1:] != groups[:-1], [True]]))
        sums = np.add.reduceat(chances, bounds[:-1])
        for group in np.flatnonzero((sums < 1 - tolerance) | (sums > 1 + tolerance)):
            self._wrong_sum(lines[bounds[group] : bounds[group + 1]], sums[group])
        if (sums != 1).any():
            chances /= np.repeat(np.where(sums > 0, sums, 1), np.diff(bounds))
        chances[outside] = 0

    def _wrong_sum(self, lines: Lines, total: float) -> None:
        what = "the start" if lines.kind[0] == START else self._pair(lines[0])
        hint = exact_fractions(lines.probability.tolist())
        if len(lines) > 1 and not _has_probability(lines).all():
            hint = "a line without `prob` has probability 1"
        related = tuple((self._span(place), "") for place in lines.place[1:6])
        message = f"the probabilities of {what} add up to {total:.12g}, not 1"
        self._error(message, lines[0], hint, related=related)

    def _varying(self, rows: Lines) -> Iterator[ir.VaryingRow]:
        for index in np.flatnonzero(np.isnan(rows.probability) | np.isnan(rows.reward)).tolist():
            chance, reward = (self._amount(rows[index], column) for column in (0, 1))
            yield ir.VaryingRow(row=index, probability=chance, reward=reward)

    def _start(self, lines: Lines) -> np.ndarray:
        self._check_once(lines, "start")
        if not _has_probability(lines).any():
            lines.probability[:] = 1 / len(lines)
        self._rescale(lines, lines.kind)
        return np.bincount(lines.target, lines.probability, len(self._states))

    def _terminals(self, lines: Lines) -> Iterator[ir.Terminal]:
        """One `Terminal` for all the constant worths, and one for each line that reads `step`."""
        reads_step = np.isnan(lines.reward)
        if not reads_step.all():
            yield self._terminal(lines[~reads_step])
        for offset in sorted(set(lines.place[reads_step, 0].tolist())):
            yield self._terminal(lines[lines.place[:, 0] == offset])

    def _terminal(self, lines: Lines) -> ir.Terminal:
        type, span = self._scope.types.state_type, self._span(lines.place[0])
        assert type
        state = ir.Current(type=type, span=span, name="state")
        members = tuple(self._states[index] for index in lines.target.tolist())
        listed = literal(members, ir.Array(element=type, length=len(members)), span)
        worth = self._amount(lines[0], 1)
        if np.ptp(lines.reward) > 0:
            pairs = tuple(zip(members, lines.reward.tolist(), strict=True))
            table = literal(pairs, ir.Map(key=type, value=ir.REAL, length=len(pairs)), span)
            worth = ir.Index(type=ir.REAL, span=span, container=table, key=state)
        condition = ir.Contains(type=ir.BOOL, span=span, item=state, container=listed)
        return ir.Terminal(condition=condition, worth=worth)


def _has_probability(lines: Lines) -> np.ndarray:
    return lines.places[:, 0, 0] < lines.places[:, 0, 1]


def _repeats(lines: Lines, *columns: np.ndarray) -> Iterator[tuple[Lines, Lines]]:
    """The pairs of lines that agree in all the columns."""
    order = np.lexsort(columns)
    same = np.logical_and.reduce([column[order][1:] == column[order][:-1] for column in columns])
    return ((lines[order[index]], lines[order[index + 1]]) for index in np.flatnonzero(same))
