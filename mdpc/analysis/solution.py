"""The values and policy of a finite model, and the solver that finds them."""

import math
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, get_args

import numpy as np

from mdpc import solvers
from mdpc.analysis import solver_messages
from mdpc.analysis.policies import Policy, pairs_of, tabular, weights_by_step
from mdpc.analysis.reporting.result import Result
from mdpc.analysis.totals import Slack, Total, Weights, slack_of, totals_of, with_entropy
from mdpc.diagnostics import Diagnostic, error
from mdpc.matrices import BoolArray, FloatArray, IndexArray, Stages
from mdpc.model import Model
from mdpc.model.memory import require_memory
from mdpc.reports import Report, Rows
from mdpc.solvers import HorizonResult, Method, Settings, SolveResult

if TYPE_CHECKING:
    from mdpc.analysis.resampling import Uncertainty


def solve_finite(model: Model, settings: Settings = Settings()) -> "Solution":
    if model.objective.constraints or model.objective.temperature:
        return _randomised_solution(model, settings)
    return Solution(model, run_solver(model, settings), settings)


def _randomised_solution(model: Model, settings: Settings) -> "RandomisedSolution":
    from mdpc.analysis.randomised.constraints import constrained_optimum
    from mdpc.analysis.randomised.soft import soft_optimum

    if settings.trace:
        message = "under constraints or a temperature there is no one run of sweeps to trace"
        raise error(message, hint="leave out --trace and --plot")
    optimum = soft_optimum if model.objective.temperature else constrained_optimum
    with model.solving_repeatedly():
        found, finer = optimum(model, settings), replace(settings, tolerance=settings.tolerance / 8)
        result = run_solver(model, finer, found.policy)
        solution = RandomisedSolution(model, result, settings, found.policy, found.prices)
        solution.add_gap(found.gap(solution), found.route)
    return solution


def run_solver(
    model: Model, settings: Settings, policy: Policy | None = None, guess: FloatArray | None = None
) -> SolveResult | HorizonResult:
    """Finds the optimum, or else the values of `policy`."""
    objective, summary = model.objective, not settings.bias
    if objective.horizon is None:
        solvers.expect_solving(model.objective)  # before exploring, the first to compile
    stages: Stages = model.stages
    if policy and (temperature := objective.temperature):
        stages = with_entropy(model, weights_by_step(policy), temperature)

    if objective.horizon is not None:
        steps, states = 1 if summary else objective.horizon, len(model.states)
        what = f"the values of {states:,} states at each of {steps:,} steps"
        require_memory(40 * steps * states, what, "--summary keeps only the first step")
    if model.factored:
        from mdpc.analysis.factored import factored_result

        if result := factored_result(model, objective, settings, policy, guess=guess):
            return result
    if objective.horizon is None:
        weights = policy.weights() if policy else None
        with solver_messages.explaining_no_value(model):
            return solvers.solve(stages.matrices(0), objective, settings, weights, guess)
    by_step = weights_by_step(policy) if policy else None
    return solvers.backward_induction(stages, objective, settings, by_step, summary=summary)


def settings_of(
    method: Method = "auto",
    tolerance: float | None = None,
    trace: bool = False,
    summary: bool = False,
) -> Settings:
    if method not in get_args(Method):
        raise error(f"unknown method {method!r}", hint=f"use {', '.join(get_args(Method))}")
    tolerance = Settings.tolerance if tolerance is None else tolerance
    if not 0 < tolerance < math.inf:
        raise error(f"the tolerance must be a number above 0, not {tolerance}")
    return Settings(method, tolerance, trace, bias=not summary)


