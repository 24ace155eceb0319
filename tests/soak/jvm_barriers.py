#!/usr/bin/env python3
"""Takes one barrier at a time out of a copy of a JDK, and sees whether java-mutator notices.

A barrier is removed by making the function that emits or runs it return at once. That needs x86-64, and a
JDK 17 whose libjvm.so has its symbols, such as conda-forge's.
"""

import argparse
import json
import os
import shutil
import subprocess
import tempfile
from pathlib import Path

BARRIERS = [
    ("G1", "G1BarrierSetC1::pre_barrier"),
    ("G1", "G1BarrierSetC1::post_barrier"),
    ("G1", "G1BarrierSetC2::pre_barrier"),
    ("G1", "G1BarrierSetC2::post_barrier"),
    ("G1", "G1BarrierSetAssembler::gen_write_ref_array_pre_barrier"),
    ("G1", "G1BarrierSetAssembler::gen_write_ref_array_post_barrier"),
    ("Parallel", "CardTableBarrierSetC1::post_barrier"),
    ("Parallel", "CardTableBarrierSetC2::post_barrier"),
    ("Serial", "CardTableBarrierSetAssembler::gen_write_ref_array_post_barrier"),
    ("Z", "ZBarrierSetAssembler::arraycopy_prologue"),
    ("Shenandoah", "ShenandoahBarrierSet::clone_barrier_runtime"),
    ("Shenandoah", "ShenandoahBarrierSetAssembler::arraycopy_prologue"),
]
RETURN_INSTRUCTION = b"\xc3"


def output_of(*words: str | Path) -> list[str]:
    return subprocess.run(words, capture_output=True, text=True, check=True).stdout.splitlines()


def file_offsets(library: Path) -> dict[str, int]:
    """Of the functions, by their names without parameters."""
    (text,) = [line.split() for line in output_of("objdump", "--section-headers", library) if " .text " in line]
    shift = int(text[5], 16) - int(text[3], 16)
    symbols = [line.split(" ", 2) for line in output_of("nm", "--demangle", "--defined-only", library)]
    return {name.split("(")[0]: int(address, 16) + shift for address, _, name in symbols if "[clone" not in name}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("jdk", type=Path, help="the folder that holds lib/server/libjvm.so")
    parser.add_argument("--heapstress", default="build/release/bin/heapstress")
    parser.add_argument("--seed", default="1")
    parser.add_argument("--programs", default="3")
    parser.add_argument("--only", default="", help="part of a function's name")
    options = parser.parse_args()
    original = options.jdk / "lib/server/libjvm.so"
    offsets = file_offsets(original)
    with tempfile.TemporaryDirectory() as scratch:
        home, out = Path(scratch, "jdk"), Path(scratch, "out")
        shutil.copytree(options.jdk, home, symlinks=True)
        # Only the programs run on the damaged JVM: javac stays the sound one.
        (home / "bin/javac").unlink()
        (home / "bin/javac").symlink_to(options.jdk.resolve() / "bin/javac")
        for collector, function in BARRIERS:
            if options.only not in function:
                continue
            code = bytearray(original.read_bytes())
            code[offsets[function]] = RETURN_INSTRUCTION[0]
            (home / "lib/server/libjvm.so").write_bytes(code)
            subprocess.run(
                [options.heapstress, "stress", "java-mutator", "-a", "hotspot", f"-XX:+Use{collector}GC", "--seed",
                 options.seed, "--iterations", options.programs, "--shrink-seconds", "0", "--out", out],
                env={**os.environ, "JAVA_HOME": str(home)}, capture_output=True, check=False,
            )  # fmt: skip
            (case,) = json.loads((out / "result.json").read_text())["cases"]
            kinds = [finding["kind"] for finding in case["findings"]]
            by_program = any(finding.get("reproducer", "").endswith(".java") for finding in case["findings"])
            where = "by the program" if by_program else "before it ran" if kinds else ""
            runs = case["counts"].get("java_runs", 0)
            print(f"{function:66}{case['verdict']:9}{' '.join(kinds):14}{where:16}after {runs} passes", flush=True)


if __name__ == "__main__":
    main()
