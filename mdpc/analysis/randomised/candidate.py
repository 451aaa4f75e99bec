"""A randomised policy that is offered as the optimum, and is still to be evaluated."""

from collections.abc import Callable
from typing import NamedTuple

from mdpc.analysis.policies import StochasticPolicy
from mdpc.analysis.reporting.solution import Solved


class Candidate(NamedTuple):
    policy: StochasticPolicy
    # Given the policy's values, proves how much it may lose. Raises if that is too much.
    gap: Callable[[Solved], float]
    route: str
    prices: tuple[float, ...] = ()
