"""Keeps the iterates of a long solve in a file, so that another run can go on from them.

A solve is a sequence of iterations, each on some arrays. A later run goes through the same
sequence, and each iteration begins with its saved arrays. Under an infinite horizon those are only
a guess, which the certificate checks as it does any other.
"""

import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path

import numpy as np

from mdpc.diagnostics import error
from mdpc.files import StrPath, replacing
from mdpc.matrices import FloatArray
from mdpc.solvers.results import record

Arrays = Mapping[str, np.ndarray]

SECONDS_APART = 30.0
WORK_FOR_A_SAVE = 20  # times as long as a save takes, at least, between two of them
_IDENTITY = "mdpc checkpoint"
_NAMES = "names"  # of the other arrays, since no checksum covers an archive's own list


class _Checkpoint:
    def __init__(self, path: Path, identity: str) -> None:
        self.path, self.begun = path, 0
        self.arrays = self._read(identity) if path.exists() else {_IDENTITY: np.array(identity)}
        self.running: dict[str, Callable[[], Arrays]] = {}
        self.save()  # a file that cannot be written is reported before the work

    def _read(self, identity: str) -> dict[str, np.ndarray]:
        hint = "name another file, or delete this one to start afresh"
        try:
            with self.path.open("rb") as file, np.lib.npyio.NpzFile(file) as stored:
                is_own = str(stored[_IDENTITY]) == identity
                arrays = (
                    {name: stored[name].copy() for name in stored[_NAMES].tolist()}
                    if is_own
                    else {}
                )
        except Exception:  # these libraries answer a damaged file with errors of any kind
            raise error(f"{self.path} is not a checkpoint, or is damaged", hint=hint) from None
        if not is_own:
            message = (
                f"{self.path} is the checkpoint of another model, other options or another mdpc"
            )
            raise error(message, hint=hint)
        return arrays

    def save(self) -> None:
        began = time.monotonic()
        for prefix, state in self.running.items():
            self.arrays |= {prefix + name: array for name, array in state().items()}
        with replacing(self.path) as draft, draft.open("wb") as file:
            np.savez(file, allow_pickle=False, **self.arrays | {_NAMES: np.array([*self.arrays])})
        ended = time.monotonic()
        self.due = ended + max(SECONDS_APART, WORK_FOR_A_SAVE * (ended - began))


_current: ContextVar[_Checkpoint | None] = ContextVar("checkpoint", default=None)


@contextmanager
def kept_in(path: StrPath | None, identity: Callable[[], str]) -> Iterator[None]:
    """The file is deleted once the block has succeeded."""
    token = _current.set(None if path is None else _Checkpoint(Path(path), identity()))
    try:
        yield
    finally:
        _current.reset(token)
    if path is not None:
        Path(path).unlink(missing_ok=True)


@contextmanager
def iteration(state: Callable[[], Arrays], kind: str) -> Iterator[Arrays]:
    """Gives what an earlier run saved of this iteration, if anything. `state` says what to save."""
    if not (checkpoint := _current.get()):
        yield {}
        return
    checkpoint.begun += 1
    checkpoint.running[prefix := f"{checkpoint.begun} {kind}: "] = state
    own = {k.removeprefix(prefix): a for k, a in checkpoint.arrays.items() if k.startswith(prefix)}
    record("iterations resumed from the checkpoint", bool(own))
    try:
        yield own
        checkpoint.arrays |= {prefix + name: array.copy() for name, array in state().items()}
    finally:
        del checkpoint.running[prefix]


@contextmanager
def iterating_on(values: FloatArray, kind: str = "states") -> Iterator[None]:
    with iteration(lambda: {"values": values}, kind) as saved:
        if saved and saved["values"].shape == values.shape:
            values[:] = saved["values"]
        yield


def save_if_due() -> None:
    """To be called where the state of every running iteration is one to go on from."""
    if (checkpoint := _current.get()) and time.monotonic() >= checkpoint.due:
        checkpoint.save()
