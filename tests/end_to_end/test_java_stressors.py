"""The stressors that are Java programs. A JDK whose javac edits each program stands in for a faulty JVM."""

import shlex
import shutil
import subprocess
from pathlib import Path

import pytest

JDK = Path(shutil.which("java") or "java").resolve().parents[1]


def stress(heapstress, stressor, *arguments, **keywords):
    return heapstress("stress", stressor, "-a", "hotspot", "--iterations", 1, "--seed", 1, *arguments, **keywords)


@pytest.fixture
def editing_jdk(tmp_path):
    def make(old, new):
        home = tmp_path / "jdk"
        (home / "bin").mkdir(parents=True)
        for name in ("lib", "release", "bin/java"):
            (home / name).symlink_to(JDK / name)
        edit = shlex.quote(f"s|{old}|{new}|")
        (home / "bin/javac").write_text(f'#!/bin/sh\nsed -i {edit} ./*.java\nexec {JDK}/bin/javac "$@"\n')
        (home / "bin/javac").chmod(0o755)
        return {"JAVA_HOME": str(home)}

    return make


@pytest.mark.parametrize("collector", ["G1", "Z"])
def test_a_sound_jvm_sees_what_the_model_does(heapstress, collector):
    # C2's clone has bugs under the ZGC of JDK 17 and 25, which docs/hotspot.md lists.
    sound = ["-XX:DisableIntrinsic=_clone"] if collector == "Z" else []
    run = stress(heapstress, "java-mutator", f"-XX:+Use{collector}GC", *sound, "--steps", 60000)
    counts = run.case["counts"]
    assert counts["java_runs"] == 2 and "java_flags_dropped" not in counts
    assert min(counts["java_steps_checked"], counts["java_collections"], counts["java_compilations"]) > 0


def test_loaders_stay_while_anchored_and_heaps_grow(heapstress):
    counts = stress(heapstress, "java-loaders").case["counts"]
    assert counts["java_classes_kept"] >= counts["java_classes_unloaded"] > 0
    assert stress(heapstress, "java-heap-growth", "-Xmx48m").case["counts"]["java_heaps_grown"] > 0


def test_a_wrong_digest_shrinks_to_a_java_file_that_runs_alone(heapstress, editing_jdk):
    run = stress(
        heapstress, "java-mutator", "--methods", 1, "--steps", 100, "--shrink-seconds", 500,
        env=editing_jdk("      return value;", "return value + 1;"), expect=2,
    )  # fmt: skip
    (finding,) = run.findings
    assert finding["kind"] == "wrong-digest"
    assert "has 1 of the program's 10 parts, and has failed again" in finding["message"]
    file = run.out / finding["reproducer"]
    command = file.read_text().splitlines()[0].removeprefix("// ")
    assert "-Xmn" not in command  # a drawn flag, which the failure does not need
    on_sound_jdk = subprocess.run(command, shell=True, cwd=file.parent, capture_output=True, text=True, check=True)
    assert on_sound_jdk.stdout.count("PASSED") == 20

    # A failure that comes only in the second run ends the command, with its exit code.
    second_fails = "java() { test -e ran && return 7; touch ran; echo PASSED; }; javac() { :; }; "
    now_and_then = subprocess.run(second_fails + command, shell=True, cwd=file.parent, capture_output=True, text=True)
    assert (now_and_then.returncode, now_and_then.stdout) == (7, "PASSED\n")


@pytest.mark.parametrize(
    "stressor, old, new, kind",
    [
        ("java-heap-growth", "ROOM_BYTES . 60", "ROOM_BYTES * 600", "false-exhaustion"),
        ("java-heap-growth", "WITHOUT_GROWTH = 100", "WITHOUT_GROWTH = -1", "thrashing"),
        ("java-mutator", "cycle++;", "java.lang.reflect.Array.newInstance(long.class, 1 << 30);", "crash"),
    ],
)
def test_each_program_can_fail(heapstress, editing_jdk, stressor, old, new, kind):
    flags = ["-XX:+CrashOnOutOfMemoryError"] if kind == "crash" else []
    run = stress(heapstress, stressor, "--shrink-seconds", 0, *flags, env=editing_jdk(old, new), expect=2)
    assert run.kinds == {kind}
    assert (run.out / run.findings[0]["reproducer"]).suffix == ".java"
    assert (run.out / "cases" / stressor / "hs_err.log").exists() == (kind == "crash")


def test_certification_runs_them_on_a_jvm(heapstress, editing_jdk):
    jdk = editing_jdk('class", anchor,', 'class", null,')
    run = heapstress("certify", "hotspot", "--only", "class-unloading", env=jdk, expect=2)
    assert run.kinds == {"early-unload"}


def test_other_allocators_skip_them(heapstress):
    assert "jdk" in heapstress("stress", "java-loaders", "-a", "g1", expect=None).case["reason"]
