#!/usr/bin/env python3
"""Runs `heapstress bench` interleaved with PeerWorkloads.java on one or more JDKs, and prints median ratios.

Wall time and pauses are those of the timed pass. CPU time is that of the whole process tree, and peak resident
memory that of its largest process, warm-up included. A ratio is the median of the rounds' ratios.
The peer of a G1 row is the JDK that is fastest at it; all other rows use the first.
The output is Markdown. Exits with 1 if a run fails or a target is missed.
"""

import argparse
import itertools
import json
import os
import re
import resource
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

HERE = Path(__file__).resolve().parent
HEAPS = {
    "eden": ["-Xms64m", "-Xmx64m", "-Xmn32m"],
    "trees": ["-Xms192m", "-Xmx192m"],
    "remset": ["-Xms112m", "-Xmx112m"],
    "lru": ["-Xms104m", "-Xmx104m"],
    "humongous": ["-Xms120m", "-Xmx120m"],
}
# Half of each workload's steps, and an eighth of that when checked.
SCALING_STEPS = {"trees": 80, "remset": 80_000, "lru": 120_000}
LARGE_RUNS = [
    "old-fill -Xmx4g",
    "remembered-set -Xmx4g",
    "remembered-set -t 64 -Xmx256m",
    "graph-fuzz -t 64",
]
WORKERS_AND_LOG = ["-XX:ParallelGCThreads=2", "-Xlog:gc"]
HOTSPOT_VERIFIES = ["-XX:+UnlockDiagnosticVMOptions", "-XX:+VerifyBeforeGC", "-XX:+VerifyAfterGC"]
PAUSE_LINE = re.compile(r"^\[([\d.]+)s\].* Pause (.*) ([\d.]+)ms$", re.MULTILINE)


class RunFailed(Exception):
    pass


@dataclass
class Sample:
    answer: tuple[int, str]  # allocations and checksum
    wall: float
    cpu: float
    memory: float  # MiB
    collections: int
    pauses_ms: list[float]

    @property
    def pause(self) -> float:
        return max(self.pauses_ms)


Pairs = list[tuple[Sample, Sample]]
UNITS = {"wall": "wall, s", "cpu": "CPU, s", "pause": "longest pause, ms", "memory": "peak memory, MiB"}


def run_in(folder: str, command: Sequence[str]) -> tuple[str, resource.struct_rusage]:
    with tempfile.TemporaryFile("w+") as output:
        process = subprocess.Popen(command, cwd=folder, stdout=output, stderr=subprocess.STDOUT)
        _, status, usage = os.wait4(process.pid, 0)
        process.returncode = os.waitstatus_to_exitcode(status)
        output.seek(0)
        text = output.read()
    if process.returncode != 0:
        raise RunFailed(f"{' '.join(command)} exited with {process.returncode}:\n{text[-2000:]}")
    return text, usage


def measure(command: Sequence[str]) -> Sample:
    with tempfile.TemporaryDirectory() as folder:
        text, usage = run_in(folder, command)
        log = text if command[0].endswith("java") else next(Path(folder).rglob("gc.log"), Path(os.devnull)).read_text()
    line = json.loads(re.findall(r"^\{.*\}$", text, re.MULTILINE)[-1])
    pauses_ms: list[float] = []
    for _, kind, milliseconds in PAUSE_LINE.findall(log):
        pauses_ms.append(float(milliseconds))
        if "System.gc()" in kind:  # it ends the warm-up
            pauses_ms.clear()
    return Sample(
        answer=(line["allocations"], line["checksum"]),
        wall=line["seconds"],
        cpu=usage.ru_utime + usage.ru_stime,
        memory=usage.ru_maxrss / 1024,
        collections=line["collections"],
        pauses_ms=pauses_ms,
    )


def ratio(pairs: Pairs, measure_name: str) -> float:
    return float(statistics.median(getattr(one, measure_name) / getattr(other, measure_name) for one, other in pairs))


def print_row(cells: Iterable[str]) -> None:
    print("|", " | ".join(cells), "|", flush=True)


def print_header(title: str, columns: list[str]) -> None:
    print(f"\n### {title}\n")
    print_row(columns)
    print("|---" * len(columns) + "|")


def print_pairs(label: str, pairs: Pairs, measures: Sequence[str]) -> None:
    def cell(name: str) -> str:
        one, other = (statistics.median(getattr(sample, name) for sample in side) for side in zip(*pairs))
        digits = {"memory": 0, "pause": 1}.get(name, 2)
        return f"{one:.{digits}f} / {other:.{digits}f} = **{ratio(pairs, name):.2f}**"

    print_row([label, *map(cell, measures)])


