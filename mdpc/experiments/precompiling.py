"""Fills the cache of kernels, by running small jobs that take the routes of large ones."""

import os
from collections.abc import Callable
from importlib.resources import files
from pathlib import Path
from typing import Any

import mdpc
from mdpc import progress
from mdpc.cores import cores, processes
from mdpc.diagnostics import error
from mdpc.files import cache_folder, read_cached, write_cached
from mdpc.jit.kernels import compile_eagerly
from mdpc.learning.tabular import RULES
from mdpc.model import Model

_WALK = """
    discount 0.99
    var x: 0..349 = 0
    var y: 0..349 = 0
    terminal when x + y == END
    action go(push: 0..1) {
        cost x + y + push
        dx ~ {-1: 0.5 - DRIFT * push, 1: 0.5 + DRIFT * push}
        dy ~ {-1: 0.5 - DRIFT * push, 1: 0.5 + DRIFT * push}
        x' = clamp(x + dx, 0, 349)
        y' = clamp(y + dy, 0, 349)
    }
    const END = 698
    const DRIFT = 0.3"""


def fill_cache() -> list[Path]:
    """The files of all kernels that are then in the cache."""
    write_cached("writable", b"")
    if read_cached("writable") is None:
        hint = "name another folder in MDPC_CACHE"
        raise error(f"cannot write to the cache {cache_folder()}", hint=hint)
    jobs = _solve_large, _solve_textbook, _read_and_write, _learn
    with processes(min(cores(), len(jobs))) as pool:
        for done, _ in enumerate(pool.map(_run, jobs)):
            progress.report("Compiling", done + 1, len(jobs))
    return sorted((cache_folder() / "kernels").glob("*.o"))


def _run(job: Callable[[], None]) -> None:
    compile_eagerly()
    os.environ["MDPC_THREADS"] = "2" if job is _solve_large else "1"
    job()


def _example(name: str, **options: Any) -> Model:
    text = (files("mdpc") / "specs" / f"{name}.mdp").read_text(encoding="utf-8")
    return mdpc.loads(text, **options)


def _solve_large() -> None:
    mdpc.solve(mdpc.loads(_WALK, {"END": -1}))
    mdpc.solve(mdpc.loads(_WALK, discount=1), summary=True)
    mdpc.solve(mdpc.loads(_WALK, {"DRIFT": 0.01}, discount=0.998))
    mdpc.solve(mdpc.loads(_WALK, horizon=400), summary=True)


def _solve_textbook() -> None:
    for name in ("gambler", "frozen_lake", "access_control", "battery", "inventory"):
        mdpc.evaluate(model := _example(name), "random").report(q=True).text("csv")
        mdpc.solve(model, "value-iteration")
        mdpc.solve(model, "policy-iteration")
    mdpc.solve(_example("car_rental", operator="factored"))
    mdpc.solve(_example("growth"))


def _read_and_write() -> None:
    names = [f"s{i}" for i in range(20_000)]
    rows = [f"{name}, go -> {to} prob 0.5 reward 1.5" for name in names for to in names[:2]]
    lines = "discount 0.5", f"states {', '.join(names)}", "actions go", *rows, ""
    mdpc.solve(mdpc.loads("\n".join(lines))).to_json()


def _learn() -> None:
    mdpc.simulate(model := _example("cliff_walking"), "optimal", 10)
    for method in RULES:
        mdpc.learn(model, method, steps=1000, seed=0)
