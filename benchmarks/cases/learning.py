"""Learners and the environment."""

from benchmarks.cases.problems import GRID, TAXI, Problem
from benchmarks.comparisons import Case, Group
from benchmarks.jobs import Job, call

STEPS = 10_000_000
ONE_STEP = ["sarsa", "expected-sarsa", "double-q", "td", "actor-critic"]
OTHERS = ["monte-carlo", "monte-carlo-control", "reinforce", "dyna-q"]
WITH_TAXI = "import gymnasium; from benchmarks import taxi"


def learning(method: str, steps: int = STEPS, on: Problem = TAXI, more: str = "", **fields) -> Job:
    def learn(steps: int) -> str:
        return f"mdpc.learn(model, {method!r}, steps={steps}, seed=0{more})"

    return on.call(learn(steps), learn(100_000), count="result.steps", **fields)


def beside_q_learning(method: str, speed: float | None = None, steps=STEPS, more="") -> Case:
    ours, tenth = learning(method, steps, more=more), learning(method, steps // 10, more=more)
    return Case(
        method + more, ours, [learning("q-learning", label="q-learning")], speed, tenth=tenth
    )


def stepping(make: str, **fields) -> Job:
    setup = f"{WITH_TAXI}; env = {make}; taxi.play(env, 20_000)"
    return call("taxi.play(env, 100_000)", setup, count="result", **fields)


BETTERMDPTOOLS = call(
    "learn()",
    f"{WITH_TAXI}; learn = taxi.bettermdptools(episodes=500)",
    count="result",
    label="bettermdptools",
    peer=True,
)
BARE_LOOP = call(
    f"taxi.bare_q_learning(*arrays, {STEPS})",
    f"{WITH_TAXI}; arrays = taxi.arrays(); taxi.bare_q_learning(*arrays, 1)",
    count=str(STEPS),
    label="Numba over arrays",
    peer=True,
)
VECTOR_CARTPOLE = call(
    "[env.step(random.integers(2, size=16_384))[1].size for _ in range(1000)]",
    "import gymnasium, numpy; random = numpy.random.default_rng(0);"
    " env = gymnasium.make_vec('CartPole-v1', 16_384, 'vector_entry_point'); env.reset(seed=0)",
    count="sum(result)",
    label="Gymnasium's vector CartPole, at its best size",
    peer=True,
)
CARTPOLE = call(
    "mdpc.simulate(model, episodes=1_000_000)",
    "model = mdpc.load('specs/cartpole.mdp'); mdpc.simulate(model, episodes=50_000)",
    count="result.steps",
)
Q_LEARNING = learning("q-learning")

GROUPS = [
    Group(
        "learn",
        "Learning",
        "Time for each step, on Taxi unless a row names another model. A learner's time in mdpc "
        "includes scoring the result against the optimum. For `env.step`, both environments have "
        "Gymnasium's usual wrappers.",
        [
            Case("q-learning", Q_LEARNING, [BETTERMDPTOOLS], 500),
            Case(
                "q-learning",
                Q_LEARNING,
                [BARE_LOOP],
                1 / 2,
                tenth=learning("q-learning", STEPS // 10),
            ),
            *(beside_q_learning(method, 1 / 2) for method in ONE_STEP),
            *(beside_q_learning(method, steps=STEPS // 5) for method in OTHERS),
            beside_q_learning("sarsa", steps=STEPS // 5, more=", n=8"),
            Case(
                "q-learning on a grid of 10^12 states",
                call(
                    f"mdpc.learn({GRID.at(N=10**6).load}, 'q-learning', steps={STEPS}, seed=0)",
                    count="result.steps",
                ),
                [learning("q-learning", label="on Taxi")],
            ),
            Case("`simulate` on cartpole, at random", CARTPOLE, [VECTOR_CARTPOLE], 2),
            Case(
                "sarsa with 8 tilings on MountainCar",
                call(
                    "mdpc.learn(mdpc.load('specs/mountain_car.mdp'), 'sarsa', score=False)",
                    count="result.steps",
                ),
                [learning("sarsa", label="with a table, on Taxi")],
            ),
            Case(
                "`env.step`",
                stepping(
                    "gymnasium.make('mdpc.gym:Spec-v0', spec='specs/taxi.mdp',"
                    " max_episode_steps=200)"
                ),
                [stepping("gymnasium.make(taxi.NAME)", label="Gymnasium's Taxi", peer=True)],
                2,
            ),
        ],
    )
]
