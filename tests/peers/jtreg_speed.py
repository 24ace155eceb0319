#!/usr/bin/env python3
"""Times `heapstress run` against jtreg on 200 trivial shell tests, and its listing of 1,000 and 10,000.

Each figure is the median of alternating runs, as wall time and as CPU time of the whole process tree.
"""

import argparse
import os
import resource
import shutil
import statistics
import subprocess
import tempfile
import time
from pathlib import Path


def make_suite(root: Path, tests: int) -> Path:
    for number in range(tests):
        script = root / f"folder{number // 100}" / f"test{number}.sh"
        script.parent.mkdir(parents=True, exist_ok=True)
        script.write_text("# @test\n# @key quick\n# @requires os.processors > 0\nexit 0\n")
    (root / "TEST.ROOT").write_text("keys = quick\n")
    return root


def child_cpu_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def time_once(command: list[str], expected: str) -> tuple[float, float]:
    with tempfile.TemporaryDirectory() as folder:
        wall, cpu = time.monotonic(), child_cpu_seconds()
        done = subprocess.run(command, cwd=folder, check=True, capture_output=True, text=True)
        seconds = time.monotonic() - wall, child_cpu_seconds() - cpu
    if expected not in done.stdout:
        raise SystemExit(f"{command} did not print '{expected}'")
    return seconds


def compare(rounds: int, contenders: dict[str, tuple[list[str], str]]) -> None:
    samples = [[time_once(*contender) for contender in contenders.values()] for _ in range(rounds)]
    medians = [[statistics.median(values) for values in zip(*runs)] for runs in zip(*samples)]
    for name, (wall, cpu) in zip(contenders, medians):
        print(f"{name:24} wall {wall:7.3f} s   CPU {cpu:7.3f} s")
    (first_wall, first_cpu), (second_wall, second_cpu) = medians
    print(f"{'ratio':24} wall {first_wall / second_wall:7.3f}     CPU {first_cpu / second_cpu:7.3f}\n")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--heapstress", type=Path, default=Path(__file__).parents[2] / "build/release/bin/heapstress")
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()
    java = shutil.which("java")
    if java is None or shutil.which("jtreg") is None:
        raise SystemExit("install jtreg7 and a JDK")
    os.environ.setdefault("JAVA_HOME", str(Path(java).resolve().parents[1]))
    run = [str(options.heapstress.resolve()), "run"]

    with tempfile.TemporaryDirectory() as folder:
        suites = {tests: str(make_suite(Path(folder, str(tests)), tests)) for tests in (200, 1_000, 10_000)}
        compare(
            options.rounds,
            {
                "heapstress, 200 tests": ([*run, "-conc:1", suites[200]], "passed: 200"),
                "jtreg, 200 tests": (["jtreg", "-conc:1", suites[200]], "passed: 200"),
            },
        )
        compare(
            options.rounds,
            {f"listing {tests}": ([*run, "-l", suites[tests]], f"found: {tests}") for tests in (10_000, 1_000)},
        )


if __name__ == "__main__":
    main()
