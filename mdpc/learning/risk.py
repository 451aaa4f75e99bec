"""`risk`: the distribution of the return under a policy, estimated by simulation."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import ceil, floor, sqrt
from typing import NamedTuple

import numpy as np

from mdpc import limits
from mdpc.analysis.policies import PolicyLike
from mdpc.analysis.reporting.result import Result
from mdpc.diagnostics import Diagnostic, error
from mdpc.learning.simulation import Simulation, simulate
from mdpc.matrices import FloatArray
from mdpc.model import Model
from mdpc.reports import Bounded, Report, Rows, number, table_lines
from mdpc.reports.table import shown, summary_lines

LEVELS = (0.01, 0.05, 0.25, 0.5)
_Z = 1.96  # standard errors in a 95% interval
_FEWEST_IN_A_TAIL = 10  # episodes, for an interval by the normal approximation


class Tail(NamedTuple):
    """The worst episodes, whose share is `level`. Each figure has a 95% confidence interval."""

    level: float
    quantile: float  # the return at which they begin: the value at risk
    quantile_low: float
    quantile_high: float
    cvar: float  # their mean return: the conditional value at risk
    cvar_low: float
    cvar_high: float


def risk(
    model: Model,
    policy: PolicyLike = "optimal",
    episodes: int = 100_000,
    *,
    levels: Sequence[float] = LEVELS,
    max_steps: int | None = None,
    seed: int = 0,
) -> "Risk":
    """Quantiles and conditional values at risk. The worst returns are the lowest rewards, or the
    highest costs."""
    for level in levels:
        if not 0 < level < 1:
            raise error(
                f"a level is the share of the worst episodes, above 0 and under 1, not {level}"
            )
        if episodes * min(level, 1 - level) < _FEWEST_IN_A_TAIL:
            least = ceil(_FEWEST_IN_A_TAIL / min(level, 1 - level))
            raise error(f"the level {level:g} needs at least {least:,} episodes, not {episodes:,}")
    played = simulate(model, policy, episodes, max_steps=max_steps, seed=seed, show=0)
    if not abs(played.returns).max() <= limits.SQUARED_AMOUNT:
        raise error(f"a return is past the limit of {limits.SQUARED_AMOUNT:g} for its statistics")
    sign = 1 if model.minimise else -1
    losses = np.sort(sign * played.returns)
    return Risk(played, [_tail(losses, level, sign) for level in levels])


def _tail(losses: FloatArray, level: float, sign: int) -> Tail:
    """The quantile's interval is between two order statistics. CVaR is the mean of
    q + max(loss - q, 0) / level (Rockafellar and Uryasev, 2000), which also holds with atoms."""
    n = len(losses)
    rank, reach = ceil(n * (1 - level) - 1e-9) - 1, _Z * sqrt(n * level * (1 - level))
    ranks = [rank, max(floor(rank - reach), 0), min(ceil(rank + reach), n - 1)]
    terms = losses[rank] + np.maximum(losses - losses[rank], 0) / level
    cvar = terms.mean() + np.array([0, -1, 1]) * _Z * terms.std(ddof=1) / sqrt(n)
    order = [0, 1, 2] if sign > 0 else [0, 2, 1]
    return Tail(level, *(sign * np.append(losses[ranks][order], cvar[order]) + 0.0).tolist())


@dataclass(eq=False, repr=False)
class Risk(Result):
    simulation: Simulation
    tails: list[Tail]

    @property
    def returns(self) -> FloatArray:
        return self.simulation.returns

    @property
    def warnings(self) -> list[Diagnostic]:
        return self.simulation.warnings

    def rows(self) -> Rows:
        return Rows(self._columns())

    def _columns(self) -> dict[str, FloatArray]:
        columns = np.array(self.tails).reshape(-1, len(Tail._fields)).T.copy()
        return dict(zip(Tail._fields, columns, strict=True))

    def report(self) -> Report:
        played, deviation = self.simulation, float(self.returns.std(ddof=1))
        model, standard_error = played.model, played.standard_error or 0.0
        fields = {
            "model": model.name,
            "policy": played.policy.name,
            "episodes": played.episodes,
            "seed": played.seed,
            "mean_return": played.mean_return,
            "standard_error": standard_error,
            "standard_deviation": deviation,
            "minimise": model.minimise,
            "diagnostics": [warning.to_json() for warning in self.warnings],
        }
        shown_error = standard_error / 10  # one digit more than the mean is sure of
        facts = {
            "policy": played.policy.name,
            "mean": f"{number(played.mean_return, shown_error)} ± {_Z * standard_error:.2g}",
            "standard deviation": number(deviation, shown_error),
        }
        noun = "cost" if model.minimise else "return"
        title = f"{shown(model.name)}: the {noun}, estimated from {played.episodes:,} episodes"
        figures = {name: Bounded(column, shown_error) for name, column in self._columns().items()}
        table = Rows({**figures, "level": self._columns()["level"]})
        heading = [title, *summary_lines(facts)]
        return Report(fields, self.rows(), heading, lambda screen: table_lines(table, screen))
