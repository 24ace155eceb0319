"""A sound collector is never blamed for the heap, the flags or the options that a stressor was given."""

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
