"""Makes a policy from what a user gives: a name, an expression, an array, or a CSV or JSON file."""

import os
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from difflib import get_close_matches
from functools import cache
from math import prod
from operator import itemgetter
from pathlib import Path
from typing import Any
from unicodedata import normalize

import numpy as np

from mdpc import ir, limits, progress
from mdpc.analysis import given_policies, policies
from mdpc.analysis.inputs.array_files import names_an_array, read_array
from mdpc.analysis.inputs.data import json_rows
from mdpc.analysis.policies import ExpressionPolicy, Policy, PolicyLike, TabularPolicy
from mdpc.analysis.reporting.columns import slots, state_columns
from mdpc.diagnostics import Source, Span, SpecError, error
from mdpc.files import StrPath, input_at, read_source
from mdpc.language.spelling import suggestion
from mdpc.matrices import FloatArray
from mdpc.model import Model
from mdpc.model.interpolation import value_table
from mdpc.model.memory import free_memory, require_memory
from mdpc.reports import Coded, Rows
from mdpc.reports.columns import Coder
from mdpc.reports.csv_reader import CsvColumn, CsvTable, read_csv, read_number
from mdpc.reports.serialisation import unguarded
from mdpc.reports.table import shown
from mdpc.solvers import Settings


def as_policy(model: Model, policy: PolicyLike) -> Policy:
    """Text is tried as a policy's name, `optimal`, `random`, a file and an expression, in turn.

    Only `optimal` and an array explore the model.
    """
    if isinstance(policy, policies.HasPolicy):
        policy = policy.as_policy()
    if isinstance(policy, Policy):
        if policy.model is model:
            return policy
        # That of another model, such as the same spec with other constants, goes by its names.
        if isinstance(policy, TabularPolicy):
            return replace(_translate(model, policy), inputs=policy.inputs)
        if isinstance(policy, policies.ActingPolicy) and (moved := policy.on(model)):
            return moved
        if isinstance(policy, policies.StochasticPolicy | policies.ActingPolicy):
            raise error(f"{policy.name} belongs to another model", hint="load the spec only once")
        policy = policy.name
    if isinstance(policy, os.PathLike):
        return _from_file(model, os.fspath(policy))
    if isinstance(policy, np.ndarray | list):
        return from_numbers(model, np.asarray(policy))
    if hasattr(policy, "predict"):
        return given_policies.from_agent(model, policy)
    if callable(policy):
        return given_policies.from_function(model, policy)
    if not isinstance(policy, str):
        hint = "give a name, an expression, a file, a solution, a run, an array or a function"
        raise error(f"a {type(policy).__name__} is not a policy", hint=hint)
    return _from_text(model, policy)


def from_numbers(
    model: Model,
    array: np.ndarray,
    from_table: Callable[[Model, FloatArray], Policy] = given_policies.from_table,
    name: str = "the array",
) -> Policy:
    """A table has a column for each action. Whole numbers in the shape of a policy are one."""
    kind, horizon, columns = array.dtype.kind, model.objective.horizon, len(model.actions)
    by_step = [(horizon + more, len(model.states)) for more in (0, 1) if horizon]
    has_columns = array.shape[-1:] == (columns,)
    is_table = kind == "f" or (kind in "iub" and has_columns and array.shape not in by_step)
    if array.ndim < 2 or not is_table:
        return policies.from_array(model, name, array)
    if not has_columns or np.isnan(array).all():
        raise error(f"{name} must hold numbers, in a column for each of the {columns:,} actions")
    return from_table(model, array.reshape(-1, columns).astype(float))


def _from_text(model: Model, text: str) -> Policy:
    from mdpc.analysis.solving import solve

    if named := next((rule for rule in model.spec.policies if rule.name == text), None):
        return ExpressionPolicy(model, text, named)
    if text == "optimal":
        return solve(model).as_policy()
    if text == "random":
        return policies.UniformPolicy(model)
    if names_a_file(model, text):
        return _from_file(model, text)
    try:
        return ExpressionPolicy(model, text, model.program.policy(text, "--policy"))
    except SpecError as fault:
        first = fault.diagnostics[0]
        if first.hint or not text.isidentifier():
            raise
        names = [*(rule.name for rule in model.spec.policies), "optimal", "random"]
        hint = suggestion(text, names) or f"give {', '.join(names)}, an expression or a file"
        raise SpecError(replace(first, hint=hint)) from None


