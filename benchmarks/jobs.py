"""A job is one fresh process, measured for time and peak memory."""

import json
import os
import shlex
import signal
import subprocess
import sys
import sysconfig
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent


@dataclass(frozen=True)
class Job:
    arguments: tuple[str, ...]
    label: str = "mdpc"
    peer: bool = False  # another tool: its time does not change when mdpc does
    needs: tuple["Job", ...] = ()  # the jobs that write its input files
    cold: bool = False  # runs with an empty cache
    count: int = 1  # of a command; a call works out its own

    @property
    def key(self) -> str:
        return ("cold " if self.cold else "") + shlex.join(self.arguments)


@dataclass(frozen=True)
class Measure:
    seconds: float
    peak_bytes: int
    count: int = 1  # the steps, points or transitions that the time is shared among
    answer: float | None = None
    cut_off: bool = False  # then time and memory are lower bounds
    failure: str = ""

    @property
    def seconds_each(self) -> float:
        return self.seconds / self.count

    @property
    def bytes_each(self) -> float:
        return self.peak_bytes / self.count


def command(line: str, **fields) -> Job:
    """A command, timed from the start of its process to the end."""
    return Job(tuple(shlex.split(line)), **fields)


def call(expression: str, setup="", answer="None", count="1", whole=False, **fields) -> Job:
    """A Python expression, timed after `setup`, or with the `whole` process.

    `answer` and `count` are expressions too, which may read its `result`.
    """
    parts = (setup, expression, answer, count, "whole" if whole else "alone")
    return Job(("python", "-m", "benchmarks.stopwatch", *parts), **fields)


def run(job: Job, folder: Path, limit: float) -> Measure:
    """Runs the job once. An alarm ends it after `limit` seconds, even inside another's C code."""
    with (
        tempfile.TemporaryDirectory() as empty,
        tempfile.TemporaryFile("w+") as output,
        tempfile.TemporaryFile("w+") as errors,
    ):
        environment = {**os.environ, "PYTHONPATH": str(ROOT)}
        # pip compiles the peers' bytecode on installing, but not that of an editable mdpc.
        environment.pop("PYTHONDONTWRITEBYTECODE", None)
        if job.cold:
            environment["MDPC_CACHE"] = empty
        began = time.perf_counter()
        process = subprocess.Popen(
            [_program(job.arguments[0]), *job.arguments[1:]],
            cwd=folder,
            env=environment,
            stdout=output,
            stderr=errors,
            preexec_fn=lambda: signal.setitimer(signal.ITIMER_REAL, limit),
        )
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - began
        process.returncode = os.waitstatus_to_exitcode(status)
        peak = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
        output.seek(0)
        errors.seek(0)
        if process.returncode == -signal.SIGALRM:
            return Measure(limit, peak, cut_off=True)
        if process.returncode:
            return Measure(seconds, peak, failure=f"exit {process.returncode}: {errors.read()}")
        printed = output.read()
    said = json.loads(printed) if printed.startswith("{") else {}
    answer = said.get("answer", said.get("start_value"))
    return Measure(said.get("seconds", seconds), peak, said.get("count", job.count), answer)


def _program(name: str) -> str:
    return sys.executable if name == "python" else str(Path(sysconfig.get_path("scripts"), name))
