"""Runs a sweep's points in this process, in a pool of processes, or on a Dask cluster."""

import pickle
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager
from functools import lru_cache, partial
from itertools import islice
from queue import Empty, SimpleQueue
from typing import Any, NamedTuple

from mdpc.cluster.connection import POLL_SECONDS, connect, worker_check, workers_of, wrong_worker
from mdpc.cores import cores, processes
from mdpc.diagnostics import error
from mdpc.experiments.batches import batched
from mdpc.experiments.job import Job, Point, Row
from mdpc.model import Model, memory


class _Pool(NamedTuple):
    submit: Callable[[Point], Any]  # gives a future
    most_pending: int
    check: Callable[[], object] = lambda: None  # raises if no result can come


def all_results(
    job: Job, model: Model, points: list[tuple[int, Point]], jobs: int | None, scheduler: str | None
) -> Generator[tuple[int, Row], None, None]:
    """Like `results`, but first solves in batches what can be. A cluster gets every point."""
    left = dict(points)
    for number, row in () if scheduler else batched(job, model, points):
        del left[number]
        yield number, row
    if left:
        yield from results(job, left.items(), min(jobs or cores(), len(left)), scheduler)


def results(
    job: Job, points: Iterable[tuple[int, Point]], workers: int, scheduler: str | None
) -> Generator[tuple[int, Row], None, None]:
    """Each point's number and row, as they finish. Closing the iterator stops the work."""
    if scheduler is None and workers <= 1:
        yield from ((number, job.run(point)) for number, point in points)
        return
    waiting, pending, finished = iter(points), dict[Any, tuple[int, Point]](), SimpleQueue[Any]()
    large: list[tuple[int, Point]] = []
    with _cluster(job, scheduler) if scheduler else _processes(job, workers) as pool:
        while True:
            for number, point in islice(waiting, pool.most_pending - len(pending)):
                pending[future := pool.submit(point)] = number, point
                future.add_done_callback(finished.put)
            if not pending:
                break
            try:
                future = finished.get(timeout=POLL_SECONDS)
            except Empty:
                pool.check()
                continue
            number, point = pending.pop(future)
            try:
                yield number, future.result()
            except memory.ShareExceeded:
                large.append((number, point))
    # These need more than a worker's share of the memory, and now have all of it.
    yield from ((number, job.run(point)) for number, point in large)


@contextmanager
def _processes(job: Job, workers: int) -> Iterator[_Pool]:
    share, pickled = memory.free_memory() // workers, pickle.dumps(job)
    with processes(workers) as executor:
        yield _Pool(lambda point: executor.submit(_run, pickled, share, point), 4 * workers)


_unpickled = lru_cache(1)(pickle.loads)  # a worker keeps its job, and with it the latest model


def _run(pickled: bytes, share: float, point: Point) -> Row:
    return _unpickled(pickled).run(point, share)


@contextmanager
def _cluster(job: Job, address: str) -> Iterator[_Pool]:
    """Submits to the client, since its `get_executor` fails when a result's worker is lost."""
    client = connect(address)
    from distributed import KilledWorker

    require_workers = partial(workers_of, client, address, "; finished rows are kept")
    with client:
        try:
            submit = partial(client.submit, _remote_task(job), pure=False)
            yield _Pool(submit, most_pending=2000, check=require_workers)
        except ImportError as fault:
            raise wrong_worker(fault) from None
        except KilledWorker:
            raise error("one point keeps killing its worker, perhaps for lack of memory") from None
        except (CancelledError, ConnectionError):
            raise error(f"lost the scheduler at {address}", hint="finished rows are kept") from None


def _remote_task(job: Job) -> Callable[[Point], Row]:
    """Every task checks the worker's mdpc, since a worker may join at any time."""
    pickled, check = pickle.dumps(job), worker_check()

    def solve_or_learn(point: Point) -> Row:
        import os

        check()
        os.environ.setdefault("MDPC_THREADS", "1")  # Dask already runs a task for each core
        return pickle.loads(pickled).run(point)

    return solve_or_learn
