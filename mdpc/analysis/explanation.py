"""`explain`: each action's Q-value in a few states, and the outcomes that it is the sum of."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import TYPE_CHECKING

import numpy as np

from mdpc import limits, progress
from mdpc.analysis.evaluation import evaluate_finite
from mdpc.analysis.policies import PolicyLike
from mdpc.analysis.reporting.columns import Labels, state_columns
from mdpc.analysis.reporting.result import Result
from mdpc.analysis.reporting.solution import Listing, fields_of, title
from mdpc.analysis.solution import Solution, settings_of, solve_finite
from mdpc.diagnostics import error
from mdpc.ir.visit import reads_step
from mdpc.model import Model
from mdpc.reports import Bounded, Coded, Column, Report, Rows, Screen, number, table_lines
from mdpc.reports.table import shown

if TYPE_CHECKING:
    from mdpc.analysis.real.explanation import RealExplanation

_LIKELIEST = 10  # the most outcomes of one action that a terminal shows


# `next` is a place in `model.states`, or -1 for `terminate`. `value` is that state's value, or its
# bias under the average criterion.
_OUTCOME = np.dtype([("next", int), ("probability", float), ("reward", float), ("value", float)])


@dataclass(frozen=True, eq=False)
class Choice:
    action: str
    q: float
    tied: bool  # whether it is the policy's action or ties with it
    outcomes: np.ndarray  # of _OUTCOME, the likeliest first


@dataclass(frozen=True, eq=False)
class Decision:
    index: int  # in `model.states`
    label: str
    step: int | None
    value: float
    action: str | None
    choices: list[Choice]


_NO_CHOICE = Choice("", np.nan, False, np.array([(-1, np.nan, np.nan, np.nan)], _OUTCOME))


def explain(
    model: Model, where: str, policy: PolicyLike | None = None, tolerance: float | None = None
) -> "Explanation | RealExplanation":
    """Explains the states that satisfy `where`, under the optimal policy or a given one.

    With a horizon, a state is explained at its first step, unless `where` reads `step`.
    """
    condition = model.program.condition(where, "--where")
    if model.spec.is_real:
        from mdpc.analysis.real.explanation import explain_real

        return explain_real(model, condition, policy, tolerance)
    if policy is None:
        solution = solve_finite(model, settings_of(tolerance=tolerance))
    elif type(policy) is Solution and policy.model is model:
        solution = policy
    else:
        solution = evaluate_finite(model, policy, settings_of(tolerance=tolerance))
    listing = Listing(solution, where)
    steps, states = listing.kept
    if not len(states):
        hint = "only states that can be reached from the start are built; --start adds others"
        raise error("no state satisfies this", condition.span, hint)
    if not reads_step(condition):
        first = np.sort(np.unique(states, return_index=True)[1])
        steps, states = steps[first], states[first]
    if len(states) > limits.EXPLAINED_STATES:
        message = (
            f"{len(states):,} states satisfy this, and {limits.EXPLAINED_STATES:,} is the limit"
        )
        raise error(message, condition.span, "`mdpc solve --q` gives the Q-values of any number")
    return Explanation(solution, list(_decisions(solution, steps, states)), listing.q_error)


@dataclass(frozen=True, repr=False)
class Explanation(Result):
    solution: Solution
    decisions: list[Decision]
    error: float

    def report(self) -> Report:
        model = self.solution.model
        heading = [title(model), _equation(model)]
        return Report(fields_of(self.solution, resamples=0), self.rows(), heading, self._lines)

    def rows(self) -> Rows:
        """A row for each outcome, and one for each terminal state."""
        model = self.solution.model
        pairs = [(d, choice) for d in self.decisions for choice in d.choices or [_NO_CHOICE]]
        decisions, choices = zip(*pairs, strict=True)
        columns: dict[str, Column] = {
            "state": state_columns(model, model.states[[d.index for d in decisions]]),
            "step": Coded.of([decision.step for decision in decisions]),
            "value": np.array([decision.value for decision in decisions]),
            "action": Coded.of([None if c is _NO_CHOICE else c.action for c in choices]),
            "q": np.array([choice.q for choice in choices]),
            "tied": np.array([choice.tied for choice in choices]),
        }
        if self.solution.steps is None:
            del columns["step"]
        owners = np.repeat(np.arange(len(choices)), [len(choice.outcomes) for choice in choices])
        outcomes = np.concatenate([choice.outcomes for choice in choices])
        return Rows(Rows(columns)[owners].columns | self._outcome_columns(outcomes))

    def _outcome_columns(self, outcomes: np.ndarray) -> dict[str, Column]:
        model = self.solution.model
        return {
            "next": Coded(outcomes["next"], self._labels),
            "probability": outcomes["probability"],
            model.objective.payment: outcomes["reward"],
            "next_value": Bounded(outcomes["value"], self.error),
        }

    @cached_property
    def _labels(self) -> Labels:
        return Labels(self.solution.model)

    def _lines(self, screen: Screen | None) -> Iterator[str]:
        printed = 0
        for done, decision in enumerate(self.decisions):
            if screen and printed > 2 * screen.rows:
                rest = len(self.decisions) - done
                yield f"... and {rest:,} more states: see them all with -o FILE or --format csv"
                return
            lines = [""] * (done > 0) + list(self._decision_lines(decision, screen))
            printed += len(lines)
            yield from lines

    def _decision_lines(self, decision: Decision, screen: Screen | None) -> Iterator[str]:
        at = "" if decision.step is None else f" at step {decision.step}"
        name = f"{shown(decision.label)}{at}"
        value = number(decision.value, self.solution.error_bound)
        tied = [c.action for c in decision.choices if c.tied and c.action != decision.action]
        verdict = f"take {shown(decision.action)}" if decision.action else "terminal"
        verdict += f", tied with {shown(', '.join(tied))}" * bool(tied)
        yield f"{screen.bold(name) if screen else name}: value {value}, {verdict}"
        if decision.choices:
            rows = self._outcome_table(decision, screen)
            yield from (f"  {line}" for line in table_lines(rows, screen))

    def _outcome_table(self, decision: Decision, screen: Screen | None) -> Rows:
        parts, names = [], []
        actions: list[Choice] = []
        for choice in decision.choices:
            room = _outcomes_shown(decision, choice, screen)
            listed, rest = choice.outcomes[:room], choice.outcomes[room:]
            parts.append(listed)
            names += [self._labels[i] if i >= 0 else "(terminate)" for i in listed["next"].tolist()]
            if len(rest):
                parts.append(_mean_outcome(rest))
                names.append(f"(the mean of {len(rest):,} outcomes)")
            actions += [choice, *[_NO_CHOICE] * (len(names) - len(actions) - 1)]
        columns = self._outcome_columns(np.concatenate(parts))
        columns["next"] = Coded.of(names)
        columns["its value" if self.solution.bias is None else "its bias"] = columns.pop(
            "next_value"
        )
        marked = Coded.of([choice.action + " *" * choice.tied for choice in actions])
        q = Bounded(np.array([choice.q for choice in actions]), self.error)
        return Rows({"action": marked, "Q": q, **columns})


def _outcomes_shown(decision: Decision, choice: Choice, screen: Screen | None) -> int:
    """How many of a choice's outcomes get a line of their own."""
    count, room = len(choice.outcomes), _LIKELIEST
    if screen and choice.action != decision.action:
        room = min(room, max(0, (screen.rows - _LIKELIEST) // len(decision.choices) - 1))
    return room if screen and room + 1 < count else count


def _equation(model: Model) -> str:
    paid, discount = model.objective.payment, model.objective.discount
    later = f"{discount:.15g} × its value" if discount < 1 else "its value"
    gain = "gain × mean duration" if model.objective.is_timed else "gain"
    later += ", where the discount acts as a chance to terminate" * (
        model.objective.time_discount not in (None, 1)
    )
    term = (
        f"{paid} - {gain} + its bias" if model.objective.kind == "average" else f"{paid} + {later}"
    )
    return f"Q is the sum of probability × ({term}); * marks the action taken and its ties"


def _decisions(solution: Solution, steps: np.ndarray, states: np.ndarray) -> Iterator[Decision]:
    model, count = solution.model, 0
    q_at = lru_cache(1)(lambda step: solution.q_in(states[steps == step], step))
    places: Counter[int] = Counter()  # how many states of each step have been explained
    for done, (step, state) in enumerate(zip(steps.tolist(), states.tolist(), strict=True)):
        (first, actions, *amounts), choices = q_at(step), []
        places[step] += 1
        for row in range(first[places[step] - 1], first[places[step]]):
            progress.report("Explaining", done, len(states))
            action = int(actions[row])
            outcomes = _outcomes(solution, state, action, step)
            if (count := count + len(outcomes)) > limits.EXPLAINED_OUTCOMES:
                message = (
                    f"these states have over {limits.EXPLAINED_OUTCOMES:,} outcomes, the limit"
                )
                raise error(message, hint="narrow --where, or use `mdpc solve --q`")
            q, tied = (array[row].item() for array in amounts)
            choices.append(Choice(model.actions[action], q, tied, outcomes))
        chosen = int(np.atleast_2d(solution.policy)[step, state])
        yield Decision(
            index=state,
            label=model.layout.label(model.states[state]),
            step=None if solution.steps is None else step,
            value=float(np.atleast_2d(solution.values)[step, state]),
            action=model.actions[chosen] if chosen >= 0 else None,
            choices=choices,
        )


def _outcomes(solution: Solution, state: int, action: int, step: int) -> np.ndarray:
    model = solution.model
    values = solution.result.values if solution.bias is None else solution.bias
    later = values if solution.steps is None else values[step + 1]
    found = model.outcomes(model.states[state], action, step)
    outcomes = np.array([(-1, one.probability, one.reward, 0.0) for one in found], _OUTCOME)
    if targets := [one.state for one in found if one.state is not None]:
        goes_on, places = [one.state is not None for one in found], model.find(np.array(targets))
        outcomes["next"][goes_on], outcomes["value"][goes_on] = places, later[places]
    return outcomes[np.argsort(-outcomes["probability"], kind="stable")]


def _mean_outcome(outcomes: np.ndarray) -> np.ndarray:
    """A single outcome that contributes as much to a Q-value as all of these together."""
    weights = outcomes["probability"]
    with np.errstate(invalid="ignore"):
        means = (np.average(outcomes[name], weights=weights) for name in ("reward", "value"))
        return np.array([(-1, weights.sum(), *means)], _OUTCOME)
