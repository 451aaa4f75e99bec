"""A learner's settings, the methods that accept each, and schedules for the rates among them."""

import re
from dataclasses import dataclass, fields
from inspect import signature
from math import inf, isfinite
from typing import Any, Literal, NamedTuple

import numpy as np

from mdpc.diagnostics import error
from mdpc.jit import kernel
from mdpc.language.spelling import suggestion

_NUMBER = r"(?:\d+(?:\.\d+)?|\.\d+)(?:e[-+]?\d+)?"


_TABLE = ("alpha", "initial", "show_updates")
_LINEAR = (*_TABLE, "tiles", "tilings")

EXPLORING_STARTS = "exploring-starts"
CURVES = ("score", "return", "length", "regret", "exploring", "reward")
_COUNTS = {
    "steps": (1, 10**15),
    "episodes": (1, 10**15),
    "max_steps": (1, 10**15),
    "n": (1, 10**15),
    "planning": (0, 100_000),
    "remember": (1, 10_000),
    "tiles": (1, 10**6),
    "tilings": (1, 1024),
    "replay": (0, 10**7),
    "target_every": (0, 10**15),
    "show_updates": (0, 10_000),
    "seed": (0, 2**62),
    "runs": (1, 100_000),
    "checkpoints": (1, 10_000),
}
_REALS = {"lambda_": (0, 1), "gamma": (0, 1), "initial": (-1e300, 1e300)}
_SCHEDULES = {"alpha": 1, "epsilon": 1, "temperature": inf, "policy_alpha": inf}
_SCHEDULES |= dict.fromkeys(("bonus", "count_bonus", "kappa"), inf)


_FORM = re.compile(
    rf"(?P<first>{_NUMBER})(?:\.\.(?P<last>{_NUMBER}))?"
    rf"(?P<counted>/(?:n|\((?P<delay>{_NUMBER})\+n\)|\(n\+(?P<after>{_NUMBER})\))"
    rf"(?:(?:\^|\*\*)(?P<power>{_NUMBER}))?)?"
)


class Schedule(NamedTuple):
    """A rate that moves linearly from `first` to `last`, divided by (delay + n) ** power."""

    first: float
    last: float
    delay: float = 0.0
    power: float = 0.0

    def __str__(self) -> str:
        text = f"{self.first:g}" if self.first == self.last else f"{self.first:g}..{self.last:g}"
        if self.power:
            text += f"/({self.delay:g}+n)" if self.delay else "/n"
        return text if self.power in (0, 1) else f"{text}^{self.power:g}"

    def in_words(self, counted: str) -> str:
        first, last = (str(self._replace(first=x, last=x)) if x else "0" for x in self[:2])
        way = "falling" if self.last < self.first else "rising"
        text = first if first == last else f"{first}, {way} to {last}"
        return f"{text}, where n counts {counted}" if self.power else text

    @property
    def highest(self) -> float:
        return max(self.first, self.last) * (self.delay + 1) ** -self.power


def schedule(name: str, given: float | str | Schedule) -> Schedule:
    """Reads `0.1`, `1..0.01`, `1/n`, `1/n^0.7` or `10/(9+n)`."""
    if isinstance(given, Schedule):
        return given
    if form := _FORM.fullmatch("".join(str(given).lower().split())):
        first, last = float(form["first"]), float(form["last"] or form["first"])
        power = float(form["power"] or 1) if form["counted"] else 0.0
        found = Schedule(first, last, float(form["delay"] or form["after"] or 0), power)
        if all(map(isfinite, found)):
            return found
    hint = "write a number (0.1), a fall over the run (1..0.01), 1/n, 1/n^0.7 or 10/(9+n)"
    raise error(f"{name} cannot be `{given}`", hint=hint)


@kernel
def scheduled(schedule: Schedule, n: float, remaining: float) -> float:
    """The rate at its n-th use, when the share `remaining` of the run is still to come."""
    height = schedule.last + (schedule.first - schedule.last) * remaining
    if schedule.power == 0:
        return height
    if schedule.power == 1:
        return height / (schedule.delay + n)
    return height / (schedule.delay + n) ** schedule.power


class Method(NamedTuple):
    family: Literal["prediction", "control", "gradient", "neural", "own"]
    takes: tuple[str, ...]  # its settings, apart from those that all methods take
    differential: bool = True  # whether it has a form for the average reward


