"""The start value that is reported for a grid, and the estimate of its error."""

import math
from dataclasses import dataclass, replace

import numpy as np

from mdpc.analysis.real import residuals as columns
from mdpc.analysis.real.grids import Sources
from mdpc.analysis.real.residuals import Residuals

_SAFETY = 2.0  # the factor on each measured part of the error
_WHOLE_RESIDUAL = columns.STATES, columns.PARAMETERS, columns.DRAWS


@dataclass(frozen=True, eq=False)
class Estimate:
    value: float  # at the start
    sign: float  # -1 for costs
    residuals: Residuals
    errors: Sources
    other_errors: float  # from beyond the grid, and from the finite solver
    policy_error: float  # how much better than the lookahead's policy the optimum may be
    is_simulated: bool = False  # whether `value` is the policy's, and not the grid's

    @classmethod
    def of(
        cls, value: float, sign: float, found: Residuals, values: np.ndarray, rounding: float
    ) -> "Estimate":
        """`values` are those of the grid, and `rounding` bounds their own error."""
        draws = _draws(found)
        if unlisted := found.mean(columns.UNLISTED):
            draws += unlisted * float(np.nanmax(values) - np.nanmin(values))
        parts = found.size(columns.STATES), found.size(columns.PARAMETERS), draws
        if not found.demand:  # nothing is interpolated: a rule's steps have misled the search
            parts = 0.0, parts[1], parts[0] + draws
        others = _SAFETY * found.size(columns.RANGE) + rounding
        # Residuals of both signs cancel in the policy's value, but they still mislead the policy.
        cancelled = found.mean(columns.MAGNITUDE) - abs(found.mean(columns.STATES))
        errors = Sources(*(_SAFETY * each for each in parts))
        return cls(value, sign, found, errors, others, max(cancelled, 0) / 2)

    @property
    def error(self) -> float:
        total = sum(self.errors) + self.other_errors + self.policy_error
        return math.inf if math.isnan(total) else total

    @property
    def measured_draws_error(self) -> float:
        """Without what `after` allows for the last grid's rule."""
        return _SAFETY * _draws(self.residuals)

    @property
    def policy_value(self) -> float:
        """What the policy earns in the real model, by simulation."""
        if self.is_simulated:
            return self.value
        return self.value + self.sign * self.residuals.mean(*_WHOLE_RESIDUAL)

    @property
    def standard_error(self) -> float:
        return self.residuals.standard_error(*_WHOLE_RESIDUAL)

    def after(self, last: "Estimate", factors: Sources) -> "Estimate":
        """Adds what the last grid tells. The policy is taken to improve with the first power of the
        spacing, and the error of a quadrature rule to fall no faster than with the second."""
        gain = abs(self.policy_value - last.policy_value) / max(max(factors) - 1, 0.5)
        if not math.isfinite(gain):
            return self
        if factors.variables == 1:
            gain = max(gain, min(self.policy_error, last.policy_error))
        draws = max(self.errors.draws, _draws(last.residuals) / factors.draws**2)
        return replace(self, errors=self.errors._replace(draws=draws), policy_error=gain)

    def of_optimum(self) -> "Estimate":
        """The optimum is at least what the policy earns. If that is clearly more than the grid's
        value, it is the nearer of the two."""
        gained = self.residuals.mean(*_WHOLE_RESIDUAL)
        if not 4 * self.standard_error < gained < math.inf:
            return self
        left = Sources(*(each * (1 - gained / sum(self.errors)) for each in self.errors))
        return replace(self, value=self.policy_value, errors=left, is_simulated=True)

    def of_policy(self) -> "Estimate":
        """For the value of the policy itself, in which the grid is only a control variate."""
        if not math.isfinite(self.policy_value):
            return self
        errors = Sources(4 * self.standard_error, 0.0, self.errors.draws)
        cut = max(self.residuals.mean(columns.UNFINISHED), columns.NEGLIGIBLE_WEIGHT)
        others = _SAFETY * cut * self.residuals.mean(columns.MAGNITUDE) + self.other_errors
        return Estimate(self.policy_value, self.sign, self.residuals, errors, others, 0.0, True)


def _draws(found: Residuals) -> float:
    return max(found.size(columns.DRAWS), found.size(columns.OTHER_DRAWS))
