"""`rule`: a policy as a short expression, checked by exact evaluation.

A rule need not repeat the printed policy. It may take any tied action, and in a state that it never
reaches, any available one.
"""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from heapq import nlargest
from itertools import islice

import numpy as np

from mdpc import limits
from mdpc.analysis.evaluation import Evaluation, evaluate_finite
from mdpc.analysis.occupancy import distributions
from mdpc.analysis.policies import ExpressionPolicy, Policy
from mdpc.analysis.reporting.result import Result
from mdpc.analysis.rules import language
from mdpc.analysis.rules.decision_tree import TooDeep, Tree, bounded_tree, exact_tree, leaves
from mdpc.analysis.rules.language import Output, PythonWriter, Writer
from mdpc.analysis.solution import RandomisedSolution, Solution, solve_finite
from mdpc.diagnostics import SpecError, error
from mdpc.matrices import BoolArray, FloatArray
from mdpc.model import Model
from mdpc.reports import Report, number
from mdpc.solvers import Settings
from mdpc.solvers.chains import reachable

_AFFINE_OUTPUTS = 100  # that are tried, beside the constant ones
_UNREACHED = 1e-3  # the weight of a state that only needs an available action
_ROUNDS = 5  # of fitting a small rule to the states that the last ones visited
_WEIGHED_STEPS = 1000
_OVERPRICED = 1.01  # at its price exactly, a policy that misses a constraint is as good


@dataclass(eq=False, repr=False)
class Rule(Result):
    text: str  # an expression that `--policy` takes
    python: str  # the source of a function `policy`
    size: int  # its branches: one more than it has tests
    start_value: float
    loss: float  # of start value, beside the optimum; 0 if the bounds cannot tell them apart
    evaluation: Evaluation = field(repr=False)

    def as_policy(self) -> Policy:
        return self.evaluation.followed

    def report(self) -> Report:
        fields = {"rule": self.text, "rule_size": self.size, "rule_value": self.start_value}
        bound = self.evaluation.start_bound
        worth = f"{number(self.start_value, bound)}, a loss of {number(self.loss, bound)}"
        facts = {"rule": self.text, "its value": worth if self.loss else "optimal at the start"}
        return Report(
            fields | {"rule_loss": self.loss},
            heading=[f"{name:13}{text}" for name, text in facts.items()],
        )


def rule(source: Model | Solution, size: int | None = None) -> Rule:
    """An optimal policy as an expression, or the best one found with at most `size` branches."""
    if size is not None and not (isinstance(size, int) and size >= 1):
        raise error(f"the size of a rule must be a whole number from 1, not {size}")
    model = source if isinstance(source, Model) else source.model
    if isinstance(source, RandomisedSolution):
        raise _drawing(source)
    solution = source if type(source) is Solution and not source.is_summary else solve_finite(model)
    if isinstance(solution, RandomisedSolution):
        raise _drawing(solution)
    search = _Search(solution)
    found = [*search.exact_rules(size)]
    if size and not found:
        found = [*search.small_rules(size)]
    if not found and size:
        message = f"found no rule of size {size} whose actions are available in every state"
        raise error(message, hint="allow a larger --rule-size")
    if not found:
        hint = "--rule-size N gives the best small rule that is found, and what it loses"
        raise error("found no rule of readable size that is optimal", hint=hint)
    return min(found, key=lambda each: (each.loss, each.size, len(each.text)))


def _drawing(solution: Solution) -> SpecError:
    """Says which model has a deterministic optimum that is close to this one."""
    model, message = solution.model, "a policy that may draw its action cannot be written as a rule"
    if not model.objective.constraints:
        return error(message, hint="leave out --temperature")
    paid: dict[str, float] = defaultdict(float)
    for constraint, found in zip(model.objective.constraints, solution.constraints, strict=True):
        for name, factor in constraint.factors if found.price else ():
            paid[name] += _OVERPRICED * (found.price or 0) * factor * (-1 if model.minimise else 1)
    hint = "none of them binds, so ask for the rule of the model without constraints"
    if paid:
        word = model.objective.payment
        amounts = " and ".join(f"{x:.4g} for each unit of `{name}`" for name, x in paid.items())
        hint = (
            f"ask for the rule of the model without constraints, with a further {word} of {amounts}"
            " (a little over their prices); then `evaluate --policy RULE` here gives its slacks"
        )
    return error(f"under constraints, {message}", model.objective.constraints[0].span, hint)


