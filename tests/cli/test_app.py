"""What all commands share: options, outputs, messages and exit statuses."""

import json
import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from pytest import approx

from mdpc.cli.app import COMMANDS

ROBOT = "specs/recycling_robot.mdp"
MDPC = [sys.executable, "-m", "mdpc"]
LINE = "discount 0\nvar x: 0..49999\naction a { reward x }\n"


@pytest.mark.parametrize("name", COMMANDS)
def test_help(cli, name):
    assert name in cli("--help").out
    status, out, _ = cli(name, "--help")
    assert (status, out.split()[:3]) == (0, ["Usage:", "mdpc", name])
    assert len(out.splitlines()) < (80 if name == "learn" else 55)


def test_help_describes_shared_options_once_and_lists_them_elsewhere(cli):
    learn, sweep = (cli(name, "--help").out for name in ("learn", "sweep"))
    assert "The step size." in learn and "The step size." not in sweep
    assert "(see mdpc learn --help):\n  --alpha " in sweep
    assert "Draw it:\n  render" in cli("--help").out


@pytest.mark.parametrize("option", ["--animate=none/a.gif", "--estimates=none/a.png"])
def test_a_picture_without_a_folder_is_refused_before_learning(cli, option):
    status, out, err = cli("learn", ROBOT, "--steps", "10", option)
    assert (status, out) == (1, "") and "there is no folder none" in err


def test_version(cli):
    assert cli("--version").out.startswith("mdpc 0.")


@pytest.mark.parametrize(
    "arguments",
    [
        [],
        ["slove", ROBOT],
        ["solve"],
        ["solve", ROBOT, "--format", "xml"],
        ["solve", ROBOT, "--set", "alpha"],
        ["solve", ROBOT, "--tolerance", "0"],
        ["solve", ROBOT, "--average", "--discount", "0.5"],
        ["evaluate", ROBOT],
        ["compile", ROBOT],
    ],
)
def test_a_wrong_call_has_status_2(cli, arguments):
    status, out, err = cli(*arguments)
    assert (status, out) == (2, "")
    assert "Usage" in err


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["solve", "missing.mdp"], "cannot read missing.mdp"),
        (["solve", ROBOT, "--set", "alfa=1"], "alfa"),
        (["solve", ROBOT, "--where", "state == hihg"], "--where:1:10: error"),
        (["solve", ROBOT, "-o", "no/such/folder.csv"], "cannot write no/such/folder.csv"),
        (["solve", ROBOT, "-o", "specs"], "it is a folder"),
        (["solve", "specs/taxi.mdp", "--max-states", "10"], "10"),
        (["evaluate", ROBOT, "--policy", "missing.csv"], "cannot read missing.csv"),
        (["examples", "taxy"], "did you mean taxi?"),
    ],
)
def test_bad_input_has_status_1(cli, arguments, message):
    status, out, err = cli(*arguments)
    assert (status, out) == (1, "")
    assert message in err


def test_running_out_of_memory(cli, monkeypatch):
    def exhaust(*_, **__):
        raise MemoryError

    monkeypatch.setattr("mdpc.solvers.solve", exhaust)
    status, _, err = cli("solve", ROBOT)
    assert (status, err.splitlines()[0]) == (1, "mdpc: error: out of memory")


def test_json_has_the_promised_names(cli):
    answer = cli("solve", ROBOT, "--format", "json").json
    assert {name: answer[name] for name in ("model", "criterion", "method", "states", "rows")} == {
        "model": "recycling_robot",
        "criterion": "discounted",
        "method": "auto",
        "states": 2,
        "rows": [
            {"state": {"state": "high"}, "value": approx(3 / 0.118), "action": "search"},
            {"state": {"state": "low"}, "value": approx(2.7 / 0.118), "action": "recharge"},
        ],
    }


def test_options_change_the_model(cli):
    Path("data.json").write_bytes(b'\xef\xbb\xbf{\r\n\t"beta": 0.75\r\n}')
    options = ["--discount", "0", "--start", "state == low", "--format", "json"]
    assert cli("solve", ROBOT, "--data", "data.json", *options).json["start_value"] == approx(1.5)
    assert cli("solve", ROBOT, "--set", "beta=5/6", *options).json["start_value"] == approx(2)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('{"beta": 0,5}', "data.json:1:12: error: this is not valid JSON"),
        ('{"beta": 0.5, "beta": 0.6}', "'beta' twice"),
        ("[0.5]", "must be a JSON object"),
        ('{"betta": 0.5}', "betta"),
    ],
)
def test_bad_data(cli, text, message):
    Path("data.json").write_text(text)
    status, _, err = cli("solve", ROBOT, "--data", "data.json")
    assert (status, message in err) == (1, True)


