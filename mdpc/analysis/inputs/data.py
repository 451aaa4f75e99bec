"""Files that people bring: constants for `--data`, and policies as JSON."""

import json
import os
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
from pydantic_core import from_json

from mdpc import limits
from mdpc.diagnostics import Source, Span, error
from mdpc.files import pieces, read_source

_OWN_HEAD = re.compile(r'\{(?:[^\n]*,\n ){0,100}?"rows": \[(?=\n)')


def parse_json(source: Source) -> Any:
    def once_each(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        members = dict(pairs)
        if len(members) < len(pairs):
            twice = Counter(name for name, _ in pairs).most_common(1)[0][0]
            raise error(f"{source.name} gives {twice!r} twice in one object")
        return members

    try:
        return json.loads(source.text, object_pairs_hook=once_each)
    except json.JSONDecodeError as fault:
        message = f"this is not valid JSON: {fault.msg[0].lower()}{fault.msg[1:]}"
        hint = 'JSON is written like {"rate": 0.5, "sizes": [1, 2]}'
        if source.text.startswith(("//", "/*", "#"), fault.pos):
            hint = "JSON has no comments"
        elif re.match(r",\s*[]}]", source.text[source.text.rfind(",", 0, fault.pos + 1) :][:200]):
            hint = "JSON allows no comma after the last item"
        raise error(message, Span(source, fault.pos, fault.pos + 1), hint) from None
    except RecursionError:
        raise error(f"{source.name} is nested too deeply") from None
    except ValueError:
        raise error(f"{source.name} holds a number with too many digits") from None


def json_rows(source: Source) -> Iterator[list[Any]]:
    """The `rows` of a result, or a bare array of them, in batches that are not empty.

    A file in mdpc's own layout, a row a line, is never parsed whole: that takes ten times its size.
    """
    done = 0
    with suppress(ValueError):
        head = _OWN_HEAD.match(source.text)
        if head and source.text.endswith("]}\n"):
            from_json(head[0] + "]}")
            for piece in pieces(source.text, "},\n", head.end()):
                rows = from_json("[" + piece.removesuffix(",\n").removesuffix("]}\n") + "]")
                done += len(rows)
                yield from [rows] if rows else []
            return
    document = parse_json(source)
    rows = document.get("rows") if isinstance(document, dict) else document
    if isinstance(rows, list) and rows[done:]:
        yield rows[done:]


def read_constants(options: Iterable[str]) -> dict[str, Any]:
    """The constants that the values of `--data` give. A later one wins."""
    constants: dict[str, Any] = {}
    for name, path, part in map(data_option, options):
        constants |= {name: _one_constant(path, part)} if name else _json_object(path)
    return constants


def data_option(text: str) -> tuple[str, str, str]:
    """The three parts of NAME=FILE:PART. Only the file must be there."""
    name, _, rest = text.partition("=")
    if not (name.strip().isidentifier() and rest) or os.path.exists(text):  # noqa: PTH110
        return "", text, ""
    found = re.fullmatch(r"(.*?\.(?:csv|tsv|txt|npz|mat)):(.+)", rest.strip(), re.I)
    return (name.strip(), found[1], found[2]) if found else (name.strip(), rest.strip(), "")


def _one_constant(path: str, part: str) -> Any:
    from mdpc.analysis.inputs import array_files
    from mdpc.analysis.inputs.constant_tables import CsvConstant

    suffix = Path(path).suffix.lower()
    if suffix in array_files.EXTENSIONS:
        array = array_files.read_array(f"{path}:{part}" if part else path)
        if not isinstance(array, np.ndarray) or array.size > limits.CONSTANT_ELEMENTS:
            limit = f"{limits.CONSTANT_ELEMENTS:,} elements"
            raise error(f"a constant takes a dense array of at most {limit}, unlike that of {path}")
        return array.squeeze() if suffix == ".mat" else array  # MATLAB has no vectors
    if suffix in (".xlsx", ".xls", ".ods"):
        raise error(f"{path} is a workbook", hint="save its sheet as CSV")
    if suffix == ".json":
        return parse_json(read_source(path))
    return CsvConstant(read_source(path), tuple(map(str.strip, part.split(","))) if part else ())


def _json_object(path: str) -> dict[str, Any]:
    if Path(path).suffix.lower() in (".csv", ".tsv", ".npy", ".npz", ".mat"):
        raise error(f"say which constant {path} sets", hint=f"write --data NAME={path}")
    source = read_source(path)
    constants = parse_json(source)
    if not isinstance(constants, dict):
        hint = 'name each constant, as in {"rate": 0.5, "sizes": [1, 2]}'
        raise error("the data must be a JSON object", source.line(1), hint)
    return constants
