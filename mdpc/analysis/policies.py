"""The kinds of policy. Each gives the probability of every state-action pair."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple, Protocol, runtime_checkable

import numpy as np

from mdpc import ir
from mdpc.diagnostics import Diagnostic, Span, SpecError, counted, error
from mdpc.files import StrPath
from mdpc.ir.visit import reads_step
from mdpc.matrices import BoolArray, FloatArray, IndexArray, Int64Array
from mdpc.model import Model, Simulator
from mdpc.reports.columns import spans
from mdpc.solvers.chains import reachable

SUM_TOLERANCE = 1e-5  # of a state's given probabilities; it allows for float32


@dataclass(frozen=True, eq=False)
class TabularPolicy:
    """A deterministic policy, as a table.

    Entry i takes `actions[i]` in the packed state `states[i]` at the step `steps[i]`. The action -1
    stands for none.
    """

    model: Model
    name: str
    states: Int64Array = field(repr=False)
    actions: IndexArray = field(repr=False)
    steps: IndexArray | None = field(default=None, repr=False)  # None: at every step
    place: Callable[[int], Span | None] = field(default=lambda entry: None, repr=False)
    inputs: tuple[Path, ...] = ()  # the file that it was read from, which no output may replace
    remarks: tuple[Diagnostic, ...] = ()  # warnings about how it was read

    def __reduce__(self) -> tuple[object, ...]:
        """A pickle leaves out `place`, which holds the whole text of the file."""
        kept = self.model, self.name, self.states, self.actions, self.steps
        return TabularPolicy, kept, {"inputs": self.inputs, "remarks": self.remarks}

    def weights(self, step: int = 0) -> FloatArray:
        matrices = self.model.pairs(step)
        entries = self._entries(step)
        chosen = self._actions_or_none[entries]
        taken = matrices.a_indices == chosen[matrices.s_indices]
        undecided = np.diff(matrices.first_row) > 0
        undecided[matrices.s_indices[taken]] = False
        if undecided.any():
            self._refuse_gaps(undecided, chosen, entries, step)
            taken[matrices.first_row[:-1][undecided]] = True
        return taken.astype(float)

    def checked_actions(self, step: int) -> IndexArray:
        """In a factored model, each state's action."""
        stages, entries = self.model.factored, self._entries(step)
        assert stages
        chosen = self._actions_or_none[entries]
        undecided = stages.unavailable(chosen, step) | (stages.acting(step) & (chosen < 0))
        self._refuse_gaps(undecided, chosen, entries, step)
        return chosen

    def randomised(self, chances: FloatArray) -> "StochasticPolicy":
        """The policy that takes each entry's action with its probability."""
        model = self.model
        steps = model.objective.horizon if self.steps is not None or model.reads_step else None
        by_step = [self._drawn_weights(chances, step) for step in range(steps or 1)]
        return StochasticPolicy(model, self.name, by_step, self.inputs)

    def _drawn_weights(self, chances: FloatArray, step: int) -> FloatArray:
        m, count = self.model.matrices(step), len(self.model.actions)
        acting, own = np.diff(m.first_row) > 0, self._giving_actions(step)
        own = own[acting[self._indices[own]]]
        states = self._indices[own].astype(np.int64)
        pairs = m.s_indices.astype(np.int64) * count + m.a_indices  # ascending
        wanted = states * count + self.actions[own]
        rows = np.searchsorted(pairs, wanted).clip(max=len(pairs) - 1)
        for wrong in np.flatnonzero(pairs[rows] != wanted)[:1]:
            raise self._unavailable(states[wrong], own[wrong], step)
        sums = np.bincount(states, chances[own], m.n_states)
        is_distribution = (abs(sums[states] - 1) <= SUM_TOLERANCE) & (chances[own] >= 0)
        for wrong in np.flatnonzero(~is_distribution)[:1]:
            state = self._describe(states[wrong], step)
            message = f"the probabilities of {self.name} are no distribution in {state}"
            raise error(message, self.place(own[wrong]))
        undecided, nothing = acting & (sums == 0), np.full(m.n_states, -1, np.int32)
        self._refuse_gaps(undecided, nothing, nothing, step)
        weights = np.bincount(rows, chances[own] / sums[states], len(pairs)).astype(float)
        weights[m.first_row[:-1][undecided]] = 1.0
        return weights

    def warnings(self) -> list[Diagnostic]:
        """The remarks, and a warning if the table lists states that the model cannot reach."""
        unknown = np.flatnonzero(self._indices < 0)
        if not len(unknown):
            return [*self.remarks]
        first = int(unknown[0])
        message = (
            f"{self.name} lists {counted(len(unknown), 'state')} that the model cannot reach, "
            f"such as {self.model.layout.label(self.states[first])}"
        )
        hint = "was it made with other constants, or another start?"
        return [*self.remarks, Diagnostic("warning", message, self.place(first), hint)]

    @cached_property
    def _indices(self) -> np.ndarray:
        return self.model.find(self.states)

    @cached_property
    def _actions_or_none(self) -> IndexArray:
        return np.append(self.actions, np.int32(-1))

    @cached_property
    def _by_step(self) -> tuple[np.ndarray, np.ndarray]:
        """The entries that give an action, sorted by step, and their steps."""
        useful = np.flatnonzero((self._indices >= 0) & (self.actions >= 0))
        steps = np.zeros(len(useful), int) if self.steps is None else self.steps[useful].astype(int)
        order = np.argsort(steps, kind="stable")
        return useful[order], steps[order]

    def _giving_actions(self, step: int) -> np.ndarray:
        useful, steps = self._by_step
        if self.steps is None:
            return useful
        return useful[slice(*np.searchsorted(steps, [step, step + 1]))]

    def _entries(self, step: int) -> np.ndarray:
        """Each state's entry at a step, or -1."""
        useful = self._giving_actions(step)
        entries = np.full(len(self.model.states), -1)
        entries[self._indices[useful]] = useful
        kept = entries[self._indices[useful]]
        for clash in np.flatnonzero(self.actions[kept] != self.actions[useful])[:1]:
            one, other = int(useful[clash]), int(kept[clash])
            both = " and ".join(self.model.actions[self.actions[entry]] for entry in (one, other))
            state = self._describe(self._indices[one], step)
            raise error(f"{self.name} gives two actions for {state}: {both}", self.place(other))
        return entries

    def _refuse_gaps(
        self, undecided: BoolArray, chosen: IndexArray, entries: IndexArray, step: int
    ) -> None:
        for state in np.flatnonzero(undecided & (chosen >= 0))[:1]:
            raise self._unavailable(state, int(entries[state]), step)
        lacking = np.flatnonzero(undecided & self._reachable(step))
        if len(lacking):
            more = f", nor for {len(lacking) - 1:,} more" if len(lacking) > 1 else ""
            message = f"{self.name} has no action for {self._describe(lacking[0], step)}{more}"
            hint = "a policy needs an action for every state that can be reached"
            raise error(message, hint=hint)

    def _unavailable(self, state: int, entry: int, step: int) -> SpecError:
        labels, available = self.model.actions, pairs_of(self.model, np.array([state]), step)[1]
        names = ", ".join(labels[action] for action in available[:8].tolist())
        return error(
            f"{self.name} picks {labels[self.actions[entry]]} in {self._describe(state, step)}, "
            "where it is not available",
            self.place(entry),
            f"available there: {names}{', ...' * (len(available) > 8)}",
        )

    def _reachable(self, step: int) -> BoolArray:
        if self.model.spec.table is None and self.model.objective.horizon is not None:
            return self.model.stages.present(step)
        return self._reachable_at_all

    @cached_property
    def _reachable_at_all(self) -> BoolArray:
        """A table's model has all its declared states. Rules build only the reachable ones."""
        if self.model.spec.table is None:
            return np.ones(len(self.model.states), bool)
        return reachable(self.model.matrices()) | self.model.reads_step

    def _describe(self, state: int, step: int) -> str:
        at = "" if self.steps is None else f" at step {step}"
        return f"the state {self.model.layout.label(self.model.states[state])}{at}"


