"""Transitions as CSV, with the columns `state, action, next, probability, reward`.

A state that has no rows is terminal. Rows without a state and an action give the start.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from unicodedata import normalize

import numpy as np

from mdpc.diagnostics import Diagnostic, Source, Span, error
from mdpc.formats.headings import (
    SYNONYMS,
    check_amounts,
    index_of,
    meanings_of,
    naming_hint,
    simplified,
    usual_columns,
)
from mdpc.formats.standard_form import action_names, standard_form
from mdpc.formats.transitions import Name, Transitions, distribution, explicit_start, name_of
from mdpc.matrices import IndexArray
from mdpc.model import Model
from mdpc.reports import Coded, Column, Rows
from mdpc.reports.csv_reader import CsvColumn, CsvTable, read_csv, read_names, read_number
from mdpc.reports.serialisation import csv_chunks

_REQUIRED = ("state", "action", "next", "probability")
_NAMES_SHOWN = 8


def read(
    source: Source, headings: Mapping[str, str], warn: Callable[[Diagnostic], None]
) -> tuple[Transitions, list[str]]:
    """The transitions, and no criterion. `headings` gives the file's own names for some columns."""
    table, indices = _find_columns(source, headings)
    columns = dict(zip(indices, table.read(indices.values()), strict=True))
    states, (origins, targets) = names_in(columns["state"], columns["next"])
    actions, (choices,) = names_in(columns["action"])
    warn_of_case(states, actions, warn)
    is_start = (origins < 0) & (choices < 0)
    for what, codes in (("state", origins), ("action", choices), ("next state", targets)):
        if (missing := (codes < 0) & (~is_start | (codes is targets))).any():
            raise error(f"this row has no {what}", table.place(int(missing.argmax())))
    paid = [columns[name] for name in ("reward", "cost") if name in columns]
    weights = columns["probability"].numbers(beside=paid)
    rewards = paid[0].numbers(0, [columns["probability"]]) if paid else 0 * weights
    done = columns["done"].flags() if "done" in columns else np.zeros(len(weights), bool)
    start = None
    if is_start.any():
        totals = np.bincount(targets[is_start], weights[is_start], len(states)).astype(float)
        start = distribution(totals, lambda: table.place(int(is_start.argmax())))
    rows, outcomes = np.flatnonzero(~is_start), (origins, choices, targets, weights, rewards)
    transitions = Transitions(states, actions, *outcomes, start, "cost" in columns).select(rows)
    result = transitions.checked(lambda at: table.place(int(rows[at])), done[rows])

    def first_mention(state: Name) -> Span:
        return table.place(int((targets == states.index(state)).argmax()))

    unmarked = transitions.terminal & (np.bincount(targets[~done], minlength=len(states)) > 0)
    if unmarked.any():
        found = [states[state] for state in np.flatnonzero(unmarked).tolist()]
        live = [states[state] for state in np.flatnonzero(~transitions.terminal).tolist()]
        warn(_without_rows(found, live, first_mention))
    return result, []


def warn_of_case(
    states: list[Name], actions: list[Name], warn: Callable[[Diagnostic], None]
) -> None:
    for what, names in (("states", states), ("actions", actions)):
        if pair := _almost_alike(names):
            how = (
                "letter case" if pair[0].casefold() == pair[1].casefold() else "how they are typed"
            )
            message = f"{pair[0]} and {pair[1]} differ only in {how}, but are two {what}"
            warn(Diagnostic("warning", message))


def _almost_alike(names: list[Name]) -> tuple[str, str] | None:
    first: dict[str, str] = {}
    for name in names:
        if isinstance(name, str):
            plain = normalize("NFKC", name).casefold().removesuffix(".")
            if first.setdefault(plain, name) != name:
                return first[plain], name
    return None


def _without_rows(found: list[Name], live: list[Name], place: Callable[[Name], Span]) -> Diagnostic:
    """The warning about states that have no rows. Another spelling of a `live` one is an error."""

    def meaning(name: Name) -> object:
        number = read_number(text := str(name))
        is_exact = number is not None and abs(number) < 2**53
        return number if is_exact else "".join(text.split()).casefold()

    spellings = {meaning(name): name for name in live}
    for name in found:
        if (other := spellings.get(meaning(name))) is not None:
            hint = "spell them alike, or rename the terminal state"
            raise error(f"{name} has no rows, but {other} has", place(name), hint)
    verbs = "has no rows, so it is" if len(found) == 1 else "have no rows, so they are"
    hint = "if the process goes on from there, add the rows"
    return Diagnostic(
        "warning", f"{listed(found)} {verbs} terminal and worth 0", place(found[0]), hint
    )


def _find_columns(source: Source, given: Mapping[str, str]) -> tuple[CsvTable, dict[str, int]]:
    """The table, and the index of each column that it has."""
    meanings = meanings_of(SYNONYMS, given)

    def with_at_least(count: int) -> CsvTable | None:
        def is_header(cells: set[str]) -> bool:
            return len({meanings.get(simplified(c)) for c in cells} & set(_REQUIRED)) >= count

        return read_csv(source, is_header)

    table = next(filter(None, map(with_at_least, range(len(_REQUIRED), 0, -1))), None)
    if table is None:
        message = f"{source.name} has no header such as state,action,next,probability,reward"
        raise error(message, hint="add that line, or give --columns state=HEADING,action=...")
    indices = {name: index_of(table, heading) for name, heading in given.items()}
    indices |= usual_columns(table, SYNONYMS, given, indices.values())
    _check_columns(table, indices)
    return table, indices


def listed(names: Sequence[Name]) -> str:
    more = len(names) - _NAMES_SHOWN
    return ", ".join(map(str, names[:_NAMES_SHOWN])) + f" and {more:,} more" * (more > 0)


def _check_columns(table: CsvTable, indices: Mapping[str, int]) -> None:
    for name in _REQUIRED:
        if name not in indices:
            log = "; for a log of observed steps, give --from log" * (name == "probability")
            raise error(f"the column {name} is missing", table.header, naming_hint(name) + log)
    check_amounts(table, indices, has_others=sum(map(bool, table.headings)) > len(indices))


def names_in(*columns: CsvColumn) -> tuple[list[Name], list[IndexArray]]:
    """The distinct names, and each column as indices into them. Integers are put in order."""
    coded = read_names(*columns)
    names = list(map(name_of, coded[0].values))
    if not all(isinstance(name, int) for name in names):
        return names, [column.codes for column in coded]
    ranks = np.append(np.argsort(np.argsort(names)), -1).astype(np.int32)
    return sorted(names), [ranks[column.codes] for column in coded]


def lines(model: Model) -> Iterator[str]:
    table, actions = standard_form(model), action_names(model)
    rows = np.repeat(np.arange(len(table.R)), np.diff(table.P.indptr))
    kept = ~table.absorbing[table.s_indices[rows]]
    rows, states = rows[kept], table.s_indices[rows[kept]]
    choices = np.where(table.terminal[states], len(actions), table.a_indices[rows])
    starts = explicit_start(table.start, ~table.absorbing)
    nothing = np.full(len(starts), -1)
    names = table.names().tolist()
    columns: dict[str, Column] = {
        "state": Coded(np.concatenate([states, nothing]), names),
        "action": Coded(np.concatenate([choices, nothing]), [*actions, "stop"]),
        "next": Coded(np.concatenate([table.P.indices[kept], starts]), names),
        "probability": np.concatenate([table.P.data[kept], table.start[starts]]),
        model.objective.payment: np.concatenate([table.R[rows], nothing * np.nan]),
    }
    return csv_chunks(Rows(columns))
