"""Estimates a table from a log of observed steps: relative frequencies, and mean amounts."""

import math
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from mdpc import limits
from mdpc.diagnostics import Diagnostic, Source, counted, error
from mdpc.formats import csv
from mdpc.formats.headings import (
    SYNONYMS,
    check_amounts,
    index_of,
    meanings_of,
    naming_hint,
    simplified,
    usual_columns,
)
from mdpc.formats.transitions import Name, Transitions, unused
from mdpc.language.spelling import suggestion
from mdpc.matrices import FloatArray, IndexArray
from mdpc.reports.csv_reader import CsvColumn, CsvTable, read_csv

_FEW = 10  # a state-action pair with fewer observations is named in a warning

_SYNONYMS = {name: words for name, words in SYNONYMS.items() if name != "probability"}
_SYNONYMS["state"] += " obs observation"
_SYNONYMS["next"] += " nextobs nextobservation statenext"
_SYNONYMS |= {
    "count": "counts n freq frequency times",
    "episode": "episodeid trajectory trajectoryid",
    "step": "t timestep period",
}
_NEXT = re.compile(r"next[ _.]?(.+)|(.+?)(?:[ _.]?next|['\u2019])", re.I)
_END = -2  # the next state of a step that ends its episode


@dataclass(frozen=True)
class _Steps:
    """The columns of the log that matter, with an entry for each step or group of steps."""

    row: np.ndarray  # in the file
    state: IndexArray
    action: IndexArray
    target: IndexArray
    amount: FloatArray
    count: FloatArray
    done: np.ndarray

    def __getitem__(self, kept: np.ndarray) -> "_Steps":
        if kept.dtype == bool and kept.all():
            return self
        return _Steps(*(column[kept] for column in vars(self).values()))


def read(
    source: Source,
    headings: Mapping[str, str],
    terminal: Sequence[Name],
    prior: float,
    warn: Callable[[Diagnostic], None],
) -> tuple[Transitions, list[str]]:
    """The estimate, and no criterion. `prior` is added to the count of every next state."""
    if not 0 <= prior < math.inf:
        raise error(f"the prior must be a count of 0 or more, not {prior}")
    table, indices = _find_columns(source, headings)
    states, actions, steps = _steps(table, indices)
    csv.warn_of_case(states, actions, warn)
    is_terminal = _flagged(states, terminal)
    if ignored := steps.count[is_terminal[steps.state]].sum():
        message = f"left out: {counted(round(ignored), 'step')} from a terminal state"
        warn(Diagnostic("warning", message))
    steps = steps[~is_terminal[steps.state] & (steps.count > 0)]
    if not len(steps.row):
        raise error(f"{source.name} has no steps")
    # The two added entries serve the targets _END and -1, which always lead to the added state.
    has_steps = np.append(np.bincount(steps.state, minlength=len(states)) > 0, [True, True])
    _refuse_dead_ends(table, states, steps, ~has_steps[: len(states)] & ~is_terminal)
    if (is_cut := steps.done & has_steps[steps.target]).any():
        steps = replace(steps, target=np.where(is_cut, np.int32(len(states)), steps.target))
        states = [*states, unused("end", states)]
    estimate = _estimate(states, actions, steps, "cost" in indices)
    for warning in _scarce_data_warnings(estimate):
        warn(warning)
    return _with_prior(estimate, prior) if prior else estimate, []


