"""Solves a model for any weighted sum of its rewards and of linear forms in its named amounts."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import cache, partial

import numpy as np

from mdpc import limits, progress, solvers
from mdpc.analysis.totals import PolicyValues, Repaid, paying
from mdpc.matrices import BoolArray, FloatArray, IndexArray, Matrices
from mdpc.model import Model
from mdpc.model.memory import require_memory
from mdpc.solvers import HorizonResult, NoValue, Settings, SolveResult
from mdpc.solvers.chains import chain_of
from mdpc.solvers.criteria.constrained import InfiniteTotal, Vertex
from mdpc.solvers.linear.occupation import NEGLIGIBLE_VISITS
from mdpc.solvers.problem import NOISE, Problem, signed
from mdpc.solvers.tolerance import is_large

Form = Sequence[tuple[str, float]]  # each name's factor

_ROUGH = 1 / 8  # of the gap: the tolerance of an inexact solve
_LARGEST_ENVELOPE = 1 / 2  # of the states
_MOST_OUTSIDE = 1 / 10  # of a policy's visits, past which the guessed values decide too much


class Pricing:
    """A vertex has the total of each form, and last that of the rewards. Costs are negated."""

    def __init__(self, model: Model, forms: Sequence[Form], settings: Settings) -> None:
        self._model, self._forms = model, forms
        self._settings = replace(settings, tolerance=settings.tolerance / 16, bias=False)
        first, horizon = model.matrices(), model.objective.horizon or 1
        if horizon > 1:
            size = horizon * (
                (8 + 8 * len(forms) * model.reads_step) * len(first.R) + 200 * first.n_states
            )
            require_memory(size, f"the policies for {horizon:,} steps", "shorten the horizon")
        self._amounts = {name: paying(model, name) for form in forms for name, _ in form}
        self._paid: dict[tuple[int, int], list[tuple[FloatArray, FloatArray]]] = {}
        self._finals = cache(self._final_values)
        self._solved: list[tuple[FloatArray, FloatArray]] = []  # the latest weights and values
        self._rows: IndexArray  # the latest policy of a whole solve
        self._envelope: BoolArray | None = np.zeros(len(model.states), bool)
        self.is_large = is_large(Problem.of(first, 1.0))

    def vertex(self, weights: FloatArray, gap: float = 0.0) -> Vertex:
        """With a `gap` to close, it tries the envelope, and then a solve that is only that good."""
        with progress.listening(None):
            if not gap or self._envelope is None:
                return self._solved_vertex(weights, self._settings)
            if found := self._in_envelope(weights, self._envelope.copy()):
                return found
            tolerance = max(self._settings.tolerance, gap * _ROUGH)
            return self._solved_vertex(weights, replace(self._settings, tolerance=tolerance))

    def _solved_vertex(self, weights: FloatArray, settings: Settings) -> Vertex:
        found = self._solve(weights, settings)
        rows, is_exact = np.atleast_2d(found.rows), settings == self._settings
        values = self._policy_values(rows)
        totals, errors = np.zeros((2, len(weights)))
        sizes = np.abs(weights)
        *others, last = np.argsort(sizes).tolist()
        for k in others:
            totals[k], errors[k] = self._total(values, k)
        # What the others leave of the priced value is the last total, if it has the digits.
        with np.errstate(all="ignore"):
            rounding = NOISE * (abs(found.start_value) + sizes @ np.abs(totals))
            errors[last] = (found.start_bound + sizes @ errors + rounding) / sizes[last]
            totals[last] = (found.start_value - weights @ totals) / weights[last]
        allowed = len(weights) * self._settings.tolerance * min(1, abs(totals[last]))
        if not (self.is_large and errors[last] <= allowed):
            totals[last], errors[last] = self._total(values, last)
        if weights[-1] and np.isinf(found.start_value):
            totals[-1] = found.start_value
        return Vertex(rows, totals, errors, found.start_value + found.start_bound, is_exact)

    def _solve(self, weights: FloatArray, settings: Settings) -> SolveResult | HorizonResult:
        objective, priced = self._model.objective, self._priced(weights)
        if objective.horizon is not None:
            return solvers.backward_induction(priced, objective, settings)
        endless = objective.endless if weights[-1] else None
        endless = endless and signed(self._model.matrices(), endless)
        objective, guess = objective.model_copy(update={"endless": endless}), self._guess(weights)
        try:
            found = solvers.solve(priced.matrices(0), objective, settings, guess=guess)
        except NoValue:
            raise InfiniteTotal from None
        self._solved, self._rows = [*self._solved[-3:], (weights, found.values)], found.rows
        return found

    def _in_envelope(self, weights: FloatArray, inside: BoolArray) -> Vertex | None:
        """Solves only the states that earlier policies visit, with guessed values beyond them (the
        envelope of Dean, Kaelbling, Kirman and Nicholson, 1995). Elsewhere the policy stays as it
        was. None if they are too many, or if the policy does not keep to them."""
        if inside.mean() > _LARGEST_ENVELOPE:
            return None
        whole = self._priced(weights).matrices(0)
        part, states, rows, _ = chain_of(whole, np.repeat(inside, np.diff(whole.first_row)))
        guess, is_edge = self._guess(weights)[states], np.diff(part.first_row) == 0
        part = replace(
            part, terminal=is_edge, worth=np.where(is_edge & ~part.terminal, guess, part.worth)
        )
        found = solvers.solve(part, self._model.objective, self._settings, guess=guess)
        policy = self._rows.copy()
        policy[states[~is_edge]] = rows[found.rows[~is_edge]]
        values = self._policy_values(policy[None])
        if values.visits is None:
            return None
        visits = values.visits.by_state
        if visits[~inside[values.chain.states]].sum() > _MOST_OUTSIDE * visits.sum():
            return None
        totals, errors = np.transpose([self._total(values, k) for k in range(len(weights))])
        return Vertex(policy[None], totals, errors, np.inf, is_exact=False)

    def _policy_values(self, rows: IndexArray) -> PolicyValues:
        """The states that the policy visits join the envelope."""
        values = PolicyValues(self._model, partial(weights_at, self._model, rows), self._settings)
        if self._envelope is None or values.visits is None:
            self._envelope = values.visits = None  # visits that were slow once will be so again
        else:
            self._envelope[values.chain.states[values.visits.by_state > NEGLIGIBLE_VISITS]] = True
        return values

    def _guess(self, weights: FloatArray) -> FloatArray:
        """The values are nearly linear in the weights, between the two that are nearest."""
        nearest = sorted(self._solved, key=lambda each: np.abs(each[0] - weights).sum())[:2]
        if len(nearest) < 2:
            return nearest[0][1] if nearest else np.full(len(self._model.states), np.nan)
        (one, first), (other, second) = nearest
        (share,), *_ = np.linalg.lstsq((other - one)[:, None], weights - one)
        with np.errstate(invalid="ignore"):
            return first + share * (second - first)

    def _total(self, values: PolicyValues, k: int) -> tuple[float, float]:
        if self._model.objective.horizon is not None:
            return values.over_horizon(self._priced(np.eye(len(self._forms) + 1)[k]))
        rewards, worth = self._in(self._model.matrices(), 0)[k]
        chain, states, rows, _ = values.chain
        return values.of_chain(replace(chain, R=rewards[rows], worth=worth[states], minimise=False))

    def _priced(self, weights: FloatArray) -> Repaid:
        def pay(block: Matrices, first: int) -> Matrices:
            rewards, worth = (
                _combined(weights, each) for each in zip(*self._in(block, first), strict=True)
            )
            return replace(block, R=rewards, worth=worth, minimise=False)

        return Repaid(self._model, pay, lambda: _combined(weights, self._finals()))

    def _in(self, block: Matrices, first: int) -> list[tuple[FloatArray, FloatArray]]:
        """The rewards and the worths of each total in a step or a block."""
        if (key := (first, block.n_states)) not in self._paid:
            paid = {name: amount.pay(block, first) for name, amount in self._amounts.items()}
            rewards = self._each(lambda name: paid[name].R, block.R)
            worths = self._each(lambda name: paid[name].worth, block.worth)
            self._paid[key] = list(zip(rewards, worths, strict=True))
        return self._paid[key]

    def _final_values(self) -> list[FloatArray]:
        return self._each(
            lambda name: self._amounts[name].final(), self._model.stages.final_values()
        )

    def _each(self, of_name: Callable[[str], FloatArray], own: FloatArray) -> list[FloatArray]:
        forms = (
            _combined([x for _, x in form], [of_name(n) for n, _ in form]) for form in self._forms
        )
        return [*forms, 0.0 - own if self._model.minimise else own]


def weights_at(model: Model, rows: IndexArray, step: int) -> FloatArray:
    return solvers.weights_of(model.matrices(step), rows[step])


def _combined(factors: Iterable[float], arrays: Iterable[FloatArray]) -> FloatArray:
    """As in the language, terms that cancel but for rounding give 0."""
    total, *others = terms = [x * array for x, array in zip(factors, arrays, strict=True)]
    if others:
        total = sum(others, total)
        total[np.abs(total) <= limits.CANCELLATION * np.abs(terms[0])] = 0.0
    return total
