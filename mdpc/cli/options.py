"""The options that commands share, each declared once."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from mdpc.cli.help import MODEL, PICTURES, RESULT, SOLVER
from mdpc.cli.terminal import tell

if TYPE_CHECKING:
    from mdpc.model import Model

_MOST_LINTS = 5  # beside a result, which they must not push off the screen


def option(usage: str, help: str, group: str | None = None, **settings: Any) -> Any:
    """`usage` holds the flags, and then a name for the value if there is one: "-o --output OUT"."""
    flags = [word for word in usage.split() if word.startswith("-")]
    value = " ".join(usage.split()[len(flags) :]) or None
    return typer.Option(*flags, metavar=value, help=help, rich_help_panel=group, **settings)


def _positive(number: float | None) -> float | None:
    if number is not None and not 0 < number < math.inf:
        raise typer.BadParameter("it must be a number above 0")
    return number


Text = str | None
SpecPath = Annotated[
    str, typer.Argument(metavar="SPEC", help="A .mdp or .npz file, or - for standard input.")
]
SpecPaths = Annotated[
    list[str], typer.Argument(metavar="SPEC...", help=".mdp files, or - for standard input.")
]
POLICY = option("--policy P", "optimal, random, a name, an expression or a file.")
PolicyText = Annotated[str | None, POLICY]
Where = Annotated[Text, option("--where EXPR", "Keep the states that satisfy this.", RESULT)]
Summary = Annotated[bool, option("--summary", "Leave out the rows.", RESULT)]
QValues = Annotated[bool, option("--q", "Add each action's Q-value, and the ties.", RESULT)]
Measures = Annotated[
    list[str] | None, option("--measure EXPR", "Also give the mean of this. Repeatable.")
]
Seed = Annotated[int, option("--seed N", "Of the random numbers; 0 by default.", min=0)]
Method = Annotated[
    Literal["auto", "value-iteration", "policy-iteration"],
    option("--method M", "auto, value-iteration or policy-iteration.", SOLVER),
]
Tolerance = Annotated[
    float | None,
    option(
        "--tolerance X",
        "The error bound to reach: 1e-6, or in a real model an estimate of 1e-3 of the value.",
        SOLVER,
        callback=_positive,
    ),
]
Theme = Annotated[Literal["light", "dark"], option("--theme T", "light or dark.", PICTURES)]
X = Annotated[Text, option("--x NAME", "The variable across. Alone, it gives lines.", PICTURES)]
Y = Annotated[Text, option("--y NAME", "The variable upwards.", PICTURES)]
Settings = Annotated[
    list[str] | None, option("--set NAME=EXPR", "Replace a constant. Repeatable.", MODEL)
]
Discount = Annotated[Text, option("--discount G", "Change the discount, from 0 to 1.", MODEL)]
Horizon = Annotated[Text, option("--horizon T", "Change the horizon; none removes it.", MODEL)]
Temperature = Annotated[
    float | None, option("--temperature T", "Use the soft Bellman equation.", SOLVER)
]
Average = Annotated[bool, option("--average", "Use the long-run average.", MODEL)]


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
        option("--data [NAME=]FILE", "Read constants from JSON or a table. Repeatable.", MODEL),
    ] = None
    start: Annotated[
        Text, option("--start EXPR", "Start uniformly in the states that satisfy this.", MODEL)
    ] = None
    grid: Annotated[
        list[str] | None,
        option("--grid NAME=EXPR", "Replace a real domain's grid. Repeatable.", MODEL),
    ] = None
    discount: Discount = None
    horizon: Horizon = None
    average: Average = False
    subject_to: Annotated[
        list[str] | None,
        option("--subject-to A<=B", "Constrain the named amounts. Repeatable.", MODEL),
    ] = None
    max_states: Annotated[
        int | None, option("--max-states N", "Stop exploring past N states.", MODEL, min=1)
    ] = None
    operator: Annotated[
        Literal["auto", "stored", "factored"],
        option("--operator KIND", "auto (the default), stored or factored.", MODEL),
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
