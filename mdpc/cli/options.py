"""The options that commands share, each declared once."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from mdpc.cli.terminal import tell

if TYPE_CHECKING:
    from mdpc.model import Model

_MOST_LINTS = 5  # beside a result, which they must not push off the screen


def option(usage: str, help: str, **settings: Any) -> Any:
    """`usage` holds the flags, and then a name for the value if there is one: "-o --output OUT"."""
    flags = [word for word in usage.split() if word.startswith("-")]
    value = " ".join(usage.split()[len(flags) :]) or None
    return typer.Option(*flags, metavar=value, help=help, show_default=False, **settings)


def _positive(number: float | None) -> float | None:
    if number is not None and not 0 < number < math.inf:
        raise typer.BadParameter("it must be a number above 0")
    return number


Text = str | None
SpecPath = Annotated[
    str, typer.Argument(metavar="SPEC", help="A .mdp or .npz file, or - for standard input.")
]
POLICY = option(
    "--policy POLICY",
    "optimal, random, a policy's name, an expression, or a file from solve or learn.",
)
PolicyText = Annotated[str | None, POLICY]
Where = Annotated[Text, option("--where EXPR", "Keep the states that satisfy this.")]
Summary = Annotated[bool, option("--summary", "Leave out the rows.")]
QValues = Annotated[bool, option("--q", "Add each action's Q-value, and the ties.")]
Method = Annotated[
    Literal["auto", "value-iteration", "policy-iteration"],
    typer.Option("--method", metavar="M", help="auto, value-iteration or policy-iteration."),
]
Tolerance = Annotated[
    float | None,
    typer.Option(
        "--tolerance",
        metavar="X",
        callback=_positive,
        help="The error bound to reach: 1e-6, or in a real model an estimate of 1e-3 of the value.",
    ),
]
Theme = Annotated[Literal["light", "dark"], typer.Option("--theme", help="The colours.")]
Settings = Annotated[list[str] | None, option("--set NAME=EXPR", "Replace a constant. Repeatable.")]
Discount = Annotated[Text, option("--discount G", "Change the discount, from 0 to 1.")]
Horizon = Annotated[Text, option("--horizon T", "Change the horizon; none removes it.")]
Temperature = Annotated[
    float | None, option("--temperature T", "Use the soft Bellman equation at this temperature.")
]
Average = Annotated[bool, option("--average", "Use the long-run average.")]


def criterion(discount: str | None, horizon: str | None, average: bool) -> dict[str, Any]:
    if average and (discount is not None or horizon is not None):
        raise typer.BadParameter("--average cannot stand with --discount or --horizon")
    return {
        "discount": _number(discount, float),
        "horizon": _number(horizon, int),
        "average": average,
    }


def _number(text: str | None, kind: type) -> Any:
    """The number that a text spells, or else the text, which is then read as an expression."""
    try:
        return kind(text)
    except (TypeError, ValueError):
        return text


def assignments(texts: list[str] | None, flag: str) -> dict[str, str]:
    """The names and values of a repeated `NAME=VALUE` option. A later one wins."""
    parts = [text.partition("=") for text in texts or ()]
    for name, equals, value in parts:
        if not (name.strip() and value.strip()):
            given = name + equals + value
            raise typer.BadParameter(f"write NAME=VALUE, not {given!r}", param_hint=flag)
    return {name.strip(): value.strip() for name, _, value in parts}


@dataclass(frozen=True)
class Loading:
    """The group of options that change a model as it is loaded."""

    settings: Settings = None
    data: Annotated[
        list[str] | None,
        option("--data [NAME=]FILE", "Constants from JSON, or one from a table. Repeatable."),
    ] = None
    start: Annotated[
        Text, option("--start EXPR", "Start uniformly in the states that satisfy this.")
    ] = None
    grid: Annotated[
        list[str] | None,
        option(
            "--grid NAME=EXPR", "Replace a real domain's grid: a count or an array. Repeatable."
        ),
    ] = None
    discount: Discount = None
    horizon: Horizon = None
    average: Average = False
    subject_to: Annotated[
        list[str] | None, option("--subject-to A<=B", "Constrain the named amounts. Repeatable.")
    ] = None
    max_states: Annotated[
        int | None, option("--max-states N", "Stop exploring past N states.", min=1)
    ] = None
    operator: Annotated[
        Literal["auto", "stored", "factored"],
        option("--operator KIND", "Keep the transitions stored or factored; auto chooses."),
    ] = "auto"

    def keywords(self) -> dict[str, Any]:
        """These options as arguments of `mdpc.load`."""
        from mdpc.analysis.inputs.data import read_constants

        return {
            **criterion(self.discount, self.horizon, self.average),
            "constants": read_constants(self.data or ()),
            "expressions": assignments(self.settings, "--set"),
            "start": self.start,
            "subject_to": tuple(self.subject_to or ()),
            "grid": assignments(self.grid, "--grid"),
            "max_states": self.max_states,
            "operator": self.operator,
        }

    def load(self, spec: str, temperature: float | None = None) -> "Model":
        from mdpc.loading import load

        model = load(spec, **self.keywords(), temperature=temperature)
        tell(*model.program.warnings)
        self._models.append(model)
        return model

    @cached_property
    def _models(self) -> list["Model"]:
        return []

    def tell_lints(self) -> None:
        """Shows what `check` would find in the models that the command has explored."""
        for model in (model for model in self._models if model.is_explored):
            from mdpc.analysis.checking import exploration_warnings

            warnings = exploration_warnings(model)
            tell(*warnings[:_MOST_LINTS])
            if len(warnings) > _MOST_LINTS:
                tell(f"`mdpc check` shows all {len(warnings):,} of these warnings")
