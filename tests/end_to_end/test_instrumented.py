"""Instrumented builds as a user meets them: built from outside, certified, replayed and shrunk."""

import json
import os
import platform
import re
import shutil
import subprocess

import pytest

pytestmark = pytest.mark.skipif(platform.machine() != "x86_64", reason="instrumented builds need x86-64")

CLAIM = "} while (!atomic_compare_exchange_weak(&heap->used_bytes, &used, used + bytes));"
SPLIT_CLAIM = "} while (0);\n  heap->used_bytes = used + bytes;"
LOCKSTEP = ["stress", "lockstep", "--seed", "1", "--iterations", "100", "--calls-only", "-a"]


@pytest.fixture(autouse=True)
def without_sanitizers(is_sanitized):
    if is_sanitized:
        pytest.skip("the runtime takes the place of a sanitizer's")


@pytest.fixture
def copier(source, installed, tmp_path):
    """Builds the tutorial's collector instrumented, with each text in it replaced by the next argument."""

    def build_copier(*edits, name="copier", compiler="cc", plain_source=""):
        text = (source / "docs/tutorial/copier.c").read_text()
        for old, new in zip(edits[::2], edits[1::2]):
            assert text.count(old) == 1, old
            text = text.replace(old, new)
        (tmp_path / "copier.c").write_text(text)
        (tmp_path / "plain.c").write_text(plain_source)
        flags = "$(pkg-config --cflags --libs heapstress-instrumented)"
        command = f'cc -fPIC -c plain.c && eval "{compiler} -O2 -g -shared -fPIC copier.c plain.o -o {name}.so {flags}"'
        environment = {**os.environ, "PKG_CONFIG_PATH": str(installed / "lib/pkgconfig")}
        subprocess.run(command, shell=True, cwd=tmp_path, env=environment, check=True)
        return tmp_path / f"{name}.so"

    return build_copier


def certificate_of(run):
    return json.loads((run.out / "certificate.json").read_text())


def fault_of(case):
    return next(finding for finding in case["findings"] if finding["grade"] != "note")


def test_the_tutorial_is_certified_with_the_cmake_target(heapstress, source, installed, tmp_path):
    tutorial = shutil.copytree(source / "docs/tutorial", tmp_path / "tutorial")
    lists = tutorial / "CMakeLists.txt"
    lists.write_text(lists.read_text().replace("heapstress::abi", "heapstress::instrumented"))
    options = [f"-DCMAKE_PREFIX_PATH={installed}", "-DCMAKE_C_FLAGS=-O2 -g -Wall -Wextra -Werror"]
    subprocess.run(["cmake", "-G", "Ninja", "-S", tutorial, "-B", tutorial / "build", *options], check=True)
    subprocess.run(["cmake", "--build", tutorial / "build"], check=True)
    heapstress.program = installed / "bin/heapstress"
    run = heapstress("certify", tutorial / "build/libcopier.so", "--seed", "1")
    certificate = certificate_of(run)
    identity = certificate["allocator"]["identity"]
    assert set(identity) == {"instrumented", "coverage"} and "instrumented" in run.stdout
    assert "GLIBC_TUNABLES" not in run.stdout
    assert 80 <= int(identity["coverage"].split("%")[0]) <= 100
    (schedules,) = [each for each in certificate["requirements"] if each["name"] == "schedules"]
    assert schedules["status"] == "met" and schedules["work"]["schedule.holds_with_partner"] > 1000


def test_the_certificate_names_code_that_is_unreached_or_not_instrumented(heapstress, copier):
    bulk = "volatile int sink; void plain(void) {" + "sink = 1;" * 2000 + "}"
    unused = "int never_called(int* word) { return *word; }\nstatic void poll_world("
    plugin = copier("static void poll_world(", unused, plain_source=bulk)
    certificate = certificate_of(heapstress("certify", plugin, "--only", "tracing", expect=None))
    assert "partial" in certificate["allocator"]["identity"]
    assert "never_called" in certificate["unreached_functions"]
    assert "create_heap" not in certificate["unreached_functions"]


@pytest.mark.parametrize("collector", ["g1", "parallel", "semispace"])
def test_a_sound_collector_passes_and_repeats_its_schedule(heapstress, collector):
    command = ["stress", "lockstep", "worker-races", "graph-fuzz", "-a", f"{collector}-instrumented", "--iterations", "20"]
    runs = [heapstress(*command, "--seed", "1", out=out) for out in ("one", "another-and-longer")]
    first, second = ({name: case["counts"]["schedule.steps"] for name, case in run.cases.items()} for run in runs)
    assert first == second
    assert runs[0].kinds <= {"unconfirmed"}
    assert runs[0].cases["lockstep"]["counts"]["schedule.holds_with_partner"] > 0


def test_a_schedule_does_not_depend_on_the_layout_of_memory(heapstress):
    command = ["stress", "lockstep", "-a", "g1-instrumented", "--iterations", "20", "--seed", "1"]
    runs = [heapstress(*command, out="x" * length) for length in range(1, 200, 25)]
    assert len({run.case["counts"]["schedule.steps"] for run in runs}) == 1


