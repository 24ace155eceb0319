"""Every deliberate fault is caught, and the sound collectors are not accused."""

import collections
import json
import os
import shutil
import subprocess

import pytest

COLLECTOR_KINDS = [f"G{number}" for number in range(1, 17)]
# These kinds leave the heap sound, so any other finding would be a bug in the faulty plugin itself.
ONLY_FINDINGS = {
    "D1": {"not-deterministic"},
    "E1": {"wrong-stack", "wrong-thread"},
    "E2": {"missing-event"},
    "E3": {"doubled-event"},
    "E4": {"invented-event"},
    "E5": {"wrong-mmu"},
    "E6": {"wrong-statistics", "wrong-figure"},
}


def faulty(prefix, name):
    return prefix / "lib/heapstress/faulty" / name


@pytest.fixture(scope="module")
def faults(build):
    lists = faulty(build, "").glob("*.faults.json")
    return [fault for path in lists for fault in json.loads(path.read_text())["faults"]]


@pytest.fixture
def own_copy(heapstress, installed, tmp_path):
    """An installation whose only faults are the ones that a test lists."""
    prefix = shutil.copytree(installed, tmp_path / "own copy", symlinks=True)
    for path in faulty(prefix, "").glob("*.faults.json"):
        path.unlink()
    heapstress.program = prefix / "bin/heapstress"
    return prefix


def test_the_faults_cover_every_kind(faults):
    by_kind = collections.Counter(fault["kind"] for fault in faults)
    of_collectors = [fault for fault in faults if fault["kind"] in COLLECTOR_KINDS]
    assert len({fault["name"] for fault in faults}) == len(faults)
    assert all(by_kind[kind] >= 2 for kind in COLLECTOR_KINDS)
    assert all(by_kind[kind] >= 1 for kind in [*ONLY_FINDINGS, *(f"A{number}" for number in range(1, 14))])
    assert len(of_collectors) >= 45
    assert sum(fault["needs_concurrency"] for fault in of_collectors) >= 10


def test_the_listing_describes_every_fault(heapstress, faults):
    listing = heapstress("selftest", "--list", out=False).stdout
    assert [fault["name"] for fault in faults if fault["name"] not in listing or fault["summary"] not in listing] == []


def test_every_fault_is_caught(heapstress, faults):
    run = heapstress("selftest", "--seed", 1, timeout=1100, expect=None)
    untested = {name for name, case in run.cases.items() if "one processor" in case.get("reason", "")}
    assert run.code == (1 if untested else 0), run.stdout
    assert all(fault["name"] in run.stdout for fault in faults)
    faults = [fault for fault in faults if fault["name"] not in untested and not fault.get("missed")]
    assert f"Caught {len(faults)} of " in run.stdout
    assert len(list((run.out / "cases").iterdir())) == len(faults)
    for fault in faults:
        case = run.cases[fault["name"]]
        finding = next(finding for finding in case["findings"] if finding["grade"] != "note")
        assert case["verdict"] == "passed" and case["seconds"] > 0
        assert fault["kind"] == "D1" or (run.out / finding["reproducer"]).is_file()
        if fault["kind"] in ONLY_FINDINGS:
            assert finding["kind"] in ONLY_FINDINGS[fault["kind"]], fault["name"]


@pytest.mark.parametrize("allocator", ["g1", "parallel", "semispace"])
def test_a_sound_collector_is_certified(heapstress, allocator):
    run = heapstress("certify", allocator, "--seed", 1)
    certificate = json.loads((run.out / "certificate.json").read_text())
    assert {requirement["status"] for requirement in certificate["requirements"]} <= {"met", "unsupported"}
    assert certificate["never_reached"] == []


@pytest.mark.parametrize("build_name", ["g1", "parallel", "wrapper"])
def test_a_faulty_build_passes_without_its_fault(heapstress, build, build_name):
    library = faulty(build, f"{build_name}-without-fault.so")
    heapstress("stress", "graph-fuzz", "card-edges", "letting-go", "-a", library, "--iterations", 20, "--seed", 1)


