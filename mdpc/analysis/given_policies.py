"""Policies that a program gives: tables of numbers, functions and Stable-Baselines3 models.

They are read as the environment shows the model: by its observations, with rewards to maximise.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from inspect import signature
from operator import index
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np

from mdpc import limits
from mdpc.analysis.policies import (
    SUM_TOLERANCE,
    ActingPolicy,
    Policy,
    StochasticPolicy,
    TabularPolicy,
    alike,
    from_array,
)
from mdpc.diagnostics import Diagnostic, TooLarge, error
from mdpc.language.spelling import suggestion
from mdpc.matrices import BoolArray, FloatArray, Int64Array, Matrices
from mdpc.model import Model

# From the simulator's keys and the masks of their available actions, to an action for each and the
# shares of the way between their ends at which its real arguments lie.
Decide = Callable[[Int64Array, BoolArray], tuple[Int64Array, FloatArray]]

_BATCH = 4096
_PROBABILITIES = "the table of probabilities"
_ROUNDED = 0.02  # how far from 1 a row may sum and still look like probabilities, as 3 × 0.33 does


@dataclass(eq=False, repr=False)
class CalledPolicy(ActingPolicy):
    """Python code decides, in many states at once."""

    model: Model
    name: str
    ask: Decide

    def on(self, model: Model) -> "CalledPolicy | None":
        return replace(self, model=model) if alike(self.model, model) else None

    def decide(self, keys: Int64Array, masks: BoolArray) -> tuple[Int64Array, FloatArray]:
        actions, shares = self.ask(keys, masks)
        return nearest_available(actions, masks), shares


def nearest_available(actions: Int64Array, masks: BoolArray) -> Int64Array:
    """What the environment takes in place of each action: the nearest, or the earlier of two."""
    distances = np.abs(np.arange(masks.shape[1]) - actions[:, None])
    return np.where(masks, distances, masks.shape[1] + distances).argmin(axis=1)


def from_table(model: Model, table: FloatArray) -> Policy:
    """Probabilities or Q-values, in a row for each observation and a column for each action.

    Unless most rows that are not 0 are far from a distribution, it holds probabilities. So a
    mistyped row is refused, and does not turn all the others into Q-values.
    """
    sums = table[table.any(axis=1)].clip(0).sum(axis=1)
    if 2 * np.count_nonzero(abs(sums - 1) <= _ROUNDED) >= len(sums):
        hint = "if the table holds Q-values, give `table.argmax(axis=-1)`"
        return from_probabilities(model, _PROBABILITIES, table, hint)
    policy = _from_q_values(model, table)
    if (table < 0).any():
        return policy
    message = "the table is read as Q-values, since its rows do not sum to 1"
    remark = Diagnostic("warning", message, hint="for probabilities, divide each row by its sum")
    return replace(policy, remarks=(remark, *policy.remarks))


def from_learner(model: Model, table: FloatArray) -> Policy:
    """A table that is still being filled in, and so is never refused for its rows."""
    if not is_distribution(table):
        return _from_q_values(model, table)
    filled = np.where(table.any(axis=1, keepdims=True), table, 1 / table.shape[1])
    return from_probabilities(model, _PROBABILITIES, filled)


def from_probabilities(
    model: Model, name: str, table: FloatArray, hint: str | None = None
) -> StochasticPolicy:
    """Each row is shared out among the available actions. It may be 0 where those are alike."""
    horizon, by_step, remarks = model.objective.horizon, [], []
    varies = horizon and (model.reads_step or len(table) != len(model.states))
    sums, is_empty = table.sum(axis=1), np.count_nonzero(table, axis=1) == 0
    is_wrong = ~(abs(sums - 1) <= SUM_TOLERANCE) | (table < 0).any(axis=1)
    for step in range(horizon if varies and horizon else 1):
        m, rows = model.matrices(step), table_rows(model, len(table), _keys(model, step))
        counts = np.diff(m.first_row)
        deciding = (counts > 0) & (model.stages.present(step) if varies else True)
        excused = is_empty[rows] & ~_has_choice(m, is_empty[rows])
        for state in np.flatnonzero(deciding & is_wrong[rows] & ~excused)[:1]:
            label, row = model.layout.label(model.states[state]), rows[state]
            fault = "has a negative entry" if table[row].min() < 0 else f"sums to {sums[row]:.6g}"
            message = f"{name} is no distribution in the state {label}: row {row} {fault}"
            raise error(message, hint=hint)
        given = np.where(is_wrong[rows][m.s_indices], 0.0, table[rows[m.s_indices], m.a_indices])
        available = np.bincount(m.s_indices, given, m.n_states)
        for state in np.flatnonzero(deciding & (available < sums[rows] - SUM_TOLERANCE))[:1]:
            message = (
                f"{name} gives probability to unavailable actions, as in the state "
                f"{model.layout.label(model.states[state])}; it is shared out among the others"
            )
            remarks.append(Diagnostic("warning", message))
        given[available[m.s_indices] == 0] = 1.0
        by_step.append(given / np.bincount(m.s_indices, given)[m.s_indices])
    return StochasticPolicy(model, name, by_step, remarks=tuple(remarks[:1]))


def _has_choice(m: Matrices, among: BoolArray) -> BoolArray:
    """Those of the marked states whose actions do not all have the same reward and outcomes."""
    rows = np.flatnonzero(among[m.s_indices])
    firsts = m.first_row[m.s_indices[rows]]
    differs = (m.R[rows] != m.R[firsts]) | (abs(m.P[rows] - m.P[firsts]).sum(axis=1) > 0)
    return np.bincount(m.s_indices[rows], differs, m.n_states) > 0


def _from_q_values(model: Model, table: FloatArray) -> TabularPolicy:
    horizon = model.objective.horizon
    chosen = np.array([_best(model, table, step) for step in range(horizon or 1)])
    return from_array(model, "the Q-table", chosen if horizon else chosen[0])


def is_distribution(table: np.ndarray) -> bool:
    sums = table.sum(axis=-1)
    return bool(
        (table >= 0).all() and sums.any() and (abs(sums[sums != 0] - 1) <= SUM_TOLERANCE).all()
    )


def table_rows(model: Model, count: int, keys: Int64Array) -> np.ndarray:
    """Each key's row, in a table with `count` rows."""
    from mdpc.gym.observations import observer

    space, encode = observer(model, "index")
    size, horizon, words = len(model.states), model.objective.horizon, model.layout.words
    if count == space.n:  # type: ignore[attr-defined]
        return encode(keys)
    if count not in (size, size * (horizon or 1)):
        rows = f"{space.n:,} observations"  # type: ignore[attr-defined]
        raise error(f"the table has {count:,} rows, but the environment has {rows}")
    return model.find(keys[:, :words]) + size * keys[:, words:].sum(axis=1) * (count > size)


