"""A sound collector is never blamed for the heap, the flags or the options that a stressor was given."""

import json
import os
import subprocess
import sys

import pytest


def test_drawn_flags_heaps_threads_and_options_raise_no_alarm(source, build, tmp_path):
    command = [sys.executable, source / "tests/soak/drawn_runs.py", "stress", "60", "-j", "2", "--build", build]
    done = subprocess.run([*command, "--out", tmp_path], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    assert int(done.stdout.splitlines()[-1].split(" passed")[0]) >= 40


def test_a_short_run_can_go_on_until_its_stress_has_happened(heapstress):
    short = ["stress", "eden-fill", "-t", 1, "-Xmn4m", "--iterations", 4]
    assert heapstress(*short, expect=1).case["verdict"] == "not-run"
    assert 4 < heapstress(*short, "--until-proved").case["counts"]["iterations"] <= 32


def test_a_stressor_that_needs_more_than_the_heap_is_untested(heapstress):
    run = heapstress("stress", "roots", "--kind", 12, "--roots", "1m", "-Xmx4m", "--iterations", 1, expect=1)
    assert run.case["verdict"] == "not-run" and "larger -Xmx" in run.case["reason"] and run.findings == []


def test_the_heap_has_room_for_the_regions_asked_for(heapstress):
    assert "-Xmx49152k" in heapstress("stress", "weak-churn", "-XX:G1HeapRegionSize=4m", "--iterations", 1).case["flags"]


@pytest.mark.parametrize("flags", [["-a", "parallel", "-XX:MaxNewSize=256k", "--array-size", "128k"], ["-Xmn48m"], ["-XX:MaxTenuringThreshold=16"]])
def test_old_fill_promotes_whatever_the_young_generation(heapstress, flags):
    assert heapstress("stress", "old-fill", "--iterations", 8, "--until-proved", *flags).case["counts"]["fills_promoted"] > 0


def test_old_fill_keeps_below_a_low_threshold_for_large_objects(heapstress, build, source, tmp_path):
    (tmp_path / "low.c").write_text(LOW_THRESHOLD.replace("SOUND", str(build / "lib/heapstress/parallel.so")))
    subprocess.run(["cc", "-shared", "-fPIC", "-I", source / "allocators/abi", "-o", "low.so", "low.c"], cwd=tmp_path, check=True)
    assert heapstress("stress", "old-fill", "-a", "./low.so", "--iterations", 4).case["counts"]["fills_promoted"] > 0


# Parallel, but what has 4 KiB or more is said to lie in a space of large objects.
LOW_THRESHOLD = """
#include <dlfcn.h>
#include <heapstress/tables.h>
#include <string.h>
static hs_plugin sound, plugin;
static hs_placement_table real, placement;
static uint32_t space(hs_thread* thread, hs_ref object) {
  return hs_object_bytes(object) >= 4096 ? HS_SPACE_LARGE : real.space(thread, object);
}
static const void* find_table(const char* name) {
  return strcmp(name, HS_TABLE_PLACEMENT) ? sound.find_table(name) : &placement;
}
static hs_status create_heap(const hs_host* host, const hs_config* config, hs_heap** heap, hs_heap_info* info,
                             char* error, size_t capacity) {
  const hs_status status = sound.create_heap(host, config, heap, info, error, capacity);
  info->large_object_bytes = 4096;
  return status;
}
const hs_plugin* heapstress_plugin(void) {
  plugin = sound = *((const hs_plugin* (*)(void))dlsym(dlopen("SOUND", RTLD_NOW), "heapstress_plugin"))();
  placement = real = *(const hs_placement_table*)sound.find_table(HS_TABLE_PLACEMENT);
  placement.space = space;
  plugin.find_table = find_table;
  plugin.create_heap = create_heap;
  return &plugin;
}
"""


@pytest.mark.parametrize("distance", ["64m", "63m"])
def test_a_distance_that_the_heap_cannot_give_ends_at_once(heapstress, distance):
    options = ["-a", "parallel", "--distance", distance, "--seed", 1, "--iterations", 1]
    run = heapstress("stress", "remembered-set", *options, expect=1, timeout=120)
    assert run.case["verdict"] == "not-run" and run.case["counts"]["allocated_bytes"] < 1 << 30


def test_strings_are_not_expected_to_be_shared_when_that_is_off(heapstress):
    run = heapstress("stress", "string-dedup", "-XX:-UseStringDeduplication", expect=1)
    assert run.case["verdict"] == "skipped"


HEAP_LIMIT = "config->max_heap_bytes < SMALLEST_HEAP_BYTES"


@pytest.mark.parametrize("stressor, least_mib, most_mib", [("size-classes", 100, 1 << 20), ("vast-heap", 1, 256)])
def test_a_plugin_that_refuses_the_stressors_heap_gets_another(heapstress, edited_copier, stressor, least_mib, most_mib):
    plugin = edited_copier(HEAP_LIMIT, f"config->max_heap_bytes >> 20 < {least_mib} || config->max_heap_bytes >> 20 > {most_mib}")
    (flag,) = heapstress("stress", stressor, "-a", plugin, "--iterations", 2).case["flags"]
    assert least_mib <= int(flag.removeprefix("-Xmx").removesuffix("k")) >> 10 <= most_mib


def test_a_heap_that_the_user_chose_is_refused(heapstress, edited_copier):
    plugin = edited_copier(HEAP_LIMIT, "config->max_heap_bytes < 100 << 20")
    heapstress("stress", "size-classes", "-a", plugin, "-Xmx48m", expect=4)


def test_a_collector_that_touches_its_whole_heap_is_spared_the_vast_one(heapstress, edited_copier):
    if os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGESIZE") < 12 << 30:
        pytest.skip("this machine gives the copier no vast heap")
    plugin = edited_copier("++heap->collections;", "$& memset(heap->spare, 0, heap->half_bytes);")
    case = heapstress("stress", "vast-heap", "-a", plugin, "--max-resident", "1500m", expect=1).case
    assert case["verdict"] == "skipped" and "too dear" in case["reason"]


def test_a_large_heap_is_cut_to_the_memory_that_there_is(heapstress):
    case = heapstress("stress", "huge-arrays", "--iterations", 2, "--max-resident", "256m").case
    assert "-Xmx196608k" in case["flags"] and {finding["kind"] for finding in case["findings"]} == {"unconfirmed"}


# Each with the requirements that it bears on most; tests/soak/drawn_runs.py runs whole certifications.
@pytest.mark.parametrize(
    "flags, requirements",
    [
        ("-XX:MaxTenuringThreshold=15", "placement"),
        ("-Xmx8m", "placement large-objects metaspace exhaustion"),
        ("-XX:-UseStringDeduplication", "string-dedup allocation"),
        ("-Xmx256m -Xmn200m", "placement string-dedup metaspace"),
        ("-Xmx16m -XX:G1HeapRegionSize=4m", "placement exhaustion reclamation"),
        ("-XX:G1HeapRegionSize=4m", "reclamation"),
    ],
)
def test_g1_meets_its_requirements_under_the_users_flags(heapstress, flags, requirements):
    only = [word for name in requirements.split() for word in ("--only", name)]
    run = heapstress("certify", "g1", *flags.split(), *only, "--seed", 1, expect=1)
    statuses = {entry["name"]: entry["status"] for entry in json.loads((run.out / "certificate.json").read_text())["requirements"]}
    assert {statuses[name] for name in requirements.split()} <= {"met", "unsupported"}, run.stdout


def test_a_heap_of_four_regions_leaves_large_objects_untested(heapstress):
    run = heapstress("stress", "humongous", "-Xmx16m", "-XX:G1HeapRegionSize=4m", "--iterations", 8, expect=1)
    assert run.case["verdict"] == "not-run" and run.kinds == {"no-stress"}