def _from_file(model: Model, text: str) -> Policy:
    if not names_an_array(text):
        return read_policy(model, text)
    array = read_array(text)

    def from_table(model: Model, table: FloatArray) -> Policy:
        return given_policies.from_probabilities(model, text, table)

    dense = array.toarray() if hasattr(array, "toarray") else array
    return from_numbers(model, dense, from_table, text)


def names_a_file(model: Model, text: str) -> bool:
    if (
        text == "-"
        or names_an_array(text)
        or Path(text).suffix.lower() in (".csv", ".json", ".tsv")
    ):
        return True
    # Unlike pathlib, os.path raises no error for an expression too long to be a file's name.
    exists = os.path.exists(text) and not os.path.isdir(text)  # noqa: PTH110, PTH112
    return exists and model.actions.find(text) is None


Finder = Callable[[Any], int | None]  # gives a cell's index among the choices

_MEMORY_PER_BYTE = 3  # of a file, while it is read
_HINT = "a policy file has a column for each variable and one called action, as `solve` writes it"
_REAL_HINT = "a real model's policy file has the rows that `solve` writes, with their values"


@dataclass(frozen=True)
class Cells:
    """A policy as its file gives it, before its cells are matched with states and actions."""

    name: str
    states: list[Coded]  # a column for each variable and array element
    actions: Coded
    steps: Coded | None
    place: Callable[[int], Span | None] = lambda row: None
    chances: np.ndarray | None = None  # if it draws its action: then a state has several rows

    def drawing(self, rows: np.ndarray, actions: Coded, chances: np.ndarray) -> "Cells":
        """With these actions and their probabilities, in place of the action of each row."""
        if not len(rows):
            raise error(f"no row of {self.name} gives an action a probability above 0")
        states, steps = [each[rows] for each in self.states], self.steps and self.steps[rows]
        return Cells(self.name, states, actions, steps, lambda i: self.place(rows[i]), chances)

    def fault(self, row: int, message: str, hint: str | None = None) -> SpecError:
        span = self.place(row)
        return error(message if span else f"{message} (row {row + 1} of {self.name})", span, hint)