@dataclass(eq=False, repr=False)
class Solution(Result):
    """Arrays are in the order of `model.states`, or of the rows of `model.matrices(step)`."""

    model: Model
    result: SolveResult | HorizonResult
    settings: Settings
    warnings: list[Diagnostic] = field(init=False)

    def __post_init__(self) -> None:
        self.warnings = solver_messages.accuracy_warnings(self.result, self.settings.tolerance)
        if isinstance(self.result, SolveResult):
            self.warnings += solver_messages.loop_warnings(self.model, self.result)

    @property
    def start_value(self) -> float:
        return float(self.result.start_value) + 0.0

    @property
    def error_bound(self) -> float:
        return float(self.result.error_bound)

    @property
    def start_bound(self) -> float:
        """The bound on the start value alone, which is far lower where that value is small."""
        return float(self.result.start_bound)

    @property
    def steps(self) -> int | None:
        """With a horizon, how many steps are kept."""
        return None if isinstance(self.result, SolveResult) else len(self.result.rows)

    @cached_property
    def values(self) -> FloatArray:
        """A value a state. With a horizon `values[step, state]`, NaN where a state cannot be."""
        if self.steps is None:
            return self.result.values
        values = self.result.values[: self.steps].copy()
        values[~self.present] = np.nan
        return values

    @cached_property
    def policy(self) -> IndexArray:
        """Each state's action as its place in `model.actions`, or -1; shaped like `values`."""
        if isinstance(self.result, HorizonResult):
            return np.where(self.present, self.result.actions, np.int32(-1))
        if self.result.is_factored:
            return self.result.rows
        return np.append(self.model.matrices().a_indices, np.int32(-1))[self.result.rows]

    @cached_property
    def present(self) -> BoolArray:
        """Which entries of `values` there are."""
        if self.steps is None:
            return np.ones(self.result.rows.shape, bool)
        flags = [self.model.stages.present(step) for step in range(self.steps)]
        present = np.array(flags, bool).reshape(self.result.rows.shape)
        if self.is_summary:
            present[:, self.model.stages.extent(0) :] = False
        return present

    @property
    def bias(self) -> FloatArray | None:
        return self.result.bias if isinstance(self.result, SolveResult) else None

    @property
    def bias_bound(self) -> float | None:
        return self.result.bias_bound if isinstance(self.result, SolveResult) else None

    @property
    def totals(self) -> dict[str, float]:
        """Each named amount's total from the start, under the policy and the criterion."""
        return {name: total.value for name, total in self._totals.items()}

    @property
    def total_bounds(self) -> dict[str, float]:
        return {name: total.error_bound for name, total in self._totals.items()}

    @property
    def constraints(self) -> list[Slack]:
        """The text, slack and price of each constraint. Only an optimum has prices."""
        return [slack_of(each, self._totals) for each in self.model.objective.constraints]

    @cached_property
    def _totals(self) -> dict[str, Total]:
        if not self.model.amounts:
            return {}
        whole = self._at_every_step()
        if self.result.is_factored:
            from mdpc.analysis.factored import factored_totals

            if found := factored_totals(self.model, whole.as_policy(), self.settings):
                return found
        return totals_of(self.model, whole.weights, self.settings, self.model.amounts)

    def _at_every_step(self) -> "Solution":
        """A solution that has its policy at every step, which a summary of a horizon has not."""
        if self.steps == self.model.objective.horizon:
            return self
        return solve_finite(self.model, replace(self.settings, bias=True))

    def uncertainty(self, resamples: int | None = None, seed: int = 0) -> "Uncertainty | None":
        """For an `estimated` table: a 95% interval for the policy's true start value, and how
        often each action stays best. None if the model has no counts, or `resamples` is 0."""
        if self.model.spec.evidence is None or resamples == 0:
            return None
        known = vars(self).setdefault("_uncertainties", {})
        if (resamples, seed) not in known:
            known[resamples, seed] = self._resampled(resamples, seed)
        return known[resamples, seed]

    def _resampled(self, resamples: int | None, seed: int) -> "Uncertainty | None":
        from mdpc.analysis.resampling import resample

        is_chosen = not isinstance(self, PolicySolution) or self.followed.name == "optimal"
        with suppress(solvers.NoValue):
            return resample(self.model, self._at_every_step().weights, is_chosen, resamples, seed)
        message = "there is no interval, since the total has no value in some resamples"
        self.warnings.append(Diagnostic("warning", message, hint="give a discount below 1"))
        return None

    @property
    def route(self) -> tuple[str, ...]:
        """The algorithms that ran, each with a count."""
        return self.result.route

    @property
    def trace(self) -> tuple[FloatArray, ...]:
        """The values before the first sweep and after each, if they were asked for."""
        return self.result.trace if isinstance(self.result, SolveResult) else ()

    def without_trace(self) -> "Solution":
        result = (
            replace(self.result, trace=()) if isinstance(self.result, SolveResult) else self.result
        )
        return replace(self, result=result)

    def q_values(self, step: int = 0) -> FloatArray:
        """The value of taking each row of the matrices, and following the policy from there."""
        return self.q_and_ties(step)[0]

    def ties(self, step: int = 0) -> BoolArray:
        """The rows of the matrices that the bound cannot tell from their state's chosen row."""
        return self.q_and_ties(step)[1]

    def q_and_ties(self, step: int = 0) -> tuple[FloatArray, BoolArray]:
        model = self.model
        if self.result.is_factored:
            return self.q_in(np.arange(len(model.states)), step)[2:]  # type: ignore[return-value]
        self._refuse_summary(model.objective.kind in ("average", "horizon"))
        return solvers.q_values_and_ties(model.matrices(step), model.objective, self.result, step)

    def q_in(self, states: np.ndarray, step: int = 0) -> tuple[np.ndarray, ...]:
        """The offsets of some distinct states' actions, those actions, their Q-values and ties."""
        if not self.result.is_factored:
            return pairs_of(self.model, states, step, *self.q_and_ties(step))
        from mdpc.analysis.factored import q_in

        self._refuse_summary(self.model.objective.kind in ("average", "horizon"))
        return q_in(self.model, self.result, states, step)

    def weights(self, step: int = 0) -> FloatArray:
        """The probability with which the policy takes each row of the matrices."""
        if self.result.is_factored:
            pairs, chosen = self.model.pairs(step), np.atleast_2d(self.result.rows)[step]
            return (pairs.a_indices == chosen[pairs.s_indices]).astype(float)
        return solvers.weights_of(self.model.matrices(step), np.atleast_2d(self.result.rows)[step])

    def as_policy(self) -> Policy:
        self._refuse_summary(self.steps != self.model.objective.horizon)
        return tabular(self.model, "optimal", self.policy)

    def rows(self, where: str | None = None, *, q: bool = False) -> Rows:
        """A row for each state that satisfies `where`, and each step. Iterate to get dicts."""
        from mdpc.analysis.reporting.solution import Listing

        return Listing(self, where, q=q).rows

    def report(
        self,
        where: str | None = None,
        *,
        q: bool = False,
        summary: bool = False,
        resamples: int | None = None,
    ) -> Report:
        from mdpc.analysis.reporting.solution import Listing, solution_report

        return solution_report(Listing(self, where, q=q, summary=summary, resamples=resamples))

    @property
    def is_summary(self) -> bool:
        return not self.settings.bias

    def _refuse_summary(self, matters: bool) -> None:
        if matters and self.is_summary:
            message = "this solution is a summary, which keeps only the first step and no bias"
            raise error(message, hint="solve without summary=True")


@dataclass(eq=False, repr=False)
class PolicySolution(Solution):
    """The values of a policy that may draw its action. `policy` holds the likeliest."""

    followed: Policy

    def weights(self, step: int = 0) -> FloatArray:
        return self._weights(step)

    @cached_property
    def _weights(self) -> Weights:
        return weights_by_step(self.followed)

    def _at_every_step(self) -> Solution:
        return self

    def as_policy(self) -> Policy:
        return self.followed


@dataclass(eq=False, repr=False)
class RandomisedSolution(PolicySolution):
    """The optimum under constraints, or at a temperature."""

    prices: tuple[float, ...]

    @property
    def constraints(self) -> list[Slack]:
        priced = zip(super().constraints, self.prices, strict=True)
        return [each._replace(price=price) for each, price in priced]

    def add_gap(self, gap: float, step: str) -> None:
        """Widens the bounds by what the policy may lose to the optimum."""
        result = self.result
        bounds = result.error_bound + gap, result.start_bound + gap
        accuracy = result.accuracy if bounds[0] <= self.settings.tolerance else "rounding"
        route = *result.route, step
        self.result = replace(
            result, error_bound=bounds[0], start_bound=bounds[1], accuracy=accuracy, route=route
        )
        self.__post_init__()
