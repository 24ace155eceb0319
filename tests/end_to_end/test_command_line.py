"""Usage, bad input, the result folder and the installed copy."""

import json
import shutil
import subprocess

import pytest

BRIEF = ["stress", "eden-fill", "-t", "1", "--iterations", "100", "-Xmx8m"]
QUICK = [*BRIEF, "-a", "semispace"]


@pytest.mark.parametrize(
    "arguments, message",
    [
        ("", "no command"),
        ("stres", "did you mean 'stress'?"),
        ("stress", "name a stressor"),
        ("stress eden-fil", "did you mean 'eden-fill'?"),
        ("stress eden-fill eden-fill", "named twice"),
        ("stress eden-fill --thread 2", "did you mean '--threads'?"),
        ("stress eden-fill -t 0", "--threads: must be at least 1"),
        ("stress eden-fill -t -1", "not a whole number"),
        ("stress eden-fill -t 99999", "at most 1024"),
        ("stress eden-fill --time 0", "more than zero"),
        ("stress eden-fill --time soon", "'soon' is not a time"),
        ("stress eden-fill --seed", "--seed"),
        ("stress eden-fill --option colour=3", "no option 'colour'"),
        ("stress eden-fill -a paralel", "did you mean 'parallel'?"),
        ("stress eden-fill -Xmx1Q", "1Q"),
        ("stress eden-fill -XX:MaxGCPauseMilis=5", "MaxGCPauseMillis"),
        ("stress eden-fill -XX:+UseG1GC -XX:+UseParallelGC", "contradict"),
        ("stress eden-fill -a semispace -XX:+UseG1GC", "contradicts"),
        ("stress eden-fill -XX:-UseG1GC", "contradicts"),
        ("stress eden-fill -a glibc", "malloc"),
    ],
)
def test_bad_usage_gets_one_line_and_leaves_no_result(heapstress, tmp_path, arguments, message):
    run = heapstress(*arguments.split(), out=False, expect=4)
    assert message in run.stderr and run.stderr.count("\n") == 1
    assert not list(tmp_path.glob("heapstress-out/*"))


def test_unusable_libraries_are_refused_with_the_cause(heapstress, build, tmp_path):
    plugin = (build / "lib/heapstress/semispace.so").read_bytes()
    (tmp_path / "text.so").write_text("hello")
    (tmp_path / "short.so").write_bytes(plugin[:5000])
    (tmp_path / "sparc.so").write_bytes(plugin[:18] + b"\x2b\x00" + plugin[20:])
    subprocess.run(["cc", "-shared", "-xc", "/dev/null", "-o", tmp_path / "empty.so"], check=True)
    causes = {
        "missing.so": "No such file",
        "text.so": "not a shared library",
        "short.so": "truncated",
        "sparc.so": "another architecture",
        "./": "not a shared library",
        "empty.so": "neither heapstress_plugin nor malloc",
    }
    for name, cause in causes.items():
        assert cause in heapstress("stress", "eden-fill", "-a", name, expect=5).stderr


def test_flags_choose_the_collector(heapstress):
    run = heapstress(*BRIEF, "-XX:+UnlockDiagnosticVMOptions", "-XX:+UseParallelGC")
    assert run.case["allocator"] == "parallel"


def test_every_command_has_help_with_examples(heapstress):
    overview = heapstress("--help", out=False).stdout
    commands = [line.split()[0] for line in overview.split("Commands:\n")[1].split("\n\n")[0].splitlines()]
    assert {"list", "stress", "nightly", "report"} <= set(commands)
    for command in commands:
        assert f"heapstress {command}" in heapstress(command, "--help", out=False).stdout.split("Examples:")[1]
    assert heapstress("--version", out=False).stdout.startswith("heapstress 0.")


def test_list_shows_allocators_stressors_and_checkers(heapstress):
    listing = heapstress("list", out=False).stdout
    assert all(word in listing for word in ["semispace", "generational", "remembered-set", "event-stacks"])
    assert "MaxGCPauseMillis" in heapstress("list", "-a", "g1", out=False).stdout


def test_a_result_has_the_documented_shape(heapstress):
    run = heapstress(*QUICK, "--seed", 2**64 - 1)
    assert (run.result["format"], run.result["verdict"], run.result["complete"]) == (1, "passed", True)
    assert run.case["seed"] == str(2**64 - 1) and run.case["counts"]["allocations"] > 0
    assert all(not path.startswith("/") and (run.out / path).exists() for path in run.case["files"].values())


def test_each_run_gets_a_new_folder_by_default(heapstress, tmp_path):
    heapstress(*QUICK, out=False)
    heapstress(*QUICK, out=False)
    assert len(list(tmp_path.glob("heapstress-out/*/result.json"))) == 2


def test_a_reused_folder_loses_nothing(heapstress, tmp_path):
    heapstress(*QUICK, "--seed", "1", out="out")
    (tmp_path / "out/notes.txt").write_text("mine")
    assert heapstress(*QUICK, "-XX:+NoSuchFlag", out="out", expect=4).case["seed"] == "1"
    assert heapstress(*QUICK, "--seed", "2", out="out").case["seed"] == "2"
    assert json.loads((tmp_path / "out/earlier/1/result.json").read_text())["cases"][0]["seed"] == "1"
    assert (tmp_path / "out/notes.txt").read_text() == "mine"


def test_an_unusable_result_folder_is_refused_before_the_run(heapstress, tmp_path):
    (tmp_path / "result.json").write_text("mine")
    for out in [".", "result.json", "result.json/below", "/proc/self"]:
        run = heapstress(*QUICK, out=out, expect=5)
        assert run.stdout == "" and run.stderr.count("\n") == 1
    assert (tmp_path / "result.json").read_text() == "mine"


def test_the_installed_copy_uses_nothing_from_the_checkout(installed, source, build, tmp_path):
    moved = shutil.copytree(installed, tmp_path / "moved", symlinks=True)
    command = [moved / "bin/heapstress", *BRIEF]
    trace = tmp_path / "trace"
    subprocess.run(["strace", "-f", "-z", "-e", "trace=openat,execve", "-o", trace, *command], cwd=tmp_path, check=True)
    opened = trace.read_text()
    assert f"{moved}/lib/heapstress/g1.so" in opened
    assert not any(f'"{folder}/' in opened for folder in (source, build, installed))