def _find_columns(
    source: Source, given: Mapping[str, str]
) -> tuple[CsvTable, dict[str, list[int]]]:
    """The table, and the indices of each column that it has. A state may take several."""
    meanings = meanings_of(_SYNONYMS, given)

    def with_at_least(count: int) -> CsvTable | None:
        def is_header(cells: set[str]) -> bool:
            known = {meanings.get(simplified(cell)) for cell in cells} - {None}
            return len(known) >= count and len(cells - {""}) > 1

        return read_csv(source, is_header)

    if (table := with_at_least(3) or with_at_least(2) or with_at_least(1)) is None:
        message = f"{source.name} has no header such as state,action,next,reward"
        raise error(message, hint="add that line, or give --columns state=HEADING,action=...")
    indices = {
        name: [index_of(table, part) for part in _parts(table, name, heading)]
        for name, heading in given.items()
    }
    pairs = _state_variables(table)
    if "state" in indices:
        pairs = {index: pairs[index] for index in indices["state"] if index in pairs}
    if pairs and "next" not in indices and indices.setdefault("state", [*pairs]) == [*pairs]:
        indices["next"] = list(pairs.values())
    taken = [index for each in indices.values() for index in each]
    indices |= {n: [i] for n, i in usual_columns(table, _SYNONYMS, indices, taken).items()}
    if "next" in indices:
        indices = {name: each for name, each in indices.items() if name not in ("episode", "step")}
    _check_columns(table, indices)
    return table, indices


def _parts(table: CsvTable, name: str, heading: str) -> list[str]:
    is_several = name in ("state", "next") and table.find(heading.strip()) is None
    return heading.split("+") if is_several else [heading]


def _state_variables(table: CsvTable) -> dict[int, int]:
    """The columns x that have a partner such as next_x, x_next or x'."""
    pairs, others = {}, _SYNONYMS.keys() - {"state"}
    for index, heading in enumerate(table.headings):
        name = (found := _NEXT.fullmatch(heading)) and (found[1] or found[2])
        if name and name.casefold() not in others and (own := table.find(name)) is not None:
            pairs[own] = index
    return dict(sorted(pairs.items()))


def _check_columns(table: CsvTable, indices: Mapping[str, list[int]]) -> None:
    for name in ("state", "action", "next"):
        if name not in indices and (name != "next" or "episode" not in indices):
            more = ", or name the episode of consecutive rows with episode=HEADING"
            hint = naming_hint(name) + more * (name == "next")
            raise error(f"the column {name} is missing", table.header, hint)
    if len(indices.get("next", indices["state"])) != len(indices["state"]):
        raise error("the state and the next state must have as many columns", table.header)
    if "count" in indices and "next" not in indices:
        raise error("rows of counts need the column next", table.header, naming_hint("next"))
    used = {index for each in indices.values() for index in each}
    others = [simplified(h) for i, h in enumerate(table.headings) if h and i not in used]
    if {"probability", "prob"} & set(others):
        hint = "import it with --from csv"
        raise error("this file has probabilities, so it is not a log", table.header, hint)
    unknown = set(others) - meanings_of(_SYNONYMS, {}).keys()
    check_amounts(table, indices, has_others=bool(unknown))


def _steps(
    table: CsvTable, indices: Mapping[str, list[int]]
) -> tuple[list[Name], list[Name], _Steps]:
    cells = iter(table.read([index for each in indices.values() for index in each]))
    columns = {name: [next(cells) for _ in each] for name, each in indices.items()}
    states, codes = _states(columns["state"], columns.get("next"))
    actions, (choices,) = csv.names_in(*columns["action"])
    size, paid = len(choices), columns.get("reward", columns.get("cost", []))
    steps = _Steps(
        row=np.arange(size, dtype=np.int32),
        state=codes[0],
        action=choices,
        target=codes[-1],
        amount=paid[0].numbers(math.nan) if paid else np.zeros(size),
        count=columns["count"][0].numbers(allows=lambda n: n % 1 == 0)
        if "count" in columns
        else np.ones(size),
        done=columns["done"][0].flags() if "done" in columns else np.zeros(size, bool),
    )
    _refuse(table, steps, steps.state < 0, "has no state")
    if "next" not in columns:
        steps = _consecutive(table, steps, columns["episode"][0], columns.get("step"))
    _refuse(table, steps, steps.action < 0, "has no action")
    _refuse(table, steps, (steps.target == -1) & ~steps.done, "has no next state")
    noun = "cost" if "cost" in columns else "reward"
    _refuse(table, steps, ~np.isfinite(steps.amount), f"has no finite {noun}; write 0 for none")
    is_count = (steps.count >= 0) & (steps.count < 2**53) & (steps.count == np.floor(steps.count))
    _refuse(table, steps, ~is_count, "has a count that is negative, too large or not whole")
    return states, actions, steps


