"""Imports another tool's model as the text of a spec."""

import os
import re
import warnings
from collections.abc import Callable, Mapping, Sequence
from importlib import import_module
from pathlib import Path
from typing import Any, Literal

from mdpc import limits
from mdpc.diagnostics import Diagnostic, Source, SpecError, error
from mdpc.files import StrPath, read_source, text_source
from mdpc.formats.criteria import criterion
from mdpc.formats.spec_writer import criterion_lines, table_text
from mdpc.language import Overrides, analyse, spelling

Kind = Literal["prism", "cassandra", "csv", "log", "drn", "arrays"]

_GYMNASIUM = "gymnasium:"
_KINDS: dict[str, Kind] = {
    **dict.fromkeys((".prism", ".pm", ".nm", ".sm"), "prism"),
    **dict.fromkeys((".mdp", ".pomdp", ".cassandra"), "cassandra"),
    **dict.fromkeys((".csv", ".tsv"), "csv"),
    ".drn": "drn",
    **dict.fromkeys((".npy", ".npz", ".mat"), "arrays"),
}


def _python_warning(warning: Diagnostic) -> None:
    warnings.warn(str(warning), stacklevel=1)


def import_model(
    source: Any,
    property: str | None = None,
    constants: Mapping[str, Any] | None = None,
    *,
    properties: StrPath | None = None,
    discount: float | str | None = None,
    horizon: int | str | None = None,
    average: bool = False,
    ignore_observations: bool = False,
    kind: Kind | None = None,
    reward: str | None = None,
    columns: Mapping[str, str] | None = None,
    terminal: Sequence[str | int] = (),
    prior: float = 0,
    arrays: Mapping[str, str] | None = None,
    layout: str | None = None,
    warn: Callable[[Diagnostic], None] = _python_warning,
) -> str:
    """The spec for a file or for `gymnasium:ID`. `mdpc.loads` makes a model of it.

    A PRISM model needs a `property`: its text, or its name in the file `properties`. `constants`
    set its constants, or an environment's options. `kind` names the format where the extension
    does not. `reward` picks one of a DRN file's reward models. `columns` gives a CSV file's own
    headings, as in `{"next": "goes to"}`. `arrays` and `layout` describe a file of arrays, as in
    `{"P": "moves"}` and "SAS". A log (`kind="log"`) may be a pandas DataFrame; it has `terminal`
    states and a `prior` count. `warn` receives each warning.
    """
    is_frame = hasattr(source, "to_csv")
    name, constants = "frame.csv" if is_frame else os.fspath(source), constants or {}
    origin = name.removeprefix(_GYMNASIUM) if name.startswith(_GYMNASIUM) else Path(name).name
    has_property = property is not None or properties is not None
    form = "gymnasium" if name.startswith(_GYMNASIUM) else kind or _kind(name, has_property)
    has_criterion = discount is not None or horizon is not None or average
    if reward is not None and form != "drn":
        hint = 'a PRISM property names one as R{"NAME"}, and CSV takes --columns reward=HEADING'
        raise error("--reward picks a reward model of a DRN file", hint=hint)
    if columns and form not in ("csv", "log"):
        raise error("--columns names the columns of a CSV file")
    if (terminal or prior) and form != "log":
        raise error("--terminal and --prior describe a log", hint="add --from log")
    if (arrays or layout) and form != "arrays":
        raise error("--arrays and --layout describe a .npy, .npz or .mat file")
    if form == "prism":
        if has_criterion:
            raise error("the property says what to optimise", hint="Cdiscount=0.9 discounts")
        return _checked(_spec(origin, _prism(source, property, properties, constants)), name)
    if has_property:
        raise error("only a PRISM model takes a property")
    if constants and form != "gymnasium":
        raise error(f"{name} has no constants to set")
    if form == "arrays":
        from mdpc.formats import foreign_arrays

        criteria = Overrides(discount=discount, horizon=horizon, average=average)
        model = foreign_arrays.read(source, criteria, arrays or {}, layout)
        return _spec(origin, foreign_arrays.spec_parts(model))
    if form == "gymnasium":
        from mdpc.formats import gymnasium

        table, stated = gymnasium.read(origin, constants), list[str]()
    else:
        ends = [terminal] if isinstance(terminal, str) else terminal
        options: dict[str, list[Any]] = {
            "cassandra": [ignore_observations],
            "csv": [columns or {}, warn],
            "log": [columns or {}, ends, prior, warn],
            "drn": [reward],
        }
        if form not in options:
            hint = "the formats are prism, cassandra, csv, log, drn and arrays"
            raise error(f"unknown format {form!r}", hint=hint)
        reader = import_module(f"mdpc.formats.{form}")
        limit = limits.LOG_BYTES if form == "log" else limits.FILE_BYTES
        text = text_source(name, source.to_csv()) if is_frame else read_source(name, limit)
        table, stated = reader.read(text, *options[form])
    if has_criterion or not stated:
        span = Source(name, "").line(1)
        stated = criterion_lines(criterion(discount, horizon, average, span, stated))
    return _spec(origin, ["\n".join(stated), table_text(table)])


def _kind(name: str, has_property: bool) -> Kind:
    kind = _KINDS.get(Path(name).suffix.lower())
    if has_property and kind in (None, "cassandra"):
        return "prism"
    if kind is None:
        hint = (
            f"use one of the extensions {' '.join(_KINDS)}, or --from prism|cassandra|csv|log|drn"
        )
        raise error(f"cannot tell the format of {name}", hint=hint)
    return kind


def _prism(
    path: StrPath, property: str | None, properties: StrPath | None, constants: Mapping[str, Any]
) -> list[str]:
    from mdpc.formats.prism import translate

    texts = {n: v if isinstance(v, str) else str(v).lower() for n, v in constants.items()}
    file = None if properties is None else read_source(properties)
    return translate(read_source(path), property, file, texts)


def _spec(origin: str, body: list[str]) -> str:
    name = re.sub(r"\W", "_", Path(origin).stem)
    title = name if spelling.is_identifier(name) else "imported"
    remark = "".join(c if c.isprintable() else "?" for c in origin)
    heading = f"# Imported from {'standard input' if origin == '-' else remark}.\nmdp {title}\n"
    return heading + "\n\n".join(filter(None, body)) + "\n"


def _checked(text: str, name: str) -> str:
    """Compiles the spec, to find errors that depend on the constants, such as an empty range."""
    try:
        analyse(Source("<imported spec>", text))
    except SpecError as fault:
        summary = Diagnostic("error", f"the spec for {name} has faults")
        raise SpecError(*fault.diagnostics, summary) from None
    return text
