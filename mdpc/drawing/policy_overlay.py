"""What a picture shows of a policy: its actions and, if the model can be built, its values."""

from dataclasses import dataclass
from functools import cache, cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from mdpc.analysis.evaluation import Evaluation, solution_for
from mdpc.analysis.policies import ExpressionPolicy, PolicyLike, UniformPolicy, means_optimal
from mdpc.analysis.policy_io import as_policy
from mdpc.analysis.solution import Solution
from mdpc.diagnostics import TooLarge, error
from mdpc.drawing.pictures import cannot_draw
from mdpc.drawing.style import rounded
from mdpc.matrices import BoolArray, FloatArray, Int64Array
from mdpc.model import Model

if TYPE_CHECKING:
    from mdpc.analysis.real.policy import LookaheadPolicy

_LONGEST_NAME = 40
_MOST_EVALUATED = 2_000_000  # states that are built only to show their values


class EvaluatedPolicy:
    def __init__(self, solution: Solution) -> None:
        self.solution, self.model = solution, solution.model
        # A picture shows an optimum's ties, and of any other policy the actions that it may take.
        self.optimal = not (isinstance(solution, Evaluation) or self.model.objective.constraints)
        self._weights_at, self._ties_at = cache(solution.weights), cache(solution.ties)

    @classmethod
    def of(cls, model: Model, policy: PolicyLike) -> "EvaluatedPolicy":
        return cls(solution_for(model, policy))

    @property
    def name(self) -> str:
        if isinstance(self.solution, Evaluation):
            return policy_called(self.solution.followed.name)
        return "the optimal policy"

    @property
    def random(self) -> bool:
        """Whether the policy is stochastic in any state at the first step."""
        return not self.optimal and bool((self._weights_at(0) % 1).any())

    @cached_property
    def gain(self) -> float | None:
        """The gain, if all states have the same one. The picture then shows their biases."""
        values = self.solution.values
        shared = self.solution.bias is not None and np.ptp(values) <= 2 * self.solution.error_bound
        return float(values[0]) if shared else None

    @property
    def quantity(self) -> str:
        several_gains = self.solution.bias is not None and self.gain is None
        return "gain" if several_gains else value_name(self.model)

    @property
    def gain_remark(self) -> str:
        noun = self.model.objective.payment
        return "" if self.gain is None else f", average {noun} {rounded(self.gain)}"

    def at(self, step: int) -> tuple[np.ndarray, ...]:
        """Which states are present at a step, their values and their actions."""
        solution = self.solution
        values = solution.values if self.gain is None or solution.bias is None else solution.bias
        return tuple(np.atleast_2d(a)[step] for a in (solution.present, values, solution.policy))

    def value(self, state: Int64Array, step: int) -> float | None:
        index = self._index(state, step)
        if index is None:
            return None
        _, values, _ = self.at(step)
        value = float(values[index])
        return 0.0 if abs(value) <= self.solution.error_bound < 1e-6 else value

    def choices(self, state: Int64Array, step: int) -> dict[int, float]:
        """The policy's probability of each action that it may take."""
        index = self._index(state, step)
        return {} if index is None else self._taken(self._weights_at(step), index, step)

    def possible_actions(self, index: int, step: int) -> list[int]:
        """The actions that the policy may take; for an optimal policy, all that tie for best.

        A factored model may have too many pairs to list, and shows the chosen action alone.
        """
        if self.optimal and self.model.factored:
            return [int(action) for action in self.at(step)[2][index : index + 1] if action >= 0]
        by_row = self._ties_at(step) if self.optimal else self._weights_at(step)
        return list(self._taken(by_row, index, step))

    def draws(self, states: np.ndarray, steps: np.ndarray) -> BoolArray:
        """Under constraints, those few of the states in which the policy draws its action."""
        drawing = np.zeros(len(states), bool)
        for step in np.unique(steps).tolist() if self.model.objective.constraints else ():
            pairs = self.model.pairs(step)
            taken = np.bincount(pairs.s_indices, self._weights_at(step) > 0, pairs.n_states)
            drawing |= (steps == step) & (taken[states] > 1)
        return drawing

    def _taken(self, by_row: FloatArray | BoolArray, index: int, step: int) -> dict[int, float]:
        matrices = self.model.pairs(step)
        rows = range(*matrices.first_row[index : index + 2])
        return {int(matrices.a_indices[row]): float(by_row[row]) for row in rows if by_row[row]}

    def _index(self, state: Int64Array, step: int) -> int | None:
        [index] = self.model.find(state[None])
        present, _, _ = self.at(step)
        return int(index) if index >= 0 and present[index] else None


