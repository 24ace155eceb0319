"""The reference suite and the graph stressors on a real JVM. Each case starts one, for most of a second."""

import json
import re
import shutil
import subprocess
from pathlib import Path

import pytest

JDK8_LOG_TESTS = {"GCLogMessages.cpp#jdk8", "GCLogMessages.cpp#jdk8-exhaustion"}
SHORT_RUN = ["stress", "letting-go", "--iterations", 2, "--until-proved", "--seed", 1]


def test_the_reference_suite_passes_but_for_the_jdk8_log(heapstress, installed):
    heapstress.program = installed / "bin/heapstress"
    run = heapstress("run", "reference", "-a", "hotspot", "--seed", 1, out="résultats à 100%", env={"LC_ALL": "C"})
    left_out = {name: case for name, case in run.cases.items() if case["verdict"] != "passed"}
    assert set(left_out) == JDK8_LOG_TESTS
    assert all("jdk8_log" in case["reason"] for case in left_out.values())
    assert run.cases["AllocationStackTrace.cpp#g1-old"]["counts"]["cause.G1 Compaction Pause"] > 0
    assert run.cases["AllocationStackTrace.cpp#parallel-young"]["counts"]["event.jdk.PSHeapSummary"] > 0
    assert not list(run.out.rglob("jvm-temporary"))


@pytest.mark.parametrize("collector", ["G1", "Parallel"])
@pytest.mark.parametrize(
    "stressor, iterations", [("graph-fuzz", 25), ("gc-old", 10), ("reclamation", 2), ("to-space-exhaustion", 2)]
)
def test_graph_stressors_pass(heapstress, collector, stressor, iterations):
    threads = 1 if stressor == "reclamation" else 2
    run = heapstress(
        "stress", stressor, "-a", "hotspot", f"-XX:+Use{collector}GC",
        "-t", threads, "--iterations", iterations, "--until-proved", "--seed", 1,
    )  # fmt: skip
    counts = run.case["counts"]
    assert run.case["verdict"] == "passed"
    assert counts["objects_checked"] > 0
    assert counts["event.jdk.G1HeapSummary" if collector == "G1" else "event.jdk.PSHeapSummary"] > 0
    assert counts["collection_events"] >= counts["collections"] > counts["closing_full"]


def test_a_result_names_the_jdk_and_its_libjvm(heapstress, tmp_path):
    java = Path(shutil.which("java")).resolve()
    (tmp_path / "bin").mkdir()
    (tmp_path / "bin/java").symlink_to(java)  # all that the prefix of a conda environment has of a JDK
    run = heapstress(*SHORT_RUN, "-a", "hotspot", env={"JAVA_HOME": str(tmp_path)})
    banner = subprocess.run([java, "-version"], capture_output=True, text=True).stderr
    assert run.case["identity"]["jdk"].split()[-1] in banner
    library = re.escape(str(java.parents[1] / "lib/server/libjvm.so"))
    assert re.fullmatch(library + r" \((build id|CRC-32) [0-9a-f]{8,}\)", run.case["identity"]["libjvm"])


ENABLES_EVENT = """
/* @test
 * @run main/othervm -XX:+UseG1GC Enable
 */
#include <heapstress/test.hpp>
using namespace heapstress;
HEAPSTRESS_TEST(mutator, controller) {
  Recording recording(controller);
  recording.enable("jdk.PromoteObjectInNewPLAB").start();
  mutator.allocate(r0, 1);
  mutator.collect(Collection::kYoung);
  assert_that(!recording.stop().empty());
}
"""


def test_any_event_of_the_jvm_can_be_enabled_and_one_that_an_allocator_lacks_skips(heapstress, tmp_path):
    (tmp_path / "t").mkdir()
    (tmp_path / "t/Enable.cpp").write_text(ENABLES_EVENT)
    assert heapstress("run", "t", "-a", "hotspot").case["verdict"] == "passed"
    lacking = heapstress("run", "t", "-a", "g1", expect=None).case
    assert (lacking["verdict"], lacking["reason"]) == ("skipped", "g1 has no event jdk.PromoteObjectInNewPLAB")


def test_a_young_pause_that_serial_gives_up_is_no_missing_event(heapstress):
    run = heapstress(
        "stress", "old-fill", "-a", "hotspot", "-XX:+UseSerialGC", "-Xlog:gc=trace",
        "-t", 2, "--iterations", 8, "--until-proved", "--seed", 1,
    )  # fmt: skip
    assert run.case["counts"]["full"] > run.case["counts"]["closing_full"]


# With this seed, `resizing` keeps arrays just too large for ZGC's shared pages, which take eight times their size.
@pytest.mark.parametrize("collector, unsupported", [("G1", []), ("Z", ["card-races"])])
def test_a_short_certification_passes(heapstress, collector, unsupported):
    met = ["concurrent", "resizing", "unified-log"]
    only = ",".join(met + unsupported)
    run = heapstress("certify", "hotspot", f"-XX:+Use{collector}GC", "--only", only, "--seed", 1, expect=1)
    requirements = json.loads((run.out / "certificate.json").read_text())["requirements"]
    statuses = {each["name"]: each["status"] for each in requirements if each["name"] in met + unsupported}
    assert statuses == dict.fromkeys(met, "met") | dict.fromkeys(unsupported, "unsupported"), run.stdout


