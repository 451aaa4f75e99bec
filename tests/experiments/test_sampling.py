import pickle
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pytest
from scipy import stats

import mdpc
from mdpc.experiments import batches, job
from mdpc.experiments.sampling import draw

COHORT = Path(__file__).parents[1] / "cases" / "data" / "cohort.mdp"
# Taking the chance is worth x, and the other action 0.25.
CHOICE = """
horizon 1
const x = 0.5 ~ uniform(real(0, 1))
const bonus = 0 ~ normal(bonus, 0.01)
var done: bool = false
action risky { done' = true; reward x + bonus; count x as wins }
action safe { reward 0.25 + bonus }
"""
RULES = """
discount 0.9
const p = 0.5
const steps = {0: 1 - p, 1: p}
var x: 0..3
start { x' ~ {0: 0.25, 1: 0.75} }
terminal when x == 3 reward 10 * p as prize
action go { d ~ steps; x' = x + d; reward -1 as fees }
action wait when p < 0.8 { reward 0.2 * x; count 1 as waits }
policy eager = go
"""
TABLE = """
horizon 4
const p = 0.5
states a, b, end
actions go, wait
terminal end reward p
a, go -> b prob p reward 1 count p as tries
a, go -> a prob 1 - p
a, wait -> a reward 0.4
b, go -> end reward 2 * p
policy eager = go
"""


@pytest.fixture
def compilations(monkeypatch):
    calls, analyse = [], job.analyse
    for module in (job, batches):
        monkeypatch.setattr(module, "analyse", lambda *given: calls.append(1) or analyse(*given))
    return calls


@pytest.mark.parametrize("options", [{}, {"policy": "eager", "measures": ["p * (action == go)"]}])
@pytest.mark.parametrize(
    "text", [RULES, TABLE, RULES.replace("discount 0.9", "horizon 3").replace("0.2 * x", "step")]
)
def test_a_batch_gives_the_rows_of_single_points(text, options, compilations, monkeypatch):
    model, vary = mdpc.loads(text), {"p": np.linspace(0.1, 1, 8)}
    together = mdpc.sweep(model, vary, jobs=1, **options).rows
    assert len(compilations) == 2
    monkeypatch.setattr(batches, "_FEWEST", 100)
    for row, alone in zip(together, mdpc.sweep(model, vary, jobs=1, **options).rows, strict=True):
        assert row.pop("error_bound") <= 1e-6 and alone.pop("error_bound") <= 1e-6
        assert row == pytest.approx(alone)


def test_a_batch_gives_measures_in_the_long_run(compilations):
    text = "average\nconst p = 0.5\nvar on: bool\naction a { on' ~ bernoulli(p); reward on }"
    chances = np.linspace(0.1, 0.9, 8)
    found = mdpc.sweep(mdpc.loads(text), {"p": chances}, measures=["on", "on and on'"], jobs=1)
    assert found.column("measures.on") == pytest.approx(chances)
    assert found.column("measures.on and on'") == pytest.approx(chances**2)
    assert len(compilations) == 2


@pytest.mark.parametrize(
    ("vary", "values", "explorations"),
    [
        ({"discount": [0.5, 0.75]}, [1, 3], 1),
        ({"most": [1, 2]}, [1, 2], 1),
        ({"pay": [0.5, 1]}, [1.5, 3], 2),
    ],
)
def test_points_that_differ_only_in_what_is_asked_share_matrices(vary, values, explorations):
    text = """discount 0.75\nconst most = 9\nconst pay = 1\nvar on: bool = false
        action work { reward pay * on; count on as days; on' = true }
        action rest { on' = true }
        subject to days <= most"""
    explore = mdpc.Model._explore
    with patch.object(mdpc.Model, "_explore", autospec=True, side_effect=explore) as calls:
        found = mdpc.sweep(mdpc.loads(text), vary, jobs=1)
    assert found.column("start_value") == pytest.approx(values)
    assert calls.call_count == explorations


def test_a_constant_in_a_domain_and_a_tiny_value_are_solved_alone():
    model = mdpc.loads(
        "horizon 1\nconst n = 1\nconst r = 1.0\nvar x: 0..n\naction a { reward r * x }"
    )
    assert mdpc.sweep(model, {"n": range(1, 9)}, jobs=1).column("start_value") == pytest.approx(
        np.arange(1, 9) / 2
    )
    for row in mdpc.sweep(model, {"r": [1e-30, *range(1, 8)]}, jobs=1).rows:
        assert row["error_bound"] < 1e-6 * row["start_value"]


