"""What commit 8bbb0bb wrote, or was written for it, still works. Never edit the files in release_0_1."""

import json
import shutil
import sqlite3
import subprocess

import pytest


@pytest.fixture
def released(source, tmp_path):
    return shutil.copytree(source / "tests/end_to_end/release_0_1", tmp_path, dirs_exist_ok=True)


def test_a_history_and_a_matrix_keep_their_case_ids_and_signatures(heapstress, released, misbehaving):
    (released / "suite").mkdir()
    (released / "suite/fails.sh").write_text("# @test\nexit 1\n")
    (released / "suite/passes.sh").write_text("# @test\n")
    (released / "collector.so").symlink_to(misbehaving)
    options = "--budget 1h --rounds 1 --collect-every 500 --calls-only --swarm -t 2 --shrink-time 0".split()
    arguments = ["nightly", "--matrix", "matrix.json", "--history", "nights.sqlite", *options]
    tonight = heapstress(*arguments, env={"MISBEHAVE": "crash"}, expect=2).result
    earlier = json.loads((released / "night/result.json").read_text())
    assert {case["id"] for case in tonight["cases"]} == {case["id"] for case in earlier["cases"]}
    assert {(bug["signature"], bug["first_seen"], bug["state"]) for bug in tonight["failures"]} == {
        (bug["signature"], bug["first_seen"], "known") for bug in earlier["failures"]
    }
    assert sqlite3.connect(released / "nights.sqlite").execute("SELECT count(*) FROM nights").fetchall() == [(2,)]


@pytest.mark.parametrize("folder, code", [("run", 0), ("night", 2)])
def test_a_result_folder_opens_whole_with_its_verdict(heapstress, released, folder, code):
    earlier = json.loads((released / folder / "result.json").read_text())
    merged = heapstress("report", folder, expect=code)
    assert merged.result["verdict"] == earlier["verdict"]
    for case in earlier["cases"]:
        for field in ("verdict", "seed", "counts", "rerun", "flags"):
            assert merged.cases[case["id"]].get(field) == case.get(field)


@pytest.mark.parametrize("sort_keys", [False, True])
def test_replay_files_replay_whatever_the_order_of_their_keys(heapstress, released, build, misbehaving, sort_keys):
    for file in released.glob("*.replay"):
        file.write_text(json.dumps(json.loads(file.read_text()), sort_keys=sort_keys))
    faulty = build / "lib/heapstress/faulty/cas-skips-card.so"
    assert "1 of 1 reproduced lost-write" in heapstress("replay", "script.replay", "-a", faulty, expect=2).stdout
    again = ["replay", "crash.replay", "-a", misbehaving, "--attempts", 1]
    assert "1 of 1 reproduced crash" in heapstress(*again, env={"MISBEHAVE": "crash"}, expect=2).stdout


def test_a_seed_of_the_fuzzer_fails_at_the_same_operation(heapstress, released, build):
    faulty = build / "lib/heapstress/faulty/big-object-never-finalized.so"
    then = json.loads((released / "fuzz.replay").read_text())["replay"]["failed_at_operation"]
    assert heapstress("replay", "fuzz.replay", "-a", faulty, expect=2).case["counts"]["failed_at_operation"] == then


def test_a_shrunk_test_and_a_cpp_test_run(heapstress, released, build):
    faulty = build / "lib/heapstress/faulty/cas-skips-card.so"
    assert heapstress("run", "shrunk.test", "-a", faulty, expect=2).kinds == {"lost-write"}
    run = heapstress("run", "shrunk.test", "YoungStack.cpp", env={"XDG_CACHE_HOME": str(released)})
    assert [case["verdict"] for case in run.cases.values()] == ["passed", "passed"]


def test_a_plugin_of_abi_1_0_is_certified(heapstress, released):
    subprocess.run("cc -O2 -shared -fPIC -Iplugin plugin/copier.c -o copier.so".split(), cwd=released, check=True)
    assert "\nCertified" in heapstress("certify", "./copier.so", "--seed", 1).stdout
