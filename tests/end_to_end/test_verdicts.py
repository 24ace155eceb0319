"""Inputs that tempt a command into a wrong pass, a false alarm, or the loss of a finding."""

import json
import os
import signal
import sqlite3
import subprocess
import time
from pathlib import Path
from xml.etree import ElementTree

import pytest

BRIEF = ["-t", "1", "--iterations", "100", "-Xmx8m"]
NIGHT = ["--budget", "1h", "--rounds", "2", "--history", "nights.sqlite", "--shrink-time", "0"]
SCRIBBLES = ["  ++heap->collections;", "memset(heap->active + 16, 1, 64); $&"]
AT_START = "  heap.host = host;"


def write(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    return path


def verdicts(run):
    return {name: case["verdict"] for name, case in run.cases.items()}


def wait_until(condition):
    deadline = time.monotonic() + 120
    while not (answer := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.02)
    return answer


def family_of(process):
    """Its descendants' ids, each after its parent's."""
    children = [int(word) for file in Path(f"/proc/{process}/task").glob("*/children") for word in file.read_text().split()]
    return [member for child in children for member in (child, *family_of(child))]


def start_case(heapstress, *options):
    """Returns the supervisor, its reaper and its worker, once the case is running."""
    supervisor = heapstress.start("stress", "eden-fill", "-a", "semispace", "-t", "1", "-Xmx4m", "--out", "out", *options)
    wait_until(lambda: list(heapstress.folder.glob("out/cases/*/gc.log")))
    return supervisor, *family_of(supervisor.pid)


# ---- Passes that would be wrong


def test_tests_beside_a_result_are_found_and_its_own_files_are_not(heapstress, tmp_path):
    write(tmp_path / "t/a/bad.sh", "# @test\ncp $0 left-behind.sh\nexit 1\n")
    write(tmp_path / "t/good.sh", "# @test\n")
    write(tmp_path / "t/a/earlier/old.sh", "# @test\n")
    for _ in range(2):
        heapstress("run", "t/a", out="t/a", expect=2)
    assert verdicts(heapstress("run", "t", expect=2)) == {"a/bad.sh": "failed", "a/earlier/old.sh": "passed", "good.sh": "passed"}


@pytest.mark.parametrize("order", [1, -1])
@pytest.mark.parametrize("other", ["@test id=b\n@run shell no.sh\n", "# @test id=b\n# @run shell no.sh\n"])
def test_a_test_file_may_mix_its_styles(heapstress, tmp_path, other, order):
    write(tmp_path / "no.sh", "exit $(($# == 0))")
    write(tmp_path / "x.test", "".join(["/* @test id=a\n * @run shell no.sh fine */\n", other][::order]))
    assert verdicts(heapstress("run", "x.test", expect=2)) == {"x.test#a": "passed", "x.test#b": "failed"}


def test_a_description_that_is_commented_out_draws_a_warning(heapstress, tmp_path):
    write(tmp_path / "x.test", "@test\n@run stress eden-fill\n// @test\n// @run stress gc-old\n")
    assert "x.test:3: not part of a test" in heapstress("run", "-l", "x.test").stderr


def test_each_allocator_that_is_named_is_tested(heapstress, edited_copier, tmp_path):
    broken = edited_copier(*SCRIBBLES)
    run = heapstress("stress", "eden-fill", "-a", broken, "-a", "g1", *BRIEF, expect=2)
    assert run.cases["eden-fill [g1]"]["verdict"] == "passed" != run.cases["eden-fill [copier.so]"]["verdict"]
    write(tmp_path / "x.test", "@test\n@run stress eden-fill\n")
    run = heapstress("run", "x.test", "-a", broken, "-a", "g1", *BRIEF, expect=2)
    assert run.cases["x.test [g1]"]["verdict"] == "passed" != run.cases["x.test [copier.so]"]["verdict"]
    for command in (["bench", "eden"], ["certify"], ["stress", "eden-fill", "-a", "glibc"]):
        heapstress(*command, "-a", broken, "-a", "g1", expect=4)


def test_a_bug_behind_another_is_not_fixed(heapstress, edited_copier):
    def states(*edits, expect=2):
        night = heapstress("nightly", "eden-fill", "-a", edited_copier(*edits), *BRIEF, *NIGHT, expect=expect)
        return {bug["signature"]: bug["state"] for bug in night.result["failures"]}

    first = states(*SCRIBBLES)
    second = states(*SCRIBBLES, AT_START, "abort(); $&")
    assert {second[bug] for bug in first} <= {"known", "flaky"} and "new" in second.values()
    assert set(states(expect=0).values()) == {"fixed"}


@pytest.mark.parametrize("options, code", [(["--allow", "crash"], 1), (["--fail-fast"], 2)])
def test_all_views_of_a_certification_agree(heapstress, edited_copier, options, code):
    run = heapstress("certify", edited_copier(AT_START, "abort(); $&"), "--only", "roots", *options, expect=code)
    certificate = json.loads((run.out / "certificate.json").read_text())
    junit = ElementTree.parse(run.out / "junit.xml").getroot()
    assert "Not certified" in run.stdout and int(junit.get("failures")) + int(junit.get("errors")) > 0
    merged = heapstress("report", run.out, expect=code)
    assert certificate["verdict"] == run.result["verdict"] == merged.result["verdict"] != "passed"


def test_a_waived_crash_at_load_certifies_nothing(heapstress, edited_copier):
    plugin = edited_copier("  return &plugin;", "abort(); $&")
    run = heapstress("certify", plugin, "--allow", "crash", expect=1)
    assert run.result["verdict"] == "not-run"
    assert heapstress("replay", run.out / run.cases["load"]["files"]["replay"], "--attempts", 1, expect=2).kinds == {"crash"}


def test_a_waiver_or_a_requirement_that_does_not_exist_is_refused(heapstress):
    assert "did you mean 'crash'" in heapstress("certify", "semispace", "--allow", "crahs", expect=4).stderr
    assert "for a collector" in heapstress("certify", "semispace", "--allow", "misaligned", expect=4).stderr
    assert "roots" in heapstress("certify", "semispace", "--only", "root", expect=4).stderr


def test_only_some_requirements_certify_nothing(heapstress):
    run = heapstress("certify", "semispace", "--only", "roots", expect=1)
    statuses = {each["name"]: each["status"] for each in json.loads((run.out / "certificate.json").read_text())["requirements"]}
    assert (statuses["roots"], statuses["graph"]) == ("met", "untested")
    assert all(name.startswith(("roots", "certificate")) for name in run.cases)


def test_a_night_with_a_case_that_never_finished_is_untested(heapstress, tmp_path):
    write(tmp_path / "t/a.sh", "# @test\n")
    write(tmp_path / "t/b.sh", "# @test\nsleep 1000\n")
    run = heapstress("nightly", "t", "--budget", "3s", "-j", 2, "--seed", 1, expect=1)
    assert verdicts(run) == {"a.sh [g1]": "passed", "b.sh [g1]": "not-run"}
    assert heapstress("report", run.out, expect=1).result["verdict"] == run.result["verdict"] == "not-run"


def test_one_untested_case_keeps_a_run_from_passing(heapstress, tmp_path):
    write(tmp_path / "x.test", "@test\n@run stress eden-fill -Xmx1g -Xmn512m -t 1 -iterations 1\n")
    write(tmp_path / "y.sh", "# @test\n")
    assert verdicts(heapstress("run", ".", expect=1)) == {"x.test": "not-run", "y.sh": "passed"}


def test_passes_do_not_make_up_for_a_run_that_was_killed(heapstress, tmp_path):
    write(tmp_path / "a.sh", f"# @test\nif mkdir '{tmp_path}/once'; then kill -KILL $$; fi\n")
    case = heapstress("nightly", "a.sh", *NIGHT, "--rounds", 5, expect=1).case
    assert (case["verdict"], case["counts"]["runs"], case["findings"]) == ("not-run", 4, []) and "SIGKILL" in case["reason"]


def test_junit_shows_no_pass_for_a_run_that_tested_nothing(heapstress, tmp_path):
    write(tmp_path / "a.sh", "# @test\n")
    for options, code in ((["-k", "ignore"], 1), (["-l"], 0)):
        run = heapstress("run", "a.sh", *options, expect=code)
        assert ElementTree.parse(run.out / "junit.xml").getroot().get("errors") == str(code)


# ---- Alarms that would be false


def test_a_suspension_of_the_whole_job_is_no_hang(heapstress):
    supervisor, *others = start_case(heapstress, "--time", "1s", "--timeout", "5s")
    for sent, seconds in ((signal.SIGSTOP, 5.5), (signal.SIGCONT, 0)):
        for process in (supervisor.pid, *others):
            os.kill(process, sent)
        time.sleep(seconds)
    assert supervisor.wait(120) == 0, supervisor.stdout.read()


@pytest.mark.parametrize("sent", [signal.SIGKILL, signal.SIGTERM])
def test_a_kill_from_outside_is_not_the_allocators_crash(heapstress, tmp_path, sent):
    supervisor, _, worker = start_case(heapstress, "--time", "1h")
    os.kill(worker, sent)
    assert supervisor.wait(120) == 1
    (case,) = json.loads((tmp_path / "out/result.json").read_text())["cases"]
    assert (case["verdict"], case["findings"]) == ("not-run", []) and "from outside" in case["reason"]


# ---- Findings and files that would be lost


@pytest.fixture
def failure(heapstress, misbehaving):
    case = ["graph-fuzz", "-a", misbehaving, "-t", "1", "--iterations", "20", "--calls-only", "-Xmx4m", "--seed", "1"]
    return heapstress("stress", *case, env={"MISBEHAVE": "lose-stores"}, expect=2)


def test_shrinking_overwrites_nothing(heapstress, failure, tmp_path):
    mine = [write(tmp_path / "out" / name, "mine") for name in ("shrunk.test", "operations.txt")]
    run = heapstress("replay", failure.out / failure.case["files"]["replay"], "--shrink", out="out", expect=2)
    assert [file.read_text() for file in mine] == ["mine", "mine"]
    assert run.case["verdict"] == "failed" and run.case["files"]["shrunk_test"] == "shrunk-2.test"
    assert subprocess.run(run.case["rerun"], shell=True, cwd=tmp_path, capture_output=True).returncode == 2


def test_a_shrunk_test_that_fails_only_sometimes_is_flaky(heapstress, edited_copier, tmp_path):
    counter = tmp_path / "starts"
    every_other = f'FILE* f = fopen("{counter}", "a"); fputc(0, f); long n = ftell(f); fclose(f); if (n % 2) abort(); $&'
    write(tmp_path / "steps", "t0 drop r0\n")
    failed = heapstress("stress", "--script", "steps", "-a", edited_copier(AT_START, every_other), expect=2)
    run = heapstress("replay", failed.out / failed.case["files"]["replay"], "--shrink", "-j", 1, expect=2)
    assert run.case["verdict"] == "flaky" and 0 < run.case["counts"]["failed_runs"] < run.case["counts"]["runs"]
    assert "flaky" in (run.out / "shrunk.test").read_text()


@pytest.mark.parametrize("ends_by_signal", [False, True])
def test_a_reader_of_the_history_costs_no_result(heapstress, tmp_path, ends_by_signal):
    write(tmp_path / "a.sh", "# @test\n")
    heapstress("nightly", "a.sh", *NIGHT)
    reader = sqlite3.connect(tmp_path / "nights.sqlite", isolation_level=None)
    reader.execute("BEGIN")
    reader.execute("SELECT * FROM nights").fetchall()
    night = heapstress.start("nightly", "a.sh", *NIGHT, "--out", "out")
    next(line for line in night.stdout if "waiting" in line)
    assert (tmp_path / "out/report.html").exists()
    if ends_by_signal:
        night.terminate()
        night.wait(120)
    reader.execute("COMMIT")
    assert night.wait(120) == (130 if ends_by_signal else 0)
    heapstress("nightly", "a.sh", *NIGHT)
    assert reader.execute("SELECT night, runs FROM cases ORDER BY 1").fetchall() == [(1, 2), (2, 2), (3, 2)]
    assert not list(tmp_path.glob("nights.sqlite.*"))


def test_a_night_without_one_shard_is_merged_and_fails(heapstress, tmp_path):
    write(tmp_path / "a.sh", "# @test\n\n# @test\n")
    first = heapstress("nightly", "a.sh", "--budget", "1h", "--rounds", "1", "--shard", "1/2").out
    for absent in ([], ["nowhere"]):
        merged = heapstress("report", first, *absent, "--history", f"h{len(absent)}", expect=3)
        assert (verdicts(merged)["shard 2/2"], verdicts(merged)["a.sh#id0 [g1]"]) == ("error", "passed")
        assert (merged.out / "report.html").exists()
        assert sqlite3.connect(tmp_path / f"h{len(absent)}").execute("SELECT sum(runs) FROM cases").fetchall() == [(1,)]
    late = heapstress("nightly", "a.sh", "--budget", "1h", "--rounds", "1", "--shard", "2/2").out
    heapstress("report", first, late, "--history", "h0")
    assert sqlite3.connect(tmp_path / "h0").execute("SELECT night, verdict FROM cases").fetchall() == [(1, "passed")] * 2


def test_the_replay_file_of_a_cpp_test_needs_nothing_else(heapstress, tmp_path):
    write(tmp_path / "t/answer.hpp", "constexpr int kAnswer = 41;\n")
    body = "HEAPSTRESS_TEST(mutator, controller) { heapstress::assert_equal(kAnswer, 42); }\n"
    write(tmp_path / "t/A.cpp", f'/* @test */\n#include <heapstress/test.hpp>\n#include "answer.hpp"\n{body}')
    run = heapstress("run", "t", env={"XDG_CACHE_HOME": str(tmp_path / "t/cache")}, out="t/out", expect=2)
    (run.out / run.case["files"]["replay"]).rename(tmp_path / "moved.replay")
    (tmp_path / "t").rename(tmp_path / "gone")
    again = heapstress("replay", "moved.replay", "--attempts", 1, env={"XDG_CACHE_HOME": str(tmp_path)}, expect=2)
    assert "got 41" in again.findings[0]["message"]


# ---- Results say what was tested


def test_variables_that_tune_the_allocator_are_recorded_and_no_others(heapstress, misbehaving, tmp_path):
    env = {"MISBEHAVE": "crash", "GLIBC_TUNABLES": "glibc.malloc.perturb=1", "MALLOC_API_TOKEN": "s3cret", "OTHER": "s3cret"}
    env |= {"MALLOC_PRIVATE": "s3cret", "SAME": "s3cret"}
    given = ["MINE=a,b", "OTHER", "MALLOC_PRIVATE", "SAME=s3cret", "MY_PASSWORD=s3cret"]
    run = heapstress("stress", "eden-fill", "-a", misbehaving, *[f"--env={each}" for each in given], env=env, expect=2)
    assert "--env SAME" in run.case["rerun"]
    assert run.case["environment"] == {"MISBEHAVE": "crash", "GLIBC_TUNABLES": "glibc.malloc.perturb=1", "MINE": "a,b"}
    assert not any(b"s3cret" in file.read_bytes() for file in run.out.rglob("*") if file.is_file())
    assert subprocess.run(run.case["rerun"], shell=True, cwd=tmp_path, capture_output=True).returncode == 2
    heapstress("replay", run.out / run.case["files"]["replay"], "--attempts", 1, expect=2)


def test_variables_are_a_dimension_of_a_night(heapstress, tmp_path):
    write(tmp_path / "a.sh", '# @test\ntest "$A$B" != 2y\n')
    write(tmp_path / "matrix.json", json.dumps({"targets": ["a.sh"], "env": [{"B": "x"}, "B=y"]}))
    run = heapstress("nightly", "--matrix", "matrix.json", "--env", "A=1", "--env", "A=2", *NIGHT, expect=2)
    assert len(run.cases) == 4
    assert [name for name, verdict in verdicts(run).items() if verdict != "passed"] == ["a.sh [g1 --env A=2 --env B=y]"]


def test_a_replay_on_another_build_says_so(heapstress, failure, misbehaving):
    again = ["replay", failure.out / failure.case["files"]["replay"], "--attempts", 1]
    assert "another build" not in heapstress(*again, expect=2).stdout
    other = misbehaving.with_name("misbehaving-2.so")
    assert "the allocator that failed was 11111111, and this one is 22222222" in heapstress(*again, "-a", other, expect=2).stdout


# ---- Input as people give it


def test_a_timeout_within_the_time_is_bad_usage(heapstress):
    for command in (["stress"], ["nightly", "--budget", "1h"]):
        assert "--timeout" in heapstress(*command, "eden-fill", "--time", "5s", "--timeout", "2s", expect=4).stderr


def test_a_stress_action_may_end_in_a_comment(heapstress, tmp_path):
    write(tmp_path / "x.test", "@test\n@key a # why\n@run stress eden-fill # a note @run\n  -t 1 -iterations 100 -Xmx8m #more\n")
    case = heapstress("run", "x.test").case
    assert (case["counts"]["iterations"], case["keywords"]) == (100, ["a"])


def test_listing_works_in_a_read_only_folder(heapstress, tmp_path):
    listed = subprocess.run([heapstress.program, "run", "-l", write(tmp_path / "a.sh", "# @test\n")], cwd="/proc", capture_output=True)
    assert (listed.returncode, listed.stdout) == (0, b"a.sh\nTests found: 1\n")


def test_names_in_latin_1_reach_the_worker_and_the_rerun_line(heapstress, misbehaving, tmp_path):
    plugin = tmp_path / os.fsdecode(b"gr\xf6\xdfe.so")
    plugin.symlink_to(misbehaving)
    script = write(tmp_path / os.fsdecode(b"caf\xe9.sh"), "# @test\nexit 1\n")
    crashed = heapstress("stress", "eden-fill", "-a", plugin, env={"MISBEHAVE": "crash"}, expect=2)
    for run in (heapstress("run", script, expect=2), crashed):
        assert subprocess.run(run.case["rerun"], shell=True, cwd=tmp_path, capture_output=True).returncode == 2
    heapstress("replay", crashed.out / crashed.case["files"]["replay"], "--attempts", 1, expect=2)
