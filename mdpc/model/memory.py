"""How much memory there is to use, so that a model is refused before the process is killed."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from math import inf
from pathlib import Path

from mdpc.diagnostics import Diagnostic, TooLarge

ALWAYS_FITS = 16_000_000  # bytes that may be taken without looking up the free memory

_OWN_GROUPS = Path("/proc/self/cgroup")
_GROUPS = Path("/sys/fs/cgroup")

_share: ContextVar[float] = ContextVar("share", default=inf)


class ShareExceeded(Exception):
    """A job needs more than its share of the memory, and should be run again alone."""


@contextmanager
def limited_to(share: float) -> Iterator[None]:
    """For one of several workers, each of which would otherwise count on all the free memory."""
    token = _share.set(share)
    try:
        yield
    finally:
        _share.reset(token)


def require_share(size: int) -> None:
    if size > _share.get():
        raise ShareExceeded


def require_memory(size: int, what: str, hint: str) -> None:
    """Raises TooLarge if `size` more bytes would not fit."""
    require_share(size)
    if size > ALWAYS_FITS and size > (free := free_memory()):
        message = f"{what} would take about {size / 1e9:.1f} GB, and {free / 1e9:.1f} GB is free"
        raise TooLarge(Diagnostic("error", message, hint=hint))


def spare_memory() -> float:
    """The bytes that may be taken only to save time."""
    return min(free_memory(), _share.get()) / 4


def free_memory() -> int:
    """The bytes that this process can still use, within its container's and its own limits."""
    import psutil

    process, free = psutil.Process(), psutil.virtual_memory().available
    with suppress(AttributeError):  # only some systems have this limit
        if (limit := process.rlimit(psutil.RLIMIT_AS)[0]) != psutil.RLIM_INFINITY:
            free = min(free, limit - process.memory_info().vms)
    return max(0, min([free, *_free_in_control_groups()]))


def _free_in_control_groups() -> Iterator[int]:
    """On Linux, each enclosing group's limit less what all its processes hold.

    Cached files do not count as held, since the system gives them up on demand.
    """
    for line in _OWN_GROUPS.read_text().splitlines() if _OWN_GROUPS.exists() else ():
        _, controller, group = line.split(":", 2)
        limit, held = "memory.max", ("anon", "shmem")
        if controller:  # version 1 of control groups
            limit, held = "memory.limit_in_bytes", ("total_rss", "total_shmem")
        for level in (Path(group), *Path(group).parents):
            folder = _GROUPS / controller / level.relative_to("/")
            with suppress(OSError, ValueError):  # this level sets no limit
                free = int((folder / limit).read_text())
                with suppress(OSError):
                    figures = map(str.split, (folder / "memory.stat").read_text().splitlines())
                    free -= sum(int(size) for name, size in figures if name in held)
                yield free