def read_policy(model: Model, path: StrPath) -> Policy:
    # `solve` writes a file of any size, so only the memory limits it.
    source = read_source(path, max(limits.FILE_BYTES, free_memory() // _MEMORY_PER_BYTE))
    is_json = source.name.lower().endswith(".json") or re.match(r"\s*(\{|\[\s*[][{])", source.text)
    read = _json_cells if is_json else _csv_cells
    if model.spec.is_real:
        column = "bias" if model.objective.kind == "average" else "value"
        return _from_values(model, read(model, source, column), input_at(path))
    cells = read(model, source, "action")
    policy = replace(_resolve(model, cells), inputs=input_at(path))
    return policy if cells.chances is None else policy.randomised(cells.chances)


def _from_values(model: Model, cells: Cells, inputs: tuple[Path, ...]) -> Policy:
    """A real model's policy looks ahead on the values, which stand in the place of the actions."""
    from mdpc.analysis.real.policy import LookaheadPolicy
    from mdpc.analysis.real.refinement import Refinement

    positions, points = np.empty((len(cells.actions), len(cells.states)), np.int64), {}
    for name, own in model.layout.slots.items():
        domain = model.layout.variables[name].domain
        if isinstance(domain, ir.Interval):
            numbers = np.array([_numbers(cells, cells.states[slot], domain) for slot in own]).T
            points[name] = np.unique(numbers)
            positions[:, own] = points[name].searchsorted(numbers)
            if len(points[name]) < 2:
                raise error(f"{cells.name} has fewer than two points for {name}", hint=_REAL_HINT)
            continue
        for slot in own:
            what = f"a value of {name}"
            positions[:, slot] = _look_up(cells, cells.states[slot], domain.values, what)
    horizon = model.objective.horizon
    if (cells.steps is None) != (horizon is None):
        have = "no horizon" if horizon is None else "a horizon"
        raise error(f"the steps of {cells.name} do not fit a model with {have}", hint=_REAL_HINT)
    steps = (
        0 if cells.steps is None else _look_up(cells, cells.steps, range(horizon or 0), "a step")
    )
    states, places = np.unique(positions, axis=0, return_inverse=True)
    size = prod(len(points[name]) ** len(model.layout.slots[name]) for name in points)
    require_memory(8 * (horizon or 1) * size, f"the grid of {cells.name}", _REAL_HINT)
    values = np.full((horizon or 1, len(states)), np.nan)
    values[steps, places.ravel()] = _numbers(cells, cells.actions)
    table = value_table(model.layout, points, states, values)
    lookahead = Refinement(model, Settings(), None).lookahead_on(points, table)
    return LookaheadPolicy(model, cells.name, lookahead, inputs)


def _numbers(cells: Cells, column: Coded, domain: ir.Interval | None = None) -> np.ndarray:
    numbers = np.empty(len(column.values))
    for code, cell in enumerate(column.values):
        numbers[code] = cell if type(cell) in (int, float) or cell in ("inf", "-inf") else np.nan
        if not (domain.holds(numbers[code]) if domain else numbers[code] == numbers[code]):
            what = "a number" if np.isnan(numbers[code]) else "in its variable's domain"
            message = "the text " * isinstance(cell, str) + f"{shown(cell)} is not {what}"
            raise cells.fault(int(np.argmax(column.codes == code)), message)
    return numbers[column.codes]


def _translate(model: Model, policy: TabularPolicy) -> TabularPolicy:
    """The tabular policy of another model, in this model's states and actions."""
    columns = Rows(state_columns(policy.model, policy.states)).flat()
    names = [name for name, _ in slots(model)]
    if set(names) != set(columns):
        raise error(
            f"the policy is over {', '.join(columns)}, but the model has {', '.join(names)}"
        )
    states = [Coded.distinct(columns[name].tolist()) for name in names]
    actions = Coded.distinct(Coded(policy.actions, policy.model.actions).tolist())
    steps = None if policy.steps is None else Coded.distinct(policy.steps.tolist())
    return _resolve(model, Cells(policy.name, states, actions, steps))


def _csv_cells(model: Model, source: Source, wanted: str) -> Cells:
    hint = _REAL_HINT if model.spec.is_real else _HINT
    names = [name for name, _ in slots(model)]
    table = read_csv(source, lambda cells: wanted in cells and len(cells) > bool(names))
    if table is None:
        raise error(f"{source.name} has no header with a column called {wanted}", hint=hint)
    states = [_variable_column(table, name) for name in names]
    action, step = table.find(wanted), table.find("step")
    if action in states or action is None:
        raise error(f"there is no column for the {wanted}", table.header, hint)

    by_step = [] if step is None or step in states else [step]
    choices: list[Sequence[Any] | None] = [model.actions if wanted == "action" else None]
    choices += [None if isinstance(d, ir.Interval) else d.values for _, d in slots(model)]
    choices.append(range(model.objective.horizon or 0))
    actions, *columns = map(_csv_values, table.read([action, *states, *by_step]), choices)
    steps = columns.pop() if by_step else None
    cells = Cells(source.name, columns, actions, steps, table.place)
    drawn = {
        i: h.partition(".")[2]
        for i, h in enumerate(table.headings)
        if h.lower().startswith("probabilities.")
    }
    if not drawn:
        return cells
    read = table.read(drawn)
    chances = np.array([column.numbers(0.0, read) for column in read]).T
    rows, codes = np.nonzero(chances)
    return cells.drawing(rows, Coded(codes, list(drawn.values())), chances[rows, codes])


def _csv_values(column: CsvColumn, choices: Sequence[Any] | None) -> Coded:
    """The column's text, with numbers in place of the cells that need its decimal mark.

    Without `choices`, every cell is a real number.
    """
    if choices is None:
        reals, places = np.unique(column.numbers(), return_inverse=True)
        return Coded(places, reals.tolist())
    codes, cells = column.cells.codes, column.cells.values
    if not column.ambiguous_cells:
        return Coded(codes, list(map(unguarded, cells)))
    names = set() if isinstance(choices, range) else set(choices)
    others = ["" if unguarded(cell) in names else cell for cell in cells]
    column, find = replace(column, found=Coded(codes, others)), _finder(choices)
    mark = column.decimal_mark(allows=lambda number: find(number) is not None)
    numbers = {cell: read_number(cell, mark) for cell in column.ambiguous_cells}
    return Coded(codes, [numbers.get(cell) or unguarded(cell) for cell in cells])


def _variable_column(table: CsvTable, name: str) -> int:
    for heading in (f"state.{name}", name):
        if (column := table.find(heading)) is not None:
            return column
    raise error(f"there is no column for {name}", table.header, _HINT)


def _json_cells(model: Model, source: Source, wanted: str) -> Cells:
    *states, actions, steps = coders = [Coder() for _ in range(2 + len([*slots(model)]))]
    members, has_steps = _Members(source), None
    drawn: list[tuple[int, str, float]] = []
    for rows in json_rows(source):
        progress.report("Reading", members.done)
        columns = [*members.slots(rows, model), members.take(rows, wanted), []]
        if drawn or "probabilities" in rows[0]:
            drawn += members.probabilities(rows)
        if has_steps := "step" in rows[0] if has_steps is None else has_steps:
            columns[-1] = members.take(rows, "step")
        for coder, column in zip(coders, columns, strict=True):
            members.code(coder, column)
        members.done += len(rows)
    if not members.done:
        hint = "write it with `solve --format json`, and without --summary"
        raise error(f"{source.name} has no rows", hint=hint)
    by_step = steps.coded() if has_steps else None
    cells = Cells(source.name, [coder.coded() for coder in states], actions.coded(), by_step)
    if not drawn:
        return cells
    owners, names, chances = zip(*drawn, strict=True)
    return cells.drawing(np.array(owners), Coded.distinct(names), np.array(chances, float))


@dataclass
class _Members:
    """Extracts columns from JSON rows, and reports rows of the wrong shape."""

    source: Source
    done: int = 0  # the number of rows in earlier batches

    def slots(self, rows: list[Any], model: Model) -> Iterator[Sequence[Any]]:
        states = self.take(rows, "state")
        for variable in model.spec.variables:
            values = self.take(states, variable.name)
            yield from [values] if variable.length is None else self._split(values, variable)

    def take(self, objects: list[Any], name: str) -> list[Any]:
        try:
            return list(map(itemgetter(name), objects))
        except (KeyError, TypeError):
            row = self._first(not isinstance(each, dict) or name not in each for each in objects)
            hint = 'a row is written like {"state": {"x": 1}, "action": "wait"}'
            raise error(f'{row} has no "{name}"', hint=hint) from None

    def probabilities(self, rows: list[Any]) -> Iterator[tuple[int, str, float]]:
        for row, chances in enumerate(self.take(rows, "probabilities"), self.done):
            if not isinstance(chances, dict) or not {*map(type, chances.values())} <= {int, float}:
                where = f"in row {row + 1} of {self.source.name}"
                raise error(f'{where}, "probabilities" must map actions to numbers')
            yield from ((row, action, chance) for action, chance in chances.items() if chance)

    def code(self, coder: Coder, values: Sequence[Any]) -> None:
        try:
            coder.add(values)
        except TypeError:
            row = self._first(isinstance(value, list | dict) for value in values)
            raise error(f"{row} has an array or object in place of a value") from None

    def _split(self, arrays: list[Any], variable: ir.Variable) -> Iterable[Sequence[Any]]:
        misfits = [not isinstance(each, list) or len(each) != variable.length for each in arrays]
        if any(misfits):
            wanted = f"{variable.name} must be an array of {variable.length}"
            raise error(f"in {self._first(misfits)}, {wanted}")
        return zip(*arrays, strict=True)

    def _first(self, faulty: Iterable[bool]) -> str:
        return f"row {self.done + list(faulty).index(True) + 1} of {self.source.name}"


def _resolve(model: Model, cells: Cells) -> TabularPolicy:
    positions = np.empty((len(cells.actions), len(cells.states)), np.int64)
    for slot, (name, domain) in enumerate(slots(model)):
        what = "a state" if name == "state" else f"a value of {name}"
        positions[:, slot] = _look_up(cells, cells.states[slot], domain.values, what)
    actions = _look_up(cells, cells.actions, model.actions, "an action", _action_finder(model))
    steps = None
    if cells.steps is not None:
        if model.objective.horizon is None:
            raise error(f"{cells.name} gives actions by step, but the model has no horizon")
        steps = _look_up(cells, cells.steps, range(model.objective.horizon), "a step")
    states = model.layout.pack(positions)
    for row in np.flatnonzero(states[:, 0] < 0)[:1].tolist():
        raise cells.fault(row, "this combination of values is not a state of the model")
    return TabularPolicy(model, cells.name, states, actions.astype(np.int32), steps, cells.place)


def _look_up(
    cells: Cells, column: Coded, choices: Sequence[Any], what: str, find: Finder | None = None
) -> np.ndarray:
    """Each cell's index among the choices."""
    places = list(map(find or _finder(choices), column.values))
    if None in places:
        code = places.index(None)
        row, text = int(np.argmax(column.codes == code)), shown(column.values[code]).strip()
        message = f"{text or 'an empty cell'} is not {what} of this model"
        raise cells.fault(row, message, _suggest(text, choices))
    return np.array(places, np.int64)[column.codes]


def _suggest(text: str, choices: Sequence[Any]) -> str:
    if isinstance(choices, range):
        return f"it must be a whole number in {choices.start}..{choices.stop - 1}"
    names = [shown(choices[index]) for index in range(min(len(choices), 10_000))]
    near = get_close_matches(text, names, 1)
    listed = ", ".join(names[:8]) + ", ..." * (len(names) > 8)
    return f"did you mean {near[0]}?" if near else f"there are: {listed}"


def _finder(choices: Sequence[Any]) -> Finder:
    """Finds a cell as it was written, or else as a person or a spreadsheet may have changed it."""
    if isinstance(choices, range):
        return lambda cell: _in_range(cell, choices)
    exact = {str(value): place for place, value in enumerate(choices) if type(value) is int}
    exact |= {value: place for place, value in enumerate(choices)}

    @cache
    def loose() -> dict[Any, int | None]:
        places: dict[Any, int | None] = {}
        for place, value in enumerate(choices):
            key = _loosely(value)
            places[key] = None if key in places else place
        return places

    def find(cell: Any) -> int | None:
        for text in (cell, cell.strip()) if isinstance(cell, str) else (cell,):
            if text in exact:
                return exact[text]
        return loose().get(_loosely(cell))

    return find


def _in_range(cell: Any, choices: range) -> int | None:
    if isinstance(cell, str):
        is_integer = len(cell) < 30 and (
            cell.isdecimal() or cell.strip().removeprefix("-").isdecimal()
        )
        cell = int(cell) if is_integer else read_number(cell)
    if isinstance(cell, float) and cell.is_integer():
        cell = int(cell)
    return cell - choices.start if type(cell) is int and cell in choices else None


def _loosely(value: Any) -> Any:
    """A key that ignores letter case, spacing, and how accents and numbers are written."""
    if not isinstance(value, str):
        return float(f"{value:.14g}") if isinstance(value, int | float) else value
    text = "".join(unguarded(normalize("NFKC", value).strip()).split()).casefold()
    number = {"true": 1.0, "false": 0.0}.get(text, read_number(text))
    return text if number is None or number != number else _loosely(number)


def _action_finder(model: Model) -> Finder:
    @cache
    def by_text() -> Finder:
        return _finder(list(model.actions))

    def find(cell: Any) -> int | None:
        if cell is None or not str(cell).strip():
            return -1
        action = model.actions.find(str(cell))
        return by_text()(str(cell)) if action is None else action

    return find
