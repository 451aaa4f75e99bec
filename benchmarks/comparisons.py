"""What is compared with what, and whether the target is met."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from benchmarks.jobs import Job, Measure

MOST_RUNS = 5
MOST_GROWTH = 15  # at 10 times the size
AGREEMENT = 1e-5  # relative; Storm's own precision is a relative 1e-6


@dataclass(frozen=True)
class Case:
    """Targets are ratios of the best rival's figure to ours, so more is always better."""

    name: str
    ours: Job
    rivals: Sequence[Job] = ()  # peers, or a baseline; the likeliest winner first
    speed: float | None = None
    memory: float | None = None
    patience: float = math.inf  # a rival is cut off once it has taken so many times our time
    slower_methods: Sequence[Job] = ()  # more rivals, for --every-method
    small: Job | None = None  # ours on a textbook model
    tenth: Job | None = None  # ours at a tenth of the size
    why_steep: str = ""  # why the algorithm needs more than MOST_GROWTH
    same_answer: bool = True
    runs: int = MOST_RUNS  # of our side

    def jobs(self) -> Iterator[Job]:
        return filter(None, (self.ours, *self.rivals, self.small, self.tenth))


@dataclass(frozen=True)
class Group:
    name: str
    title: str
    introduction: str
    cases: Sequence[Case]
    shown: int | None = None  # the page lists only so many, the worst first
    mean_speed: float | None = None  # a target for the geometric mean of the ratios
    also_in_mean: Sequence[Case] = ()


@dataclass(frozen=True)
class Outcome:
    case: Case
    measures: Mapping[str, Measure]

    def of(self, job: Job) -> Measure:
        return self.measures[job.key]

    @property
    def ours(self) -> Measure:
        return self.of(self.case.ours)

    @property
    def rivals(self) -> list[Job]:
        jobs = [*self.case.rivals, *self.case.slower_methods]
        return [job for job in jobs if job.key in self.measures]

    @property
    def best(self) -> Measure | None:
        measures = [self.of(job) for job in self.rivals]
        finished = [measure for measure in measures if not measure.cut_off]
        return min(finished or measures, key=lambda measure: measure.seconds_each, default=None)

    @property
    def speed(self) -> float | None:
        return self.best and self.best.seconds_each / self.ours.seconds_each

    @property
    def growth(self) -> float | None:
        tenth = self.case.tenth
        return tenth and self.ours.seconds / self.of(tenth).seconds

    @property
    def has_target(self) -> bool:
        return bool(self.case.tenth or (self.best and self.case.speed))

    def faults(self) -> list[str]:
        """What makes the figures meaningless."""
        measured = [self.of(job) for job in self.case.jobs() if job.key in self.measures]
        if any(measure.failure for measure in measured):
            return ["failed"]
        if self.ours.cut_off:
            return ["not finished"]
        answers = [self.of(job).answer for job in self.rivals] if self.case.same_answer else []
        return [] if all(_agree(self.ours.answer, it) for it in answers) else ["answers differ"]

    def misses(self) -> list[str]:
        case, best = self.case, self.best
        missed = {
            "time": best and case.speed and self.speed < case.speed,
            "memory": best and case.memory and best.bytes_each < case.memory * self.ours.bytes_each,
            "growth": case.tenth and not case.why_steep and self.growth > MOST_GROWTH,
        }
        return self.faults() or [what for what, is_missed in missed.items() if is_missed]


def outcomes(group: Group, measures: Mapping[str, Measure]) -> list[Outcome]:
    """The group's cases whose own side has been measured."""
    return [
        Outcome(case, measures)
        for case in group.cases
        if all(job.key in measures for job in (case.ours, case.small, case.tenth) if job)
    ]


def _agree(ours: float | None, theirs: float | None) -> bool:
    return ours is None or theirs is None or math.isclose(ours, theirs, rel_tol=AGREEMENT)
