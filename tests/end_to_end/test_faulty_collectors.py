"""Faults are edits to a copy of a collector's source. Some show only at a limit, or in what is reported."""

import json
import subprocess

import pytest


@pytest.fixture
def apply_edit(source, tmp_path):
    """Runs the build's step on one file and one edit, and returns its errors or else the copy."""

    def apply(text, find, replace):
        (tmp_path / "gc.cpp").write_text(text)
        edit = {"file": "gc.cpp", "find": find, "replace": replace}
        (tmp_path / "faults.json").write_text(json.dumps({"faults": [{"name": "slip", "edits": [edit]}]}))
        variables = [f"-DFROM={tmp_path}", f"-DTO={tmp_path}/copy", "-DFILES=gc.cpp", f"-DFAULTS={tmp_path}/faults.json"]
        done = subprocess.run(
            ["cmake", *variables, "-P", source / "tests/faulty/apply_edits.cmake"], capture_output=True, text=True
        )
        assert (tmp_path / "gc.cpp").read_text() == text
        assert (done.returncode == 0) == (tmp_path / "copy/gc.cpp").exists()
        return (tmp_path / "copy/gc.cpp").read_text() if done.returncode == 0 else " ".join(done.stderr.split())

    return apply


def test_an_edit_changes_only_what_it_finds(apply_edit):
    rest = 'log("${x} @y@ \\n"); cards[a[0]];\n'
    assert apply_edit(f"mark();\n{rest}", "mark();", "if (!FAULT) $&") == f'if (!FAULT_IS_ON("slip")) mark();\n{rest}'


@pytest.mark.parametrize(
    ("text", "replace", "error"),
    [
        ("sweep();", "if (!FAULT) $&", "slip has no match in gc.cpp"),
        ("mark(); mark();", "if (!FAULT) $&", "slip has several matches in gc.cpp"),
        ("mark();", "sweep();", "no edit of the fault slip depends on FAULT"),
    ],
)
def test_a_bad_edit_fails_the_build(apply_edit, text, replace, error):
    assert error in apply_edit(text, "mark();", replace)


@pytest.mark.parametrize(
    ("fault", "stressor", "kind"),
    [
        ("unloaded-metadata-stays-committed", "metaspace-limit", "false-exhaustion"),
        ("unpinned-regions-still-count", "pin-limit", "broken-pin"),
        ("cleared-references-uncounted", "accounting", "wrong-statistics"),
    ],
)
def test_a_probe_catches_its_fault(heapstress, build, fault, stressor, kind):
    library = build / f"lib/heapstress/faulty/{fault}.so"
    assert heapstress("stress", stressor, "-a", library, "--iterations", 8, "--seed", 1, expect=2).kinds == {kind}


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("stats->used_bytes = thread->heap->used_bytes", "$& / 8"),
        ("stats->committed_bytes = 2 * thread->heap->half_bytes", "stats->committed_bytes = 4096"),
    ],
)
def test_wrong_sizes_are_a_finding(heapstress, edited_copier, old, new):
    run = heapstress("stress", "accounting", "-a", edited_copier(old, new), "--iterations", 2, expect=2)
    assert run.kinds == {"wrong-statistics"}


def test_a_poll_that_does_nothing_is_a_hang(heapstress, edited_copier):
    run = heapstress("stress", "polling", "-a", edited_copier("thread->heap->host->world->yield();", ""), expect=None)
    assert run.kinds == {"hang"} and "has polled" in run.findings[0]["message"]
