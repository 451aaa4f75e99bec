"""Refuses a method or a setting that does not apply to a model, before any run begins."""

from importlib.util import find_spec

from mdpc.diagnostics import error
from mdpc.learning.continuous import ContinuousActions, acts_continuously
from mdpc.learning.defaults import kind_of
from mdpc.learning.settings import EXPLORING_STARTS, Settings, option_name
from mdpc.model import Model

_NEURAL_LIBRARIES = ("torch", "stable_baselines3", "sb3_contrib")
_COUNTING = ("ucb", "count-bonus")


def check_applicable(model: Model, settings: Settings) -> None:
    for constraint in model.objective.constraints:
        hint = "`mdpc solve` gives each constraint's price: pay that in place of the constraint"
        message = "a learner sees only the reward, so it cannot keep to `subject to`"
        raise error(message, constraint.span, hint)
    if model.objective.temperature:
        message = "a learner sees only the reward, so it cannot keep to a soft Bellman equation"
        raise error(message, model.objective.span, "load the model without its temperature")
    if settings.family == "own":
        return
    if settings.family == "neural" and not all(map(find_spec, _NEURAL_LIBRARIES)):
        raise error("the neural methods need the extra `deep`", hint='pip install "mdpc[deep]"')
    if settings.family in ("control", "gradient") or settings.method == "dqn":
        _check_finite_actions(model, settings)
    if settings.family != "neural":
        _check_sight(model, settings)
    elif acts_continuously(model, settings):
        ContinuousActions(model)
    if model.objective.kind == "average":
        _check_average(model, settings)


def _check_finite_actions(model: Model, settings: Settings) -> None:
    for action in model.spec.actions:
        for parameter in action.real_parameters[: action.size]:
            raise error(
                f"{settings.name} needs finitely many actions, and `{parameter.name}` is real",
                action.span,
                "use sac, ddpg, ppo, trpo or vpg, or list some values, as in linspace(-1, 1, 5)",
            )


def _check_sight(model: Model, settings: Settings) -> None:
    kind, seen = kind_of(settings, model), model.spec.observation
    span = seen.span if seen else None
    if kind == "features" and (settings.tiles or settings.tilings):
        raise error("the model declares its features, so it has no tiles", span)
    if kind != "state" and settings.exploration == EXPLORING_STARTS:
        raise error(f"{EXPLORING_STARTS} needs a table of whole states", span)
    if kind in ("state", "observation"):
        return
    hint = "a line such as `observe floor(10 * x)` gives a table"
    if not settings.takes("tiles"):
        raise error(f"{settings.name} needs a table, but would learn from {kind} here", span, hint)
    counted = [way for way in _COUNTING if way == settings.explores_by]
    for name in ("epsilon", "temperature", "policy_alpha"):
        rate = getattr(settings, name)
        counted += [f"{option_name(name)} {rate}"] if rate and rate.power else []
    for what in counted:
        raise error(f"{what} counts the visits to a state, which {kind} do not keep", span, hint)


def _check_average(model: Model, settings: Settings) -> None:
    if not settings.kind.differential:
        raise error(
            f"{settings.method} learns from returns, and the long-run average has none",
            model.objective.span,
            "use a method with a differential form, such as q-learning, or a --discount near 1",
        )
    if settings.gamma not in (None, 1):
        message = "the long-run average is learned without a discount"
        raise error(message, model.objective.span, "use --discount in place of --gamma")
