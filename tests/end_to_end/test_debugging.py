"""From a finding to its cause: debuggers, core files, wrappers, sanitizers and gcov."""

import resource
import subprocess
from pathlib import Path

import pytest

CASE = ["stress", "eden-fill", "-t", "2", "--iterations", "60", "-Xmx8m", "-a"]
COLLECTED = "  ++heap->collections;"


@pytest.fixture
def copier_with(source, tmp_path):
    def build_copier(option, fault=""):
        (tmp_path / "copier.c").write_text((source / "docs/tutorial/copier.c").read_text().replace(COLLECTED, fault + COLLECTED))
        command = ["cc", "-O1", "-g", option, "-shared", "-fPIC", "-I", source / "allocators/abi", "copier.c", "-o", "copier.so"]
        subprocess.run(command, cwd=tmp_path, check=True)
        return tmp_path / "copier.so"

    return build_copier


@pytest.mark.parametrize("how, kind, frame", [("lose-stores", "stale-edge", "add_finding"), ("crash", "crash", "store_to_nowhere")])
def test_a_debugger_sees_the_worker_at_its_finding(heapstress, misbehaving, how, kind, frame):
    options = ["--calls-only", "--debugger", "gdb -nx -batch -ex 'thread apply all bt'"]
    run = heapstress(*CASE, misbehaving, *options, env={"MISBEHAVE": how}, expect=2)
    assert run.kinds == {kind} and f"Stopped at {kind}" in run.stdout
    assert any(line.startswith("#") and frame in line for line in run.stdout.splitlines())


def test_a_core_file_is_kept_or_its_absence_explained(heapstress, misbehaving):
    run = heapstress(*CASE, misbehaving, "--calls-only", "--core", env={"MISBEHAVE": "lose-stores"}, expect=2)
    pattern = Path("/proc/sys/kernel/core_pattern").read_text()
    if pattern.startswith("core") and resource.getrlimit(resource.RLIMIT_CORE)[1] == resource.RLIM_INFINITY:
        core = run.out / run.case["files"]["core"]
        assert core.open("rb").read(4) == b"\x7fELF"
        core.unlink()
    else:
        assert "core_pattern" in run.case["reason"]


def test_a_worker_under_a_wrapper_that_forks_still_has_its_stack(heapstress, misbehaving, tmp_path):
    (tmp_path / "wrap").write_text('echo "wrapping $1"\n"$@"\nexit\n')
    run = heapstress(*CASE, misbehaving, "--wrapper", f"sh {tmp_path}/wrap", env={"MISBEHAVE": "crash"}, expect=2)
    assert "wrapping" in run.stdout and run.findings[0]["stacks"][0]["frames"][0]["function"] == "store_to_nowhere"


@pytest.mark.parametrize(
    "sanitizer, fault, report",
    [
        ("address", "((volatile char*)heap->spare)[heap->half_bytes] = 1;", "heap-buffer-overflow"),
        ("undefined", "volatile int big = 2147483647; big = big + 1;", "signed integer overflow"),
    ],
)
def test_a_sanitized_plugin_passes_and_its_report_is_a_finding(heapstress, copier_with, sanitizer, fault, report):
    heapstress(*CASE, copier_with(f"-fsanitize={sanitizer}"))
    (finding,) = heapstress(*CASE, copier_with(f"-fsanitize={sanitizer}", fault), expect=2).findings
    assert finding["kind"] == "sanitizer" and report in finding["message"]


def test_a_plugin_under_the_thread_sanitizer_passes_and_its_race_is_a_finding(heapstress, copier_with, tmp_path):
    plugin = copier_with("-fsanitize=thread")
    heapstress(*CASE, plugin)
    racing = "static void* count(void* n) { ++*(volatile int*)n; return n; }\n"
    start = "static int n; pthread_t t; pthread_create(&t, NULL, count, &n); usleep(1000); count(&n); pthread_join(t, NULL);"
    (tmp_path / "racing.h").write_text(f"#include <pthread.h>\n#include <unistd.h>\n{racing}")
    (tmp_path / "options").write_text("-fsanitize=thread -include racing.h")
    (finding,) = heapstress(*CASE, copier_with("@options", start), expect=2).findings
    assert finding["kind"] == "sanitizer" and "data race" in finding["message"]


def test_a_plugin_built_for_gcov_writes_its_counts(heapstress, copier_with, tmp_path):
    heapstress(*CASE, copier_with("--coverage"))
    (counts,) = tmp_path.glob("*.gcda")
    listing = subprocess.run(["gcov", "--stdout", counts], cwd=tmp_path, capture_output=True, text=True).stdout
    (line,) = [line for line in listing.splitlines() if COLLECTED in line]
    assert int(line.split(":")[0]) > 0
