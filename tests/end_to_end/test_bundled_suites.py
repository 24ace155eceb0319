"""The bundled suites, and the examples of docs/writing-tests.md, from an installed copy."""

import re
import subprocess

import pytest


@pytest.fixture
def heapstress(heapstress, installed):
    heapstress.program = installed / "bin/heapstress"
    return heapstress


@pytest.fixture(scope="module")
def cache(tmp_path_factory):
    return {"XDG_CACHE_HOME": str(tmp_path_factory.mktemp("cache"))}


@pytest.fixture(scope="module")
def examples(source):
    """The files that the page shows, by name."""
    page = (source / "docs/writing-tests.md").read_text()
    return dict(re.findall(r"`(my-tests/[\w.-]+)`[^`]*```\w*\n(.*?)```", page, re.DOTALL))


def write(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_text(text)


def verdicts(run):
    return {case["verdict"] for case in run.cases.values()}


@pytest.mark.parametrize(
    "suite, options, tests", [("reference", [], 16), ("smoke", [], 5), ("stress", ["-stressIterationsFactor", 0.25], 17)]
)
def test_a_bundled_suite_passes_without_a_compiler(heapstress, cache, suite, options, tests):
    run = heapstress("run", suite, *options, "--seed", 1, env={**cache, "CXX": "false"})
    assert verdicts(run) == {"passed"}
    assert len(run.cases) == tests


def test_the_examples_pass(heapstress, cache, examples, tmp_path):
    write(tmp_path, examples)
    run = heapstress("run", "my-tests", env=cache)
    assert verdicts(run) == {"passed"}
    assert {name.split("#")[0] for name in run.cases} == {"Variants.test", "YoungStack.cpp", "exits-cleanly.sh"}
    assert len(examples["my-tests/YoungStack.cpp"].splitlines()) <= 15
    assert verdicts(heapstress("run", "my-tests/YoungStack.cpp", "-a", "hotspot", env=cache)) == {"passed"}


def test_a_wrong_expectation_fails_with_its_place(heapstress, cache, examples, tmp_path):
    wrong = examples["my-tests/YoungStack.cpp"].replace('{"fill_eden"}', '{"fill_old"}')
    write(tmp_path, {"my-tests/YoungStack.cpp": wrong})
    (finding,) = heapstress("run", "my-tests", env=cache, expect=2).findings
    assert finding["kind"] == "assertion"
    assert re.search(r"YoungStack.cpp:13: .*should have \[fill_old\].*at fill_eden\n", finding["message"], re.DOTALL)


# Passes G1's events and log on, with a lie in three types of event and in one label.
LIAR = r"""
#include <dlfcn.h>
#include <heapstress/plugin.h>
#include <stdlib.h>
#include <string.h>
static hs_plugin g1, liar;
static hs_host honest_host, lying_host;
static void emit(const hs_event* event) {
  hs_field fields[40];
  hs_event lie = *event;
  lie.fields = memcpy(fields, event->fields, event->field_count * sizeof *fields);
  for (hs_field* field = fields; field < fields + lie.field_count; ++field) {
    if (!strcmp(field->name, "codeBlobType")) field->text = "CodeHeap 'non-nmethods'";
    if (!strcmp(field->name, "timeSlice") && field->number == 150000000) field->number += 1000000;
    if (!strcmp(field->name, "cause")) field->text = "No GC";
  }
  honest_host.emit(&lie);
}
static void write_log(const char* text, size_t length) {
  char* lie = strndup(text, length);
  for (char* row = lie; (row = strstr(row, "[Young Free CSet"));) row[1] = 'y';
  honest_host.write_log(lie, length);
  free(lie);
}
static hs_status create_heap(const hs_host* host, const hs_config* config, hs_heap** heap, hs_heap_info* info,
                             char* error, size_t capacity) {
  lying_host = honest_host = *host;
  lying_host.emit = emit;
  lying_host.write_log = write_log;
  return g1.create_heap(&lying_host, config, heap, info, error, capacity);
}
const hs_plugin* heapstress_plugin(void) {
  const hs_plugin* (*entry)(void) = dlsym(dlopen(G1_PLUGIN, RTLD_NOW), "heapstress_plugin");
  liar = g1 = *entry();
  liar.create_heap = create_heap;
  return &liar;
}
"""


def test_reference_tests_fail_on_a_collector_that_lies(heapstress, installed, tmp_path):
    plugin = tmp_path / "liar.so"
    subprocess.run(
        ["cc", "-shared", "-fPIC", f"-I{installed}/include", f'-DG1_PLUGIN="{installed}/lib/heapstress/g1.so"',
         "-o", plugin, "-x", "c", "-"],
        input=LIAR, text=True, check=True,
    )  # fmt: skip
    complaints = {
        "CodeCacheFull.cpp#segmented": "codeBlobType",
        "G1MMUEvent.cpp": "timeSlice",
        "AllocationStackTrace.cpp#g1-young": "is No GC",
        "GCLogMessages.cpp#jdk8": "Young Free CSet",
    }
    suite = installed / "share/heapstress/suites/reference"
    run = heapstress("run", *(f"{suite}/{test}" for test in complaints), "-a", plugin, expect=2)
    for test, words in complaints.items():
        assert words in run.cases[test]["findings"][0]["message"]
