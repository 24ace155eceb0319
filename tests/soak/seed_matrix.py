#!/usr/bin/env python3
"""Runs stressors over allocators, thread counts and seeds, and counts the verdicts. Only failures are kept.

Other arguments go to `heapstress stress`, as in: tests/soak/seed_matrix.py -a g1,parallel --time 1s eden-fill
"""

import argparse
import itertools
import json
import shutil
import subprocess
import sys
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    parser.add_argument("-a", "--allocators", default="g1")
    parser.add_argument("--threads", default="1,2,16")
    parser.add_argument("--first-seed", type=int, default=1)
    parser.add_argument("--seeds", type=int, default=20)
    parser.add_argument("-j", "--jobs", type=int, default=1)
    parser.add_argument("--out", type=Path, default=Path("heapstress-out/seed-matrix"))
    parser.add_argument("--build", type=Path, default=Path(__file__).resolve().parents[2] / "build/release")
    options, stress_arguments = parser.parse_known_args()
    verdicts: Counter[tuple[str, str]] = Counter()

    def run(cell: tuple[int, str, str]) -> list[tuple[str, str]]:
        seed, allocator, threads = cell
        out = options.out / f"{Path(allocator).name}-t{threads}-seed{seed}"
        command = [options.build / "bin/heapstress", "stress", "-a", allocator, "-t", threads, "--seed", str(seed)]
        done = subprocess.run([*command, "--out", out, *stress_arguments], capture_output=True, text=True)
        if done.returncode > 3:
            sys.exit(done.stderr)
        cases = json.loads((out / "result.json").read_text())["cases"]
        if done.returncode > 1:
            print(done.stdout, flush=True)
        else:
            shutil.rmtree(out)
        return [(allocator, case["verdict"]) for case in cases]

    seeds = range(options.first_seed, options.first_seed + options.seeds)
    with ThreadPoolExecutor(options.jobs) as pool:
        for found in pool.map(run, itertools.product(seeds, options.allocators.split(","), options.threads.split(","))):
            verdicts.update(found)
    for (allocator, verdict), count in sorted(verdicts.items()):
        print(f"{allocator}: {count} {verdict}")
    return 0 if {verdict for _, verdict in verdicts} <= {"passed", "skipped"} else 1


if __name__ == "__main__":
    sys.exit(main())
