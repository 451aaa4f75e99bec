"""Solves a model for any weighted sum of its rewards and of linear forms in its named amounts."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import cache, partial

import numpy as np

from mdpc import limits, progress, solvers
from mdpc.analysis.totals import PolicyValues, Repaid, paying
from mdpc.matrices import FloatArray, IndexArray, Matrices
from mdpc.model import Model
from mdpc.model.memory import require_memory
from mdpc.solvers import HorizonResult, NoValue, Settings, SolveResult
from mdpc.solvers.criteria.constrained import InfiniteTotal, Vertex
from mdpc.solvers.problem import NOISE, Problem, signed
from mdpc.solvers.tolerance import tolerance_share

Form = Sequence[tuple[str, float]]  # each name's factor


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
        self.is_large = tolerance_share(Problem.of(first, 1.0)) == 1

    def vertex(self, weights: FloatArray) -> Vertex:
        with progress.listening(None):
            found = self._solve(weights)
            rows = np.atleast_2d(found.rows)
            values = PolicyValues(
                self._model, partial(weights_at, self._model, rows), self._settings
            )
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
        return Vertex(rows, totals, errors, found.start_value + found.start_bound)

    def _solve(self, weights: FloatArray) -> SolveResult | HorizonResult:
        objective, priced = self._model.objective, self._priced(weights)
        if objective.horizon is not None:
            return solvers.backward_induction(priced, objective, self._settings)
        endless = objective.endless if weights[-1] else None
        endless = endless and signed(self._model.matrices(), endless)
        objective, guess = objective.model_copy(update={"endless": endless}), self._guess(weights)
        try:
            found = solvers.solve(priced.matrices(0), objective, self._settings, guess=guess)
        except NoValue:
            raise InfiniteTotal from None
        self._solved = [*self._solved[-3:], (weights, found.values)]
        return found

    def _guess(self, weights: FloatArray) -> FloatArray | None:
        """The values are nearly linear in the weights, between the two that are nearest."""
        nearest = sorted(self._solved, key=lambda each: np.abs(each[0] - weights).sum())[:2]
        if len(nearest) < 2:
            return nearest[0][1] if nearest else None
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
