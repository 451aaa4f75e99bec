"""A model as a list of outcomes, which is how most other tools give it."""

import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from mdpc.diagnostics import Span, SpecError, error
from mdpc.language import spelling
from mdpc.matrices import BoolArray, FloatArray, IndexArray, begins_pair

Name = str | int

SUM_TOLERANCE = 1e-5  # other tools print few digits


@dataclass(frozen=True)
class Transitions:
    """The columns have an entry for each outcome. A state with none is terminal, and worth 0."""

    states: Sequence[Name]
    actions: Sequence[Name]
    state: IndexArray
    action: IndexArray
    target: IndexArray
    probability: FloatArray
    reward: FloatArray
    start: FloatArray | None = None  # None: uniform over the states that are not terminal
    minimise: bool = False
    # Of an estimate, whose outcomes are sorted and distinct: how often each one was observed, and
    # the standard deviation of its reward.
    count: FloatArray | None = None
    sd: FloatArray | None = None

    @property
    def terminal(self) -> BoolArray:
        return np.bincount(self.state, minlength=len(self.states)) == 0

    def pair_counts(self) -> tuple[NDArray[np.intp], FloatArray]:
        """Each state-action pair's first outcome in an estimate, and how often it was observed."""
        assert self.count is not None
        firsts = np.flatnonzero(begins_pair(self.state, self.action))
        return firsts, np.add.reduceat(self.count, firsts)

    def checked(
        self, place: Callable[[int], Span | None] = lambda _: None, done: BoolArray | None = None
    ) -> "Transitions":
        """The outcomes sorted and rescaled, without those of probability 0.

        `place` gives an outcome's line for an error. `done` flags the outcomes that end an episode.
        """
        if not len(self.state):
            raise error("the model has no transitions")
        pair = self.state.astype(np.int64) * len(self.actions) + self.action
        order = np.argsort(pair, kind="stable")
        firsts = np.flatnonzero(np.diff(pair[order], prepend=-1))
        sums = np.add.reduceat(self.probability[order], firsts)
        total = np.empty(len(order))
        total[order] = np.repeat(sums, np.diff(firsts, append=len(order)))
        for is_fine, numbers, complaint in (
            (self.probability >= 0, self.probability, "has the probability {}"),
            (abs(total - 1) <= SUM_TOLERANCE, total, "has probabilities that sum to {}, not 1"),
            (np.isfinite(self.reward) | (self.probability == 0), self.reward, "has the reward {}"),
        ):
            if not is_fine.all():
                at = int(is_fine.argmin())
                action, state = self.actions[self.action[at]], self.states[self.state[at]]
                raise pair_error(state, action, complaint, numbers[at], place(at))
        rescaled = replace(self, probability=normalised(self.probability, total))
        kept = order[self.probability[order] > 0]
        result = rescaled.select(kept)
        return result._ending_at(done[kept]) if done is not None and done.any() else result

    def _ending_at(self, done: BoolArray) -> "Transitions":
        """Expresses the end of an episode by terminal states.

        A state is terminal if all its outcomes are done, stay in it and pay nothing. An outcome
        that is done and leads to any other state with outcomes goes to an added state, `end`.
        """
        is_idle = done & (self.target == self.state) & (self.reward == 0)
        live = np.bincount(self.state[~is_idle], minlength=len(self.states)) > 0
        result, is_cut = self, done & live[self.target]
        if is_cut.any():
            result = replace(
                self,
                states=[*self.states, unused("end", self.states)],
                target=np.where(is_cut, np.int32(len(self.states)), self.target),
                start=None if self.start is None else np.append(self.start, 0),
            )
        if not live.any():
            raise error("every state of the model is terminal")
        return result.select(np.flatnonzero(live[self.state]))

    def select(self, outcomes: NDArray[np.intp] | slice) -> "Transitions":
        columns = ("state", "action", "target", "probability", "reward")
        return replace(self, **{name: getattr(self, name)[outcomes] for name in columns})

    def merged(self) -> "Transitions":
        """Adds up the probabilities of outcomes that are otherwise equal."""
        ordered = self.select(np.lexsort((self.reward, self.target, self.action, self.state)))
        keys = (ordered.state, ordered.action, ordered.target, ordered.reward)
        firsts = np.flatnonzero(np.any([np.diff(key, prepend=-np.inf) for key in keys], axis=0))
        sums = np.add.reduceat(ordered.probability, firsts)
        return replace(ordered.select(firsts), probability=np.minimum(sums, 1))


def pair_error(
    state: Name, action: Name, complaint: str, number: float, span: Span | None = None
) -> SpecError:
    """An error about a state-action pair. The number takes the place of `{}` in the complaint."""
    subject = f"action {spelling.name(action)} in state {spelling.name(state)}"
    return error(f"{subject} {complaint.format(f'{number:.10g}')}", span)


def normalised(probabilities: FloatArray, total: FloatArray | float) -> FloatArray:
    """Divides by the total, unless that differs from 1 only by rounding."""
    return np.where(np.abs(total - 1) < 1e-13, probabilities, probabilities / total)


@np.errstate(all="ignore")  # a sum that is not finite is refused
def distribution(
    weights: FloatArray, place: Callable[[], Span | None] = lambda: None
) -> FloatArray:
    """The start's probabilities, checked and rescaled."""
    total = weights.sum()
    if (weights < 0).any():
        raise error("a start probability is negative", place())
    if not abs(total - 1) <= SUM_TOLERANCE:
        raise error(f"the start probabilities sum to {total:.10g}, not 1", place())
    return normalised(weights, total)


def name_of(text: str) -> Name:
    """The text as an integer, if it is one with no sign or leading zero."""
    return int(text) if re.fullmatch(r"0|[1-9][0-9]{0,17}", text) else text


def unused(preferred: str, names: Iterable[Name]) -> str:
    taken = set(names)
    while preferred in taken:
        preferred += "_"
    return preferred


def number(value: float) -> str:
    """The shortest text that reads back as the same float."""
    return repr(float(value) + 0.0).removesuffix(".0")


def explicit_start(start: FloatArray, live: BoolArray) -> NDArray[np.intp]:
    """The start states, or none if the start is the default: uniform over the `live` states."""
    is_default = np.allclose(start * live.sum(), live, rtol=1e-14, atol=0)
    return np.flatnonzero((start > 0) & (not is_default))
