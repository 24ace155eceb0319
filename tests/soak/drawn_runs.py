#!/usr/bin/env python3
"""Runs the sound collectors under drawn flags, heap sizes, thread counts and stressor options.

A run must end in time and blame nobody: it passes, or says what it left untested. Draw N is the same everywhere,
and only the results of those that break this rule are kept. `stress` draws one short case for each number, and
`certify` one certification.
"""

import argparse
import json
import math
import random
import re
import shlex
import shutil
import subprocess
import sys
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

KIB, MIB = 1 << 10, 1 << 20
LONGEST_SECONDS = {"stress": 180, "certify": 1800}

# The lowest and highest value of each option that is drawn.
OPTIONS = {
    "deep-chains": {"length": (2, 200_000)},
    "eden-fill": {"largest": (8, 256 * KIB)},
    "gc-old": {"short-to-long": (1, 1000), "swaps": (0, 20_000)},
    "heap-resizing": {"idle-ms": (0, 100)},
    "huge-arrays": {"array-size": (KIB, 32 * MIB)},
    "large-counts": {"count": (1, 70_000), "garbage": (0, 64 * MIB)},
    "mark-stack-overflow": {"entries": (1, 4096)},
    "metaspace": {"classes": (1, 4096), "kept-loaders": (1, 65536)},
    "old-fill": {"array-size": (8, 256 * KIB)},
    "remembered-set": {"references": (1, 4096), "element-size": (8, 64 * KIB), "distance": (1, 64 * MIB)},
    "roots": {"roots": (1, 20_000), "kind": (0, 12)},
    "string-dedup": {"distinct": (1, 1 << 30)},
    "threshold-swings": {"low-percent": (0, 90), "high-percent": (10, 90)},
}
DEAR_BY_DEFAULT = {"heap-resizing", "huge-arrays", "large-counts"}
# The most iterations on all threads together, where that is not 8.
MOST_ITERATIONS = {"eden-fill": 200, "graph-fuzz": 100, "metaspace": 100, "string-dedup": 100, "to-space-exhaustion": 3}

KIT_NUMBERS = {"ParallelGCThreads": (1, 8), "MaxTenuringThreshold": (0, 15), "SurvivorRatio": (1, 64)}
KIT_NUMBERS |= {"MaxGCPauseMillis": (1, 1000), "GCTimeRatio": (0, 200), "StringDeduplicationAgeThreshold": (1, 15)}
KIT_SWITCHES = ["UseStringDeduplication", "ZapUnusedHeapArea", "SegmentedCodeCache"]
NUMBERS: dict[str, dict[str, tuple[int, int]]] = {
    "g1": KIT_NUMBERS
    | {"InitiatingHeapOccupancyPercent": (0, 100), "G1ReservePercent": (0, 50), "TargetSurvivorRatio": (0, 100)}
    | {"G1ConcRefinementThreads": (0, 4), "G1ConcRefinementGreenZone": (0, 64), "MarkStackSize": (1, 1 << 16)}
    | {"G1UpdateBufferSize": (1, 4096), "G1SATBBufferSize": (1, 4096), "G1HeapWastePercent": (0, 100)}
    | {"G1MixedGCLiveThresholdPercent": (0, 100), "G1MixedGCCountTarget": (1, 32), "G1RSetRegionEntries": (0, 256)}
    | {"G1OldCSetRegionThresholdPercent": (0, 100), "G1RSetSparseRegionEntries": (0, 64)}
    | {"G1MaxNewSizePercent": (5, 100)},
    "parallel": KIT_NUMBERS | {"NewRatio": (1, 16)},
    "boehm": {"ParallelGCThreads": (1, 4), "FreeSpaceDivisor": (1, 16)},
    "semispace": {},
}
SWITCHES: dict[str, list[str]] = {
    "g1": [*KIT_SWITCHES, "G1UseAdaptiveIHOP", "G1EagerReclaimHumongousObjects"],
    "parallel": [*KIT_SWITCHES, "UseAdaptiveSizePolicy"],
    "boehm": [],
    "semispace": ["ZapUnusedHeapArea"],
}
MODES = ["--swarm", "--deterministic", "--calls-only", "--check-every-collection"]


def draw_number(draw: random.Random, lowest: int, highest: int) -> int:
    """Each order of magnitude is as likely as the next, and the two ends are likelier."""
    if draw.random() < 0.2:
        return draw.choice([lowest, highest])
    return min(highest, lowest - 1 + round(math.exp(draw.uniform(0, math.log(highest - lowest + 1)))))


def draw_flags(draw: random.Random, allocator: str, most_heap_mib: int) -> list[str]:
    """Only flags that the collector accepts together."""
    heap_kib = draw_number(draw, 2, most_heap_mib) * KIB if draw.random() < 0.6 else None
    flags = [f"-Xmx{heap_kib}k"] if heap_kib else []
    room_kib = heap_kib or 64 * KIB
    if allocator != "semispace" and draw.random() < 0.2:
        flags.append(f"-Xms{draw_number(draw, 2 * KIB, room_kib)}k")
    if allocator in ("g1", "parallel") and draw.random() < 0.3:
        flags.append(f"-Xmn{draw_number(draw, 256, room_kib * 7 // 8)}k")
    if allocator == "g1" and draw.random() < 0.4:
        flags.append(f"-XX:G1HeapRegionSize={1 << draw.randint(6, min(13, (room_kib // 4).bit_length() - 1))}k")
    if allocator in ("g1", "parallel") and draw.random() < 0.1:
        flags.append(f"-XX:MaxMetaspaceSize={draw_number(draw, 4, 256)}m")
    numbers = NUMBERS[allocator].items()
    flags += [f"-XX:{name}={draw_number(draw, *ends)}" for name, ends in numbers if draw.random() < 0.15]
    return flags + [f"-XX:{draw.choice('+-')}{name}" for name in SWITCHES[allocator] if draw.random() < 0.15]


