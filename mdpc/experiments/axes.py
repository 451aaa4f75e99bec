"""What a sweep varies, and through which values."""

import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from decimal import Decimal
from itertools import islice
from math import prod
from typing import Any, Literal

import numpy as np

from mdpc import ir, limits
from mdpc.diagnostics import error
from mdpc.language.spelling import suggestion
from mdpc.reports.serialisation import cell
from mdpc.reports.table import shown

Kind = Literal["const", "criterion", "learn", "policy"]

_CRITERION = {"discount": "discount", "gamma": "discount", "γ": "discount", "horizon": "horizon"}
_NUMBER = r"\s*([+-]?(?:\d{1,30}(?:\.\d{1,30})?|\.\d{1,30})(?:[eE][+-]?\d{1,2})?)\s*"
_RANGE = re.compile(rf"{_NUMBER}\.\.{_NUMBER}(?:(?::|step){_NUMBER})?")
_TOKEN = re.compile(r'"(?:\\.|[^"\\])*"|.', re.S)
_HINT = "list the values, as in 0.1,0.2,0.5, or give a range with a step, as in 0..1:0.1"


@dataclass(frozen=True)
class Axis:
    heading: str  # of its column
    kind: Kind
    name: str
    values: tuple[Any, ...]  # a string is an expression, or a learner's setting as it is typed


def axes_of(
    spec: ir.Spec, vary: Mapping[str, Iterable[Any]], learning: bool, taken: Iterable[str]
) -> list[Axis]:
    """`taken` are the headings of the result's own columns."""
    known = _known_names(spec, learning)
    axes: list[Axis] = []
    for given, values in vary.items():
        kind, name = _meaning(given, known)
        if any((axis.kind, axis.name) == (kind, name) for axis in axes):
            raise error(f"{given} is varied twice")
        heading = f"{kind}.{given}" if given in taken else given
        axes.append(Axis(heading, kind, name, _values(given, values)))
    if (count := prod(len(axis.values) for axis in axes)) > limits.SWEEP_POINTS:
        raise error(f"this sweep has {count:,} points, and the limit is {limits.SWEEP_POINTS:,}")
    return axes


def policy_axis(given: str | Iterable[str]) -> Axis:
    """Text is split at the commas outside brackets. An empty list is refused as an empty name."""
    policies = tuple(dict.fromkeys(_split(given) if isinstance(given, str) else given))
    return Axis("policy", "policy", "policy", policies or ("",))


def _known_names(spec: ir.Spec, learning: bool) -> dict[Kind, dict[str, str]]:
    known: dict[Kind, dict[str, str]] = {"const": {c.name: c.name for c in spec.constants}}
    if learning:
        from mdpc.learning.settings import NAMES, option_name

        known["learn"] = {given: name for name in NAMES for given in (name, option_name(name))}
    return known | {"criterion": _CRITERION}


def _meaning(given: str, known: dict[Kind, dict[str, str]]) -> tuple[Kind, str]:
    prefix, _, name = given.rpartition(".")
    kinds = [kind for kind, names in known.items() if name in names and prefix in ("", kind)]
    if kinds[:2] == ["const", "learn"]:
        hint = f"write const.{name} or learn.{name}"
        raise error(f"{name} is both a constant and a setting of the learner", hint=hint)
    if kinds:
        return kinds[0], known[kinds[0]][name]
    others = (other for names in known.values() for other in names if other != name)
    choices = ", ".join([*islice(known["const"], 20), "discount", "horizon"])
    hint = suggestion(name, others) or f"these can vary: {choices}"
    what = "constant or setting" if "learn" in known else "constant"
    raise error(f"cannot vary {given}: there is no such {what}", hint=hint)


def _values(name: str, given: Iterable[Any]) -> tuple[Any, ...]:
    if isinstance(given, str):
        given = (value for part in _split(given) for value in _read(name, part))
    elif not isinstance(given, Iterable):
        given = [given]
    values = list(islice(given, limits.SWEEP_POINTS + 1))
    if len(values) > limits.SWEEP_POINTS:
        raise error(f"{name} has more values than the limit of {limits.SWEEP_POINTS:,} points")
    if not values:
        raise error(f"{name} has no values", hint=_HINT)
    values = [v.tolist() if isinstance(v, np.ndarray | np.generic) else v for v in values]
    return tuple({cell(value): value for value in values}.values())


def _split(text: str) -> Iterator[str]:
    """Splits the text at the commas outside brackets and strings."""
    depth, part = 0, ""
    for token in _TOKEN.findall(text):
        depth += (token in ("(", "[", "{")) - (token in (")", "]", "}"))
        if token == "," and not depth:
            yield part.strip()
            part = ""
        else:
            part += token
    yield part.strip()


def _read(name: str, text: str) -> Iterator[Any]:
    if found := _RANGE.fullmatch(text):
        yield from _range(name, found[1], found[2], found[3])
    elif not text or re.fullmatch(rf"{_NUMBER}(:|\.\.).*", text):
        raise error(
            f"cannot read {shown(text) or 'an empty value'} among those of {name}", hint=_HINT
        )
    elif re.fullmatch(_NUMBER, text):
        yield int(text) if _is_whole(text) else float(text)
    else:
        yield {"true": True, "false": False}.get(text, text)


def _range(name: str, low: str, high: str, step: str | None) -> Iterator[int | float]:
    """The range with both ends. Decimal arithmetic makes the third of 0.1..1:0.1 exactly 0.3."""
    whole = all(map(_is_whole, (low, high, step or "1")))
    first, last, stride = Decimal(low), Decimal(high), Decimal(step or 1)
    if step is None and not whole:
        raise error(f"the range of {name} needs a step", hint=_HINT)
    if not stride or (last - first) * stride < 0:
        raise error(f"steps of {stride} do not take {name} from {low} to {high}", hint=_HINT)
    for index in range(int((last - first) / stride) + 1):
        yield (int if whole else float)(first + index * stride)


def _is_whole(number: str) -> bool:
    return number.lstrip("+-").isdecimal()