@pytest.mark.parametrize("compiler", ["cc", "clang"])
def test_a_race_is_found_replayed_and_shrunk_to_its_line(heapstress, copier, compiler):
    if shutil.which(compiler) is None:
        pytest.skip(f"{compiler} is not installed")
    found = heapstress(*LOCKSTEP, copier(CLAIM, SPLIT_CLAIM, compiler=compiler), expect=2)
    replay = found.out / found.case["files"]["replay"]
    again = heapstress("replay", replay, "--attempts", "10", expect=2)
    assert [fault_of(case)["message"] for case in again.cases.values()] == [fault_of(found.case)["message"]] * 10

    shrunk = heapstress("replay", replay, "--shrink", "--budget", "5m", expect=2)
    line = (heapstress.folder / "copier.c").read_text().split("heap->used_bytes = used + bytes")[0].count("\n") + 1
    assert 1 <= shrunk.case["counts"]["shrunk_holds"] <= 3
    assert re.search(rf"mutator-\d was (held|stopped) before an atomic store at copier.c:{line} in ", shrunk.stdout)
    assert any("came to the same memory" in step for step in fault_of(shrunk.case)["steps"])
    assert "1 of 1 reproduced" in heapstress("replay", shrunk.out / shrunk.case["files"]["replay"], expect=2).stdout


def test_a_replay_on_another_build_searches_again(heapstress, copier):
    found = heapstress(*LOCKSTEP, copier(CLAIM, SPLIT_CLAIM), expect=2)
    replay = found.out / found.case["files"]["replay"]
    rebuilt = copier(CLAIM, SPLIT_CLAIM.replace("\n", " (void)atomic_load(&heap->used_bytes);\n"), name="rebuilt")
    assert "cannot be exact" in heapstress("replay", replay, "-a", rebuilt, expect=2).stdout
    assert "0 of 3 failed" in heapstress("replay", replay, "-a", copier(name="mended"), "--attempts", "3").stdout


def test_a_data_race_names_both_lines_and_can_be_waived(heapstress, copier):
    counting = "static void poll_world(hs_thread* thread) { static volatile long polls; ++polls;"
    plugin = copier("static void poll_world(hs_thread* thread) {", counting)
    command = ["certify", plugin, "--only", "schedules", "--seed", "1"]
    findings = heapstress(*command, "--fail-fast", expect=2).findings
    finding = next(finding for finding in findings if finding["kind"] == "data-race")
    assert finding["message"].count("in poll_world") == 2
    assert len({stack["thread"] for stack in finding["stacks"]}) == 2
    waived = certificate_of(heapstress(*command, "--allow", "data-race", expect=None))
    assert waived["waivers"][0]["findings"] > 0
    assert [each["status"] for each in waived["requirements"] if each["name"] == "schedules"] == ["met"]


def test_a_deadlock_is_found_at_once_with_every_stack(heapstress, copier):
    finding = fault_of(heapstress(*LOCKSTEP, copier("  world->resume();", ""), expect=2).case)
    assert finding["kind"] == "deadlock"
    stacks = {stack["thread"]: [frame["function"] for frame in stack["frames"]] for stack in finding["stacks"]}
    assert all("run_thread" in stacks[f"mutator-{index}"] for index in range(3))


def test_unseen_blocking_is_a_note(heapstress, copier):
    blocking = "  extern int poll(void*, unsigned long, int);\n  static int once;\n  if (!once++) poll(0, 0, 3000);\n"
    run = heapstress(*LOCKSTEP, copier("  world->resume();", blocking + "  world->resume();"))
    assert run.kinds == {"unscheduled"} and "system call 7" in run.findings[0]["message"]


def test_a_night_varies_its_best_runs_and_remembers_their_seeds(heapstress, copier):
    def night(rounds, history):
        options = ["--budget", "1h", "--rounds", rounds, "--iterations", "10", "--seed", "1", "-j", "1"]
        return heapstress("nightly", "lockstep", "-a", plugin, *options, "--history", history)

    plugin = copier()
    first = night(1, "nights.sqlite")
    assert re.search(r"Reached [1-9]\d+ edges, and [1-9]\d* pairs", first.stdout)
    assert first.case["counts"]["runs"] == 1 and "kept_seed" in first.case["counts"]
    assert night(1, "nights.sqlite").case["counts"]["runs"] == 2
    assert night(2, "other.sqlite").case["counts"]["runs"] > 2


def test_a_run_that_favours_delayed_stores_still_meets_its_race(heapstress):
    options = ["--seed", "17402451846159656333", "-t", "1", "--iterations", "50", "--until-proved", "--calls-only"]
    counts = heapstress("stress", "card-races", "-a", "g1-instrumented", *options).case["counts"]
    assert counts["schedule.holds"] > counts["schedule.delayed_stores"] > 0


def test_a_malformed_schedule_is_refused(heapstress):
    run = heapstress(*LOCKSTEP, "semispace-instrumented", "--env", "HEAPSTRESS_SCHEDULE=1:x", expect=4)
    assert "HEAPSTRESS_SCHEDULE" in run.stderr


def test_a_malloc_library_is_delayed(heapstress, source, installed, tmp_path):
    flags = "-O2 -D_GNU_SOURCE -fno-builtin -ftls-model=initial-exec $(pkg-config --cflags --libs heapstress-instrumented)"
    library = tmp_path / "malloc-without-fault.so"
    command = f'eval "cc -shared -fPIC -I. tests/faulty/malloc/*.c -o {library} {flags}"'
    environment = {**os.environ, "PKG_CONFIG_PATH": str(installed / "lib/pkgconfig")}
    subprocess.run(command, shell=True, cwd=source, env=environment, check=True)
    certificate = certificate_of(heapstress("certify", library, "--only", "A7", "--seed", "1", expect=1))
    assert "instrumented" in certificate["allocator"]["identity"]
    assert [each["status"] for each in certificate["requirements"] if each["name"].startswith("A7")] == ["met"]
