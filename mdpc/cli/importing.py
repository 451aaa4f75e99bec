"""The command `import`, apart from the others because its options load the importers."""

import csv
import re
from typing import Annotated, get_args

import typer

from mdpc.analysis.inputs.array_files import EXTENSIONS
from mdpc.cli.options import Average, Discount, Horizon, Text, assignments, criterion, option
from mdpc.cli.output import check_extension, emit, spec_format
from mdpc.cli.terminal import tell
from mdpc.formats.importing import Kind, import_model
from mdpc.language import Overrides

_KINDS = ", ".join(get_args(Kind))


def import_(
    source: Annotated[
        str,
        typer.Argument(
            metavar="SOURCE", help="A PRISM, Cassandra, CSV, DRN or array file, or gymnasium:ID."
        ),
    ],
    out: Annotated[Text, option("-o --output OUT", "Write the spec to this file.")] = None,
    property: Annotated[Text, option("--property TEXT", "What a PRISM model optimises.")] = None,
    properties: Annotated[
        Text, option("--properties FILE", "A PRISM properties file; --property names one.")
    ] = None,
    settings: Annotated[
        list[str] | None,
        option("--set NAME=VALUE", "A constant or a Gymnasium option. Repeatable."),
    ] = None,
    discount: Discount = None,
    horizon: Horizon = None,
    average: Average = False,
    ignore_observations: Annotated[
        bool, option("--ignore-observations", "Import a POMDP as if its state were seen.")
    ] = False,
    reward: Annotated[Text, option("--reward NAME", "Which reward model of a DRN file.")] = None,
    columns: Annotated[
        list[str] | None, option("--columns COLUMN=HEADING,...", "A CSV file's own headings.")
    ] = None,
    terminal: Annotated[
        list[str] | None,
        option("--terminal STATE,...", "The states in which a log's episodes end."),
    ] = None,
    prior: Annotated[
        float, option("--prior COUNT", "Add this to a log's count of each outcome.")
    ] = 0,
    arrays: Annotated[
        list[str] | None, option("--arrays ARRAY=NAME,...", "Which arrays are P, R and so on.")
    ] = None,
    layout: Annotated[Text, option("--layout AXES", "The order of P's axes, as in SAS.")] = None,
    kind: Annotated[
        Kind | None, option("--from KIND", f"The format, if the extension does not tell: {_KINDS}.")
    ] = None,
) -> None:
    """Write another tool's model, or a log of steps, as a readable spec."""
    named = assignments(_pairs(arrays or []), "--arrays")
    if source.lower().endswith(EXTENSIONS) and out and out.lower().endswith(".npz"):
        from mdpc.formats import foreign_arrays, npz

        options = Overrides(**criterion(discount, horizon, average))
        return npz.write(foreign_arrays.read(source, options, named, layout), out)
    check_extension(spec_format, out)
    spec = import_model(
        source,
        property,
        assignments(settings, "--set"),
        properties=properties,
        **criterion(discount, horizon, average),
        ignore_observations=ignore_observations,
        kind=kind,
        reward=reward,
        columns=assignments(_pairs(columns or []), "--columns"),
        terminal=[name.strip() for row in csv.reader(terminal or ()) for name in row],
        prior=prior,
        arrays=named,
        layout=layout,
        warn=tell,
    )
    return emit([spec], out)


def _pairs(options: list[str]) -> list[str]:
    """Splits only at a comma that begins another pair, since a heading may hold commas."""
    return [pair for text in options for pair in re.split(r",(?=\s*\w+\s*=)", text)]
