"""Reading users' files, replacing them safely, and the cache folder."""

import os
import shutil
import signal
import sys
import threading
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager, nullcontext, suppress
from hashlib import sha256
from pathlib import Path

from mdpc import limits
from mdpc.diagnostics import Source, SpecError, error

StrPath = str | os.PathLike[str]

_TERMINATING = [getattr(signal, name) for name in ("SIGTERM", "SIGHUP") if hasattr(signal, name)]
_drafts: set[Path] = set()


def read_source(path: StrPath, limit: int = limits.FILE_BYTES) -> Source:
    """The text of a UTF-8 file of at most `limit` bytes, or of standard input for `-`."""
    name = "<stdin>" if path == "-" else os.fspath(path)
    try:
        with nullcontext(sys.stdin.buffer) if path == "-" else Path(path).open("rb") as file:
            # `read` reserves as many bytes as it is asked for.
            size = Path(path).stat().st_size if path != "-" and Path(path).is_file() else 0
            data = file.read((size or limit) + 1) if size <= limit else b""
    except OSError as fault:
        raise error(f"cannot read {name}: {fault.strerror}") from None
    if max(size, len(data)) > limit:
        raise error(f"{name} is larger than the limit of {limit // 10**6:,} MB")
    try:
        return text_source(name, data.decode("utf-8"))
    except UnicodeDecodeError as fault:
        line = data.count(b"\n", 0, fault.start) + 1
        message = f"{name} is not UTF-8 text (line {line})"
        raise error(message, hint="save it with the encoding UTF-8") from None


def text_source(name: str, text: str) -> Source:
    if "\r" in text:  # far quicker to ask than to replace
        text = text.replace("\r\n", "\n").replace("\r", "\n")
    return Source(name, text.removeprefix("\ufeff"))


def pieces(text: str, ending: str, start: int = 0) -> Iterator[str]:
    """The text from `start`, about a megabyte at a time. All but the last end in `ending`."""
    while (found := text.find(ending, start + 1_000_000)) >= 0:
        yield text[start : (start := found + len(ending))]
    yield text[start:]


@contextmanager
def replacing(path: StrPath) -> Iterator[Path]:
    """Yields a draft to write, which takes the place of `path` only if the block succeeds."""
    if Path(path).exists() and not Path(path).is_file():  # a device or a pipe cannot be replaced
        yield Path(path)
        return
    target = Path(path).resolve()
    draft = target.with_name(f".{os.urandom(6).hex()}{target.suffix}")
    try:
        with _removed_afterwards(draft):
            yield draft
            if target.exists():
                shutil.copymode(target, draft)
            draft.replace(target)
    except OSError as fault:
        raise error(f"cannot write {os.fspath(path)}: {fault.strerror}") from None


@contextmanager
def _removed_afterwards(draft: Path) -> Iterator[None]:
    """Also on SIGTERM, which runs no `finally`. A handler of the program's own is left alone."""
    may_handle = threading.current_thread() is threading.main_thread()
    handled = [n for n in _TERMINATING if may_handle and signal.getsignal(n) is signal.SIG_DFL]
    _drafts.add(draft)
    try:
        for number in handled:
            signal.signal(number, _terminate)
        yield
    finally:
        with suppress(OSError):
            draft.unlink()
        _drafts.remove(draft)
        for number in handled:
            signal.signal(number, signal.SIG_DFL)


def _terminate(number: int, _: object) -> None:
    for draft in list(_drafts):
        with suppress(OSError):
            draft.unlink()
    signal.signal(number, signal.SIG_DFL)
    signal.raise_signal(number)


def extension_of(path: StrPath, known: Collection[str]) -> str:
    """The extension of an output, in lower case, which must be a known one; "" stands for none."""
    if (extension := Path(path).suffix.lower()) not in known:
        hint = f"end its name in {', '.join(filter(None, known))}"
        raise error(f"cannot tell what to write to {path}", hint=hint)
    return extension


def input_at(path: StrPath) -> tuple[Path, ...]:
    """What an object that was read from `path` keeps as its `inputs`."""
    return () if path == "-" else (Path(path).absolute(),)


def inputs_of(*things: object) -> tuple[Path, ...]:
    """The files that these models, policies and results were made from."""
    return tuple(path for thing in things for path in getattr(thing, "inputs", ()))


def refuse_to_replace(inputs: Iterable[StrPath | int], output: StrPath) -> None:
    """Compares files and not names, so links are seen through. An integer is a file descriptor."""
    for source in inputs:
        with suppress(OSError, ValueError):  # one of the two does not exist
            if Path(output).is_file() and os.path.samestat(os.stat(source), Path(output).stat()):  # noqa: PTH116
                message = f"the output {output} would replace the input"
                raise error(message, hint="choose another name")


def cache_folder() -> Path:
    """Where the parser's tables and compiled kernels are kept. It may be missing or read-only."""
    from platformdirs import user_cache_path

    return Path(os.environ.get("MDPC_CACHE") or user_cache_path("mdpc"))


def read_cached(name: str) -> bytes | None:
    """What was kept under `name`, unless it is missing or damaged, which could crash its loader."""
    try:
        stored = (cache_folder() / name).read_bytes()
    except OSError:
        return None
    return stored[32:] if sha256(stored[32:]).digest() == stored[:32] else None


def write_cached(name: str, data: bytes) -> None:
    path = cache_folder() / name
    with suppress(OSError, SpecError):  # without a cache, the next run makes it again
        path.parent.mkdir(parents=True, exist_ok=True)
        with replacing(path) as draft:
            draft.write_bytes(sha256(data).digest() + data)
