"""What is to be optimised."""

from typing import Literal

from mdpc.ir.base import Node, Place
from mdpc.ir.expressions import Expr


class Constraint(Node):
    """Requires that `constant`, plus each named amount's total times its factor, is at least 0."""

    text: str
    factors: tuple[tuple[str, float], ...]
    constant: float
    span: Place


class Objective(Node):
    """The optimality criterion, and its sense."""

    kind: Literal["discounted", "total", "horizon", "average"]
    discount: float = 1.0
    horizon: int | None = None
    final_reward: Expr | None = None  # real
    minimise: bool = False  # the model gives costs
    # Under the total criterion, inf or -inf in the model's own sense: what an episode that never
    # ends is worth, in place of its total. With the worse of the two, only proper policies count.
    endless: float | None = None
    # In a model with a `race`, the discount for each unit of time, or else 1. The pass for races
    # makes it a probability of ending, so that a discounted criterion becomes the total.
    time_discount: float | None = None
    constraints: tuple[Constraint, ...] = ()
    temperature: float | None = None  # of the soft Bellman equation
    span: Place

    @property
    def is_timed(self) -> bool:
        return self.time_discount is not None

    @property
    def as_written(self) -> "Objective":
        """The objective as it was before the pass for races made a total of a discounted one."""
        if self.time_discount in (None, 1):
            return self
        return self.model_copy(update={"kind": "discounted", "discount": self.time_discount})

    @property
    def payment(self) -> str:
        """The model's word for what it pays."""
        return "cost" if self.minimise else "reward"

    @property
    def unit(self) -> str:
        """The unit over which the average reward is taken."""
        return "unit of time" if self.is_timed else "step"
