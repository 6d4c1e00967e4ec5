"""Times every feature beside its peer on a small and a large input, checks its growth, and ranks the gaps.
Keep the machine idle.

    bench/run speed [AREA...] [--only PATTERN] [--alone]

Each area is a module in bench/contests, which says what its two sides do. Our side of a command is its whole process. A
peer is a Python that is already running and has its imports. A time is the shortest of up to 15 runs, and what takes
over 0.6 s runs once, or twice if it is a peer at the small size. A ratio is the peer's time over ours, and growth is
our time at ten times the size over ours before.
"""

import argparse
import importlib
import re
import tempfile
import warnings
from pathlib import Path

from contest import Outcome, hold

AREAS = sorted(path.stem for path in Path(__file__).with_name("contests").glob("[a-z]*.py"))
GOAL = 2
# Sorting, and leaving the processor's caches, make a job of ten times the size take a little over ten times as long.
MOST_GROWTH = 14


def rounded(figure: float) -> str:
    return f"{figure:,.0f}" if figure >= 9.95 else f"{figure:.2g}" if figure < 0.95 else f"{figure:.1f}"


def row(outcome: Outcome) -> str:
    contest = outcome.contest
    cells = [contest.feature, contest.interface, contest.peer]
    for size in contest.small, contest.large:
        ratio = rounded(outcome.ratio(size)) if outcome.peer else ""
        cells += [f"{size:,}", rounded(1000 * outcome.ours[size]), ratio]
    notes = outcome.notes.get(contest.large, "")
    return f"| {' | '.join(cells)} | {rounded(outcome.growth())} to {contest.growth_sizes()[1]:,} | {notes} |"


def print_gaps(outcomes: list[Outcome]) -> None:
    ratios = [(each.ratio(size), size, each.contest) for each in outcomes for size in each.peer]
    ratios = [entry for entry in ratios if not entry[2].is_baseline]
    gaps = sorted((entry for entry in ratios if entry[0] < GOAL), key=lambda entry: entry[0])
    print(f"\n### Gaps\n\n{len(gaps)} of {len(ratios)} ratios are under {GOAL}.\n")
    print("| Ratio | Feature | Interface | Size | Peer |\n|--:|---|---|--:|---|")
    for ratio, size, contest in gaps:
        print(f"| {rounded(ratio)} | {contest.feature} | {contest.interface} | {size:,} | {contest.peer} |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("areas", nargs="*", help=f"any of {', '.join(AREAS)}; by default all")
    parser.add_argument("--only", default="", metavar="PATTERN", help="a regular expression for 'FEATURE INTERFACE'")
    parser.add_argument("--alone", action="store_true", help="leave out the peers")
    parser.add_argument("--keep", type=Path, metavar="FOLDER", help="where the data stays, to profile on or reuse")
    flags = parser.parse_args()
    if unknown := set(flags.areas) - set(AREAS):
        parser.error(f"unknown areas: {', '.join(sorted(unknown))}")
    warnings.simplefilter("ignore")

    outcomes, failures = [], []
    for area in flags.areas or AREAS:
        print(f"\n### {area.capitalize()}\n")
        print("| Feature | Interface | Peer | Small | ms | Ratio | Large | ms | Ratio | Growth | Ours / peer's |")
        print("|---|---|---|" + "--:|" * 7 + "---|")
        with tempfile.TemporaryDirectory() as scratch:
            folder = (flags.keep or Path(scratch)).resolve() / area
            folder.mkdir(parents=True, exist_ok=True)
            for contest in importlib.import_module(f"contests.{area}").CONTESTS:
                if not re.search(flags.only, f"{contest.feature} {contest.interface}"):
                    continue
                try:
                    outcomes.append(hold(contest, folder, not flags.alone))
                    print(row(outcomes[-1]), flush=True)
                except (Exception, SystemExit) as failure:
                    # One failure must not cost the rest of a long run.
                    failures.append(f"{contest.feature} ({contest.interface}): {failure!r}")
    print_gaps(outcomes)
    for steep in (each for each in outcomes if each.growth() > MOST_GROWTH):
        failures.append(f"{steep.contest.feature} ({steep.contest.interface}) grows {rounded(steep.growth())} times")
    if failures:
        raise SystemExit("\n".join(["These failed:", *failures]))


if __name__ == "__main__":
    main()
