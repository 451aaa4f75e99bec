"""The pages of `--help`, with commands and options in groups.

Typer makes groups only when it prints with rich, which is slow to import.
"""

from collections import defaultdict
from typing import Any

from typer.core import TyperCommand, TyperGroup

MODEL = "Changing the model"
SOLVER = "The solver"
RESULT = "The result"
PICTURES = "Pictures"
RULE = "The policy as a rule"
UPDATES = "The learner's updates"
EXPLORATION = "The learner's exploration"
APPROXIMATION = "The learner's function approximation"
EXPERIMENT = "The learner's runs"

_ORDER = (
    *("Arguments", "Options", SOLVER, EXPERIMENT, UPDATES, EXPLORATION, APPROXIMATION),
    *(RESULT, RULE, PICTURES, MODEL),
)
# Long groups that commands share are described by one command, and only listed by the others.
_DESCRIBED_BY = {MODEL: "solve"} | dict.fromkeys(
    (EXPERIMENT, UPDATES, EXPLORATION, APPROXIMATION), "learn"
)


class Commands(TyperGroup):
    def format_commands(self, ctx: Any, formatter: Any) -> None:
        groups = defaultdict(list)
        for name, command in self.commands.items():
            groups[vars(command)["rich_help_panel"]].append((f"{name:10}", command.short_help))
        for title, rows in groups.items():
            with formatter.section(title):
                formatter.write_dl(rows)


class Command(TyperCommand):
    def format_options(self, ctx: Any, formatter: Any) -> None:
        groups = defaultdict(list)
        for parameter in self.params:
            plain = "Arguments" if parameter.param_type_name == "argument" else "Options"
            groups[vars(parameter)["rich_help_panel"] or plain].append(parameter)
        for title in filter(groups.__contains__, _ORDER):
            if (home := _DESCRIBED_BY.get(title, self.name)) == self.name:
                with formatter.section(title):
                    formatter.write_dl([_row(parameter) for parameter in groups[title]])
            else:
                with formatter.section(f"{title} (see mdpc {home} --help)"):
                    formatter.write_text(" ".join(option.opts[0] for option in groups[title]))


def _row(parameter: Any) -> tuple[str, str]:
    if parameter.param_type_name == "argument":
        return parameter.metavar, parameter.help
    flags = ", ".join([*parameter.opts, *parameter.secondary_opts])
    return f"{flags} {parameter.metavar or ''}", parameter.help + " Required." * parameter.required