_PREDICTION = (*_LINEAR, "policy", "behaviour", "exploration")
_EXPLORING = ("exploration", "epsilon", "temperature", "bonus", "count_bonus")
_CONTROL = (*_LINEAR, *_EXPLORING)
_DYNA = (*_TABLE, *_EXPLORING, "planning", "remember")
_GRADIENT = (*_LINEAR, "policy_alpha", "count_bonus")
_NEURAL = Method("neural", ("alpha", "features"), differential=False)
_OWN = Method("own", ())

METHODS = {
    "td": Method("prediction", (*_PREDICTION, "n", "lambda_")),
    "monte-carlo": Method("prediction", _PREDICTION, differential=False),
    "sarsa": Method("control", (*_CONTROL, "n", "lambda_")),
    "expected-sarsa": Method("control", _CONTROL),
    "q-learning": Method("control", (*_CONTROL, "n", "lambda_")),
    "double-q": Method("control", _CONTROL),
    "monte-carlo-control": Method("control", _CONTROL, differential=False),
    "dyna-q": Method("control", _DYNA),
    "dyna-q+": Method("control", (*_DYNA, "kappa")),
    "reinforce": Method("gradient", _GRADIENT, differential=False),
    "actor-critic": Method("gradient", _GRADIENT),
    "dqn": _NEURAL._replace(takes=(*_NEURAL.takes, "epsilon", "replay", "target_every", "n")),
    **dict.fromkeys(("ppo", "trpo", "vpg", "ddpg", "sac"), _NEURAL),
}
METHOD_SPECIFIC = {name for method in METHODS.values() for name in method.takes}

# Each exploration strategy, and the setting that controls its rate.
EXPLORATIONS = {
    "epsilon-greedy": "epsilon",
    "boltzmann": "temperature",
    "ucb": "bonus",
    "count-bonus": "epsilon",
    EXPLORING_STARTS: "epsilon",
}

_CHOICES = {
    "method": tuple(METHODS),
    "exploration": tuple(EXPLORATIONS),
    "curve": CURVES,
    "features": ("mixed", "one-hot", "scaled"),
}


