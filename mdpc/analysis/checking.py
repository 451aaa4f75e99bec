"""`check`: all that can be said of a model without solving it."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from mdpc import solvers
from mdpc.diagnostics import Diagnostic
from mdpc.model import Model


@dataclass(frozen=True)
class Checked:
    states: int | None  # None for a real model
    actions: int
    transitions: int | None  # if they are stored; of all steps, if the model reads `step`
    diagnostics: list[Diagnostic]
    operator: str | None = None  # "stored" or "factored"
    structure: tuple[str, ...] = ()  # of a large model: how it is factored, or why it is not

    def to_frame(self) -> Any:
        """The sizes and the number of warnings, as one row of a pandas DataFrame."""
        from mdpc.reports import Report, frames

        sizes = {name: getattr(self, name) for name in ("states", "actions", "transitions")}
        return frames.frame_of(Report(sizes | {"warnings": len(self.diagnostics)}))


def check(model: Model) -> Checked:
    """Explores the model and tries each of its policies. A fault raises; warnings are returned."""
    if model.spec.is_real:
        return Checked(None, len(model.actions), None, model.check())
    warnings = [*model.check(), *_average_of_episodes(model)]
    states, actions, structure = len(model.states), len(model.actions), tuple(_structure(model))
    if model.factored:
        return Checked(states, actions, None, warnings, "factored", structure)
    transitions = sum(len(block.data) for block in model.stages.blocks())
    return Checked(states, actions, transitions, warnings, "stored", structure)


def _structure(model: Model) -> Iterator[str]:
    if factored := model.factored:
        from mdpc.factored.description import describe

        size = factored.stored_size
        entries, gigabytes = (float(f"{x:.2g}") for x in (size.entries, size.bytes() / 1e9))
        yield f"stored, it would have about {entries:,.0f} transitions in {gigabytes:,.12g} GB"
        yield from describe(factored.analysis)
    elif model.selector and (reason := model.selector.reason_to_store()):
        yield reason


def exploration_warnings(model: Model) -> list[Diagnostic]:
    """The warnings of `check` that the text does not show, to stand beside a result."""
    source = model.program.source
    if source and source.text.startswith("# Imported from "):
        return []  # an importer translates every command, whether or not the property needs it
    return [*model.lints(), *_average_of_episodes(model)]


def _average_of_episodes(model: Model) -> Iterator[Diagnostic]:
    if model.objective.kind != "average" or (model.factored and not model.factored.may_end):
        return
    if model.factored and not model.factored.stored_size.fits():
        return
    matrices = model.matrices()
    if (matrices.terminal.any() or matrices.ends.any()) and solvers.always_ends(matrices):
        message = "every episode of this model ends, so its long-run average is 0"
        hint = "for the total over an episode, write `discount 1`"
        yield Diagnostic("warning", message, model.objective.span, hint)
