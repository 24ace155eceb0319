"""Our recordings under the JDK's jfr tool, and the JVM's under `heapstress check`."""

import gzip
import re
import struct
import subprocess
from collections import Counter
from pathlib import Path

import pytest
from recordings import QUICK_JVM, assert_same_events, events_by_jdk, jfr_print, printed_events, without_event

MMU_FLAGS = ["-XX:MaxGCPauseMillis=75", "-XX:GCPauseIntervalMillis=150"]
COLLECTIONS = ["young", "mixed", "full", "marking_cycles"]


def record(heapstress, *arguments):
    run = heapstress("stress", *arguments, "-t", 2, "--seed", 1)
    return run.case, run.out / run.case["files"]["jfr"]


def record_eden_fill(heapstress, allocator="g1", *flags):
    return record(heapstress, "eden-fill", "-a", allocator, "--iterations", 20, "-Xmx32m", *flags)


def test_the_jdk_reads_our_mmu_events_and_counts(heapstress):
    case, file = record_eden_fill(heapstress, "g1", *MMU_FLAGS)
    counts = case["counts"]
    assert counts["young"] > 2

    text = jfr_print(file)
    assert len(re.findall(r"timeSlice = 150 ms\n.*\n +pauseTarget = 75\.0 ms", text)) == counts["young"]
    assert text.count("jdk.GarbageCollection {") == sum(counts[name] for name in COLLECTIONS)
    assert re.search(r"allocate_short_lived\(\)[^\]]*fill_eden\(\)", text)

    json_text = jfr_print(file, "--json", "--events", "G1MMU,GarbageCollection")
    assert json_text.count('"timeSlice": "PT0.15S"') == counts["young"]
    assert json_text.count('"pauseTarget": "PT0.075S"') == counts["young"]
    assert json_text.count('"type": "jdk.GarbageCollection"') == counts["event.jdk.GarbageCollection"]


@pytest.mark.parametrize("allocator", ["g1", "parallel"])
def test_the_jdk_and_check_read_the_same_from_our_recording(heapstress, allocator):
    case, file = record(heapstress, "metaspace", "-a", allocator, "--iterations", 40)
    check = heapstress("check", file, "--print", "all")
    events = events_by_jdk(file)
    assert_same_events(printed_events(check.stdout), events)
    assert {name: n for name, n in case["counts"].items() if name.startswith("event.")} == Counter(
        "event." + event["type"] for event in events
    )
    for name in ["young", "mixed", "full", "pause_total_ns"]:
        assert check.case["counts"][name] == case["counts"][name]