@pytest.mark.parametrize(
    "collector, stressor, iterations",
    [("Z", "graph-fuzz", 25), ("Shenandoah", "graph-fuzz", 25), ("Shenandoah", "moves-during-marking", 2)],
)
def test_concurrent_collectors_pass_with_their_log(heapstress, collector, stressor, iterations):
    run = heapstress(
        "stress", stressor, "-a", "hotspot", f"-XX:+Use{collector}GC", "-Xlog:gc*",
        "-t", 2, "--iterations", iterations, "--until-proved", "--seed", 1,
    )  # fmt: skip
    counts = run.case["counts"]
    assert min(counts["collection_events"], counts["logged_pauses"]) >= counts["full"] > counts["closing_full"]


FAULTY_JVM = r"""
#include <dlfcn.h>
#include <heapstress/tables.h>
#include <string.h>
#include <unistd.h>
static hs_plugin jvm, faulty;
static void store(hs_thread* thread, hs_ref holder, uint32_t slot, hs_ref value) {
  static _Thread_local unsigned stores;
  if (++stores % 1000 != 0) jvm.store(thread, holder, slot, value);
}
static void store_twice(hs_thread* thread, hs_ref holder, uint32_t slot, hs_ref value) {
  jvm.store(thread, holder, slot, value);
  if (slot > 1000) jvm.store(thread, holder, 300, value);
}
static hs_ref collect_for_ever(hs_thread* thread, hs_shape shape) {
  for (;;) jvm.collect(thread, HS_COLLECT_FULL), usleep(20000);
}
static hs_status fail_to_dump(hs_thread* thread, const char* path) { return HS_FAILED; }
static const void* find_table(const char* name) {
  static hs_recording_table recording;
  if (strcmp(name, HS_TABLE_RECORDING) != 0) return jvm.find_table(name);
  recording = *(const hs_recording_table*)jvm.find_table(name);
  recording.dump = fail_to_dump;
  return &recording;
}
const hs_plugin* heapstress_plugin(void) {
  const hs_plugin* (*entry)(void) = dlsym(dlopen(JVM_PLUGIN, RTLD_NOW), "heapstress_plugin");
  faulty = jvm = *entry();
#ifdef THRASHES
  faulty.allocate = collect_for_ever;
#endif
#ifdef STORES_TWICE
  faulty.store = store_twice;
#endif
#ifdef CANNOT_DUMP
  faulty.find_table = find_table;
#endif
#ifdef LOSES_STORES
  faulty.store = store;
#else
  faulty.abi_minor = 0; /* so that it cannot withdraw its metaspace table */
#endif
  return &faulty;
}
"""


def faulty_jvm(build, tmp_path, *definitions):
    plugin = tmp_path / "faulty.so"
    subprocess.run(
        ["cc", "-shared", "-fPIC", f"-I{build}/include", f'-DJVM_PLUGIN="{build}/lib/heapstress/hotspot.so"',
         *definitions, "-o", plugin, "-x", "c", "-"],
        input=FAULTY_JVM, text=True, check=True,
    )  # fmt: skip
    return plugin


def test_the_oracle_sees_a_lost_store_through_handles(heapstress, build, tmp_path):
    plugin = faulty_jvm(build, tmp_path, "-DLOSES_STORES")
    run = heapstress("stress", "remembered-set", "-a", plugin, "-t", 1, "--iterations", 2, "--seed", 1, expect=2)
    assert run.kinds == {"stale-edge"}


def test_the_oracle_sees_a_stray_reference_among_nulls_that_it_only_counts(heapstress, build, tmp_path):
    plugin = faulty_jvm(build, tmp_path, "-DSTORES_TWICE")
    script = tmp_path / "sparse.txt"
    script.write_text("t0 allocate r0 2000 0\nt0 allocate r1 0 0\nt0 store r0 1500 r1\nt0 check\n")
    run = heapstress("stress", "--script", script, "-a", plugin, expect=2)
    assert run.kinds == {"stale-edge"} and "Slot 300 " in run.findings[0]["message"]


def test_a_jvm_that_collects_for_ever_is_thrashing(heapstress, build, tmp_path):
    run = heapstress(*SHORT_RUN, "-a", faulty_jvm(build, tmp_path, "-DTHRASHES"), expect=2)
    assert run.kinds == {"thrashing"}


def keep_dead_loaders(heapstress, plugin):
    return heapstress(
        "stress", "metaspace", "-a", plugin, "-XX:-ClassUnloading", "-XX:MaxMetaspaceSize=16m",
        "-t", 1, "--iterations", 2, "--classes", 500, "--seed", 1, expect=2,
    )  # fmt: skip


