"""A model from the arrays of other tools. What is sparse stays sparse."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from mdpc import ir, limits
from mdpc.diagnostics import Source, error
from mdpc.formats import gymnasium, layouts
from mdpc.formats.criteria import criterion
from mdpc.formats.periods import with_periods
from mdpc.formats.spec_writer import criterion_lines, table_text
from mdpc.formats.transitions import (
    SUM_TOLERANCE,
    Name,
    Transitions,
    distribution,
    normalised,
    pair_error,
    unused,
)
from mdpc.language import Program, analyse
from mdpc.matrices import FloatArray, IndexArray, Matrices, index_type
from mdpc.model import Model
from mdpc.model.explicit import ExplicitModel, table_of_states


class _Pairs(NamedTuple):
    """A row for each state-action pair, ordered by state and then by action."""

    P: sparse.csr_array
    R: FloatArray
    state: IndexArray
    action: IndexArray
    outcome_rewards: sparse.csr_array | None = None  # with the same entries as P

    def only(self, rows: np.ndarray) -> "_Pairs":
        return _Pairs._make(None if part is None else part[rows] for part in self)


def from_arrays(
    P: Any,
    R: Any = None,
    discount: float | str | None = None,
    *,
    horizon: int | str | None = None,
    average: bool = False,
    layout: str | None = None,
    s_indices: Any = None,
    a_indices: Any = None,
    states: Sequence[Name] | None = None,
    actions: Sequence[Name] | None = None,
    start: Any = None,
    final: Any = None,
    minimise: bool = False,
    name: str = "arrays",
) -> Model:
    """A model of S states and A actions, from dense or sparse arrays.

    - `P` is (A, S, S) or a list of A matrices, (S, A, S), (S, S, A), or (S·A, S). Where its shape
      leaves the order open, `layout` gives it, as in "SAS". `R` is (S,), (S, A) or shaped as `P`.
    - Either may have one more axis, for the period. `final` gives each state's value at the end.
    - With `s_indices` and `a_indices`, `P` is (L, S) and `R` is (L,): a row for each pair.
    - `P` may be a Gymnasium environment or its table `P`, which holds the rewards too.

    A reward of -inf (a cost of inf) marks an action that is not available.
    """
    span = Source(name, "").line(1)
    if isinstance(P, Mapping) or hasattr(P, "unwrapped") or hasattr(P, "P"):
        if any(each is not None for each in (R, layout, s_indices, a_indices, final)):
            hint = "give the criterion by its name, as in discount=0.99"
            raise error("a Gymnasium table takes no R, layout, indices or final values", hint=hint)
        table = replace(gymnasium.transitions(P, name), minimise=minimise)
        objective = criterion(discount, horizon, average, span)
        return _from_table(table, objective, states, actions, start, name)
    if R is None:
        raise error("the rewards, R, are missing")
    try:
        if s_indices is None and a_indices is None:
            periods = _all_pairs(layouts.as_array(P), layouts.as_array(R), layout, horizon)
        else:
            periods = [_listed_pairs(P, R, np.ravel(s_indices), np.ravel(a_indices))]
        size = periods[0].P.shape[1]
        start, final = _by_state("start", start, size), _by_state("final", final, size)
    except (TypeError, ValueError) as fault:
        raise error(f"the arrays must be rectangular and hold numbers: {fault}") from None
    states = _names("states", states, size)
    actions = _names("actions", actions, int(periods[0].action.max()) + 1)
    weights = np.full(size, 1 / size) if start is None else distribution(start)
    if horizon is None and len(periods) > 1 and not average:
        horizon = len(periods)
    objective = criterion(discount, horizon, average, span)
    if len(periods) > 1 and objective.horizon != len(periods):
        raise error(f"the arrays have {len(periods)} periods, so that must be the horizon")
    if final is not None and objective.horizon is None:
        raise error("final values need a horizon")
    checked = [_matrices(pairs, states, actions, weights, minimise) for pairs in periods]
    spec = _spec(name, objective, states, actions, checked[0][0])
    if len(periods) == 1 and final is None:
        return ExplicitModel(Program.of(spec), None, *checked[0])
    return Model(Program.of(with_periods(spec, checked, final)))


def _by_state(what: str, given: Any, size: int) -> FloatArray | None:
    if given is None:
        return None
    numbers = np.asarray(layouts.as_array(given.toarray() if sparse.issparse(given) else given))
    if numbers.shape not in ((size,), (size, 1), (1, size)) or not np.isfinite(numbers).all():
        noun = "probability" if what == "start" else "finite value"
        raise error(f"{what} must have a {noun} for each of the {size} states")
    return numbers.ravel()


def _from_table(
    table: Transitions,
    objective: ir.Objective,
    states: Sequence[Name] | None,
    actions: Sequence[Name] | None,
    start: Any,
    name: str,
) -> Model:
    size = sum(isinstance(state, int) for state in table.states)  # without an added `end`
    added = table.states[size:]
    if (weights := _by_state("start", start, size)) is not None:
        table = replace(table, start=np.append(distribution(weights), np.zeros(len(added))))
    named = _names("states", states, size)
    table = replace(
        table,
        states=[*named, *(unused(str(each), named) for each in added)],
        actions=_names("actions", actions, len(table.actions)),
    )
    text = "\n".join([*criterion_lines(objective), table_text(table), ""])
    return Model(analyse(Source(name, text)))


def _matrices(
    pairs: _Pairs,
    states: Sequence[Name],
    actions: Sequence[Name],
    start: FloatArray,
    minimise: bool,
) -> tuple[Matrices, FloatArray | None]:
    """The checked matrices, and the reward of each of their entries if R gives those."""
    if not (available := np.not_equal(pairs.R, np.inf if minimise else -np.inf)).all():
        pairs = pairs.only(np.flatnonzero(available))
    probabilities = _checked_probabilities(pairs, states, actions)
    if not (counts := np.bincount(pairs.state, minlength=len(states))).all():
        raise error(f"state {states[int(counts.argmin())]} has no available action")
    matrices = Matrices(
        first_row=np.append(np.int32(0), np.cumsum(counts, dtype=np.int32)),
        indptr=pairs.P.indptr.astype(index_type(pairs.P.nnz), copy=False),
        indices=pairs.P.indices.astype(np.int32, copy=False),
        data=probabilities,
        R=pairs.R,
        ends=np.zeros(len(pairs.R)),
        a_indices=pairs.action,
        terminal=np.zeros(len(states), bool),
        worth=np.zeros(len(states)),
        start=start,
        minimise=minimise,
    )
    return matrices, None if pairs.outcome_rewards is None else pairs.outcome_rewards.data


def _all_pairs(P: Any, R: Any, given: str | None, horizon: int | str | None) -> list[_Pairs]:
    """The pairs of each period, or of the one that stands for all."""
    layout = layouts.layout_of(P, given)
    moves, one = layouts.periods(P, layout), layout.replace("T", "")
    by_action = [layouts.by_action(each, one) for each in moves]
    count, size, outcomes = len(by_action[0]), by_action[0][0].shape[0], layouts.shape_of(moves[0])
    shapes = [(size,), (size, count), outcomes, (size, 1), (1, size)]
    shapes += [(size * count,), (size * count, 1)] * ("," in layout)
    shape, at_end = layouts.shape_of(R), layout[-1] == "T"
    length = len(moves) if "T" in layout else horizon
    is_by_period = (shape[:-1] if at_end else shape[1:]) in shapes and shape[-at_end] == length
    if is_by_period and shape in shapes and length != 1 and ("T" in layout or one != "ASS"):
        hint = "give R for each period, state, action and next state, in the layout of P"
        raise error(f"R has the shape {shape}, whose first axis may or may not be time", hint=hint)
    if shape not in shapes and not is_by_period:
        listed = ", ".join(map(str, shapes[:3]))
        raise error(f"R must have one of the shapes {listed}, or one a period, not {shape}")
    rewards = [R] if shape in shapes else layouts.periods(R, layout if at_end else "T")
    matrices = [_without_redundant_entries(_interleaved(each)) for each in by_action]
    return [
        _period(matrices[t % len(matrices)], rewards[t % len(rewards)], one, outcomes)
        for t in range(max(len(matrices), len(rewards)))
    ]


def _period(moves: sparse.csr_array, R: Any, layout: str, outcomes: tuple[int, ...]) -> _Pairs:
    size = moves.shape[1]
    count = moves.shape[0] // size
    state = np.repeat(np.arange(size, dtype=np.int32), count)
    action = np.tile(np.arange(count, dtype=np.int32), size)
    if layouts.shape_of(R) == outcomes:
        return _with_outcome_rewards(moves, state, action, layouts.by_action(R, layout))
    R = R.toarray().astype(np.float64) if sparse.issparse(R) else R
    if R.size == size:
        return _Pairs(moves, R.ravel()[state], state, action)
    if R.shape != (size, count) and layout == "AS,S":
        R = R.reshape(count, size).T
    return _Pairs(moves, R.flatten(), state, action)


def _listed_pairs(P: Any, R: Any, states: Any, actions: Any) -> _Pairs:
    moves, R = _csr(P), np.ravel(layouts.as_array(R))
    length, size = moves.shape
    if {R.shape, states.shape, actions.shape} != {(length,)}:
        raise error(
            f"R, s_indices and a_indices must each have an entry for all {length} rows of P"
        )
    if size > length:
        raise error(f"P has {size} states and {length} rows, so some state has no available action")
    for name, indices, end in (("s_indices", states, size), ("a_indices", actions, limits.ACTIONS)):
        if indices.dtype.kind not in "iu" or indices.min() < 0 or indices.max() >= end:
            raise error(f"{name} must be integers from 0 to {end - 1}")
    keys = states.astype(np.int64) * limits.ACTIONS + actions.astype(np.int64)
    order = np.argsort(keys, kind="stable")
    if not np.diff(keys[order]).all():
        raise error("two rows of P have the same state and action")
    pairs = _Pairs(moves, R, states.astype(np.int32), actions.astype(np.int32)).only(order)
    return pairs._replace(P=_without_redundant_entries(pairs.P))


def _csr(array: Any) -> sparse.csr_array:
    array = layouts.as_array(array)
    if len(shape := layouts.shape_of(array)) != 2 or 0 in shape:
        raise error(f"expected a matrix of probabilities, not the shape {shape}")
    if sparse.issparse(array):
        return sparse.csr_array(array, dtype=np.float64)
    # This is quicker than SciPy's conversion, which goes through the coordinate format.
    stored = array != 0
    columns = np.broadcast_to(np.arange(array.shape[1], dtype=np.int32), array.shape)
    indptr = np.append(0, np.cumsum(np.count_nonzero(stored, axis=1))).astype(
        index_type(stored.size)
    )
    return sparse.csr_array((array[stored], columns[stored], indptr), array.shape)


def _interleaved(by_action: Sequence[Any]) -> sparse.csr_array:
    """A new matrix whose row s * A + a is row s of the matrix of action a."""
    if not any(map(sparse.issparse, by_action)):
        return _csr(np.stack(by_action, axis=1).reshape(-1, by_action[0].shape[1]))
    stacked = sparse.vstack(list(map(_csr, by_action)), "csr")
    return stacked[np.arange(stacked.shape[0]).reshape(len(by_action), -1).T.ravel()]


def _without_redundant_entries(matrix: sparse.csr_array) -> sparse.csr_array:
    matrix.sum_duplicates()
    if not matrix.data.all():
        matrix.eliminate_zeros()
    return matrix


@np.errstate(all="ignore")  # what is not finite is refused later
def _with_outcome_rewards(
    moves: sparse.csr_array, state: IndexArray, action: IndexArray, by_action: Sequence[Any]
) -> _Pairs:
    """A pair without outcomes takes the reward in its first column, which may mark it as not
    available."""
    lengths, size = np.diff(moves.indptr), moves.shape[1]
    rows, empty = np.repeat(np.arange(len(lengths)), lengths), np.flatnonzero(lengths == 0)
    if any(map(sparse.issparse, by_action)):
        rewards = _interleaved(by_action)
    else:
        rewards = np.stack(by_action, axis=1, dtype=np.float64).reshape(-1, size)
    paid = rewards[rows, moves.indices] if moves.nnz else np.zeros(0)
    terms = moves.data * paid
    total, magnitude, chance = (
        np.bincount(rows, each, len(lengths)).astype(float)
        for each in (terms, abs(terms), moves.data)
    )
    cancelled = np.isfinite(total) & (abs(total) <= limits.CANCELLATION * magnitude)
    expected = np.where(cancelled, 0.0, normalised(total, chance))
    if len(empty):
        expected[empty] = rewards[empty, np.zeros_like(empty)]
    by_entry = sparse.csr_array((paid, moves.indices, moves.indptr), moves.shape)
    return _Pairs(moves, expected, state, action, by_entry)


def _checked_probabilities(
    pairs: _Pairs, states: Sequence[Name], actions: Sequence[Name]
) -> FloatArray:
    """The entries of P, rescaled so that each row sums to 1."""

    def refuse(row: Any, complaint: str, number: float) -> None:
        action, state = actions[pairs.action[row]], states[pairs.state[row]]
        raise pair_error(state, action, complaint, number)

    P = pairs.P
    if not P.shape[0]:
        raise error("the model has no transitions")
    if not P.data.min(initial=0) >= 0:
        entry = (P.data >= 0).argmin()
        refuse(P.indptr.searchsorted(entry, "right") - 1, "has the probability {}", P.data[entry])
    sums = P @ np.ones(P.shape[1])
    for row in np.flatnonzero(~(abs(sums - 1) <= SUM_TOLERANCE))[:1]:
        refuse(row, "has probabilities that sum to {}, not 1", sums[row])
    for row in np.flatnonzero(~np.isfinite(pairs.R))[:1]:
        refuse(row, "has the reward {}", pairs.R[row])
    if ((factors := normalised(np.ones(len(sums)), sums)) != 1).any():
        return P.data * np.repeat(factors, np.diff(P.indptr))
    return P.data


def _names(what: str, given: Sequence[Name] | None, count: int) -> Sequence[Name]:
    if given is None:
        return range(count)
    names = [int(name) if isinstance(name, int | np.integer) else str(name) for name in given]
    if len(names) != count or len(set(names)) != count:
        raise error(f"{what} must be {count} distinct names")
    return names


def _spec(
    name: str,
    objective: ir.Objective,
    states: Sequence[Name],
    actions: Sequence[Name],
    matrices: Matrices,
) -> ir.Spec:
    span, domain = objective.span, ir.Domain(type=ir.INT, high=len(states) - 1)
    if not isinstance(states, range):
        domain = ir.Domain(type=ir.Enum(name="state", members=tuple(states)))
    return ir.Spec(
        name=name,
        objective=objective.model_copy(update={"minimise": matrices.minimise}),
        variables=(ir.Variable(name="state", domain=domain, span=span),),
        actions=tuple(ir.Action(name=action, span=span) for action in actions),
        table=table_of_states(np.arange(len(states))[:, None], matrices),
        start=ir.Start(span=span),
        span=span,
    )