def _refuse(table: CsvTable, steps: _Steps, is_faulty: np.ndarray, complaint: str) -> None:
    if is_faulty.any():
        raise error(f"this row {complaint}", table.place(int(steps.row[is_faulty.argmax()])))


def _states(
    current: list[CsvColumn], following: list[CsvColumn] | None
) -> tuple[list[Name], list[IndexArray]]:
    """The states' names, and the state and any next state of each row. -1 is a missing one."""
    variables = [
        csv.names_in(*each) for each in zip(*filter(None, (current, following)), strict=True)
    ]
    if len(variables) == 1:
        return variables[0]
    values = np.array([np.concatenate(codes) for _, codes in variables])
    is_whole = (values >= 0).all(axis=0)
    state = np.zeros(np.count_nonzero(is_whole), np.int64)
    for (names, _), codes in zip(variables, values, strict=True):
        state = _distinct(state * len(names) + codes[is_whole])[1]
    example = np.zeros(state.max(initial=-1) + 1, int)
    example[state] = np.flatnonzero(is_whole)
    parts = (
        [f"{column.heading}={names[code]}" for code in codes[example].tolist()]
        for column, (names, _), codes in zip(current, variables, values, strict=True)
    )
    every = np.full(values.shape[1], -1, np.int32)
    every[is_whole] = state
    return list(map(" ".join, zip(*parts, strict=True))), np.split(every, 1 + bool(following))