@pytest.fixture(scope="module", params=["G1", "Parallel"])
def jvm_recording(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("jvm")
    flags = [f"-XX:+Use{request.param}GC", "-Xmx32m", "-Xmn6m", *QUICK_JVM]
    # With ticks of one nanosecond, no reader has to round.
    flags += ["-XX:+UnlockExperimentalVMOptions", "-XX:-UseFastUnorderedTimeStamps"]
    flags.append("-XX:StartFlightRecording=filename=jvm.jfr,settings=profile,+jdk.AllocationRequiringGC#enabled=true")
    flags.append("-Xlog:gc*:jvm.log")
    program = Path(__file__).parent / "java/Churn.java"
    subprocess.run(["java", *flags, program], cwd=folder, check=True, capture_output=True, timeout=600)
    return folder / "jvm.jfr"


def test_check_passes_a_jvm_recording_and_reads_what_the_jdk_does(heapstress, jvm_recording):
    check = heapstress("check", jvm_recording, "--print", "all")
    types = "*GarbageCollection,*HeapSummary,G1MMU,GCPhasePause,AllocationRequiringGC,MetaspaceSummary,GCConfiguration"
    events = events_by_jdk(jvm_recording, "--events", types)
    assert_same_events(printed_events(check.stdout), events)

    counts = check.case["counts"]
    collections = sum(event["type"] == "jdk.GarbageCollection" for event in events)
    assert sum(counts[name] for name in COLLECTIONS) == collections
    assert min(counts["young"], counts["full"], counts["event_stacks"], counts["collection_events_complete"]) > 0
    assert check.findings == []


@pytest.mark.parametrize("type_name", ["jdk.GarbageCollection", "jdk.GCHeapSummary", "jdk.YoungGarbageCollection"])
def test_check_fails_a_jvm_recording_with_an_event_removed(heapstress, jvm_recording, tmp_path, type_name):
    (tmp_path / "less.jfr").write_bytes(without_event(jvm_recording.read_bytes(), type_name, -10))
    check = heapstress("check", "less.jfr", expect=2)
    assert check.kinds == {"missing-event"}
    assert type_name in check.findings[0]["message"]


def test_check_reads_gzipped_files_and_logs_as_it_does_the_recording(heapstress, jvm_recording, tmp_path):
    log = jvm_recording.with_suffix(".log")
    for file in (jvm_recording, log):
        (tmp_path / (file.name + ".gz")).write_bytes(gzip.compress(file.read_bytes(), 1))
    printed = []
    for file in (jvm_recording, "jvm.jfr.gz", log, "jvm.log.gz"):
        check = heapstress("check", file, "--print", "GarbageCollection")
        assert "System.gc()" in (check.out / "report.html").read_text()  # in the chart of pauses
        pauses = [event["fields"] for event in printed_events(check.stdout) if event["fields"]["name"] != "G1Old"]
        printed.append({(pause["gcId"], pause["cause"]) for pause in pauses})
    assert printed[0] == printed[1] <= printed[2] == printed[3]  # the log begins earlier
    assert len(printed[0]) > 10

    (tmp_path / "cut.gz").write_bytes((tmp_path / "jvm.log.gz").read_bytes()[:-20])
    assert "truncated" in heapstress("check", "cut.gz", expect=5).stderr


@pytest.mark.parametrize(
    "pattern, replacement, words",
    [
        (r".*GC\({id}\).*\n", "", "has no line"),
        (r".*GC\({id}\) Pause.*->.*\n", "", "begins, but never ends"),
        (r".*GC\({id}\) Pause.*->.*\n", r"\g<0>\g<0>", "has 2 summary lines"),
        (r"(GC\({id}\) Pause.*->)\d+M", r"\g<1>99M", "leaves 99"),
    ],
)
def test_check_fails_a_damaged_log(heapstress, jvm_recording, tmp_path, pattern, replacement, words):
    text = jvm_recording.with_suffix(".log").read_text()
    fifth = re.findall(r"GC\((\d+)\) Pause Young.*->", text)[4]
    (tmp_path / "bad.log").write_text(re.sub(pattern.format(id=fifth), replacement, text))
    check = heapstress("check", "bad.log", expect=2)
    assert check.kinds == {"wrong-log"}
    assert words in check.findings[0]["message"]


@pytest.mark.parametrize(
    "sample, young, full",
    [("jdk17-zgc", 0, 3), ("jdk21-zgc-generational", 2, 3), ("jdk25-shenandoah-generational", 2, 1)],
)
def test_check_counts_concurrent_collections_as_young_or_full(heapstress, source, sample, young, full):
    counts = heapstress("check", source / f"tests/unit/checkers/samples/{sample}.log").case["counts"]
    assert (counts["young"], counts["full"], counts["marking_cycles"]) == (young, full, 0)


def test_check_passes_every_sample_log_and_two_runs_in_one_file(heapstress, source, jvm_recording, tmp_path):
    (tmp_path / "twice.log").write_text(2 * jvm_recording.with_suffix(".log").read_text())
    samples = [file for file in (source / "tests/unit/checkers/samples").glob("*.log") if "mmu" not in file.name]
    check = heapstress("check", "twice.log", *samples)
    assert {case["verdict"] for case in check.result["cases"]} == {"passed"}
    (tmp_path / "notes.txt").write_text("Nothing was collected today.\n")
    assert "neither" in heapstress("check", "notes.txt", expect=5).stderr


@pytest.mark.parametrize("jvm_recording", ["G1"], indirect=True)
def test_ticks_that_disagree_with_the_wall_clock_are_named(heapstress, jvm_recording, tmp_path):
    data = bytearray(jvm_recording.read_bytes())
    start = 0
    while start < len(data):
        struct.pack_into(">Q", data, start + 56, 2_000_000_000)  # ticks per second, twice too many
        start += struct.unpack_from(">Q", data, start + 8)[0]
    (tmp_path / "fast.jfr").write_bytes(data)
    check = heapstress("check", "fast.jfr")
    assert check.kinds == {"wrong-clock"}


@pytest.mark.parametrize("index", [0, 2, -1])
def test_check_fails_our_recording_with_a_collection_removed(heapstress, tmp_path, index):
    _, file = record_eden_fill(heapstress)
    (tmp_path / "less.jfr").write_bytes(without_event(file.read_bytes(), "jdk.GarbageCollection", index))
    check = heapstress("check", file, "less.jfr", expect=2)
    assert [case["verdict"] for case in check.result["cases"]] == ["passed", "failed"]
    assert check.kinds == {"missing-event"}


def test_check_refuses_what_it_cannot_read_and_names_the_cause(heapstress, tmp_path):
    whole = record_eden_fill(heapstress)[1].read_bytes()
    contents = {"truncated": whole[:-1], "empty": b"", "not a Flight Recorder file": b"PK\3\4" * 40}
    for cause, data in contents.items():
        (tmp_path / "bad.jfr").write_bytes(data)
        check = heapstress("check", "bad.jfr", expect=5)
        assert re.fullmatch(f".*bad.jfr.*{cause}.*\n", check.stderr)
        assert not check.out.exists()
    assert "No such file" in heapstress("check", "absent.jfr", expect=5).stderr
    assert "Is a directory" in heapstress("check", ".", expect=5).stderr
    heapstress("check", expect=4)


def test_a_recording_without_collections_is_not_passed(heapstress):
    case, file = record_eden_fill(heapstress)
    for _ in range(case["counts"]["event.jdk.GarbageCollection"]):
        file.write_bytes(without_event(file.read_bytes(), "jdk.GarbageCollection", 0))
    assert heapstress("check", file, expect=1).case["verdict"] == "skipped"