def draw_stress(draw: random.Random, allocator: str, stressors: list[str]) -> list[str]:
    stressor = draw.choice(stressors)
    threads = draw_number(draw, 1, 24)
    iterations = -(-draw.randint(1, MOST_ITERATIONS.get(stressor, 8)) // threads)
    words = ["stress", stressor, "-a", allocator, "-t", str(threads), "--iterations", str(iterations)]
    for name, ends in OPTIONS.get(stressor, {}).items():
        if stressor in DEAR_BY_DEFAULT or draw.random() < 0.5:
            words += [f"--{name}", str(draw_number(draw, *ends))]
    words += [mode for mode in MODES if draw.random() < 0.15 and (mode, allocator) != ("--deterministic", "boehm")]
    return words + draw_flags(draw, allocator, 96)


def offered_stressors(program: Path, allocators: set[str]) -> dict[str, list[str]]:
    """By collector, those whose needs it meets."""
    listing = subprocess.run([program, "list"], capture_output=True, text=True, check=True).stdout
    capabilities = dict(re.findall(r"^  (\S+) .*\n +capabilities: (.*)", listing, re.MULTILINE))
    section = listing.split("\nStressors")[1]
    needs = re.findall(r"^  (\S+) .*(?:\n +needs: (.*))?", section, re.MULTILINE)
    return {
        allocator: [name for name, need in needs if set(need.split(", ")) <= {"", *capabilities[allocator].split(", ")}]
        for allocator in allocators
    }


@dataclass
class Outcome:
    verdict: str  # "passed", "untested", "skipped" or "WRONG"
    details: list[str]


def judge(program: Path, words: list[str], out: Path) -> Outcome:
    seconds = LONGEST_SECONDS[words[0]]
    command = ["timeout", str(seconds), str(program), *words, "--out", str(out)]
    done = subprocess.run(command, capture_output=True, text=True, errors="replace")
    if done.returncode == 124:
        return Outcome("WRONG", [f"still running after {seconds} s"])
    if done.returncode not in (0, 1, 2):
        return Outcome("WRONG", [f"exit {done.returncode}: {done.stderr.strip()}"])
    cases = json.loads((out / "result.json").read_text())["cases"]
    faults = [(case, finding) for case in cases for finding in case["findings"] if finding["grade"] != "note"]
    if faults or done.returncode == 2:
        return Outcome("WRONG", [f"{case['id']}: {fault['kind']}: {fault['message']}" for case, fault in faults])
    shutil.rmtree(out)
    untested = [f"{case['id']}: {case['reason']}" for case in cases if case["verdict"] == "not-run"]
    return Outcome("untested" if untested else "skipped" if done.returncode == 1 else "passed", untested)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    parser.add_argument("command", choices=list(LONGEST_SECONDS))
    parser.add_argument("count", type=int, help="how many draws")
    parser.add_argument("--first", type=int, default=1, help="the number of the first draw")
    parser.add_argument("-a", "--allocators", default="g1,g1,g1,parallel,parallel,semispace,boehm")
    parser.add_argument("-j", "--jobs", type=int, default=1)
    parser.add_argument("-v", "--verbose", action="store_true", help="also show what was left untested")
    parser.add_argument("--out", type=Path, default=Path("heapstress-out/drawn-runs"))
    parser.add_argument("--build", type=Path, default=Path(__file__).resolve().parents[2] / "build/release")
    options = parser.parse_args()
    program = options.build / "bin/heapstress"
    allocators = options.allocators.split(",")
    stressors = offered_stressors(program, set(allocators))

    def run(number: int) -> str:
        draw = random.Random(f"{options.command} {number}")
        allocator = draw.choice(allocators)
        if options.command == "stress":
            words = draw_stress(draw, allocator, stressors[allocator])
        else:
            words = ["certify", allocator, *draw_flags(draw, allocator, 192)]
        words += ["--seed", str(number)]
        outcome = judge(program, words, options.out / f"{options.command}-{number}")
        if outcome.verdict == "WRONG" or (options.verbose and outcome.details):
            print(f"{outcome.verdict}: heapstress {shlex.join(words)}", *outcome.details, sep="\n    ", flush=True)
        return outcome.verdict

    with ThreadPoolExecutor(options.jobs) as pool:
        verdicts = Counter(pool.map(run, range(options.first, options.first + options.count)))
    print(", ".join(f"{count} {verdict}" for verdict, count in verdicts.most_common()))
    return 1 if verdicts["WRONG"] else 0


if __name__ == "__main__":
    sys.exit(main())
