"""Nights: their budget, their history, kills and shards."""

import json
import random
import re
import resource
import signal
import sqlite3
import subprocess
import time

import pytest

SHORT = ["--budget", "1h", "--rounds", "2", "-j", "1"]
HISTORY = ["--history", "nights.sqlite"]


@pytest.fixture
def suite(tmp_path):
    """Shell tests, of which `fails.sh` fails as long as there is a file named `broken`."""
    folder = tmp_path / "suite"
    folder.mkdir()
    (folder / "TEST.ROOT").write_text("")
    (folder / "fails.sh").write_text(f"# @test\necho evidence\ntest ! -e '{tmp_path}/broken'\n")
    (folder / "passes.sh").write_text("# @test\nsleep 0.02\necho a line\n")
    return folder


def runs_in(result):
    return sum(case["counts"].get("runs", 0) for case in result["cases"])


def query(tmp_path, sql):
    with sqlite3.connect(tmp_path / "nights.sqlite", timeout=60) as database:
        return database.execute(sql).fetchall()


def test_three_nights_see_a_failure_as_new_and_then_as_fixed(heapstress, misbehaving, tmp_path):
    def night(build, fault, expect):
        plugin = tmp_path / "collector.so"
        plugin.unlink(missing_ok=True)
        plugin.symlink_to(misbehaving.with_name(f"misbehaving-{build}.so"))
        arguments = ["eden-fill", "old-fill", "-a", plugin, *SHORT, "--iterations", "30", "-t", "1", "-Xmx4m"]
        arguments += ["--shrink-time", "0"]
        return heapstress("nightly", *arguments, *HISTORY, env={"MISBEHAVE": fault}, expect=expect)

    first = night(1, "", expect=0)
    assert "failures" not in first.result and not list(first.out.glob("cases/*"))

    second = night(2, "crash", expect=2)
    (failure,) = second.result["failures"]
    assert failure["signature"] == "collector.so: crash in store_to_nowhere < crash < create_heap"
    assert (failure["state"], failure["first_build_id"]) == ("new", "22222222")
    assert failure["hits"] == failure["attempts"] == runs_in(second.result) > 1
    assert len(second.findings) == len(list(second.out.glob("cases/*"))) == 1

    third = night(1, "", expect=0)
    (fixed,) = third.result["failures"]
    assert (fixed["state"], fixed["hits"], fixed["first_seen"]) == ("fixed", 0, failure["first_seen"])
    assert fixed["seeds"][0] == {**failure["seeds"][0], "hits": 0, "passes": 1}
    assert len(third.result["trends"][0]["points"]) == 2


def test_many_hits_of_a_bug_leave_one_shrunk_reproducer(heapstress, misbehaving):
    fault = {"MISBEHAVE": "lose-stores"}
    case = ["graph-fuzz", "-a", misbehaving, "-t", "1", "--iterations", "20", "--calls-only", "-Xmx4m", "--seed", "1"]
    night = heapstress("nightly", *case, *SHORT, "--rounds", "1", *HISTORY, env=fault, expect=2)
    (failure,) = night.result["failures"]
    (finding,) = [finding for finding in night.findings if finding.get("signature")]
    assert failure["hits"] == 3 and 0 < len(finding["steps"]) <= 20
    (reproducer,) = night.out.glob("cases/*/shrunk.test")
    assert reproducer == night.out / finding["reproducer"]
    assert finding["kind"] in heapstress("run", reproducer, "-a", misbehaving, env=fault, expect=2).kinds
    heapstress("run", reproducer, "-a", misbehaving)


def test_a_failure_is_known_on_its_second_night_and_its_seed_runs_first(heapstress, suite, tmp_path):
    (tmp_path / "broken").touch()
    first, second = (heapstress("nightly", suite, *SHORT, *HISTORY, expect=2) for _ in range(2))
    assert [run.result["failures"][0]["state"] for run in (first, second)] == ["new", "known"]
    assert second.cases["fails.sh [g1]"]["seed"] == first.cases["fails.sh [g1]"]["seed"]
    assert second.stdout.splitlines()[1].startswith("failed")


