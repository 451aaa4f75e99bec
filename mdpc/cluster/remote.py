"""An operator whose backups run on Dask workers, each of which keeps its shares in an actor.

An actor is never moved or spilled, and the scheduler frees it once its client is gone. A share
is a function of the spec, so that of a lost worker is simply built again by the others.
"""

import asyncio
import pickle
import threading
import time
import weakref
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from itertools import accumulate, pairwise
from typing import Any

import numpy as np

from mdpc import progress
from mdpc.cluster.connection import POLL_SECONDS, connect, worker_check, workers_of, wrong_worker
from mdpc.cluster.shares import Divisible, Mode, Share
from mdpc.diagnostics import error
from mdpc.matrices import FloatArray, IndexArray, Int64Array
from mdpc.solvers.results import record

Recipe = Callable[[range], Callable[[], Share]]  # what it gives is pickled, and called on a worker
Find = Callable[[Int64Array], IndexArray]

_MORE_MEMORY = "add workers, or give them more memory"
_PAUSED_SECONDS = 5
_MOST_LOSSES = 4  # of shares that were built again, with no backup finished in between


class _Lost(Exception):
    """A worker has gone, and its actors with it."""


class _Interface:
    def call(self, message: list[Any]) -> Any:
        """What a worker's `Host` offers."""


async def _answer(reply: Any, message: list[Any]) -> Any:
    """Both lists are emptied, since Dask leaves them in reference cycles, where arrays pile up."""
    answer = await reply
    message.clear()
    return answer.pop()


class Cluster:
    """A client that is closed with this object, unless it is the caller's."""

    def __init__(self, scheduler: Any) -> None:
        if isinstance(scheduler, str):
            self.client, self.address = connect(scheduler), scheduler
            self.client.direct_to_workers = True
            weakref.finalize(self, self.client.close)
        elif getattr(scheduler, "status", None) == "running" and hasattr(scheduler, "submit"):
            self.client, self.address = scheduler, scheduler.scheduler.address
        else:
            raise error("`scheduler` must be an address, or a `distributed.Client` that is open")
        with self.explaining():
            checks = [self.submit(worker_check(), worker) for worker in self.workers()]
            for worker, check in checks:
                with suppress(_Lost):
                    self.result(worker, check, is_task=True)

    def workers(self) -> dict[str, int]:
        return workers_of(self.client, self.address)

    def submit(self, call: Any, worker: str, **options: Any) -> tuple[str, Any]:
        return worker, self.client.submit(call, workers=[worker], pure=False, **options)

    def call(self, worker: str, host: Any, *arguments: Any) -> Any:
        """The future of a call of the actor that `host` has made. An actor binds itself to the
        current client, so that of `host.result()` might go through another."""
        from distributed import Actor

        if host.status != "finished":
            return None
        with self.client.as_current():
            reply = Actor(_Interface, worker, host.key).call(message := list(arguments))
        return asyncio.run_coroutine_threadsafe(
            _answer(reply, message), self.client.loop.asyncio_loop
        )

    def free(self, futures: list[Any]) -> None:
        with suppress(Exception):  # a scheduler that is gone has nothing to free
            self.client.cancel(futures)

    def result(self, worker: str, future: Any, is_task: bool = False) -> Any:
        from distributed import KilledWorker

        deadline = time.monotonic() + _PAUSED_SECONDS
        while future is not None:
            try:
                return future.result(timeout=POLL_SECONDS)
            except TimeoutError:
                if worker not in self.client.nthreads():
                    break
                if is_task and time.monotonic() > deadline and self._is_paused(worker):
                    message = f"the Dask worker at {worker} has paused for lack of memory"
                    raise error(message, hint=_MORE_MEMORY) from None
            except (OSError, CancelledError, KilledWorker):
                break
        raise _Lost

    def _is_paused(self, worker: str) -> bool:
        workers = self.client.scheduler_info(n_workers=-1)["workers"]
        return workers.get(worker, {}).get("status") == "paused"

    @contextmanager
    def explaining(self) -> Iterator[None]:
        try:
            yield
        except ImportError as fault:
            raise wrong_worker(fault) from None
        except Exception as fault:
            if isinstance(fault, OSError | CancelledError) or self.client.status != "running":
                raise error(f"lost the scheduler at {self.address}") from None
            raise


@dataclass(eq=False)
class _Placed:
    units: range
    cells: slice | np.ndarray
    worker: str
    future: Any  # which keeps the actor alive
    reads: slice | IndexArray


