"""The totals of named amounts under a policy: its value from the start, had each been paid."""

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from mdpc import ir, solvers
from mdpc.matrices import BoolArray, FloatArray, Matrices
from mdpc.model import Model
from mdpc.solvers import HorizonResult, NoValue, Settings, SolveResult
from mdpc.solvers.chains import Chain, chain_of
from mdpc.solvers.linear.occupation import FEW_STATES, DiscountedVisits, discounted_visits
from mdpc.solvers.problem import NOISE, Problem, signed

Weights = Callable[[int], FloatArray]  # a policy: the probability of each row, given the step

_PASSES = 300  # over one row of every state, which visits may cost: about as much as a solve


class Total(NamedTuple):
    value: float  # NaN if the sum has no limit
    error_bound: float


class Slack(NamedTuple):
    text: str  # the constraint's
    slack: float  # negative where the policy breaks the constraint
    slack_bound: float
    price: float | None = None  # what a unit more room is worth


def slack_of(constraint: ir.Constraint, totals: dict[str, Total]) -> Slack:
    terms = [constraint.constant, *(x * totals[name].value for name, x in constraint.factors)]
    bound = sum(abs(x) * totals[name].error_bound for name, x in constraint.factors)
    bound += NOISE * sum(abs(term) for term in terms if math.isfinite(term))
    return Slack(constraint.text, 0.0 if abs(sum(terms)) <= bound else sum(terms), 2 * bound)


@dataclass(eq=False)
class Repaid:
    """A model's decisions with other rewards. Under a horizon these are `Stages`."""

    model: Model
    pay: Callable[[Matrices, int], Matrices]  # given a step or a block, and its first step
    final: Callable[[], FloatArray]
    reads_step: bool = False  # whether the rewards do, even if the model does not

    def __post_init__(self) -> None:
        self.reads_step |= self.model.reads_step

    @cached_property
    def _stationary(self) -> Matrices:
        return self.pay(self.model.matrices(), 0)

    def matrices(self, step: int) -> Matrices:
        return self.pay(self.model.matrices(step), step) if self.reads_step else self._stationary

    def block(self, stop: int) -> tuple[int, Matrices]:
        first, block = self.model.stages.block(stop)
        return first, self.pay(block, first) if self.reads_step else self._stationary

    def present(self, step: int) -> BoolArray:
        return self.model.stages.present(step)

    def extent(self, step: int) -> int:
        return self.model.stages.extent(step)

    def final_values(self) -> FloatArray:
        return self.final()


def paying(model: Model, name: str) -> Repaid:
    code, states = model.amount(name), model.states

    def final() -> FloatArray:
        return code.final_values(states, model.stages.present(model.objective.horizon or 0))

    return Repaid(model, lambda block, first: code.paid(block, states, first), final)


def with_bonus(model: Model, bonus: Callable[[int], FloatArray]) -> Repaid:
    """`bonus(step)` adds to each row's reward, or takes from its cost."""

    def pay(block: Matrices, first: int) -> Matrices:
        steps = range(first, first + block.n_states // len(model.states))
        return replace(block, R=block.R + signed(block, np.concatenate([*map(bonus, steps)])))

    return Repaid(model, pay, model.stages.final_values, reads_step=True)


def with_entropy(model: Model, weights: Weights, temperature: float) -> Repaid:
    def bonus(step: int) -> FloatArray:
        return -temperature * np.log(np.where((own := weights(step)) > 0, own, 1.0))

    return with_bonus(model, bonus)


class PolicyValues:
    """Evaluates one policy for several rewards: all from its visits, or else each by a solve."""

    def __init__(self, model: Model, weights: Weights, settings: Settings) -> None:
        self._model, self._weights = model, weights
        self._settings = replace(settings, bias=False, trace=False)
        self._objective = model.objective.model_copy(update={"endless": None})

    @cached_property
    def chain(self) -> Chain:
        return chain_of(self._model.matrices(), self._weights(0))

    @cached_property
    def visits(self) -> DiscountedVisits | None:
        """Only with many states, if every step discounts or may end, and they are found soon."""
        objective = self._objective
        if objective.kind not in ("discounted", "total") or self._settings.method != "auto":
            return None
        whole = Problem.of(replace(self._model.matrices(), minimise=False), objective.discount)
        if not (whole.n_states > FEW_STATES and (whole.discount_rate or whole.ends.all())):
            return None
        chain, _, _, weights = self.chain
        work = _PASSES * whole.size * whole.n_states / max(whole.n_rows, whole.n_states)
        return discounted_visits(chain, weights, objective.discount, work)

    def of_amount(self, name: str) -> Total:
        model = self._model
        if self._objective.horizon is not None:
            return self.over_horizon(paying(model, name))
        states = model.states[self.chain.states]
        return self.of_chain(model.amount(name).paid(self.chain.matrices, states))

    def over_horizon(self, rewards: Repaid) -> Total:
        arguments = rewards, self._objective, self._settings, self._weights
        return _total(solvers.backward_induction(*arguments, summary=True))

    def of_chain(self, paid: Matrices) -> Total:
        if self.visits:
            total = Total(*self.visits.total(paid))
            if total.error_bound <= self._settings.tolerance * min(1, abs(total.value)):
                return total
        try:
            arguments = paid, self._objective, self._settings, self.chain.weights
            return _total(solvers.solve_for_measure(*arguments))
        except NoValue:
            return Total(math.nan, 0.0)


def _total(result: SolveResult | HorizonResult) -> Total:
    return Total(float(result.start_value) + 0.0, float(result.start_bound))


def totals_of(
    model: Model, weights: Weights, settings: Settings, names: Iterable[str]
) -> dict[str, Total]:
    values = PolicyValues(model, weights, settings)
    return {name: values.of_amount(name) for name in names}