def pairs_of(
    model: Model, states: np.ndarray, step: int, *by_row: np.ndarray
) -> tuple[np.ndarray, ...]:
    """The offsets of some states' actions, those actions, and their part of each array."""
    if model.factored and not by_row:
        own = model.factored.pairs_of(states, step)
        return own.first_row, own.a_indices
    pairs = model.pairs(step)
    first, rows = spans(pairs.first_row[states], pairs.first_row[states + 1])
    return first, pairs.a_indices[rows], *(array[rows] for array in by_row)


def from_array(model: Model, name: str, actions: np.ndarray) -> TabularPolicy:
    """An action for each state, shaped like a solution's `policy` or the environment's indices.

    One row serves for every step. Unavailable actions are replaced as the environment replaces
    them, so a policy that was learned there has the value that it had there.
    """
    size, horizon = len(model.states), model.objective.horizon
    by_step = [(horizon, size), (horizon + 1, size), ((horizon + 1) * size,)] if horizon else []
    shapes = [(size,), *by_step]
    if actions.shape not in shapes or actions.dtype.kind not in "iu":
        raise error(f"{name} must hold integers, in the shape {' or '.join(map(str, shapes))}")
    if actions.min() < -1 or actions.max() >= len(model.actions):
        raise error(f"{name} must hold actions from 0 to {len(model.actions) - 1}, or -1 for none")
    asked = actions.astype(np.int32).reshape(-1, size)[:horizon]
    if model.reads_step:
        asked = np.broadcast_to(asked, (horizon or 1, size))
    taken = np.array([_nearest_available(model, row, t) for t, row in enumerate(asked)])
    policy = tabular(model, name, taken if len(taken) > 1 else taken[0])
    changed = np.argwhere(taken != asked)
    if not len(changed):
        return policy
    step, state = changed[0]
    message = (
        f"{name} picks an unavailable action in {counted(len(changed), 'state')}, where the "
        f"nearest available one is taken: {model.actions[taken[step, state]]} for "
        f"{model.actions[asked[step, state]]} in {policy._describe(state, step)}"
    )
    hint = 'the environment does the same; its info["action_mask"] marks the available ones'
    return replace(policy, remarks=(Diagnostic("warning", message, hint=hint),))