class RemoteOperator:
    """It has the members of the `local` operator. The workers keep their shares while it lives."""

    def __init__(self, local: Divisible, recipe: Recipe, find: Find, cluster: Cluster) -> None:
        self.local, self._recipe, self._find, self.cluster = local, recipe, find, cluster
        self._placed: list[_Placed] = []
        self._missing = [range(local.units)] if local.units else []
        self._lost: set[str] = set()  # workers that the scheduler may still list for a while
        self._lock = threading.Lock()

    def __getattr__(self, name: str) -> Any:
        return getattr(self.local, name)

    def beside(self, other: Divisible, recipe: Recipe, find: Find) -> "RemoteOperator":
        return RemoteOperator(other, recipe, find, self.cluster)

    def best(
        self,
        later: FloatArray,
        values: FloatArray,
        actions: IndexArray,
        discount: float,
        step: int = 0,
        paid: bool = True,
        cap: FloatArray | None = None,
    ) -> None:
        for cells, (own, chosen) in self._apply("best", later, cap, discount, step, paid):
            values[cells], actions[cells] = own, chosen

    def follow(
        self,
        later: FloatArray,
        values: FloatArray,
        actions: IndexArray,
        discount: float,
        step: int = 0,
        paid: bool = True,
    ) -> None:
        left_alone = values[idle := actions < 0]
        for cells, (own, _) in self._apply("follow", later, actions, discount, step, paid):
            values[cells] = own
        values[idle] = left_alone

    def mean(
        self,
        later: FloatArray,
        values: FloatArray,
        discount: float,
        step: int = 0,
        paid: bool = True,
    ) -> None:
        values[:] = 0.0
        for cells, (own, _) in self._apply("mean", later, None, discount, step, paid):
            values[cells] = own

    def _apply(self, mode: Mode, later: FloatArray, given: Any, *how: Any) -> list[tuple[Any, Any]]:
        """Each share's cells and its answer."""

        def send(share: _Placed) -> Any:
            arrays = later[share.reads], None if given is None else given[share.cells]
            return self.cluster.call(share.worker, share.future, "apply", mode, *arrays, *how)

        answers: dict[_Placed, Any] = {}
        with self._lock, self.cluster.explaining(), self.freed_on_failure():
            for _ in range(_MOST_LOSSES):
                self._place_missing()
                sent = [(share, send(share)) for share in self._placed if share not in answers]
                for share, reply in sent:
                    try:
                        answers[share] = self.cluster.result(share.worker, reply)
                    except _Lost:
                        self._placed.remove(share)
                        self._lose(share.worker, share.units, share.future)
                if not self._missing:
                    return [(share.cells, answer) for share, answer in answers.items()]
            raise error("the workers keep dying, perhaps for lack of memory", hint=_MORE_MEMORY)

    def _lose(self, worker: str, units: range, future: Any) -> None:
        self._lost.add(worker)
        self.cluster.free([future])
        record("shares built again after a worker was lost")
        self._missing.append(units)

    @contextmanager
    def freed_on_failure(self) -> Iterator[None]:
        """As after Ctrl-C, whose traceback would keep the shares alive in a notebook."""
        try:
            yield
        except BaseException:
            self.cluster.free([share.future for share in self._placed])
            self._placed, self._missing = [], [range(self.local.units)]
            raise

    def _place_missing(self) -> None:
        """Evens out the units of each thread. Shares that are in place stay where they are."""
        if not self._missing:
            return
        cluster, missing, self._missing = self.cluster, self._missing, []
        listed, lost, self._lost = cluster.workers(), self._lost, set()
        threads = {worker: count for worker, count in listed.items() if worker not in lost}
        parts = list(_divided(missing, threads or listed, self._placed))
        hosts = [cluster.submit(_host(), worker, actor=True)[1] for worker, _ in parts]
        try:
            replies = []
            for (worker, units), host in zip(parts, hosts, strict=True):
                with suppress(_Lost):
                    cluster.result(worker, host, is_task=True)
                recipe = pickle.dumps(self._recipe(units))
                replies.append(cluster.call(worker, host, "build", recipe))
            for done, ((worker, units), host) in enumerate(zip(parts, hosts, strict=True)):
                progress.report("Building on the workers", done, len(parts))
                try:
                    states = cluster.result(worker, replies.pop(0))
                except _Lost:
                    self._lose(worker, units, host)
                    continue
                reads = slice(None) if states is None else self._find(states)
                self._placed.append(_Placed(units, self.local.cells_of(units), worker, host, reads))
        except BaseException:
            cluster.free(hosts)
            raise


def _divided(
    missing: list[range], threads: dict[str, int], placed: list[_Placed]
) -> Iterator[tuple[str, range]]:
    held = {w: sum(len(share.units) for share in placed if share.worker == w) for w in threads}
    each = (sum(held.values()) + sum(map(len, missing))) / sum(threads.values())
    room = {worker: max(0.0, each * count - held[worker]) for worker, count in threads.items()}
    for units in missing:
        cuts = accumulate(room.values(), initial=0.0)
        ends = [round(len(units) * cut / sum(room.values())) for cut in cuts]
        yield from (
            (w, units[a:b]) for w, (a, b) in zip(room, pairwise(ends), strict=True) if a < b
        )


def _host() -> type:
    """A local class is pickled whole, so the scheduler needs no mdpc."""
    check = worker_check()

    class Host:
        def __init__(self) -> None:
            import os

            from distributed import get_worker

            check()  # this worker may have joined since the others were checked
            os.environ.setdefault("MDPC_THREADS", str(get_worker().state.nthreads))

        def call(self, message: list[Any]) -> Any:
            method, *arguments = message
            if method == "build":
                self.share = pickle.loads(*arguments)()
                return [self.share.successors()]
            return [self.share.apply(*arguments)]

    return Host
