"""A block in a page of documentation: its options, and the parts of the spec that it shows."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from textwrap import dedent
from typing import Annotated, Any, Literal

from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    NonNegativeInt,
    PositiveInt,
    ValidationError,
    field_validator,
)

import mdpc
from mdpc.analysis.evaluation import solution_for
from mdpc.analysis.inputs.data import data_option, read_constants
from mdpc.diagnostics import Diagnostic, SpecError, TooLarge, error
from mdpc.drawing.pictures import Picture
from mdpc.files import read_source
from mdpc.integrations.html import Table
from mdpc.learning.training import compare_variants, variants_of
from mdpc.model import Model

_MOST_CHECKED = 1_000_000  # states; a larger model is explored only if its values are shown
_CHECKPOINTS = 50  # along a learning curve


Part = Literal["source", "diagram", "plot", "table", "state", "curves"]
_Setting = Annotated[int | float | str, Field(union_mode="left_to_right")]


class Options(BaseModel):
    """A block's options. Those that the commands also have mean the same here."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    show: tuple[Part, ...] = ("source", "diagram", "table")
    caption: str | None = None
    set: dict[str, str] = {}
    data: str | None = None
    grid: dict[str, str] = {}
    start: str | None = None
    discount: str | None = None
    horizon: str | None = None
    average: bool = False
    max_states: PositiveInt | None = Field(None, alias="max-states")
    learn: dict[str, list[_Setting]] = {}
    policy: str | None = None
    where: str | None = None
    rows: NonNegativeInt = 30
    around: str | None = None
    backup: str | None = None
    depth: int | None = None
    chain: bool = False
    step: int = 0
    arrows: int | None = None
    symbolic: bool = True
    method: str | None = None
    n: int | None = None
    seed: int = 0
    x: str | None = None
    y: str | None = None
    theme: Literal["light", "dark"] = "light"

    @field_validator("show", mode="before")
    @classmethod
    def _words(cls, text: str) -> list[str]:
        return re.findall(r"[^\s,]+", text)

    @field_validator("set", "grid", mode="before")
    @classmethod
    def _assignments(cls, text: str) -> dict[str, str]:
        parts = [part.partition("=") for part in text.split(";") if part.strip()]
        if not all(value.strip() for _, _, value in parts):
            raise ValueError("write NAME=EXPR, with `;` between several")
        return {name.strip(): value.strip() for name, _, value in parts}

    @field_validator("learn", mode="before")
    @classmethod
    def _settings(cls, text: str) -> dict[str, list[str]]:
        return {
            {"lambda": "lambda_"}.get(name, name.replace("-", "_")): re.split(r"\s*,\s*", values)
            for name, values in cls._assignments(text).items()
        }


OPTIONS = [field.alias or name for name, field in Options.model_fields.items()]


@dataclass(frozen=True)
class Block:
    """A Sphinx directive or a fenced block of Markdown."""

    page: str
    line: int  # where it opens
    options: Mapping[str, str]
    path: Path | None
    text: str  # indented as in the page
    text_line: int
    locate: Callable[[str], Path]  # a file that the block names


@dataclass(frozen=True)
class RenderedBlock:
    name: str
    theme: str
    caption: str | None
    source: str | None
    pictures: list[Picture]
    summary: list[str]
    table: Table | None
    warnings: list[Diagnostic]


def render_block(block: Block) -> RenderedBlock:
    """What the block shows. A fault names its place in the page or in the spec's own file."""
    try:
        return _render(block, _options(block.options))
    except SpecError as fault:
        raise SpecError(*(_placed(found, block) for found in fault.diagnostics)) from None


def _placed(diagnostic: Diagnostic, block: Block) -> Diagnostic:
    if diagnostic.span and diagnostic.span.source.name == block.page:
        return diagnostic
    note = f"in the block at {block.page}:{block.line}"
    return replace(diagnostic, notes=(*diagnostic.notes, note))


def _options(given: Mapping[str, str]) -> Options:
    try:  # an option without a value is a flag
        return Options.model_validate({name: text or "true" for name, text in given.items()})
    except ValidationError as fault:
        first = fault.errors()[0]
        hint = f"the options are {', '.join(OPTIONS)}"
        cause = "there is no such option" if first["type"] == "extra_forbidden" else first["msg"]
        raise error(f"option `{first['loc'][0]}`: {cause}", hint=hint) from None


def _render(block: Block, options: Options) -> RenderedBlock:
    model, source = _loaded(block, options)
    warnings = _checked(model)
    show, pictures = options.show, list[Picture]()
    solution = None
    if options.policy or {"plot", "table"} & {*show}:
        solution = solution_for(model, options.policy or "optimal")
    if "state" in show:
        pictures.append(mdpc.Viewer(model, options.theme).picture())
    if "diagram" in show:
        settings = {"around", "backup", "depth", "chain", "step", "arrows", "symbolic", "theme"}
        settings |= {"method", "n", "seed"}
        policy = solution if options.policy else None
        pictures.append(mdpc.render(model, policy, **options.model_dump(include=settings)))
    if "plot" in show:
        settings = {"x", "y", "where", "theme"}
        pictures.append(mdpc.plot(solution, **options.model_dump(include=settings)))
    if "curves" in show or options.learn:
        given: dict[str, Any] = {name: v if v[1:] else v[0] for name, v in options.learn.items()}
        variants = variants_of(**{"checkpoints": _CHECKPOINTS} | given)
        comparison = compare_variants(model, variants, score=True)
        pictures.append(mdpc.plot_learning(comparison, options.theme))
        warnings += comparison.warnings
    report = solution.report(options.where) if solution and "table" in show else None
    return RenderedBlock(
        model.name,
        options.theme,
        options.caption,
        source if "source" in show else None,
        pictures,
        list(report.heading or ()) if report else [],
        Table.of(report.rows, options.rows) if report and report.rows else None,
        [*warnings, *(solution.warnings if solution else ())],
    )


def _checked(model: Model) -> list[Diagnostic]:
    if model.spec.is_real:
        return list(model.program.warnings)
    try:
        model.explore(_MOST_CHECKED)
        return model.check()
    except TooLarge:
        return list(model.program.warnings)


def _loaded(block: Block, options: Options) -> tuple[Model, str]:
    if (block.path is None) == (not block.text.strip()):
        raise error("give either the path of a spec or its text")
    changes = options.model_dump(
        include={"grid", "start", "discount", "horizon", "average", "max_states"}
    )
    changes |= {"expressions": options.set, "constants": read_constants(_data(block, options))}
    if block.path:
        return mdpc.load(block.path, **changes), read_source(block.path).text
    # Blank lines in front make the line numbers of messages those of the page.
    placed = "\n" * (block.text_line - 1) + block.text
    return mdpc.loads(placed, name=block.page, **changes), dedent(block.text)


def _data(block: Block, options: Options) -> list[str]:
    """The values of `--data`, with their files found as the block's spec is."""
    given = [data_option(text.strip()) for text in (options.data or "").split(";") if text.strip()]
    return [
        f"{name}=" * bool(name) + str(block.locate(path)) + f":{part}" * bool(part)
        for name, path, part in given
    ]