def test_draws_follow_their_distributions():
    lines = "a = 1 ~ gamma(2, 3)", "b = 1 ~ poisson(4)", "c = true ~ bernoulli(0.2)"
    lines += "d = lo ~ {lo: 0.1, hi: 0.9}", "e = [0.5, 0, 0.5] ~ dirichlet([2, 0, 6])"
    text = "\n".join(
        ["horizon 1\nenum E = lo, hi\naction go {}", *(f"const {line}" for line in lines)]
    )
    found = draw(mdpc.loads(mdpc.format(text)), 2000, 0)
    assert stats.kstest(found["a"], stats.gamma(2, scale=3).cdf).pvalue > 0.01
    assert stats.kstest(np.array(found["e"])[:, 0], stats.beta(2, 6).cdf).pvalue > 0.01
    means = np.mean(found["b"]), np.mean(found["c"]), found["d"].count("hi") / 2000
    assert means == pytest.approx((4, 0.2, 0.9), rel=0.1)
    assert set(draw(mdpc.loads(text, {"a": 2}), 2, 0)) == set("bcde")


@pytest.mark.parametrize("options", [{}, {"policy": ["risky", "safe"]}])
def test_the_value_of_perfect_information(options):
    """E max(x, 1/4) - E x = 1/32."""
    found = mdpc.sweep(mdpc.loads(CHOICE), sample=4000, jobs=1, **options)
    x, bonus = np.array(found.constants["x"]), np.array(found.constants["bonus"])
    assert found.optimal == pytest.approx(np.maximum(x, 0.25) + bonus)
    assert found.evpi == pytest.approx(1 / 32, abs=0.003)
    assert found.shares == pytest.approx([0.75, 0.25], abs=0.02)
    assert found.best_policy == found.policies[0]
    base, (widest, _) = pickle.loads(pickle.dumps(found)).tornado
    expected = (-0.25, 0.225, -0.725) if options else (0.5, 0.25, 0.975)
    assert (base, widest.value_at_low, widest.value_at_high) == pytest.approx(expected, abs=0.01)


def test_the_cohort_against_numpy(compilations):
    found = mdpc.sweep(COHORT, sample=50, seed=3)
    drawn = {name: np.array(values) for name, values in found.constants.items()}
    moves = np.stack([drawn[f"from_{stage}"][:, :3] for stage in ("early", "late", "aids")], 1)
    care = np.stack([drawn[f"care_{stage}"] for stage in ("early", "late", "aids")], 1)
    alive, cost, years = np.tile([1.0, 0, 0], (50, 1)), 0, 0
    for year in range(1, 21):
        alive = np.einsum("ns,nst->nt", alive, moves)
        cost, years = cost + (alive * (care + 2278)).sum(1) / 1.06**year, years + alive.sum(1)
    assert found.column("start_value") == pytest.approx(cost)
    assert found.column("totals.life_years") == pytest.approx(years)
    assert len(compilations) == 2
    assert found.rows == mdpc.sweep(COHORT, sample=50, seed=3).rows


def test_the_commands(cli, texts):
    Path("c.mdp").write_text(CHOICE)
    command = ["sweep", "c.mdp", "--jobs", 1]
    answer = cli(
        *command, "--sample", 20, "--seed", 1, "--policy", "risky,safe", "--format", "json"
    ).json
    assert (len(answer["rows"]), answer["policies"][1]["totals.wins"]) == (40, 0)
    rows = cli(*command, "--policy", "risky,safe", "--measure", "done'", "--format", "json").json[
        "rows"
    ]
    assert [(r["start_value"], r["totals.wins"], r["measures.done'"]) for r in rows] == [
        (0.5, 0.5, 1),
        (0.25, 0, 0),
    ]
    varied = [
        *command,
        "--policy",
        "risky,safe",
        "--vary",
        "x=0,1",
        "-o",
        "rows.csv",
        "--plot",
        "p.svg",
    ]
    assert cli(*varied).status == 0 and "resumed: 4 rows" in cli(*varied).err
    assert "bonus" in "".join(texts(mdpc.sweep("c.mdp", sample=20, jobs=1).plot()))


def test_a_sample_with_a_fault_ends_the_analysis(compilations):
    model = mdpc.loads(TABLE.replace("p = 0.5", "p = 0.5 ~ normal(0.5, 0.15)"))
    with pytest.raises(mdpc.SpecError, match=r"at p=.*must be from 0 to 1"):
        mdpc.sweep(model, sample=3000, jobs=1)
    assert len(compilations) < 50


@pytest.mark.parametrize(
    ("lines", "words"),
    [
        ("const a = 1 ~ 2", "distribution"),
        ("const a = [1] ~ normal(0, 1)", "but this draws"),
        ("const a = 1 ~ normal(x, 1)", "cannot read"),
        (
            "const a = 1 ~ normal(0, 1)\nconst b = a\nconst c = 1 ~ normal(b, 1)",
            "`a`, which is uncertain",
        ),
        ("const a = 1 ~ dirichlet([1])", "draws an array"),
        ("const a = [1, 0] ~ dirichlet([1, -1])", "0 or more"),
        ("const a = 1 ~ beta(-1, 1)", "beta"),
        ("const a = 1", "no uncertain constant"),
    ],
)
def test_faults(lines, words):
    with pytest.raises(mdpc.SpecError, match=words):
        mdpc.sweep(mdpc.loads(f"horizon 1\nvar x: 0..1\naction go {{}}\n{lines}"), sample=2, jobs=1)