class Estimate(EvaluatedPolicy):
    """Values that need not be right yet, in a model without a horizon, and the greedy actions."""

    optimal = True

    def __init__(self, model: Model, values: FloatArray, greedy: BoolArray) -> None:
        """`greedy` marks rows of the matrices."""
        self.model, self._values = model, values
        self._ties_at = cache(lambda step: greedy)
        matrices, rows = model.matrices(), np.flatnonzero(greedy)[::-1]
        self._actions = np.full(len(values), -1)
        self._actions[matrices.s_indices[rows]] = matrices.a_indices[rows]

    @classmethod
    def by_lookahead(cls, model: Model, values: FloatArray) -> "Estimate":
        matrices = model.matrices()
        with np.errstate(invalid="ignore"):
            q = matrices.R + model.objective.discount * (matrices.P @ values)
        return cls(model, values, _best_rows(model, q))

    @classmethod
    def of_learner(
        cls, model: Model, values: FloatArray, q: FloatArray | None, policy: np.ndarray | None
    ) -> "Estimate":
        matrices = model.matrices()
        if q is not None:
            return cls(model, values, _best_rows(model, q))
        if policy is None:
            return cls.by_lookahead(model, values)
        return cls(model, values, matrices.a_indices == policy[matrices.s_indices])

    @property
    def quantity(self) -> str:
        return value_name(self.model)

    def at(self, step: int) -> tuple[np.ndarray, ...]:
        return np.ones(len(self._values), bool), self._values, self._actions


def _best_rows(model: Model, q: FloatArray) -> BoolArray:
    owners = model.matrices().s_indices
    q = np.nan_to_num(-q if model.minimise else q, nan=-np.inf, posinf=np.inf, neginf=-np.inf)
    best = np.full(len(model.states), -np.inf)
    np.maximum.at(best, owners, q)
    return np.isclose(q, best[owners], rtol=1e-9, atol=0)


@dataclass(frozen=True)
class UnevaluatedPolicy:
    """A written or uniform policy in a model that is too large to build."""

    policy: ExpressionPolicy | UniformPolicy

    @property
    def name(self) -> str:
        return policy_called(self.policy.name)

    def choices(self, state: Int64Array, step: int) -> dict[int, float]:
        model = self.policy.model
        if isinstance(self.policy, ExpressionPolicy):
            return model.choices(self.policy.rule, state, step)
        actions = model.options(state, step).actions
        return dict.fromkeys(actions, 1 / len(actions))


@dataclass(frozen=True)
class LookaheadOverlay:
    """The policy of a real model, shown on a `sketch` of it by the nearest listed arguments."""

    policy: "LookaheadPolicy"
    sketch: Model
    gain_remark = ""

    @property
    def name(self) -> str:
        return policy_called(self.policy.name)

    @property
    def quantity(self) -> str:
        return f"approximate {value_name(self.sketch)}"

    def value(self, state: Int64Array, step: int) -> float | None:
        [value] = self.policy.lookahead.values(state[None], step).tolist()
        return None if np.isnan(value) else value

    def choices(self, state: Int64Array, step: int) -> dict[int, float]:
        looking = self.policy.looking
        [action], _ = looking.decide(state[None], step)
        family, finite = self.policy.model.actions.decode(action)
        place, shares = self.policy.model.spec.actions.index(family), iter(looking.look.shares[2])
        number = 0
        for listed, value in zip(self.sketch.spec.actions[place].parameters, finite, strict=True):
            values = listed.domain.values
            is_real = value is None
            position = round(next(shares) * (len(values) - 1)) if is_real else values.index(value)
            number = number * len(values) + position
        return {self.sketch.spec.action_offsets[place] + number: 1.0}


Overlay = EvaluatedPolicy | UnevaluatedPolicy | LookaheadOverlay


def sketch_of(model: Model, policy: PolicyLike | None) -> tuple[Model, Overlay | None]:
    """A real model with few enough actions and outcomes to draw, and the policy on it."""
    from mdpc.analysis.real.policy import LookaheadPolicy
    from mdpc.ir.passes.discretisation import sketched
    from mdpc.ir.passes.fixed_policy import following
    from mdpc.model.lookahead import with_pinned_start

    spec, given = with_pinned_start(model), None if policy is None else as_policy(model, policy)
    if isinstance(given, ExpressionPolicy | UniformPolicy):
        spec = following(spec, given.rule if isinstance(given, ExpressionPolicy) else None)
    elif given and not isinstance(given, LookaheadPolicy):
        raise error(f"{given.name} cannot be drawn", hint="`mdpc simulate` shows its episodes")
    sketch = model.after_pass(sketched(spec))
    return sketch, LookaheadOverlay(given, sketch) if isinstance(given, LookaheadPolicy) else None


def overlay_of(model: Model, policy: PolicyLike) -> Overlay:
    if isinstance(policy, str) and not means_optimal(model, policy):
        policy = as_policy(model, policy)
    if isinstance(policy, ExpressionPolicy | UniformPolicy):
        try:
            model.explore(model.max_states or _MOST_EVALUATED)
        except TooLarge:
            return UnevaluatedPolicy(policy)
    return EvaluatedPolicy.of(model, policy)


def model_and_policy(
    function: str, subject: Any, policy: PolicyLike | None
) -> tuple[Model, PolicyLike | None]:
    """A solution or a learning run stands for its model and, unless one is given, its policy."""
    if isinstance(subject, Model):
        return subject, policy
    if not hasattr(subject, "as_policy"):
        raise cannot_draw(function, subject)
    return subject.model, subject if policy is None else policy


def value_name(model: Model) -> str:
    if model.objective.kind == "average":
        return "bias"
    return "cost to go" if model.minimise else "value"


def policy_called(name: str) -> str:
    if name in ("random", "learned", "optimal"):
        return f"the {name} policy"
    return f"the policy {name}" if len(name) <= _LONGEST_NAME else "the given policy"
