"""A solve on a cluster, which the tests start on the loopback interface, agrees with one here."""

import gc
import subprocess
import sys
import time

import numpy as np
import pytest

import mdpc
from mdpc import progress

distributed = pytest.importorskip("distributed")

SHOP = """
    var x: 0..14 = 0
    var y: 0..5 = 0
    action order(n: 0..3) when x + n <= 14 {
        sold ~ binomial(x + n, 0.3)
        x' = x + n - sold
        y' ~ uniform(0..min(y + 1, 5))
        reward (3 + y) * sold as sales
        reward -n * PRICE - 0.1 * x
    }
    policy low = if x < 5 then {order(2): 0.5, order(3): 0.5} else order(0)
"""
ENDING = "terminal when x == 9 reward 4\nafter { if y == 5 { terminate } }\n"


def shop(criterion, price="2", **options):
    return mdpc.loads(criterion + SHOP.replace("PRICE", price), **options)


@pytest.fixture(scope="module")
def cluster():
    status_page = {"dashboard_address": "127.0.0.1:0"}  # served even without a dashboard
    options = {"host": "127.0.0.1", "dashboard_address": None, "scheduler_kwargs": status_page}
    with distributed.LocalCluster(n_workers=0, **options) as cluster:
        command = [sys.executable, "-m", "distributed.cli.dask_worker", cluster.scheduler_address]
        command += ["--host", "127.0.0.1", "--dashboard-address", "127.0.0.1:0", "--no-dashboard"]
        command += ["--nthreads", "1", "--no-nanny"]
        cluster.processes = [subprocess.Popen(command) for _ in range(3)]
        try:
            cluster.wait_for_workers(3, timeout=600)
            yield cluster
        finally:
            for process in cluster.processes:
                process.kill()
                process.wait()


@pytest.fixture
def client(cluster, monkeypatch):
    monkeypatch.setattr("mdpc.cluster.streaming._CHUNK", 500)
    monkeypatch.setattr("mdpc.model.explorer._FIRST_ENTRIES", 256)
    with distributed.Client(cluster, set_as_default=False, direct_to_workers=True) as client:
        yield client


def by_state(solution, array):
    return array[..., np.argsort(solution.model.states[:, 0])]


def assert_agree(remote, local):
    slack = remote.error_bound + local.error_bound
    assert slack < 2e-6
    values = (by_state(each, each.values) for each in (remote, local))
    np.testing.assert_allclose(*values, rtol=0, atol=slack)
    assert (by_state(remote, remote.policy) == by_state(local, local.policy)).all()


def actors_left(cluster):
    gc.collect()
    for _ in range(300):
        if not (count := sum(len(each.actors) for each in cluster.scheduler.workers.values())):
            break
        time.sleep(0.05)
    return count


@pytest.mark.parametrize("operator", ["stored", "factored"])
@pytest.mark.parametrize(
    "criterion",
    ["discount 0.9", "discount 0.9\n" + ENDING, "average", "horizon 3\nfinal reward x\n" + ENDING],
)
def test_each_criterion_and_operator(client, criterion, operator):
    remote = mdpc.solve(shop(criterion, operator=operator), scheduler=client)
    assert_agree(remote, local := mdpc.solve(shop(criterion, operator="stored")))
    if operator == "stored":
        assert len(remote.model.factored.operator._placed) > 1
        assert (remote.model.states == local.model.states).all()
        states = np.flatnonzero(np.atleast_2d(local.present)[0])
        assert remote.q_in(states)[2] == pytest.approx(local.q_in(states)[2], abs=1e-5)
        assert remote.totals["sales"] == pytest.approx(local.totals["sales"], abs=1e-5)


@pytest.mark.parametrize("policy", ["low", "random"])
def test_a_policy_is_evaluated_and_compared(client, policy):
    remote, local = (
        mdpc.evaluate(shop("discount 0.8"), policy, scheduler=s) for s in (client, None)
    )
    assert_agree(remote, local)
    assert remote.gap == pytest.approx(local.gap, abs=1e-5)


def test_a_model_that_reads_step_must_be_factored(client):
    remote = mdpc.solve(shop("horizon 4", "step"), scheduler=client)
    assert_agree(remote, mdpc.solve(shop("horizon 4", "step")))
    with pytest.raises(mdpc.SpecError, match="only if it is factored"):
        mdpc.solve(shop("horizon 4", "step", operator="stored"), scheduler=client)


def test_a_fault_has_the_same_path(client):
    messages = []
    for scheduler in (client, None):
        with pytest.raises(mdpc.SpecError, match="path:") as fault:
            mdpc.solve(shop("discount 0.9", "1 / (x + y - 17)"), scheduler=scheduler)
        messages.append(str(fault.value))
    assert messages[0] == messages[1]


def test_the_command_takes_an_address(cli, cluster):
    command = "solve", "specs/inventory.mdp", "--format", "json"
    remote, local = cli(*command, "--scheduler", cluster.scheduler_address).json, cli(*command).json
    assert remote["start_value"] == pytest.approx(local["start_value"], abs=2e-6)
    assert actors_left(cluster) == 0


def test_ctrl_c_frees_the_workers(client, cluster, monkeypatch):
    def interrupt(task, done, _):
        if "Improving" in task and done:
            assert any(worker.actors for worker in cluster.scheduler.workers.values())
            raise KeyboardInterrupt

    with progress.listening(interrupt), pytest.raises(KeyboardInterrupt) as kept:
        mdpc.solve(shop("discount 0.9"), scheduler=client)
    assert actors_left(cluster) == 0
    assert kept.traceback


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["specs/recycling_robot.mdp"], "a table is its own matrix"),
        (["specs/inventory.mdp", "--method", "policy-iteration"], "needs the whole matrix"),
        (["specs/inventory.mdp", "--temperature", "1"], "takes a series"),
        (["specs/gambler.mdp"], "a cluster cannot do this, because some policy may never"),
    ],
)
def test_what_a_cluster_cannot_do_is_refused(cli, cluster, options, message):
    status, _, err = cli("solve", *options, "--scheduler", cluster.scheduler_address)
    assert (status, message in err) == (1, True)


def test_a_lost_worker_changes_no_bit(client, cluster):
    """It comes last, as it leaves the cluster smaller."""
    whole = mdpc.solve(shop("discount 0.9"), scheduler=client).values

    def kill(task, done, _):
        if "Improving" in task and done == 2:
            cluster.processes[0].kill()

    with progress.listening(kill):
        solution = mdpc.solve(shop("discount 0.9"), scheduler=client)
    assert "shares built again after a worker was lost: 1" in solution.route
    assert solution.values.tobytes() == whole.tobytes()
