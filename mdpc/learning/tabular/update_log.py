"""A learner's first updates, with their arithmetic."""

from typing import NamedTuple

from mdpc.learning.settings import Settings
from mdpc.learning.tabular.agent import ASCENDED, BACKED_UP, MET, MOVED, REWEIGHTED, Agent
from mdpc.model import Model
from mdpc.model.simulator import Simulator


class Update(NamedTuple):
    step: int  # the steps that had been taken when it was made
    estimate: str
    arithmetic: str


class UpdateLog:
    """The kernels report to it as they work, so it shows the numbers that they really used."""

    agent: Agent  # set by the learner, whose tables are made anew as they grow
    step = 0

    def __init__(self, model: Model, settings: Settings, simulator: Simulator) -> None:
        self.model, self.settings, self.simulator = model, settings, simulator
        self.updates: list[Update] = []
        self._sign = -1.0 if model.minimise else 1.0
        self._labels: dict[int, str] = {}
        self._owners: dict[int, int] = {}
        self._target, self._ratio, self._sum = "", "", 0.0

    def add(self, event: int, i: int, *numbers: float) -> None:
        if event == MET:
            self._meet(i)
        elif event == BACKED_UP:
            self._back_up(*numbers)
        elif event == REWEIGHTED:
            self._ratio, self._sum = f"{numbers[0]:.4g} * ", numbers[1]
        else:
            self.updates.append(self._update(event, i, *numbers))

    def _meet(self, state: int) -> None:
        label = self.model.layout.label(self.simulator.state)
        timed = self.model.objective.horizon is not None
        self._labels[state] = f"{label}, step {self.simulator.steps}" if timed else label
        self._owners |= dict.fromkeys(range(*self.agent.first_row[state : state + 2]), state)

    def _back_up(self, reward: float, gain: float, later: float) -> None:
        gamma = self.settings.gamma or 0
        self._ratio, self._sum = "", reward - gain + gamma * later
        average = self.model.objective.kind == "average"
        between = f"- {self._term(gain)} +" if average else f"+ {gamma:.4g} *"
        self._target = f"{self._first(reward)} {between} {self._term(later)}"

    def _update(self, event: int, i: int, before: float, alpha: float, third: float) -> Update:
        if event == ASCENDED:
            chance = self.agent.probabilities[i]
            after = before + alpha * third * (1 - chance)
            text = f"{before:.4g} + {alpha:.4g} * {_term(third)} * (1 - {chance:.4g}) = {after:.4g}"
            return Update(self.step, f"H({self._pair(i)})", text)
        target = third if event == MOVED else before + third
        ratio, shown = self._ratio, self._target
        if abs(target - self._sum) > 1e-9 * abs(target):  # the latest backup is not the target
            ratio, shown = "", self._first(target)
        text = f"{self._first(before)} + {alpha:.4g} * {ratio}({shown} - {self._term(before)})"
        text += f" = {self._first(before + alpha * (target - before))}"
        text += "" if event == MOVED else ", and along the traces"
        return Update(self.step, self._name(i), text)

    def _name(self, i: int) -> str:
        if self.settings.family == "control":
            return f"Q({self._pair(i)})"
        return f"V({self._labels[i if self.settings.family == 'gradient' else self._owners[i]]})"

    def _pair(self, row: int) -> str:
        return f"{self._labels[self._owners[row]]}; {self.model.actions[self.agent.action[row]]}"

    def _first(self, number: float) -> str:
        return f"{self._sign * number + 0.0:.4g}"

    def _term(self, number: float) -> str:
        return _term(self._sign * number + 0.0)


def _term(number: float) -> str:
    return f"({number:.4g})" if number < 0 else f"{number:.4g}"
