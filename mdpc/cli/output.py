"""Standard output, the file given with `-o`, and the checks on every file that is written."""

import re
import shutil
import sys
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

import typer

from mdpc import progress
from mdpc.cli.help import RESULT
from mdpc.cli.options import option
from mdpc.cli.terminal import clear_bar, has_colour
from mdpc.diagnostics import SpecError, error
from mdpc.files import extension_of, refuse_to_replace
from mdpc.reports import Format, Report, Screen, format_of, write_text

_ROWS_ON_A_TERMINAL = 50

FormatOption = Annotated[
    Format | None, option("--format F", "table, json or csv; by default as -o names it.", RESULT)
]
OutOption = Annotated[str | None, option("-o --output FILE", "Write to this file.", RESULT)]


@dataclass(frozen=True)
class Output:
    """The group of options that say where a result goes, and in what form."""

    format: FormatOption = None
    out: OutOption = None

    def __post_init__(self) -> None:
        if self.format is None:
            check_extension(format_of, self.out, hint=", or give --format")

    @property
    def form(self) -> Format:
        return self.format or format_of(self.out)

    @property
    def screen(self) -> Screen | None:
        """The terminal that the result goes to, if it does."""
        if self.out not in (None, "-") or not sys.stdout.isatty():
            return None
        columns = shutil.get_terminal_size().columns
        return Screen(columns, _ROWS_ON_A_TERMINAL, has_colour(sys.stdout))

    def write(self, report: Report) -> None:
        emit(report.chunks(self.form, self.screen), self.out)


def emit(chunks: Iterable[str], out: str | None = None) -> None:
    """Writes text to standard output, or replaces the file `out` once all of it is there."""
    if out not in (None, "-"):
        write_text(out, chunks)
        return
    clear_bar()
    with progress.listening(None):  # a progress bar would garble the text
        sys.stdout.writelines(chunks)
        sys.stdout.flush()


def check_outputs(given: Mapping[str, Any]) -> None:
    """Refuses, before any work is done, an output that cannot or must not be written.

    `given` holds the arguments of any command, by the names of their parameters.
    """
    inputs: list[Any] = []
    for name in ("spec", "specs", "source", "data", "arrays", "properties", "policy"):
        inputs += value if isinstance(value := given.get(name), list | tuple) else [value]
    # An option may name files as in NAME=FILE:PART,NAME=FILE.
    named = [part for text in filter(None, inputs) for part in re.split(r"(?:^|,)\s*\w+\s*=", text)]
    inputs += [*named, *(part.rpartition(":")[0] for part in named)]
    inputs = [0 if path == "-" else path for path in inputs if path]  # 0 is standard input
    written = ("out", "plot", "estimates", "animate", "rule_file")
    outputs = [given[name] for name in written if given.get(name) not in (None, "-")]
    for output in outputs:
        refuse_to_replace(inputs, output)
        if "vary" in given:  # a sweep keeps its journal there
            refuse_to_replace(inputs, f"{output}.partial")
        if not Path(output).parent.is_dir():
            raise error(f"cannot write {output}: there is no folder {Path(output).parent}")
    if len({Path(output).resolve() for output in outputs}) < len(outputs):
        raise typer.BadParameter("two outputs name the same file")
    check_chart(given.get("plot"), "--plot")
    check_chart(given.get("estimates"), "--estimates")
    check_animation(given.get("animate"), "--animate")


def check_extension(
    format_of: Callable[[str], object], out: str | None, flag: str = "-o", hint: str = ""
) -> None:
    """Makes an output's unknown extension a wrong call, before any work is done."""
    try:
        if out not in (None, "-"):
            format_of(out)
    except SpecError as fault:
        [cause] = fault.diagnostics
        raise typer.BadParameter(f"{cause.message}: {cause.hint}{hint}", param_hint=flag) from None


def check_chart(out: str | None, flag: str = "-o") -> None:
    if out is not None:
        from mdpc.drawing.charts import Chart

        check_extension(Chart.format_of, out, flag)


def check_animation(out: str | None, flag: str = "-o") -> None:
    if out is not None:
        from mdpc.drawing.animations import Animation

        check_extension(Animation.format_of, out, flag)


def spec_format(out: str) -> str:
    return extension_of(out, (".mdp", ".txt", ""))
