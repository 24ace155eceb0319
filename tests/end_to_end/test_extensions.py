"""The manual's outside stressor and checker, built against an installed copy."""

import json
import re
import subprocess

import pytest

EMITS_SUMMARY = """$&
  const hs_field fields[] = {{"when", "After GC", 0}, {"heapUsed", NULL, USED}};
  heap->host->emit(&(hs_event){.type = "jdk.GCHeapSummary", .fields = fields, .field_count = 2});"""


@pytest.fixture(scope="module")
def extension(source, installed, tmp_path_factory):
    folder = tmp_path_factory.mktemp("extension")
    for name, text in re.findall(r"```\w+\n(?://|#) (\S+)\n(.*?)```", (source / "docs/extending.md").read_text(), re.S):
        assert len(text.splitlines()) <= 36
        (folder / name).write_text(text)
    options = [f"-DCMAKE_PREFIX_PATH={installed}", "-DCMAKE_CXX_FLAGS=-Wall -Werror"]
    subprocess.run(["cmake", "-G", "Ninja", "-S", folder, "-B", folder / "build", *options], check=True)
    subprocess.run(["cmake", "--build", folder / "build"], check=True)
    return folder / "build/libmine.so"


@pytest.fixture(autouse=True)
def from_the_installation(heapstress, installed):
    heapstress.program = installed / "bin/heapstress"


def statuses(run):
    return {each["name"]: each["status"] for each in json.loads((run.out / "certificate.json").read_text())["requirements"]}


def test_an_outside_stressor_has_options_and_a_proof_in_every_command(heapstress, extension, tmp_path):
    listing = heapstress("list", "--load", extension, out=False).stdout
    assert all(word in listing for word in ("sawtooth", "--length 5000", "heap-used"))
    brief = ["--load", extension, "-t", 1, "--iterations", 3]
    assert heapstress("stress", "sawtooth", "--length", "2k", *brief).case["counts"]["dropped_nodes"] == 3 * 2048
    assert "at most" in heapstress("stress", "sawtooth", "--length", "1g", *brief, expect=4).stderr
    assert heapstress("stress", "sawtooth", "-a", "semispace", *brief, expect=1).case["verdict"] == "skipped"
    (tmp_path / "x.test").write_text("@test\n@run stress sawtooth\n")
    heapstress("run", "x.test", *brief)
    assert set(heapstress("nightly", "sawtooth", "--budget", "1h", "--rounds", 1, *brief).cases) == {"sawtooth [g1 -t 1]"}


def test_both_join_a_certificate(heapstress, extension):
    run = heapstress("certify", "parallel", "--load", extension, "--only", "long-lists,heap-used", expect=1)
    assert statuses(run)["long-lists"] == statuses(run)["heap-used"] == "met"
    assert run.cases["sawtooth"]["counts"]["summaries_checked"] > 0


def test_the_checker_fails_a_faulty_collector_and_its_replay_file_remembers_it(heapstress, extension, edited_copier):
    def copier(used):
        return edited_copier("  ++heap->collections;", EMITS_SUMMARY.replace("USED", used))

    case = ["stress", "eden-fill", "-t", 1, "--iterations", 100, "-Xmx8m", "-a"]
    heapstress(*case, copier("heap->used_bytes"), "--load", extension)
    faulty = copier("heap->used_bytes - heap->half_bytes")
    heapstress(*case, faulty)
    run = heapstress(*case, faulty, "--load", extension, expect=2)
    assert run.kinds == heapstress("replay", run.out / run.case["files"]["replay"], expect=2).kinds == {"wrong-heap-used"}

    waived = heapstress("certify", faulty, "--load", extension, "--only", "roots,heap-used", "--allow", "wrong-heap-used", expect=1)
    assert (statuses(waived)["heap-used"], statuses(waived)["roots"]) == ("broken", "met")


def test_an_unfit_library_is_refused_by_name(heapstress, extension, tmp_path):
    contents = extension.read_bytes()
    (tmp_path / "old.so").write_bytes(re.sub(rb"(heapstress release=)\d", rb"\g<1>9", contents))
    (tmp_path / "twin.so").write_bytes(contents)
    subprocess.run(["cc", "-shared", "-xc", "/dev/null", "-o", tmp_path / "empty.so"], check=True)
    causes = {"old.so": "built for heapstress 9.", "twin.so": "is taken", "empty.so": "headers", "no.so": "No such file"}
    for name, cause in causes.items():
        message = heapstress("stress", "eden-fill", "--load", extension, "--load", name, expect=5).stderr
        assert name in message and cause in message