def _nearest_available(model: Model, actions: IndexArray, step: int) -> IndexArray:
    """Each state's action or, if that is unavailable, the nearest that is: the earlier of two."""
    if model.factored and not model.factored.unavailable(actions, step).any():
        return actions
    matrices = model.pairs(step)
    acting = np.flatnonzero((np.diff(matrices.first_row) > 0) & (actions >= 0))
    width = 1 + max(matrices.a_indices.max(initial=0), actions.max())
    pairs = matrices.s_indices.astype(np.int64) * width + matrices.a_indices  # ascending
    row, wanted = np.searchsorted(pairs, acting * width + actions[acting]), actions[acting]
    below = matrices.a_indices[np.maximum(row - 1, matrices.first_row[acting])]
    above = matrices.a_indices[np.minimum(row, matrices.first_row[acting + 1] - 1)]
    nearest = actions.copy()
    nearest[acting] = np.where(abs(below - wanted) <= abs(above - wanted), below, above)
    return nearest


def tabular(model: Model, name: str, actions: np.ndarray) -> TabularPolicy:
    """`actions` is shaped like a solution's `policy`, and is taken as it is."""
    if actions.ndim == 1:
        return TabularPolicy(model, name, model.states, actions.astype(np.int32))
    steps, states = np.nonzero(actions >= 0)
    chosen = actions[steps, states].astype(np.int32)
    return TabularPolicy(model, name, model.states[states], chosen, steps.astype(np.int32))