def test_a_seed_that_fails_and_passes_on_one_build_is_flaky(heapstress, suite, tmp_path):
    (suite / "fails.sh").write_text(f"# @test\nrm '{tmp_path}/coin' || ! touch '{tmp_path}/coin'\n")
    nights = [heapstress("nightly", suite, *SHORT, *HISTORY, expect=2) for _ in range(2)]
    assert [night.result["failures"][0]["state"] for night in nights] == ["new", "flaky"]
    assert "flaky on one seed" in nights[0].stdout


def test_a_night_ends_when_its_budget_is_spent_even_within_a_case(heapstress, suite):
    (suite / "passes.sh").write_text("# @test\nsleep 1000\n")
    run = heapstress("nightly", suite / "passes.sh", "--budget", "1s", expect=1, timeout=60)
    assert run.case["verdict"] == "not-run" and run.result["complete"] and run.result["seconds"] > 0.5


def test_twenty_kills_lose_no_finished_case(heapstress, suite, tmp_path):
    (tmp_path / "broken").touch()
    arguments = ["nightly", suite, "--budget", "1h", *HISTORY, "--resume", "-j", "2", "-v"]
    moments = random.Random(8)
    reported = 0
    for _ in range(20):
        night = heapstress.start(*arguments)
        output = next(line for line in night.stdout if line.startswith(("passed", "failed")))
        time.sleep(moments.uniform(0, 0.2))
        night.kill()
        output += night.stdout.read()
        assert night.wait() == -signal.SIGKILL, output
        reported += len(re.findall(r"^(passed|failed) ", output, re.MULTILINE))
        assert query(tmp_path, "PRAGMA integrity_check") == [("ok",)]
        assert query(tmp_path, "SELECT total(runs) FROM cases")[0][0] >= reported

    ((stored,),) = query(tmp_path, "SELECT total(runs) FROM cases")
    last = heapstress(*arguments, "--rounds", "1", expect=2)
    assert runs_in(last.result) >= stored >= reported > 0
    assert query(tmp_path, "SELECT finished FROM nights") == [(1,)]
    assert (last.out / last.cases["fails.sh [g1]"]["files"]["output"]).exists()


def test_a_night_is_resumed_only_with_the_same_build(heapstress, misbehaving, tmp_path):
    def first_line(build):
        plugin = tmp_path / "collector.so"
        plugin.unlink(missing_ok=True)
        plugin.symlink_to(misbehaving.with_name(f"misbehaving-{build}.so"))
        night = heapstress.start("nightly", "eden-fill", "-a", plugin, "--budget", "1h", "--history", "new/h", "--resume")
        line = next(line for line in night.stdout if line.startswith(("Seed", "Resuming")))
        next(night.stdout)  # by its next line, the night is on record
        night.send_signal(signal.SIGINT)
        assert night.wait(60) == 130
        return line.split()[0]

    assert [first_line(build) for build in (1, 1, 2)] == ["Seed", "Resuming", "Seed"]


def test_only_a_change_beyond_the_noise_of_recent_nights_is_flagged(heapstress, tmp_path):
    case = ["eden-fill", "-a", "semispace", "-t", "1", "--iterations", "30", "-Xmx4m"]
    night = heapstress("nightly", *case, *SHORT).result
    counts = dict(night["cases"][0]["counts"])
    (tmp_path / "scaled").mkdir()
    for day, (work, pauses) in enumerate([(1, 1), (1.4, 1.02), (0.7, 0.98), (1.2, 1.01), (0.8, 1), (0.6, 1.5)]):
        night["started"] = f"2026-03-0{day + 1}T02:00:00Z"
        night["cases"][0]["counts"].update(
            allocations=int(counts["allocations"] * work), pause_total_ns=int(counts["pause_total_ns"] * pauses)
        )
        (tmp_path / "scaled/result.json").write_text(json.dumps(night))
        run = heapstress("report", "scaled", *HISTORY)
    changes = {trend["measure"]: trend.get("change", "") for trend in run.result["trends"]}
    assert changes == {"allocations_per_second": "", "mean_pause_ms": "worse", "longest_pause_ms": ""}
    assert "worse  eden-fill" in run.stdout