class Comparison:
    """Each method named in ROWS measures one part of the table of targets."""

    def __init__(self, options: argparse.Namespace, classes: str) -> None:
        self.options = options
        self.program = str(options.heapstress.resolve())
        self.classes = classes
        self.targets: list[tuple[str, float, str, bool]] = []

    def ours(self, workload: str, *arguments: str) -> list[str]:
        return [self.program, "bench", workload, *arguments]

    def hotspot(self, workload: str, threads: int, *flags: str) -> list[str]:
        return [self.options.java[0], *flags, "-cp", self.classes, "PeerWorkloads", workload, str(threads)]

    def interleave(self, one: list[str], *others: list[str], same_work: bool = True) -> Pairs:
        """Pairs `one` with the fastest of the others."""
        rounds = []
        for number in range(self.options.rounds):
            order = 1 if number % 2 == 0 else -1
            rounds.append([measure(command) for command in [one, *others][::order]][::order])
            if same_work and len({sample.answer for sample in rounds[-1]}) > 1:
                raise RunFailed(f"{' '.join(one)} and its peers gave {[sample.answer for sample in rounds[-1]]}")
        own, *peers = zip(*rounds)
        return list(zip(own, min(peers, key=lambda side: statistics.median(sample.wall for sample in side))))

    def at_most(self, name: str, value: float, limit: float) -> None:
        self.targets.append((name, value, f"at most {limit}", value <= limit))

    def chosen(self, *workloads: str) -> list[str]:
        return [workload for workload in workloads if workload in self.options.workloads]

    def all_workloads(self, allocator: str, peer: str, measures: Sequence[str]) -> list[Pairs]:
        print_header(f"{allocator} / HotSpot {peer}", ["workload, threads", *(UNITS[name] for name in measures)])
        table = []
        for workload in self.chosen(*HEAPS):
            flags = [*HEAPS[workload], *WORKERS_AND_LOG]
            our_flags = HEAPS[workload][:2] if allocator == "boehm" else flags
            for threads in self.options.threads:
                ours = self.ours(workload, "-a", allocator, "-t", str(threads), *our_flags)
                _, *arguments = self.hotspot(workload, threads, f"-XX:+Use{peer}GC", *flags)
                javas = self.options.java if allocator == "g1" else self.options.java[:1]
                table.append(self.interleave(ours, *([java, *arguments] for java in javas)))
                print_pairs(f"{workload}, {threads}", table[-1], measures)
        means = (statistics.geometric_mean(ratio(pairs, name) for pairs in table) for name in measures)
        print_row(["geometric mean", *(f"**{mean:.2f}**" for mean in means)])
        return table

    def g1(self) -> None:
        table = self.all_workloads("g1", "G1", list(UNITS))
        ratios = {name: [ratio(pairs, name) for pairs in table] for name in UNITS}
        self.at_most("wall time, geometric mean", statistics.geometric_mean(ratios["wall"]), 0.65)
        self.at_most("wall time, worst workload", max(ratios["wall"]), 1.0)
        self.at_most("CPU time, geometric mean", statistics.geometric_mean(ratios["cpu"]), 1.0)
        self.at_most("longest pause, worst workload", max(ratios["pause"]), 1.5)
        self.at_most("peak memory, worst workload", max(ratios["memory"]), 1.25)

    def parallel(self) -> None:
        table = self.all_workloads("parallel", "Parallel", list(UNITS))
        self.at_most("Parallel's wall time, mean", statistics.geometric_mean(ratio(row, "wall") for row in table), 0.9)
        self.at_most("Parallel's longest pause, worst workload", max(ratio(row, "pause") for row in table), 1.2)

    def boehm(self) -> None:
        self.all_workloads("boehm", "G1", ["wall", "cpu", "memory"])

    def verify(self) -> None:
        measures = ["wall", "cpu", "memory"]
        columns = ["workload", *(UNITS[name] for name in measures)]
        print_header("g1 under the oracle / HotSpot G1 verifying itself", columns)
        for workload in self.chosen("trees", "remset"):
            flags = ["-XX:+UseG1GC", *HEAPS[workload], *WORKERS_AND_LOG]
            pairs = self.interleave(
                self.ours(workload, "--verify", *flags), self.hotspot(workload, 1, *HOTSPOT_VERIFIES, *flags)
            )
            print_pairs(workload, pairs, measures)
            self.at_most(f"wall time under the oracle, {workload}", ratio(pairs, "wall"), 0.33)
            self.at_most(f"peak memory under the oracle, {workload}", ratio(pairs, "memory"), 1.5)

    def rate(self) -> None:
        flags = ["-XX:+UseG1GC", "-Xms32m", "-Xmx32m", "-Xmn2m", *WORKERS_AND_LOG]
        rates = []
        for _ in range(self.options.rounds):
            ours = measure(self.ours("eden", "--verify", "--steps", "200000", *flags))
            peer_rate = collections_a_second(self.hotspot("eden", 1, *HOTSPOT_VERIFIES, *flags))
            rates.append((ours.collections / ours.wall, peer_rate))
        times = statistics.median(one / other for one, other in rates)
        print_header("Checked collections a second, on eden with -Xmn2m -Xmx32m", ["g1", "HotSpot G1", "ratio"])
        print_row([*(f"{statistics.median(side):.0f}" for side in zip(*rates)), f"**{times:.1f}**"])
        self.targets.append(("checked collections a second", times, "at least 25", times >= 25))

    def fuzzing(self) -> None:
        print_header("Checked operations of graph-fuzz for each CPU second", ["seed", "hotspot", "g1", "ratio"])
        ratios = []
        for seed in range(101, 101 + self.options.rounds):
            command = [self.program, "stress", "graph-fuzz", "--iterations", "2500", "--seed", str(seed), "--out", "o"]
            rates = []
            for allocator in ("hotspot", "g1"):
                with tempfile.TemporaryDirectory() as folder:
                    _, usage = run_in(folder, [*command, "-a", allocator])
                    (case,) = json.loads(Path(folder, "o/result.json").read_text())["cases"]
                rates.append(case["counts"]["operations"] / (usage.ru_utime + usage.ru_stime))
            ratios.append(rates[0] / rates[1])
            print_row([str(seed), *(f"{rate:.0f}" for rate in rates), f"**{ratios[-1]:.2f}**"])
        share = statistics.median(ratios)
        self.targets.append(("graph-fuzz on a JVM", share, "at least a third", share >= 1 / 3))

    def scaling(self) -> None:
        print_header("Ten times the live heap and the work / once", ["workload", UNITS["wall"], UNITS["memory"]])
        for workload in self.chosen(*SCALING_STEPS):
            for mode, arguments in (("unchecked", ()), ("checked", ("--verify",))):
                steps = SCALING_STEPS[workload] // (8 if arguments else 1)
                command = self.ours(workload, "--steps", str(steps), *arguments, *WORKERS_AND_LOG)
                pairs = self.interleave([*command, "--scale", "10"], command, same_work=False)
                print_pairs(f"{workload}, {mode}", pairs, ["wall", "memory"])
                self.at_most(f"tenfold time, {workload}, {mode}", ratio(pairs, "wall"), 12)
                self.at_most(f"tenfold memory, {workload}, {mode}", ratio(pairs, "memory"), 11)

    def workers(self) -> None:
        columns = ["workload", "workers", "scale", "locks of the mark stack for each MiB marked"]
        columns += ["workers that marked", "largest share of marking", "of copying", "serial ms in a pause, median"]
        print_header("How G1 shares its work out, once each", columns)
        eager = ["-XX:InitiatingHeapOccupancyPercent=10", "-XX:-G1UseAdaptiveIHOP"]
        for workload, workers, scale in itertools.product(self.chosen("trees", "remset"), (2, 8, 32), (1, 8)):
            flags = [f"-XX:ParallelGCThreads={workers}", f"-XX:ConcGCThreads={workers}", "-Xlog:gc*=debug,gc+phases=trace"]
            with tempfile.TemporaryDirectory() as folder:
                run_in(folder, self.ours(workload, "--scale", str(scale), "--steps", str(SCALING_STEPS[workload] // 8), "-Xmn24m", *eager, *flags))
                log = "".join(path.read_text() for path in Path(folder).rglob("gc*.log"))
            print_row([workload, str(workers), str(scale), *describe_sharing(log)])

    def goal(self) -> None:
        goal_ms = 10
        flags = ["-XX:+UseG1GC", f"-XX:MaxGCPauseMillis={goal_ms}", *HEAPS["lru"], *WORKERS_AND_LOG]
        pairs = self.interleave(self.ours("lru", *flags), self.hotspot("lru", 1, *flags))
        print_header(f"A pause goal of {goal_ms} ms on lru", ["collector", "pauses", "within the goal", UNITS["pause"]])
        for name, side in zip(("g1", "HotSpot G1"), zip(*pairs)):
            pauses = [pause for sample in side for pause in sample.pauses_ms]
            share = sum(pause <= goal_ms for pause in pauses) / len(pauses)
            print_row([name, str(len(pauses)), f"{share:.1%}", f"{max(pauses):.1f}"])

    def large(self) -> None:
        columns = ["heapstress stress", "verdict", "collections", "checkpoints", UNITS["wall"], UNITS["memory"]]
        print_header("Large runs under the oracle, once each", columns)
        for arguments in LARGE_RUNS:
            with tempfile.TemporaryDirectory() as folder:
                _, usage = run_in(folder, [self.program, "stress", *arguments.split(), "--out", "results"])
                (case,) = json.loads(Path(folder, "results/result.json").read_text())["cases"]
            counts = case["counts"]
            figures = [counts["collections"], counts["checkpoints"], case["seconds"], usage.ru_maxrss / 1024]
            print_row([f"`{arguments}`", case["verdict"], *(f"{figure:.0f}" for figure in figures)])


def describe_sharing(log: str) -> list[str]:
    """The cells of one row of the part "workers". The serial part of a pause is all but its parallel phase."""
    cycles = re.findall(r"Mark stack locks: (\d+), bytes marked by each worker: (.*)", log)
    marked = [sum(map(int, of_worker)) for of_worker in zip(*(counts.split() for _, counts in cycles))]
    locks = sum(int(count) for count, _ in cycles)
    copied = re.findall(r"Copied Bytes .* Max: (\d+), .* Sum: (\d+)", log)
    parallel_ms = dict(re.findall(r"GC\((\d+)\) +Evacuate Collection Set: ([\d.]+)ms", log))
    pauses = re.findall(r"GC\((\d+)\) Pause Young .* ([\d.]+)ms", log)
    return [
        f"{locks / (sum(marked) / 2**20):.1f}",
        str(sum(count > 0 for count in marked)),
        f"{max(marked) / sum(marked):.0%}",
        f"{sum(int(most) for most, _ in copied) / sum(int(total) for _, total in copied):.0%}",
        f"{statistics.median(float(ms) - float(parallel_ms[number]) for number, ms in pauses):.2f}",
    ]


def collections_a_second(java: list[str]) -> float:
    """The peer cannot be asked for fewer steps, and all of them would take minutes. So this reads its log from
    the first second, when it has warmed up, to the fourth."""
    times = []
    with subprocess.Popen(java, stdout=subprocess.PIPE, text=True) as process:
        for line in process.stdout or []:
            if (pause := PAUSE_LINE.match(line)) and float(pause[1]) >= 1:
                times.append(float(pause[1]))
                if times[-1] >= 4:
                    break
        process.kill()
    return (len(times) - 1) / (times[-1] - times[0])


ROWS: dict[str, Callable[[Comparison], None]] = {
    "g1": Comparison.g1,
    "parallel": Comparison.parallel,
    "boehm": Comparison.boehm,
    "verify": Comparison.verify,
    "rate": Comparison.rate,
    "fuzzing": Comparison.fuzzing,
    "scaling": Comparison.scaling,
    "workers": Comparison.workers,
    "goal": Comparison.goal,
    "large": Comparison.large,
}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--heapstress", type=Path, default=HERE.parents[1] / "build/release/bin/heapstress")
    parser.add_argument("--java", nargs="+", default=["java"], help="the peers' programs")
    parser.add_argument("--rows", nargs="+", choices=ROWS, default=list(ROWS), help="parts to run (all)")
    parser.add_argument("--workloads", nargs="+", choices=HEAPS, default=list(HEAPS), help="leaves out the others")
    parser.add_argument("--threads", nargs="+", type=int, choices=(1, 2, 4, 8), default=[1, 2])
    parser.add_argument("--rounds", type=int, default=5)
    options = parser.parse_args()
    if options.rounds < 1:
        parser.error("--rounds must be at least 1")
    if not options.heapstress.is_file():
        parser.error(f"{options.heapstress} is missing: build it, or name another with --heapstress")

    is_complete = True
    with tempfile.TemporaryDirectory() as classes:
        subprocess.run(["javac", "-d", classes, HERE / "PeerWorkloads.java"], check=True)
        comparison = Comparison(options, classes)
        for row in options.rows:
            try:
                ROWS[row](comparison)
            except RunFailed as failure:
                print(f"\nThe part '{row}' is incomplete: {failure}", flush=True)
                is_complete = False
    if comparison.targets:
        print_header("Targets", ["measure", "ratio", "target", "met"])
    for name, value, target, met in comparison.targets:
        print_row([name, f"{value:.2f}", target, "yes" if met else "**no**"])
    return 0 if is_complete and all(met for *_, met in comparison.targets) else 1


if __name__ == "__main__":
    sys.exit(main())