@dataclass(frozen=True)
class ExpressionPolicy:
    """A policy given by an expression, in the spec or by the user."""

    model: Model
    name: str
    rule: ir.Policy = field(repr=False)

    def weights(self, step: int = 0) -> FloatArray:
        return self.model.policy_weights(self.rule, step)


@dataclass(frozen=True)
class UniformPolicy:
    """The policy that takes each available action with equal probability."""

    model: Model
    name: str = "random"

    def weights(self, step: int = 0) -> FloatArray:
        matrices = self.model.pairs(step)
        return 1 / np.diff(matrices.first_row)[matrices.s_indices]


@dataclass(frozen=True, eq=False)
class StochasticPolicy:
    """A probability for each row of the model's matrices: at each step, or once for all steps."""

    model: Model
    name: str
    by_step: list[FloatArray] = field(repr=False)
    inputs: tuple[Path, ...] = ()
    remarks: tuple[Diagnostic, ...] = ()

    def weights(self, step: int = 0) -> FloatArray:
        return self.by_step[min(step, len(self.by_step) - 1)]

    def warnings(self) -> list[Diagnostic]:
        return [*self.remarks]


class Actor(NamedTuple):
    """A policy as a kernel `act(core, data, count)`, with the data that it reads.

    The simulator has just listed `count` available actions. The kernel returns one of them, after
    writing any real arguments to `core.arguments`, or else FAULT.
    """

    act: Callable[[Any, Any, int], int]
    data: Any


class ActingPolicy:
    """A policy that works out its action in whatever state it meets, as a real model needs."""

    model: Model
    name: str

    def actor(self) -> Actor:
        """A new one at each call, since an actor serves one thread."""
        raise NotImplementedError

    def on(self, model: Model) -> "ActingPolicy | None":
        """The same policy in another model, such as one with another discount, if it can be."""
        return None

    def fault(self, simulator: Simulator) -> SpecError:
        """What the actor, or else the simulator, has just faulted on."""
        return simulator.fault()

    def weights(self, step: int = 0) -> FloatArray:
        raise error(f"{self.name} can be simulated, but has no table of actions")


def alike(one: Model, other: Model) -> bool:
    """Whether the simulators of two models have the same keys and the same actions."""

    def form(model: Model) -> tuple[Any, ...]:
        variables = [(v.name, v.domain, v.length) for v in model.spec.variables]
        actions = [(a.name, [p.domain for p in a.parameters]) for a in model.spec.actions]
        return variables, actions, model.objective.horizon is None

    return one.spec.table is None and other.spec.table is None and form(one) == form(other)


Policy = ExpressionPolicy | UniformPolicy | TabularPolicy | StochasticPolicy | ActingPolicy


@runtime_checkable
class HasPolicy(Protocol):
    """A solution or a learning run."""

    def as_policy(self) -> Policy: ...


PolicyLike = StrPath | Policy | HasPolicy | np.ndarray | list[Any] | Callable[..., Any]


def means_optimal(model: Model, policy: PolicyLike) -> bool:
    unclaimed = all(named.name != "optimal" for named in model.spec.policies)
    return isinstance(policy, str) and policy == "optimal" and unclaimed


def weights_by_step(policy: Policy) -> Callable[[int], FloatArray]:
    """`policy.weights`, computed only once if the policy is stationary."""
    reads_it = isinstance(policy, ExpressionPolicy) and reads_step(policy.rule)
    lists_it = isinstance(policy, TabularPolicy) and policy.steps is not None
    draws_by_it = isinstance(policy, StochasticPolicy) and len(policy.by_step) > 1
    if reads_it or lists_it or draws_by_it or policy.model.reads_step:
        return policy.weights
    last = (policy.model.objective.horizon or 1) - 1  # the step that has all states
    weights = policy.weights(last)
    return StochasticPolicy(policy.model, policy.name, [weights]).weights