def _keys(model: Model, step: int) -> Int64Array:
    if model.objective.horizon is None:
        return model.states
    return np.column_stack([model.states, np.full(len(model.states), step)])


def _best(model: Model, table: FloatArray, step: int) -> Int64Array:
    m = model.matrices(step)
    cells = table[table_rows(model, len(table), _keys(model, step))[m.s_indices], m.a_indices]
    order = np.lexsort((-cells, m.s_indices))  # NaN comes last, and ties keep their order
    acting, chosen = np.flatnonzero(np.diff(m.first_row)), np.full(m.n_states, -1)
    chosen[acting] = m.a_indices[order[m.first_row[acting]]]
    return chosen


class State(dict[str, Any]):
    """A state's variables, as `state["x"]` or `state.x`.

    It also stands for the environment's observation, as in `q[state]` or `numpy.asarray(state)`.
    """

    def __init__(self, variables: dict[str, Any], observe: Callable[[], Any]) -> None:
        super().__init__(variables)
        self._observe = observe

    def __getattr__(self, name: str) -> Any:
        if name not in self:
            raise AttributeError(f"the state has no variable `{name}`")
        return self[name]

    def __missing__(self, place: Any) -> Any:
        if isinstance(place, str):
            raise KeyError(place)
        return self._observe()[place]

    def __index__(self) -> int:
        return index(self._observe())

    def __array__(self, dtype: Any = None, copy: Any = None) -> np.ndarray:
        return np.array(self._observe(), dtype)


class _Calls:
    """Asks a function of the state for its action, in one state after another."""

    def __init__(self, model: Model, function: Callable[..., Any]) -> None:
        self.model, self.function = model, function
        known = [*model.layout.variables, *["step"] * (model.objective.horizon is not None)]
        parameters = signature(function).parameters.values()
        self.names = [
            p.name for p in parameters if p.default is p.empty and p.kind < p.VAR_POSITIONAL
        ]
        # The one variable of a table is called `state` too, and is then meant.
        self.by_name = set(self.names) <= set(known) and not any(
            p.kind == p.VAR_POSITIONAL for p in parameters
        )
        for name in [name for name in self.names if name not in known] * (len(self.names) > 1):
            hint = suggestion(name, known) or "give it one parameter, or some named for variables"
            raise error(
                f"the policy's parameter `{name}` is not a variable of the model", hint=hint
            )

    @cached_property
    def _encode(self) -> Callable[[Int64Array], np.ndarray]:
        from mdpc.gym.observations import observer

        return observer(self.model, None).encode

    def __call__(self, keys: Int64Array, masks: BoolArray) -> tuple[Int64Array, FloatArray]:
        if self.names in (["observation"], ["obs"]) and not self.by_name:
            return _split(self.model, [self.function(each) for each in self._encode(keys)])
        words = self.model.layout.words
        columns = {k: v.tolist() for k, v in self.model.layout.columns(keys[:, :words]).items()}
        if keys.shape[1] > words:
            columns.setdefault("step", keys[:, -1].tolist())
        answers = [
            self._ask({k: v[i] for k, v in columns.items()}, keys[i : i + 1])
            for i in range(len(keys))
        ]
        return _split(self.model, answers)

    def _ask(self, variables: dict[str, Any], key: Int64Array) -> Any:
        if self.by_name:
            return self.function(*(variables[name] for name in self.names))
        return self.function(State(variables, lambda: self._encode(key)[0]))