@dataclass(frozen=True)
class Settings:
    """A setting that is None takes its default, which depends on the model."""

    method: Any = "q-learning"  # a name, or a learner of one's own
    steps: int | None = None
    episodes: int | None = None
    alpha: Schedule | None = None
    policy_alpha: Schedule | None = None
    initial: float | None = None  # every estimate, before its first update
    exploration: str | None = None
    epsilon: Schedule | None = None
    temperature: Schedule | None = None
    bonus: Schedule | None = None  # UCB's c
    count_bonus: Schedule | None = None  # β
    n: int | None = None
    lambda_: float | None = None
    planning: int | None = None
    remember: int | None = None  # outcomes of each pair, in Dyna's model
    kappa: Schedule | None = None
    tilings: int | None = None
    tiles: int | None = None  # across the range of each variable
    features: str | None = None
    replay: int | None = None  # the steps that DQN keeps
    target_every: int | None = None  # steps between the copies to its target network
    policy: Any = None  # the policy whose values are to be predicted
    behaviour: Any = None  # the policy that acts meanwhile, if it is another
    gamma: float | None = None  # the learner's discount; the score keeps the model's
    max_steps: int | None = None  # of one episode
    seed: int = 0
    runs: int = 1  # with the seeds seed, seed + 1, ...
    checkpoints: int | None = None
    curve: str = "score"  # what the checkpoints measure
    snapshots: bool = False  # whether to keep the estimates at each checkpoint
    show_updates: int | None = None
    own: tuple[tuple[str, Any], ...] = ()  # the keywords for a learner of one's own

    @classmethod
    def of(cls, **given: Any) -> "Settings":
        """The settings from a user's keywords, checked one by one and against each other."""
        given = {name: value for name, value in given.items() if value is not None}
        own = tuple((k, given.pop(k)) for k in list(given) if is_own(given.get("method"), k))
        settings = cls(**{name: checked(name, value) for name, value in given.items()}, own=own)
        for one, other in (("steps", "episodes"), ("n", "lambda_")):
            if given.get(one) is not None and given.get(other) is not None:
                raise error(f"give {option_name(one)} or {option_name(other)}, not both")
        for name in sorted({*METHOD_SPECIFIC, "gamma"}):
            if given.get(name) is not None and not settings.takes(name):
                raise error(f"{option_name(name)} has no use in {settings.description}")
        if settings.family == "prediction" and settings.exploration not in (None, EXPLORING_STARTS):
            raise error(
                f"a prediction follows its policy, and can explore only by {EXPLORING_STARTS}"
            )
        if settings.replay is not None and (settings.n or 1) > max(settings.replay // 100, 1):
            raise error("returns of n steps come from the replay, which must keep 100 n steps")
        if settings.curve == "exploring" and settings.family not in ("control", "gradient"):
            raise error(f"{settings.name} has no policy that explores to measure")
        return settings

    @property
    def kind(self) -> Method:
        return _OWN if callable(self.method) else METHODS[self.method]

    @property
    def name(self) -> str:
        function = getattr(self.method, "func", self.method)  # that of a `functools.partial`
        return getattr(function, "__name__", str(self.method))

    @property
    def family(self) -> str:
        return self.kind.family

    @property
    def length(self) -> int:
        """The length of the run, in steps or in episodes, whichever is set."""
        return self.steps or self.episodes or 0

    @property
    def explores_by(self) -> str:
        """The exploration strategy that was named, or else that whose rate was given."""
        rates = {"boltzmann": self.temperature, "ucb": self.bonus, "count-bonus": self.count_bonus}
        implied = (way for way, rate in rates.items() if rate is not None)
        return self.exploration or next(implied, "epsilon-greedy")

    @property
    def keeps_exploring(self) -> bool:
        """Whether the policy that acts still draws its actions at the end of the run."""
        rate = self.epsilon or self.temperature
        return self.family == "gradient" or (self.family == "control" and bool(rate and rate.last))

    @property
    def description(self) -> str:
        if self.family != "control" and not self.exploration:
            return self.name
        if self.explores_by == EXPLORING_STARTS:
            return f"{self.name} with exploring starts"
        return f"{self.name} with {self.explores_by} exploration"

    def takes(self, name: str) -> bool:
        if self.family == "own":
            return is_own(self.method, name) or name in _OF_THE_RUN
        if self.family == "control" and name == "count_bonus":
            return self.explores_by == "count-bonus"
        if self.family == "control" and name in EXPLORATIONS.values():
            return name == EXPLORATIONS[self.explores_by]
        return name in self.kind.takes or name in _OF_THE_RUN or name == "gamma"


NAMES = [field.name for field in fields(Settings) if field.name != "own"]
_OF_THE_RUN = set(NAMES) - METHOD_SPECIFIC - {"gamma"}


def is_own(method: Any, name: str) -> bool:
    """Whether `method` is a function that takes the setting as a keyword of its own."""
    if not callable(method) or name in _OF_THE_RUN:
        return False
    parameters = list(signature(method).parameters.values())[1:]
    return any(each.name == name or each.kind == each.VAR_KEYWORD for each in parameters)


def option_name(name: str) -> str:
    return name.rstrip("_").replace("_", "-")


def checked(name: str, value: Any) -> Any:
    """Checks one setting, and converts it to the type that `Settings` keeps."""
    if name == "method" and callable(value):
        return value
    if name in _CHOICES:
        return _choice(name, value, _CHOICES[name])
    if name in _SCHEDULES:
        found = schedule(option_name(name), value)
        if found.highest > _SCHEDULES[name]:
            raise error(f"{option_name(name)} must stay between 0 and 1, but {found} does not")
        return found
    if name in _COUNTS or name in _REALS:
        return within(name, value, *(_COUNTS | _REALS)[name])
    _choice("setting", name, NAMES)
    return value


def _choice(name: str, value: Any, choices: Any) -> str:
    if value in choices:
        return value
    hint = suggestion(str(value), choices) or f"choose from {', '.join(choices)}"
    raise error(f"there is no {name} `{value}`", hint=hint)


def within(name: str, value: Any, low: float, high: float) -> Any:
    """The value as an int, or as a float if the setting `name` is a real number."""
    if isinstance(value, int | float | np.integer | np.floating) and low <= value <= high:
        if name in _REALS:
            return float(value)
        if value == int(value):
            return int(value)
    kind = "a number" if name in _REALS else "a whole number"
    raise error(f"{option_name(name)} must be {kind} from {low:g} to {high:,.9g}, not {value}")