def test_shards_of_a_night_are_stable_disjoint_and_complete(heapstress, suite):
    for number in range(5):
        (suite / f"{number}.sh").write_text("# @test\n")

    def cases_run(*shard):
        night = heapstress("nightly", suite, "--budget", "1h", "--rounds", "1", *shard)
        return sorted(id for id, case in night.cases.items() for _ in range(case["counts"].get("runs", 0)))

    shards = [cases_run("--shard", f"{k}/3") for k in (1, 2, 3)]
    assert sorted(sum(shards, [])) == cases_run() and all(shards)
    assert cases_run("--shard", "2/3") == shards[1]


def test_a_history_that_cannot_grow_stays_usable(heapstress, suite, tmp_path):
    heapstress("nightly", suite, *SHORT, *HISTORY)
    before = query(tmp_path, "SELECT * FROM cases")
    size = (tmp_path / "nights.sqlite").stat().st_size
    for number in range(30):
        (suite / f"{number}.sh").write_text("# @test\n")

    def limit_file_size():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (size, size))

    arguments = ["nightly", suite, *HISTORY, "-v", "--budget"]
    full = subprocess.run(
        [heapstress.program, *arguments, "5m"], cwd=tmp_path, preexec_fn=limit_file_size, capture_output=True, text=True
    )
    assert full.returncode == 5 and "nights.sqlite" in full.stderr
    assert query(tmp_path, "SELECT * FROM cases WHERE night = 1") == before
    assert runs_in(heapstress(*arguments, "1ms", "--resume", expect=None).result) == full.stdout.count("\npassed") > 0


def test_two_nights_share_a_history(heapstress, suite, tmp_path):
    nights = [heapstress.start("nightly", suite, *SHORT, "--rounds", "20", *HISTORY, "--out", out) for out in "ab"]
    assert [night.wait(120) for night in nights] == [0, 0]
    runs = sorted(runs_in(json.loads((tmp_path / out / "result.json").read_text())) for out in "ab")
    assert [total for (total,) in query(tmp_path, "SELECT sum(runs) FROM cases GROUP BY night ORDER BY 1")] == runs


def test_an_unusable_history_is_refused_and_left_untouched(heapstress, suite, tmp_path):
    file = tmp_path / "nights.sqlite"

    def refused():
        before = file.read_bytes()
        run = heapstress("nightly", suite, "--budget", "1h", *HISTORY, expect=5)
        assert file.read_bytes() == before and not run.out.exists()
        return run.stderr

    heapstress("nightly", suite, *SHORT, *HISTORY)
    sound = file.read_bytes()
    query(tmp_path, "PRAGMA user_version = 2")
    assert "newer" in refused()
    file.write_bytes(sound[:4096] + b"\xff" * (len(sound) - 4096))
    assert "damaged" in refused() or "malformed" in refused()
    for text in ["x", "my notes\n" * 100]:
        file.write_text(text)
        assert "not a database" in refused()
    file.unlink()
    query(tmp_path, "CREATE TABLE mine (x)")
    assert "another program" in refused()


def test_a_matrix_file_gives_the_cases(heapstress, suite):
    matrix = {
        "targets": ["passes.sh"],
        "allocators": ["g1", {"name": "semispace", "flags": [[]]}],
        "flags": ["-Xmx32m -Xmn2m", ["-Xmx64m"]],
    }
    (suite / "matrix.json").write_bytes(b"\xef\xbb\xbf" + json.dumps(matrix, indent=1).replace("\n", "\r\n").encode())
    ids = {"passes.sh [g1 -Xmx32m -Xmn2m]", "passes.sh [g1 -Xmx64m]", "passes.sh [semispace]"}
    assert set(heapstress("nightly", "--matrix", suite / "matrix.json", "--budget", "1ms", expect=1).cases) == ids
    by_options = ["nightly", suite / "passes.sh", "--flags", "-Xmx32m -Xmn2m", "--flags=-Xmx64m", "--budget", "1ms"]
    assert set(heapstress(*by_options, expect=1).cases) == ids - {"passes.sh [semispace]"}