@pytest.mark.parametrize(
    "fault, stressor, iterations, kind",
    [
        ("cas-skips-card", "card-edges", 48, "stale-edge"),
        ("pause-skips-jvmti-roots", "roots", 1, "lost-object"),
        ("trigger-on-other-stack", "eden-fill", 100, "wrong-stack"),
        ("one-heap-summary-missing", "letting-go", 10, "missing-event"),
    ],
)
def test_a_broken_collector_makes_the_right_checker_fail(heapstress, build, fault, stressor, iterations, kind):
    options = ["-t", 1, "--iterations", iterations, "--deterministic", "--seed", 1]
    run = heapstress("stress", stressor, "-a", faulty(build, f"{fault}.so"), *options, expect=2)
    assert run.kinds == {kind}


def test_an_installed_copy_catches_faults_chosen_by_name_or_kind(heapstress, installed):
    heapstress.program = installed / "bin/heapstress"
    run = heapstress("selftest", "cas-skips-card", "e3", "mmu-*", "--seed", 2)
    assert list(run.cases) == [
        "cas-skips-card",
        "full-collection-announced-twice",
        "mmu-goal-swapped",
        "mmu-time-halved",
    ]


def test_a_race_that_one_processor_does_not_show_is_untested(heapstress, own_copy):
    race = {"name": "race", "kind": "G11", "sound": "semispace", "needs_concurrency": True, "summary": ""}
    faulty(own_copy, "own.faults.json").write_text(json.dumps({"format": 1, "faults": [race]}))
    faulty(own_copy, "race.so").symlink_to("../semispace.so")
    processors = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {min(processors)})
    try:
        run = heapstress("selftest", "--seed", 2, expect=1)
    finally:
        os.sched_setaffinity(0, processors)
    assert run.case["verdict"] == "not-run" and "one processor" in run.case["reason"]


def test_a_fault_that_is_missed_fails_the_selftest(heapstress, own_copy):
    sound = {"name": "harmless", "kind": "G1", "sound": "semispace", "needs_concurrency": False, "summary": ""}
    faulty(own_copy, "own.faults.json").write_text(json.dumps({"format": 1, "faults": [sound]}))
    faulty(own_copy, "harmless.so").symlink_to("../semispace.so")
    run = heapstress("selftest", "--seed", 2, expect=2)
    assert run.case["verdict"] == "failed" and "not caught" in run.case["reason"]


def test_a_known_miss_is_named_but_not_run(heapstress, own_copy):
    entry = {"kind": "G1", "sound": "g1", "needs_concurrency": False, "summary": ""}
    listed = [{**entry, "name": "cas-skips-card", "caught_by": "card-edges"}, {**entry, "name": "hard", "missed": True}]
    faulty(own_copy, "own.faults.json").write_text(json.dumps({"format": 1, "faults": listed}))
    run = heapstress("selftest", "--seed", 1, "-j", 1)
    assert "missed    G1   hard" in run.stdout and run.case["reason"].endswith(" in card-edges")


@pytest.mark.parametrize("text", [None, "{", '{"format": 2}', '{"format": 1, "faults": [{"name": "x"}]}'])
def test_a_missing_or_damaged_list_is_refused(heapstress, own_copy, text):
    if text is not None:
        faulty(own_copy, "own.faults.json").write_text(text)
    assert "faulty" in heapstress("selftest", expect=5).stderr


@pytest.mark.parametrize(
    "argument, cause",
    [("cas-skips-crad", "did you mean 'cas-skips-card'"), ("G99", "--list"), ("-Xmx8m", "no -X flags")],
)
def test_bad_usage_names_the_cause(heapstress, argument, cause):
    assert cause in heapstress("selftest", argument, expect=4).stderr


def test_shipped_plugins_hold_no_fault(build):
    for plugin in ("g1.so", "parallel.so"):
        symbols = subprocess.run(["nm", "-C", build / "lib/heapstress" / plugin], capture_output=True, check=True)
        assert b"heapstress_plugin" in symbols.stdout and b"is_loaded_as" not in symbols.stdout
