"""Replay files, exact replay, scripts and shrinking."""

import json

import pytest


@pytest.fixture
def faulty(build):
    return build / "lib/heapstress/faulty/cas-skips-card.so"


def fail_somehow(heapstress, faulty, *options):
    """A seed's mix of operations may lack the one that the fault needs."""
    for seed in range(1, 40):
        run = heapstress("stress", "graph-fuzz", "-a", faulty, "--seed", seed, *options, expect=None)
        if run.code == 2:
            return run.case, run.out / run.findings[0]["reproducer"]
        assert run.code == 0, run.stdout
    pytest.fail("no seed found the fault")


@pytest.fixture
def failure(heapstress, faulty):
    return fail_somehow(heapstress, faulty, "--deterministic", "-t", 3, "--iterations", 300)


def test_100_deterministic_replays_fail_at_the_same_operation(heapstress, failure):
    case, file = failure
    run = heapstress("replay", file, "--attempts", 100, expect=2)
    outcomes = {(c["findings"][0]["kind"], c["counts"]["failed_at_operation"]) for c in run.result["cases"]}
    assert outcomes == {(case["findings"][0]["kind"], case["counts"]["failed_at_operation"])}
    assert "100 of 100 reproduced" in run.stdout


def test_a_replay_passes_on_the_mended_collector(heapstress, failure):
    assert "0 of 1 reproduced" in heapstress("replay", failure[1], "-a", "g1").stdout


def test_a_free_running_failure_is_rerun_and_then_shrunk_to_a_test(heapstress, faulty):
    _, file = fail_somehow(heapstress, faulty, "-t", 2, "--iterations", 300)
    assert " of 3 reproduced" in heapstress("replay", file, "--attempts", 3, expect=None).stdout

    shrunk = heapstress("replay", file, "--shrink", "--budget", "5m", expect=2)
    steps = shrunk.findings[0]["steps"]
    assert 0 < len(steps) <= 30
    assert any("exchange it with" in step for step in steps)
    assert heapstress("run", shrunk.out / "shrunk.test", "-a", faulty, expect=2).kinds == shrunk.kinds
    heapstress("run", shrunk.out / "shrunk.test", "-a", "g1")


def test_a_replay_file_may_be_reformatted_but_not_damaged(heapstress, failure, tmp_path):
    text = failure[1].read_text()
    copy = tmp_path / "copy.replay"
    copy.write_bytes(b"\xef\xbb\xbf" + json.dumps(json.loads(text), indent="\t").replace("\n", "\r\n").encode())
    assert "1 of 1 reproduced" in heapstress("replay", copy, expect=2).stdout

    for damaged, cause in [
        (text[: len(text) // 2], "cannot replay"),
        ("", "cannot replay"),
        ("[1, 2]", "not a replay file"),
        (text.replace('"threads": 3', '"threads": 4'), "damaged"),
        (text.replace('"format": 1', '"format": 2'), "format 2"),
    ]:
        copy.write_text(damaged)
        assert cause in heapstress("replay", copy, expect=5).stderr


@pytest.mark.parametrize("text, cause", [("t0 alocate r0 1 1\n", "line 1"), ("# nothing\n", "no operations")])
def test_a_bad_script_is_refused(heapstress, tmp_path, text, cause):
    (tmp_path / "steps").write_text(text)
    run = heapstress("stress", "--script", "steps", expect=5)
    assert cause in run.stderr