@pytest.mark.parametrize(
    "text, cause",
    [
        ('{"targets": ["smoke",]}', "line 1"),
        ('{"alocators": ["g1"]}', "did you mean 'allocators'?"),
        ('{"targets": "smoke"}', "must be a list"),
        ('{"flags": ["Xmx1g"]}', "-X"),
        ('{"format": 2}', "format is 2"),
        ("[" * 10000, "nested"),
    ],
    ids=range(6),
)
def test_a_broken_matrix_file_is_refused_with_the_cause(heapstress, tmp_path, text, cause):
    (tmp_path / "matrix.json").write_text(text)
    message = heapstress("nightly", "--matrix", "matrix.json", "--budget", "1h", expect=5).stderr
    assert "matrix.json" in message and cause in message


def test_what_would_spoil_a_night_is_refused_before_it(heapstress, suite):
    night = ["nightly", suite, "--budget", "1h"]
    assert "NoSuchFlag" in heapstress(*night, "--flags=-XX:+NoSuchFlag", expect=4).stderr
    assert "did you mean 'eden-fill'?" in heapstress(*night, "eden-fil", expect=5).stderr
    assert "--history" in heapstress(*night, "--resume", expect=4).stderr
    run = heapstress(*night, "--slurm", "2", env={"PATH": "/nowhere"}, expect=5)
    assert "sbatch" in run.stderr and not run.out.exists()


def test_shards_of_a_night_merge_into_one_night(heapstress, suite, tmp_path):
    (tmp_path / "broken").touch()
    shards = [heapstress("nightly", suite, *SHORT, "--shard", f"{k}/2", expect=2) for k in (1, 2)]
    folders = [shard.out for shard in shards]
    merged = heapstress("report", *folders, *HISTORY, expect=2)
    assert runs_in(merged.result) == sum(runs_in(shard.result) for shard in shards)
    assert merged.cases["passes.sh [g1]"]["counts"]["runs"] == 2
    assert len(merged.cases) == 2 and len(merged.findings) == len(merged.result["failures"]) == 1
    assert query(tmp_path, "SELECT state FROM failures") == [("new",)]
    assert "already" in heapstress("report", *folders, *HISTORY, expect=4).stderr


def test_report_merges_a_whole_set_of_shards_and_passes_no_other(heapstress, suite, tmp_path):
    (tmp_path / "broken").touch()
    one, two, three = (heapstress("run", suite, "--shard", f"{k}/3", expect=None).out for k in (1, 2, 3))
    merged = heapstress("report", three, one, two, expect=2)
    assert {id: case["verdict"] for id, case in merged.cases.items()} == {"fails.sh": "failed", "passes.sh": "passed"}
    assert (merged.out / merged.cases["passes.sh"]["files"]["output"]).read_text() == "a line\n"

    assert heapstress("report", one, three, expect=3).cases["shard 2/3"]["reason"].startswith("missing")
    assert "shard 1/3 is repeated" in heapstress("report", one, two, three, one, expect=5).stderr
    assert "--out" in heapstress("report", one, two, three, out=one, expect=4).stderr
    other = heapstress("run", suite / "passes.sh", "--shard", "2/3", expect=None).out
    assert "shard 2/3" in heapstress("report", one, other, three, expect=3).cases


def test_report_trusts_neither_an_unfinished_run_nor_its_paths(heapstress, tmp_path):
    (tmp_path / "part").mkdir()
    (tmp_path / "secret").write_text("secret")
    case = {"id": "a", "verdict": "passed", "files": {"output": "../secret"}}
    (tmp_path / "part/result.json").write_text(json.dumps({"format": 1, "complete": False, "cases": [case]}))
    merged = heapstress("report", "part", expect=3)
    assert merged.cases["a"]["files"] == {} and "missing" in merged.stdout
