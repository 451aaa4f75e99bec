"""A model as other tools expect it: states have names, each has an action, and no episode ends.

A terminal state becomes absorbing. If it has a worth, it pays that and moves to an added sink
state, which also receives the probability of `terminate`. A horizon that the tool cannot express is
unrolled into a copy of the states for each step. None of this changes a value.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from mdpc import ir, limits, progress
from mdpc.analysis.reporting.columns import slots
from mdpc.diagnostics import error
from mdpc.formats.transitions import unused
from mdpc.matrices import BoolArray, FloatArray, IndexArray, Matrices
from mdpc.model import Model
from mdpc.reports.string_array import StringArray, joined

if TYPE_CHECKING:
    from scipy.sparse import csr_array

_ENTRIES_IN_A_CHUNK = 50_000


class Chunk(NamedTuple):
    """A range of states, with their rows of `P` and the entries in those rows."""

    states: slice
    rows: slice
    entries: slice
    first_row: IndexArray  # of each state, counted within the chunk
    first_entry: IndexArray  # of each row


@dataclass(frozen=True, eq=False)
class StandardForm:
    model: Model
    P: "csr_array"  # a row for each state-action pair, ordered by state and then by action
    R: FloatArray
    s_indices: IndexArray
    a_indices: IndexArray  # 0 for the one row of a state that had none
    start: FloatArray
    terminal: BoolArray  # the states that had no rows, and the sink
    absorbing: BoolArray  # those terminal states that have no worth to pay
    steps: list[Any] | None = None  # where unrolled, the indices of each step's states

    @cached_property
    def first_row(self) -> IndexArray:
        counts = np.bincount(self.s_indices, minlength=len(self.start))
        return np.append(0, counts).cumsum(dtype=np.int32)

    def names(self, escape: Callable[[str], str] = str) -> StringArray:
        names = state_names(self.model, escape)
        if self.steps:
            steps = np.repeat(np.arange(len(self.steps)), list(map(len, self.steps)))
            names = joined(
                "step=", StringArray.of_numbers(steps), ", ", names[np.concatenate(self.steps)]
            )
        if len(names) == len(self.start):
            return names
        is_bare = [variable.name for variable in self.model.spec.variables] == ["state"]
        return names + StringArray.of([unused("end", names.tolist() if is_bare else ())])

    def chunks(self) -> Iterator[Chunk]:
        """Ranges of states that each have about the same number of transitions."""
        before = self.P.indptr[self.first_row]
        cuts = np.searchsorted(before, np.arange(0, before[-1], _ENTRIES_IN_A_CHUNK))
        for first, end in pairwise(dict.fromkeys([*cuts.tolist(), len(self.start)])):
            progress.report("Writing", first, len(self.start))
            rows = self.first_row[first : end + 1]
            entries = self.P.indptr[rows[0] : rows[-1] + 1]
            spans = slice(first, end), slice(rows[0], rows[-1]), slice(entries[0], entries[-1])
            yield Chunk(*spans, rows - rows[0], entries - entries[0])


def standard_form(
    model: Model, *, knows_horizon: bool = True, knows_endless: bool = False
) -> StandardForm:
    """The keywords say what the tool can express.

    `knows_horizon` stands for a horizon with equal steps and no final reward, and `knows_endless`
    for a worth of episodes that never end.
    """
    if model.objective.temperature or model.objective.constraints:
        message = "this format has no constraints and no temperature, so the values would change"
        raise error(message, model.objective.span, "export it as .npz, or leave them out")
    if model.objective.is_timed and model.objective.kind == "average":
        message = "this format has no durations, so an average per unit of time would change"
        raise error(message, model.objective.span, "export it as .npz, or with a --discount")
    if model.objective.endless is not None and not knows_endless:
        message = "this format cannot say what `endless` says, so the values could change"
        hint = "export it as .npz or .drn, or remove `endless` to get the plain total"
        raise error(message, model.objective.span, hint)
    if model.objective.horizon is None:
        return _with_absorbing_states(model, model.matrices())
    if knows_horizon and not model.reads_step and not model.stages.final_values().any():
        return _with_absorbing_states(model, model.stages.matrices(0))
    matrices, steps = _unrolled(model, model.objective.horizon)
    return replace(_with_absorbing_states(model, matrices), steps=steps)


def _with_absorbing_states(model: Model, m: Matrices) -> StandardForm:
    """Gives each terminal state a row, and adds the sink if anything leads to it."""
    from scipy import sparse  # the .npz writer needs only the names from this module

    extra = int(m.ends.any() or m.worth.any())
    size, worth = m.n_states + extra, np.pad(m.worth, (0, extra))
    terminal = np.pad(np.diff(m.first_row) == 0, (0, extra), constant_values=True)
    if not terminal.any():
        return StandardForm(
            model, m.P.sorted_indices(), m.R, m.s_indices, m.a_indices, m.start, terminal, terminal
        )
    stopped = np.flatnonzero(terminal).astype(np.int32)
    onward = np.where(worth[stopped] == 0, stopped, size - 1)
    loops = sparse.csr_array(
        (np.ones(len(stopped)), (np.arange(len(stopped)), onward)), (len(stopped), size)
    )
    moves = sparse.hstack([m.P, sparse.csr_array(m.ends[:, None])], "csr") if extra else m.P
    owners = np.concatenate([m.s_indices, stopped])
    order = np.argsort(owners, kind="stable")
    P = sparse.vstack([moves, loops], "csr")[order]
    P.sort_indices()
    R, actions = np.concatenate([m.R, worth[stopped]]), np.pad(m.a_indices, (0, len(stopped)))
    start = np.pad(m.start, (0, extra))
    return StandardForm(
        model, P, R[order], owners[order], actions[order], start, terminal, terminal & (worth == 0)
    )


def _unrolled(model: Model, horizon: int) -> tuple[Matrices, list[Any]]:
    steps, parts, size = [], [], 0
    for step in range(horizon):
        progress.report("Unrolling", step, horizon)
        steps.append(np.flatnonzero(model.stages.present(step)))
        parts.append(_stage(model, step, steps[-1]))
        size += len(parts[-1].data) + len(parts[-1].worth)
        if size > limits.UNROLLED_ENTRIES:
            message = f"unrolling the horizon takes over {limits.UNROLLED_ENTRIES:,} transitions"
            raise error(message, model.objective.span, "the .npz format keeps a horizon as it is")
    offsets = np.cumsum([len(states) for states in steps])

    def boundaries(field: str) -> Any:
        return np.cumsum(np.concatenate([[0], *(np.diff(getattr(part, field)) for part in parts)]))

    targets = np.concatenate([p.indices + offset for p, offset in zip(parts, offsets, strict=True)])
    names = "data", "R", "ends", "a_indices", "terminal", "worth"
    columns: Any = {name: np.concatenate([getattr(p, name) for p in parts]) for name in names}
    start = np.pad(parts[0].start, (0, offsets[-1] - offsets[0]))
    first_row, indptr = boundaries("first_row"), boundaries("indptr")
    return Matrices(first_row, indptr, targets, start=start, **columns), steps


def _stage(model: Model, step: int, states: Any) -> Matrices:
    """The rows of one step's states. Their targets are indices into the next step's states."""
    m, present = model.stages.matrices(step), model.stages.present
    rows = np.flatnonzero(present(step)[m.s_indices])
    P, R, ends = m.P[rows], m.R[rows], m.ends[rows]
    if step + 1 == model.objective.horizon:
        R = R + model.objective.discount * (P @ model.stages.final_values())
        P, ends = P[:, :0], np.ones(len(rows))
    else:
        P = P[:, np.flatnonzero(present(step + 1))]
    first_row = np.cumsum([0, *np.diff(m.first_row)[states]])
    own = m.terminal[states], m.worth[states], m.start[states]
    return Matrices(first_row, P.indptr, P.indices, P.data, R, ends, m.a_indices[rows], *own)


def state_names(model: Model, escape: Callable[[str], str] = str) -> StringArray:
    """A table's states keep their names. Other states are named like `x=1, y=2`."""
    positions = model.layout.positions(model.states).T
    if not len(positions):
        return StringArray.of(["state"])
    columns: list[StringArray | str] = []
    for (name, domain), column in zip(slots(model), positions, strict=True):
        is_bare = name == "state" and len(positions) == 1
        columns += [", " * bool(columns) + ("" if is_bare else f"{escape(name)}=")]
        columns += [_value_names(domain, column, escape)]
    return joined(*columns)


def _value_names(
    domain: ir.Domain, positions: np.ndarray, escape: Callable[[str], str]
) -> StringArray:
    if domain.type == ir.BOOL:
        return StringArray.of(["false", "true"])[positions]
    if isinstance(domain.values, range):
        return StringArray.of_numbers(positions + domain.values.start)
    return StringArray.of(map(escape, map(str, domain.values)))[positions]


def action_names(model: Model) -> list[str]:
    """The actions' names, without the quotes that a spec may need around them."""
    if any(action.parameters for action in model.spec.actions):
        return list(model.actions)
    return [str(action.name) for action in model.spec.actions]