def _split(model: Model, answers: Any) -> tuple[Int64Array, FloatArray]:
    """From actions as the environment takes them, or their names."""
    shares = np.zeros((len(answers), 0))
    if any(each.real_parameters for each in model.spec.actions if each.size):
        from mdpc.gym.actions import RealActions

        answers, parts = zip(*map(RealActions(model).split, answers), strict=True)
        shares = np.array(parts)
    return np.array([_number(model, each) for each in answers]), shares


def _number(model: Model, answer: Any) -> int:
    is_whole = np.ndim(answer) == 0 and np.asarray(answer).dtype.kind in "iub"
    number = (
        model.actions.find(answer) if isinstance(answer, str) else int(answer) if is_whole else None
    )
    if number is None or not 0 <= number < len(model.actions):
        hint = f"return a name such as {model.actions[0]!r}, or its place in model.actions"
        raise error(f"the policy gave {answer!r}, which is no action", hint=hint)
    return number


def from_function(model: Model, function: Callable[..., Any]) -> Policy:
    name = getattr(function, "__name__", "")
    return _tabulated(
        model, name if name.isidentifier() else "the function", _Calls(model, function)
    )


def from_agent(model: Model, agent: Any) -> Policy:
    """`agent` has Stable-Baselines3's `predict`. Its space says how it was shown the states."""
    from mdpc.gym.observations import KINDS, observer

    space = getattr(agent, "observation_space", None)
    kinds = KINDS if hasattr(space, "n") else KINDS[1:]
    observers = (observer(model, kind) for kind in (kinds if space else [None]))
    shown = next((each for each in observers if space in (None, each.space)), None)
    if shown is None:
        message = f"the {type(agent).__name__} observes {space}, which `model.env` does not give"
        raise error(message, hint="give a function that prepares the observation and calls it")
    takes_masks = "action_masks" in signature(agent.predict).parameters

    def decide(keys: Int64Array, masks: BoolArray) -> tuple[Int64Array, FloatArray]:
        options = {"action_masks": masks} if takes_masks else {}
        answers, _ = agent.predict(shown.encode(keys), deterministic=True, **options)
        return _split(model, answers)

    return _tabulated(model, f"the {type(agent).__name__}", decide)


def _tabulated(model: Model, name: str, decide: Decide) -> Policy:
    """A table of the decisions, if the model can be built."""
    if not buildable(model):
        return CalledPolicy(model, name, decide)
    horizon = model.objective.horizon
    chosen = np.full((horizon or 1, len(model.states)), -1)
    for step, actions in enumerate(chosen):
        m, keys = model.matrices(step), _keys(model, step)
        acting = np.diff(m.first_row) > 0
        states = np.flatnonzero(acting & model.stages.present(step) if horizon else acting)
        for batch in np.split(states, range(_BATCH, len(states), _BATCH)) * bool(len(states)):
            rows = slice(m.first_row[batch[0]], m.first_row[batch[-1] + 1])
            masks = np.zeros((batch[-1] + 1 - batch[0], len(model.actions)), bool)
            masks[m.s_indices[rows] - batch[0], m.a_indices[rows]] = True
            actions[batch] = decide(keys[batch], masks[batch - batch[0]])[0]
    return from_array(model, name, chosen if horizon else chosen[0])


_buildable: WeakKeyDictionary[Model, bool] = WeakKeyDictionary()


def buildable(model: Model) -> bool:
    """Whether the model is finite, and small enough to score on. Finding out may explore it."""
    if model not in _buildable:
        limit = model.max_states or limits.SCORED_STATES
        try:
            small = not model.spec.is_real and bool(model.explore(limit))
            if small and (factored := model.factored):
                pairs = factored.operator.cells * len(model.actions)
                small = pairs * (model.objective.horizon or 1) <= limits.SCORED_PAIRS
            _buildable[model] = (
                small and len(model.states) * (model.objective.horizon or 1) <= limit
            )
        except TooLarge:
            _buildable[model] = False
    return _buildable[model]