def test_a_failure_leaves_the_output_as_it_was(cli):
    Path("out.csv").write_text("precious")
    assert cli("solve", ROBOT, "--tolerance", "1e-30", "-o", "out.csv").status == 1
    assert Path("out.csv").read_text() == "precious"
    assert sorted(path.name for path in Path().iterdir()) == ["out.csv", "specs"]


def test_check_goes_on_after_a_bad_file(cli):
    Path("bad.mdp").write_text("discount 2\naction a {}")
    status, out, err = cli("check", "bad.mdp", ROBOT)
    assert status == 1
    assert out == f"bad.mdp: 1 error\n{ROBOT}: 2 states, 3 actions, 7 transitions\n"
    assert err.startswith("bad.mdp:1:10: error:")
    answer = json.loads(cli("check", "bad.mdp", "--format", "json").out)
    assert (answer["states"], answer["diagnostics"][0]["line"]) == (None, 1)


def test_emit_ir(cli):
    spec = cli("compile", "specs/forest.mdp", "--emit", "ir").json
    assert [action["name"] for action in spec["actions"]] == ["wait", "cut"]


def test_an_example_through_a_pipe_needs_no_slow_import(cli):
    assert "recycling_robot" in cli("examples").out
    done = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "mdpc", "solve", "-"],
        input=cli("examples", "recycling_robot").out,
        capture_output=True,
        text=True,
    )
    assert "25.4237" in done.stdout
    imported = {line.split("|")[-1].strip() for line in done.stderr.splitlines()}
    assert "numpy" in imported
    assert not imported & {"numba", "scipy", "matplotlib", "rich", "gymnasium"}


@pytest.mark.parametrize("ending", ["closed pipe", "Ctrl-C"])
def test_ending_early_is_quiet(tmp_path, ending):
    (tmp_path / "line.mdp").write_text(LINE)
    command = [*MDPC, "solve", tmp_path / "line.mdp", "--format", "json"]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}

    def hear_ctrl_c():  # a shell's background job ignores it, and passes that on
        signal.signal(signal.SIGINT, signal.SIG_DFL)

    with subprocess.Popen(command, preexec_fn=hear_ctrl_c, **pipes) as process:
        process.stdout.read(1)  # the rest is far more than a pipe holds
        if ending == "Ctrl-C":
            process.send_signal(signal.SIGINT)
            process.stdout.read()
        process.stdout.close()
        assert process.stderr.read() == b""
        assert process.wait() == (130 if ending == "Ctrl-C" else 1)


def test_ctrl_c_is_quiet_while_another_thread_factors():
    script = """if True:
        import signal, sys, threading
        from scipy.sparse import linalg
        from mdpc.cli import main
        from mdpc.solvers.linear import iterative

        iterative.bicgstab = lambda _, b, *rest: (0 * b, 1)  # it would spare the factoring

        def splu(*given, real=linalg.splu, **options):
            factors = real(*given, **options)
            signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)
            while True:
                real(*given, **options)

        signal.signal(signal.SIGINT, signal.default_int_handler)
        linalg.splu, sys.argv[1:] = splu, ["solve", "-"]
        main()
    """
    walk = """
        discount 1
        var x: 0..120 = 0
        var y: 0..120 = 0
        terminal when x + y == 240
        action go {
            cost 1
            way ~ uniform(0..3)
            x' = min(120, max(0, x + [1, -1, 0, 0][way]))
            y' = min(120, max(0, y + [0, 0, 1, -1][way]))
        }"""
    command = [sys.executable, "-c", script]
    done = subprocess.run(command, input=walk, capture_output=True, text=True, timeout=100)
    assert (done.returncode, done.stderr) == (130, "")


def test_a_terminal_gets_a_short_table(tmp_path):
    (tmp_path / "line.mdp").write_text(LINE)
    ours, theirs = os.openpty()
    with subprocess.Popen([*MDPC, "solve", tmp_path / "line.mdp"], stdout=theirs) as process:
        assert process.wait() == 0
    seen = b""
    while b"x 0..49999: a" not in seen:
        seen += os.read(ours, 10_000)
    assert b"49,950 more rows" in seen