class _Search:
    """A point is a state that has actions, at one step. A pair is a point and an action."""

    def __init__(self, solution: Solution) -> None:
        self.solution, self.model = solution, (model := solution.model)
        present = np.atleast_2d(solution.present)
        self._limit(int(present.sum()), 1)
        points, pairs, first = [], [], 0
        for step, here in enumerate(present):
            matrices, (q, tied) = model.matrices(step), solution.q_and_ties(step)
            states = np.flatnonzero(here & (np.diff(matrices.first_row) > 0))
            rows, own = np.flatnonzero(here[matrices.s_indices]), solution.weights(step) > 0
            point = first + np.searchsorted(states, matrices.s_indices[rows])
            best = np.bincount(matrices.s_indices[own], q[own], matrices.n_states)
            with np.errstate(invalid="ignore"):
                loss = np.where(tied | own, 0, np.abs(q - best[matrices.s_indices]))
            first += len(states)
            points.append((states, np.full(len(states), step)))
            pairs.append(
                (point, *(each[rows] for each in (matrices.a_indices, own, tied | own, loss)))
            )
        self.states, self.steps = map(np.concatenate, zip(*points, strict=True))
        columns = map(np.concatenate, zip(*pairs, strict=True))
        self.point, self.action, self.own, self.tied, self.loss = columns
        if not len(self.states):
            raise error("no state has an action, so there is no rule to find")
        self.quantities = language.quantities(model, self.states, self.steps)
        self.features = [quantity.feature for quantity in self.quantities]
        self.outputs, self.pair_of = self._outputs()

    def exact_rules(self, size: int | None) -> Iterator[Rule]:
        """Tied actions may together circle for ever, so the policy's own are tried too."""
        for right in (self.tied, self.own)[: 1 + (self.tied != self.own).any()]:
            reached = self._reached(right)
            allowed = np.append(right | ~reached[self.point], False)[self.pair_of]
            weights = np.where(reached, 1, _UNREACHED)
            with suppress(TooDeep):
                tree = exact_tree(self.features, allowed, weights, limits.NESTING // 2)
                found = leaves(tree) <= (size or limits.RULE_BRANCHES) and self._evaluated(tree)
                if found and not found.loss:
                    yield found

    def small_rules(self, size: int) -> Iterator[Rule]:
        """A rule loses the advantages of its actions, summed over the states that it visits. As in
        VIPER (Bastani, Pu and Solar-Lezama, 2018), each fit is to the visits of those before it."""
        finite = np.isfinite(self.loss)
        worst = self.loss.max(initial=0, where=finite) or 1
        losses = np.where(finite, self.loss / worst, len(self.states))
        visits = self._visits(self.solution.as_policy())
        for _ in range(_ROUNDS):
            weights = visits / visits.sum() + _UNREACHED / len(visits)
            # An action that is not available costs more than all other losses together.
            costs = np.append(losses * weights[self.point], 2 * len(self.states))[self.pair_of]
            if not (found := self._evaluated(bounded_tree(self.features, costs, size))):
                return
            yield found
            visits += self._visits(found.as_policy())

    def _outputs(self) -> tuple[list[Output], np.ndarray]:
        """The outputs, and the pair of each point and output, or -1 if that is not available."""
        model, tied = self.model, self.tied
        fitting = language.affine_outputs(
            model, self.quantities, self.point[tied], self.action[tied]
        )
        affine = nlargest(_AFFINE_OUTPUTS, fitting, key=lambda each: each[0])
        outputs = [*map(Output, np.unique(self.action[tied]).tolist())]
        outputs += [output for count, output in affine if count > 1]
        self._limit(len(self.states), len(outputs))
        keys = self.point * len(model.actions) + self.action  # ascending
        firsts = np.arange(len(self.states)) * len(model.actions)
        pairs = np.empty((len(self.states), len(outputs)), np.int32)
        for column, output in enumerate(outputs):
            action = language.actions_of(model, output) if output.quantity else output.action
            pair = np.minimum(np.searchsorted(keys, firsts + action), len(keys) - 1)
            pairs[:, column] = np.where((keys[pair] == firsts + action) & (action >= 0), pair, -1)
        return outputs, pairs

    def _limit(self, points: int, outputs: int) -> None:
        if points > limits.RULE_STATES or points * outputs > limits.RULE_CHOICES:
            message = (
                f"a rule is sought for at most {limits.RULE_STATES:,} states, counted at each step,"
                f" and {limits.RULE_CHOICES:,} pairs of a state and an optimal action"
            )
            raise error(message, hint="try smaller constants, and widen the rule by hand")

    def _reached(self, pairs: BoolArray) -> BoolArray:
        """The points that some policy of these pairs reaches from the start."""
        model, reached = self.model, np.zeros(len(self.states), bool)
        frontier = model.matrices().start > 0
        for step in range(self.solution.steps or 1):
            matrices, here = model.matrices(step), self.steps == step
            rows = np.zeros(len(matrices.R), bool)
            at_step = np.isin(matrices.s_indices, self.states[here])
            rows[at_step] = pairs[here[self.point]]
            if self.solution.steps is None:
                frontier = reachable(matrices, rows)
            reached[here] = frontier[self.states[here]]
            frontier = (rows & frontier[matrices.s_indices]) @ matrices.P > 0
        return reached

    def _visits(self, policy: Policy) -> FloatArray:
        visits, horizon = np.zeros(len(self.states)), self.solution.steps
        for step, shares in enumerate(islice(distributions(policy), horizon or _WEIGHED_STEPS)):
            here = slice(*np.searchsorted(self.steps, [step, step + 1])) if horizon else slice(None)
            visits[here] += self.model.objective.discount**step * shares[self.states[here]]
        return visits + (not visits.any())

    def _evaluated(self, tree: Tree) -> Rule | None:
        """None if it takes an action that is not available, or has no value."""
        model, best, given = self.model, self.solution, (self.model, self.quantities, self.outputs)
        text = Writer(*given).text(tree)
        try:
            policy = ExpressionPolicy(model, "the rule", model.program.policy(text, "--rule"))
            found = evaluate_finite(
                model, policy, Settings(tolerance=best.settings.tolerance, bias=False)
            )
        except SpecError:
            return None
        value = found.start_value
        loss = 0.0 if value == best.start_value else abs(value - best.start_value)
        loss = loss if loss > 2 * best.start_bound + found.start_bound else 0.0
        return Rule(text, PythonWriter(*given).text(tree), leaves(tree), value, loss, found)
