import gc
import subprocess
import sys
import tracemalloc

import pytest

import mdpc
from mdpc.experiments import job
from mdpc.model import memory

WALK = """
    const N = 30_000
    discount 0.5
    var x: 0..N = 0
    action go { x' ~ {min(x + 1, N): 0.5, max(x - 1, 0): 0.5}; reward x }
    policy only = go"""
STATES = ", ".join(map(str, range(300)))
ROWS = "".join(f"{i}, go -> {(i + 1) % 300} reward 1\n" for i in range(300))
TEXTS = {
    "rules": WALK.replace("30_000", "300"),
    "steps": "horizon 2\nvar x: 0..299\naction go { reward x * step }\npolicy only = go",
    "table": f"discount 0.5\nstates {STATES}\nactions go\npolicy only = go\n{ROWS}",
}


@pytest.mark.parametrize("kind", TEXTS)
def test_a_model_s_arrays_are_freed_without_the_cycle_collector(kind, monkeypatch):
    monkeypatch.setattr("mdpc.jit.kernels.WORTH_COMPILING", 10**18)  # Numba has cycles of its own

    def use():
        model = mdpc.loads(TEXTS[kind])
        mdpc.check(model)
        mdpc.evaluate(model, "only").to_json(summary=True)
        mdpc.solve(model).rows()
        model.outcomes(model.states[0], 0)
        model.env().reset()

    use()  # imports and kernels stay
    gc.disable()
    tracemalloc.start()
    try:
        use()
        arrays = tracemalloc.take_snapshot().filter_traces([tracemalloc.DomainFilter(False, 0)])
    finally:
        tracemalloc.stop()
        gc.enable()
    assert [str(trace) for trace in arrays.traces if trace.size >= 300] == []


@pytest.mark.skipif(sys.platform != "linux", reason="needs a limit on addresses")
def test_many_small_models_and_environments_take_few_addresses():
    program = """
import resource, psutil, mdpc
def use():
    model = mdpc.load("specs/forest.mdp")
    return mdpc.solve(model), model.outcomes(model.states[0], 0), model.env()
for _ in range(3): use()
resource.setrlimit(resource.RLIMIT_AS, (psutil.Process().memory_info().vms + 150_000_000,) * 2)
kept = [use() for _ in range(20)]
"""
    subprocess.run([sys.executable, "-c", program], check=True)


@pytest.mark.parametrize(
    ("line", "files"),
    [
        (
            "0::/pod/box",
            {
                "pod/box/memory.max": "max\n",
                "pod/memory.max": "9000\n",
                "pod/memory.stat": "anon 3000\nfile 5000\nshmem 500\n",
            },
        ),
        (
            "4:memory:/box",
            {
                "memory/memory.limit_in_bytes": "9000\n",
                "memory/memory.stat": "rss 1\ntotal_cache 5000\ntotal_rss 3500\n",
            },
        ),
    ],
)
def test_free_memory_is_a_container_s_limit_less_what_its_processes_hold(
    line, files, tmp_path, monkeypatch
):
    for name, text in {"own": line, **files}.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    monkeypatch.setattr(memory, "_OWN_GROUPS", tmp_path / "own")
    monkeypatch.setattr(memory, "_GROUPS", tmp_path)
    assert memory.free_memory() == 5500


def test_a_point_beyond_a_worker_s_share_of_memory_is_solved_alone(monkeypatch):
    monkeypatch.setattr(memory, "free_memory", lambda: 8_000_000)  # 30,000 states need 6.5 MB
    alone, solve = [], job.solve_finite
    monkeypatch.setattr(
        job,
        "solve_finite",
        lambda model, settings: alone.append(len(model.states)) or solve(model, settings),
    )
    sweep = mdpc.sweep(mdpc.loads(WALK), {"N": [30_000, 10, 20]}, jobs=2)
    assert [row["states"] for row in sweep.rows] == [30_001, 11, 21]
    assert alone == [30_001]
