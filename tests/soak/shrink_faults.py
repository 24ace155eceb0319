#!/usr/bin/env python3
"""Shrinks the failure of each faulty collector, and tries the shrunk test on it and on the sound one.

Usage: tests/soak/shrink_faults.py SELFTEST_FOLDER [FAULT...], after `heapstress selftest --out SELFTEST_FOLDER`.
"""

import argparse
import json
import statistics
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any

MOST_OPERATIONS = 30
LONGEST_SECONDS = 60


@dataclass
class Outcome:
    original_operations: int = 0
    operations: int = 0
    seconds: float = 0
    problem: str = ""


def run(program: Path, *arguments: object) -> int:
    return subprocess.run([str(word) for word in (program, *arguments)], capture_output=True).returncode


def cases_in(folder: Path) -> list[dict[str, Any]]:
    return json.loads((folder / "result.json").read_text())["cases"]


def shrink(program: Path, replay: Path, sound: str, scratch: Path) -> Outcome:
    start = time.monotonic()
    run(program, "replay", replay, "--shrink", "--out", scratch / "shrunk")
    outcome = Outcome(seconds=time.monotonic() - start)
    test = scratch / "shrunk/shrunk.test"
    if not test.exists():
        outcome.problem = "no recording"
        return outcome
    (case,) = cases_in(test.parent)
    outcome.original_operations = case["counts"]["original_operations"]
    outcome.operations = case["counts"]["shrunk_operations"]
    faulty = json.loads(replay.read_text())["replay"]["case"]["allocator"]
    if run(program, "run", test, "-a", faulty, "--out", scratch / "faulty") not in (2, 3):
        outcome.problem = "passes on the faulty collector"
    elif run(program, "run", test, "-a", sound, "--out", scratch / "sound") != 0:
        outcome.problem = "fails on the sound collector"
    elif outcome.operations > MOST_OPERATIONS or outcome.seconds > LONGEST_SECONDS:
        outcome.problem = "too long"
    return outcome


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("selftest", type=Path)
    parser.add_argument("faults", nargs="*")
    parser.add_argument("--build", type=Path, default=Path(__file__).resolve().parents[2] / "build/release")
    options = parser.parse_args()

    sound_of = {
        fault["name"]: fault["sound"]
        for file in (options.build / "lib/heapstress/faulty").glob("*.faults.json")
        for fault in json.loads(file.read_text())["faults"]
        if fault["kind"].startswith("G")
    }
    outcomes = []
    for case in cases_in(options.selftest):
        name = case["id"]
        if name not in sound_of or (options.faults and name not in options.faults):
            continue
        replays = [finding["reproducer"] for finding in case["findings"] if "reproducer" in finding]
        with tempfile.TemporaryDirectory() as scratch:
            outcome = (
                shrink(options.build / "bin/heapstress", options.selftest / replays[0], sound_of[name], Path(scratch))
                if replays
                else Outcome(problem="not caught")
            )
        outcomes.append(outcome)
        print(
            f"{name:<42}{outcome.original_operations:>9} ->{outcome.operations:>6} operations"
            f"{outcome.seconds:>6.1f} s  {outcome.problem}",
            flush=True,
        )

    good = [outcome for outcome in outcomes if not outcome.problem]
    print(f"{len(good)} of {len(outcomes)} shrank to at most {MOST_OPERATIONS} operations in {LONGEST_SECONDS} s.")
    if good:
        print(
            f"Their medians: {statistics.median(outcome.operations for outcome in good)} operations,"
            f" {statistics.median(outcome.seconds for outcome in good):.1f} s."
        )
    return 0 if good and 5 * len(good) >= 4 * len(outcomes) else 1


if __name__ == "__main__":
    sys.exit(main())