def test_a_jvm_that_keeps_dead_loaders_fails_though_its_metaspace_is_full(heapstress, build, tmp_path):
    run = keep_dead_loaders(heapstress, faulty_jvm(build, tmp_path))
    assert run.kinds == {"not-reclaimed"}
    assert run.case["counts"]["metaspace_exhaustions"] > 0
    assert run.case["counts"]["cause.Metadata GC Threshold"] > 0  # the recording could be read


def test_a_recording_that_cannot_be_written_hides_no_finding_and_lets_nothing_pass(heapstress, build, tmp_path):
    plugin = faulty_jvm(build, tmp_path, "-DCANNOT_DUMP")
    assert keep_dead_loaders(heapstress, plugin).kinds == {"not-reclaimed"}
    run = heapstress(*SHORT_RUN, "-a", plugin, expect=5)
    assert "cannot write its recording" in run.stderr


FILLS_METASPACE = """
/* @test
 * @run main/othervm -XX:MaxMetaspaceSize=16m Fill
 */
#include <heapstress/test.hpp>
using namespace heapstress;
HEAPSTRESS_TEST(mutator, controller) {
  mutator.allocate(r0, 1);
  for (int round = 0; round < 3; ++round) {
    while (mutator.define_class(r0, 600)) continue;
    // Each new frame is a class of the boot loader, as is whatever a dump has yet to load.
    for (int frame = 0; frame < 200; ++frame)
      mutator.in_frame(("frame" + std::to_string(1000 * round + frame)).c_str(), [] {});
    controller.flush_events();
  }
}
"""


def test_the_plugin_can_load_classes_while_live_loaders_fill_metaspace(heapstress, tmp_path):
    (tmp_path / "t").mkdir()
    (tmp_path / "t/Fill.cpp").write_text(FILLS_METASPACE)
    assert heapstress("run", "t", "-a", "hotspot").case["verdict"] == "passed"


@pytest.mark.parametrize(
    "arguments, capability",
    [
        (["stress", "metaspace", "-XX:-ClassUnloading"], "metaspace"),
        (["stress", "java-loaders", "-Xnoclassgc"], "metaspace"),
        (["run", "reference/CodeCacheFull.cpp#segmented", "-Xint"], "code.cache"),
    ],
)
def test_what_a_flag_turns_off_is_unsupported(heapstress, arguments, capability):
    case = heapstress(*arguments, "-a", "hotspot", expect=None).case
    assert case["verdict"] == "skipped" and re.search(capability, case["reason"])


def test_a_jvm_with_one_compiler_has_two_code_heaps(heapstress):
    run = heapstress("run", "reference/CodeCacheFull.cpp#segmented", "-a", "hotspot", "-XX:TieredStopAtLevel=1")
    assert run.case["verdict"] == "passed"


def test_a_crash_keeps_the_jvms_own_report(heapstress):
    run = heapstress(
        "stress", "to-space-exhaustion", "-a", "hotspot", "-XX:+CrashOnOutOfMemoryError", "--iterations", 1, expect=2
    )
    assert run.case["verdict"] == "crashed"
    assert "Java heap space" in (run.out / "cases/to-space-exhaustion/hs_err.log").read_text(errors="replace")


@pytest.mark.parametrize(
    "flags, words",
    [
        (["-XX:+NoSuchFlag"], "Unrecognized VM option 'NoSuchFlag'"),
        (["-XX:+UseG1GC", "-XX:+UseSerialGC"], "Multiple garbage collectors"),  # the JVM exits
        (["-Xlog:nosuchtag"], "Invalid tag 'nosuchtag'"),
        (["-Xlog:async"], "counted as they are logged"),
        (["-XX:+UseEpsilonGC"], "only G1, Parallel, Serial, ZGC and Shenandoah"),
        (["-XX:-FlightRecorder"], "events come from the recorder"),
        (["-Xmx4m"], "-Xmx10m or more"),
    ],
)
def test_refused_flags_are_bad_usage(heapstress, flags, words):
    run = heapstress("stress", "eden-fill", "-a", "hotspot", *flags, expect=4)
    assert words in run.stderr.splitlines()[-1]


@pytest.mark.parametrize(
    "release, words",
    [(None, "has no bin/java"), ("1.8.0_472", "1.8.0_472, which is too old"), ("21", "no lib/server")],
)
def test_an_unusable_java_home_is_named(heapstress, tmp_path, release, words):
    if release:
        (tmp_path / "release").write_text(f'JAVA_VERSION="{release}"\n')
    run = heapstress("stress", "eden-fill", "-a", "hotspot", env={"JAVA_HOME": str(tmp_path)}, expect=5)
    assert words in run.stderr and "default-jdk-headless" in run.stderr


def test_without_a_jdk_it_says_what_to_install(heapstress, tmp_path):
    run = heapstress("stress", "eden-fill", "-a", "hotspot", env={"JAVA_HOME": "", "PATH": str(tmp_path)}, expect=5)
    assert "no java in PATH; install default-jdk-headless" in run.stderr
