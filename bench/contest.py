"""One feature against its peer: how the two are described, and how they are timed."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

# A side runs again until it has taken this long, or has run this often.
SECONDS, MOST_RUNS = 0.6, 15


@dataclass(frozen=True)
class Sides:
    """The same job done twice. Whatever a side does on each call is timed, and nothing else."""

    ours: Callable[[], object]
    peer: Callable[[], object]
    # Runs after both. It raises if they disagree, or else may describe how good each result is.
    judge: Callable[[], str | None]


@dataclass(frozen=True)
class Contest:
    feature: str
    interface: str
    peer: str
    # Given a folder and a size, yields once. Contests of one area share the folder, so that data is made once.
    prepare: Callable[[Path, int], Iterator[Sides]]
    small: int
    large: int
    # Our time at this size is set against ours at a tenth of it. By default it is `large`, which a slow peer limits.
    largest: int | None = None
    # A baseline is jam itself without the feature, so there the ratio is a price, not a gap.
    is_baseline: bool = False

    def growth_sizes(self) -> tuple[int, int]:
        largest = self.largest or self.large
        return largest // 10, largest


@dataclass(frozen=True)
class Outcome:
    contest: Contest
    # Seconds by size.
    ours: dict[int, float]
    peer: dict[int, float]
    notes: dict[int, str]

    def ratio(self, size: int) -> float:
        return self.peer[size] / self.ours[size]

    def growth(self) -> float:
        tenth, whole = self.contest.growth_sizes()
        return self.ours[whole] / self.ours[tenth]


def shortest(work: Callable[[], object], least_runs: int = 1) -> float:
    times: list[float] = []
    while len(times) < least_runs or sum(times) < SECONDS and len(times) < MOST_RUNS:
        began = time.perf_counter()
        work()
        times.append(time.perf_counter() - began)
    return min(times)


def hold(contest: Contest, folder: Path, with_peer: bool) -> Outcome:
    outcome = Outcome(contest, {}, {}, {})
    for size in sorted({contest.small, contest.large, *contest.growth_sizes()}):
        with contextmanager(contest.prepare)(folder, size) as sides:
            outcome.ours[size] = shortest(sides.ours)
            if with_peer and size in (contest.small, contest.large):
                # A first call may start workers.
                outcome.peer[size] = shortest(sides.peer, 2 if size == contest.small else 1)
                outcome.notes[size] = sides.judge() or ""
                # A peer's threads spin on for a while, and would slow what is timed next.
                time.sleep(0.2)
    return outcome