def _distinct(keys: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """As `np.unique` with its inverse, but without a sort where the keys are dense."""
    if keys.max(initial=0) > 4 * len(keys):
        return np.unique(keys, return_inverse=True)
    is_used = np.bincount(keys) > 0
    return np.flatnonzero(is_used), (np.cumsum(is_used) - 1)[keys]


def _consecutive(
    table: CsvTable, steps: _Steps, episodes: CsvColumn, times: list[CsvColumn] | None
) -> _Steps:
    """Takes each next state from the episode's next row. Its last row is a step only if done."""
    _, (episode,) = csv.names_in(episodes)
    _refuse(table, steps, episode < 0, "has no episode")
    order = np.lexsort((times[0].numbers(), episode) if times else (episode,))
    steps, goes_on = steps[order], np.append(np.diff(episode[order]) == 0, False)[: len(order)]
    steps = replace(steps, target=np.where(goes_on, np.roll(steps.state, -1), np.int32(_END)))
    return steps[goes_on | (steps.done & (steps.action >= 0))]


def _flagged(states: list[Name], terminal: Sequence[Name]) -> np.ndarray:
    flags, places = np.zeros(len(states), bool), {str(s): at for at, s in enumerate(states)}
    for name in map(str, terminal):
        if name not in places:
            raise error(f"the log has no state {name}", hint=suggestion(name, places))
        flags[places[name]] = True
    return flags


def _refuse_dead_ends(
    table: CsvTable, states: list[Name], steps: _Steps, rowless: np.ndarray
) -> None:
    if not rowless.any():
        return
    is_stuck = np.append(rowless, [False, False])[steps.target] & ~steps.done
    if found := [str(states[each]) for each in np.unique(steps.target[is_stuck]).tolist()]:
        verb = "is" if len(found) == 1 else "are"
        message = f"{csv.listed(found)} {verb} reached but never left, so what follows is unknown"
        hint = "if an episode ends there, give --terminal STATE; otherwise log steps from it"
        raise error(message, table.place(int(steps.row[is_stuck.argmax()])), hint)


@np.errstate(over="ignore", invalid="ignore")
def _estimate(
    states: list[Name], actions: list[Name], steps: _Steps, minimise: bool
) -> Transitions:
    pairs, pair = _distinct(steps.state.astype(np.int64) * len(actions) + steps.action)
    keys, outcome = _distinct(pair * len(states) + steps.target)
    count = np.bincount(outcome, steps.count).astype(float)
    # Deviations from one of an outcome's own amounts keep a constant amount exact.
    base = np.empty(len(keys))
    base[outcome] = steps.amount
    deviation = steps.amount - base[outcome]
    weighted = steps.count * deviation
    shift = np.bincount(outcome, weighted) / count
    squares = np.bincount(outcome, weighted * deviation) - count * shift**2
    if not np.isfinite(squares).all():
        raise error("the amounts of the log are too large to add up")
    owner, target = np.divmod(keys, len(states))
    state, action = np.divmod(pairs[owner], len(actions))
    used = np.unique(np.append(state, target))
    return Transitions(
        [states[each] for each in used.tolist()],
        [actions[each] for each in np.unique(action).tolist()],
        used.searchsorted(state).astype(np.int32),
        np.unique(action, return_inverse=True)[1].astype(np.int32),
        used.searchsorted(target).astype(np.int32),
        count / np.bincount(owner, count)[owner],
        base + shift,
        minimise=minimise,
        count=count,
        sd=np.sqrt(np.maximum(squares, 0) / np.maximum(count - 1, 1)),
    )


def _scarce_data_warnings(table: Transitions) -> list[Diagnostic]:
    firsts, totals = table.pair_counts()

    def pair(state: int, action: int) -> str:
        return f"{table.actions[action]} in {table.states[state]}"

    warnings = []
    if len(rare := np.flatnonzero(totals < _FEW)):
        rare = rare[np.argsort(totals[rare], kind="stable")]
        names = [
            f"{pair(table.state[row], table.action[row])} ({total:g})"
            for row, total in zip(firsts[rare].tolist(), totals[rare].tolist(), strict=True)
        ]
        warnings.append(Diagnostic("warning", f"seen fewer than {_FEW} times: {csv.listed(names)}"))
    tried = np.bincount(table.state[firsts], minlength=len(table.states))
    if untried := int((len(table.actions) - tried[tried > 0]).sum()):
        state = int(np.argmax((tried > 0) & (tried < len(table.actions))))
        action = np.setdiff1d(np.arange(len(table.actions)), table.action[table.state == state])[0]
        more = f" and {counted(untried - 1, 'more pair')}" * (untried > 1)
        message = f"never seen, and so not available: {pair(state, action)}{more}"
        warnings.append(Diagnostic("warning", message))
    return warnings


def _with_prior(table: Transitions, prior: float) -> Transitions:
    """Additive smoothing. An outcome that was never seen pays the mean of its state and action."""
    assert table.count is not None and table.sd is not None
    (firsts, totals), size = table.pair_counts(), len(table.states)
    if len(firsts) * size > limits.TABLE_LINES:
        message = (
            f"with a prior, the spec would have more rows than the limit of {limits.TABLE_LINES:,}"
        )
        raise error(message)
    seen = (firsts.searchsorted(np.arange(len(table.state)), "right") - 1) * size + table.target
    count, sd = np.full(len(firsts) * size, prior), np.zeros(len(firsts) * size)
    amount = np.repeat(np.add.reduceat(table.probability * table.reward, firsts), size)
    count[seen], amount[seen], sd[seen] = table.count + prior, table.reward, table.sd
    return replace(
        table,
        state=np.repeat(table.state[firsts], size),
        action=np.repeat(table.action[firsts], size),
        target=np.tile(np.arange(size, dtype=np.int32), len(firsts)),
        probability=count / np.repeat(totals + prior * size, size),
        reward=amount,
        count=count,
        sd=sd,
    )
