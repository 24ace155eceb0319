"""`heapstress run` on tests that a user writes."""

import os
import re
import shlex
import subprocess
from pathlib import Path
from xml.etree import ElementTree

import pytest


@pytest.fixture
def write(tmp_path):
    """Writes a file of a suite whose path needs quoting."""

    def write_file(name, text):
        path = tmp_path / "my $uite é" / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(text.encode())
        return path

    return write_file


def verdicts(run):
    return {name: case["verdict"] for name, case in run.cases.items()}


def test_a_broken_header_spares_the_others_and_a_false_requirement_is_named(heapstress, write):
    write("broken.sh", "# @test\n# @rnu shell broken.sh\n")
    write("needy.sh", "# @test\n# @requires os.processors > 0 & os.maxMemory > 900000g\n")
    write("Ported.java", "/* @test\n * @library /test/lib\n * @run driver gc.Ported */\n")
    run = heapstress("run", write("sound.sh", "# @test\n").parent, expect=3)
    assert verdicts(run) == {"broken.sh": "error", "needy.sh": "not-run", "Ported.java": "skipped", "sound.sh": "passed"}
    assert "broken.sh:2: unknown tag @rnu" in run.cases["broken.sh"]["reason"]
    assert run.cases["needy.sh"]["reason"].startswith("@requires os.maxMemory > 900000g is false")
    assert "Test results: passed: 1; error: 1; skipped: 1; did not meet platform requirements: 1" in run.stdout


def test_a_script_saved_on_windows_runs(heapstress, write):
    script = write("crlf.sh", '\ufeff# @test\r\n# @run shell crlf.sh 0 \r\ntest -f "${0%/*}/crlf.sh" || exit 1\r\nexit $1\r\n')
    assert heapstress("run", script).case["verdict"] == "passed"


def test_a_crash_keeps_its_evidence_and_its_rerun_command_works(heapstress, write, tmp_path):
    script = write("crash.sh", "# @test id=a\n\n# @test id=b\n# @run shell/fail crash.sh\ntouch clue; kill -SEGV $$\n")
    run = heapstress("run", f"{script}#b", "-timeoutFactor:2.5", expect=2)
    assert run.case["verdict"] == "crashed" and "SIGSEGV" in run.findings[0]["message"]
    assert list(run.out.glob("cases/*/scratch/clue"))
    again = subprocess.run(run.case["rerun"], shell=True, cwd=tmp_path, capture_output=True, text=True)
    assert again.returncode == 2 and "rerun: " + run.case["rerun"] in again.stdout


def test_a_timeout_shows_stacks_and_leaves_no_descendant(heapstress, write):
    script = write("hang.sh", "# @test\n# @run shell/timeout=2 hang.sh\nsetsid sleep 500 &\necho $! >pid\nwait\n")
    run = heapstress("run", script, expect=3)
    assert run.case["verdict"] == "timed-out"
    assert any(stack["frames"] for stack in run.findings[0]["stacks"])
    (pid_file,) = run.out.glob("cases/*/scratch/pid")
    assert not Path("/proc", pid_file.read_text().strip()).exists()


def test_output_is_capped_and_stays_text_in_junit(heapstress, write):
    write("TEST.ROOT", "maxOutputSize=2000")
    script = write("loud.sh", "# @test\necho head; seq 500000; printf '\\000\\033\\377]]></system-out>'; exit 1\n")
    run = heapstress("run", script, expect=2)
    output = ElementTree.parse(run.out / "junit.xml").findtext(".//system-out")
    assert output.startswith("head\n1\n") and output.endswith("500000\n\\x00\\x1b\\xff]]></system-out>")
    assert len(output) < 2500


def test_exclusive_tests_run_alone(heapstress, write):
    write("TEST.ROOT", "exclusiveAccess.dirs = alone")
    body = 'mkdir "$TESTROOT/busy.$$"; sleep 0.1; set -- "$TESTROOT"/busy.*; rmdir "$TESTROOT/busy.$$"\n'
    write("alone/a.sh", "# @test\n\n" * 2 + body + "test $# = 1")
    run = heapstress("run", write("b.sh", "# @test\n\n" * 4 + body).parent, "-j", 6)
    assert len(run.cases) == 6


def failing_on(write, *attempts):
    count = 'echo >>"$TESTSRC/runs"; n=$(wc -l <"$TESTSRC/runs"); echo "attempt $n"'
    return write("t.sh", f"# @test\n{count}\ncase $n in {'|'.join(map(str, attempts))}) exit 1;; esac\n")


@pytest.mark.parametrize(
    "failures, options, verdict, runs, code",
    [
        ([1], ["--retries", 3], "flaky", 2, 2),
        ([1], ["--retries", 3, "--allow-flaky"], "flaky", 2, 0),
        ([1, 2], ["--retries", 1, "--allow-flaky"], "failed", 2, 2),
        ([2], ["--repeat", 4], "flaky", 4, 2),
        ([2], ["--repeat", 4, "--fail-fast"], "flaky", 2, 2),
        ([9], ["--repeat", 4, "--retries", 2], "passed", 4, 0),
    ],
)
def test_repeats_and_retries(heapstress, write, failures, options, verdict, runs, code):
    run = heapstress("run", failing_on(write, *failures), *options, expect=code)
    assert (run.case["verdict"], run.case["counts"]["runs"]) == (verdict, runs)
    assert (run.out / run.case["files"]["output"]).read_text() == f"attempt {min(failures[0], runs)}\n"


def test_shards_are_disjoint_complete_and_stable(heapstress, write):
    suite = write("a.sh", "# @test\n\n" * 30).parent
    shards = [heapstress("run", suite, "--shard", f"{index}/3") for index in (1, 2, 3)]
    assert sorted(name for shard in shards for name in shard.cases) == sorted(f"a.sh#id{n}" for n in range(30))
    assert len({shard.result["shard"]["selection"] for shard in shards}) == 1
    write("0.sh", "# @test\n")
    later = heapstress("run", suite, "--shard", "1/3")
    assert set(later.cases) - {"0.sh"} == set(shards[0].cases)
    assert later.result["shard"]["selection"] != shards[0].result["shard"]["selection"]


def test_listing_reports_misspelt_keywords_and_stale_lines(heapstress, write):
    write("TEST.ROOT", "keys = stress")
    suite = write("a.sh", "# @test\n# @key stress\n\n# @test\n").parent
    arguments = write("arguments", f"-l # only list\n'-k:stress | stres' {shlex.quote(str(suite))}\n")
    run = heapstress("run", f"@{arguments}", "--exclude", write("list", "gone.sh 1 generic-all"))
    assert [(case["keywords"], case["selected"]) for case in run.cases.values()] == [
        (["shell", "stress"], True),
        (["shell"], False),
    ]
    assert "did you mean 'stress'" in run.stderr and "list:1: stale line for gone.sh" in run.stderr


def test_stress_actions_choose_a_collector_and_scale(heapstress, write):
    tags = write("v.test", "@test\n@run stress gc-old -XX:+UseParallelGC -t 1 -iterations 8\n")
    case = heapstress("run", tags, "-stressThreadsFactor", 2, "-stressIterationsFactor=0.5").case
    assert (case["allocator"], case["counts"]["iterations"]) == ("parallel", 8)
    assert heapstress("run", tags, "-a", "semispace", expect=1).case["verdict"] == "skipped"
    assert heapstress("run", tags, "-a", "glibc", expect=1).case["verdict"] == "skipped"


def test_a_bad_flag_is_the_fault_of_whoever_gave_it(heapstress, write):
    tags = write("own.test", "@test\n@run stress gc-old -XX:+Bogus\n")
    assert re.search(r"own.test:2: .*Bogus", heapstress("run", tags, "-Xmx32m", expect=3).case["reason"])
    tags = write("sound.test", "@test\n@run stress gc-old\n")
    assert "Bogus" in heapstress("run", tags, "-XX:+Bogus", expect=4).stderr


def test_a_misspelt_stressor_spares_the_other_tests(heapstress, write):
    write("typo.test", "@test\n@run stress eden-fil\n")
    run = heapstress("run", write("z.sh", "# @test\n").parent, "-j", 1, expect=3)
    assert verdicts(run) == {"typo.test": "error", "z.sh": "passed"}
    assert "typo.test:2: unknown stressor 'eden-fil'; did you mean 'eden-fill'?" in run.stdout


def test_a_malloc_workload_runs_on_a_malloc_library_alone(heapstress, write):
    tags = write("blocks.test", "@test\n@run stress zero-sizes\n")
    assert heapstress("run", tags, "-a", "glibc").case["counts"]["allocations"] > 0
    assert heapstress("run", tags, expect=1).case["verdict"] == "skipped"


def test_stress_that_never_happened_is_not_the_expected_failure(heapstress, write):
    tags = write("idle.test", "@test\n@run stress/fail eden-fill -Xmx1g -Xmn512m -t 1 -iterations 1\n")
    assert heapstress("run", tags, expect=1).kinds == {"no-stress"}


def test_untidy_suite_files_select_the_same_tests(heapstress, write):
    files = {
        "TEST.ROOT": "keys = slow \\\n größe\ngroups = TEST.groups\n",
        "TEST.groups": "most = / \\\n -c.sh\n",
        "problems": "a.test#one 1234567 generic-all\n",
        "a.test": "@test id=one\n@run stress gc-old\n@test id=two\n@run stress gc-old\n@key größe\n",
        "b.cpp": "/* @test\n * @requires os.processors < 0\n */\n",
        "c.sh": "# @test\n",
        "d.sh": "# @test\n# @key slow\n",
    }

    def listing(spoil):
        for name, text in files.items():
            suite = write(name, spoil(text)).parent
        run = heapstress("run", "-l", f"{suite}:most", "-k:!slow", f"-exclude:{suite}/problems")
        assert run.stderr == ""
        return run.result["cases"]

    def untidy(text):
        return "\ufeff" + text.rstrip().replace(" ", "\t\xa0").replace("\n", " \r\n")

    def facts(cases):
        return [(case["id"], case["selected"], case["keywords"], case["reason"]) for case in cases]

    clean = listing(str)
    assert [case["id"] for case in clean if case["selected"]] == ["a.test#two"]
    assert facts(listing(untidy)) == facts(clean)


def test_cycles_loops_and_deep_nesting_are_refused(heapstress, write):
    write("TEST.ROOT", "groups = TEST.groups")
    suite = write("TEST.groups", "a = :b\nb = :a\n").parent
    assert "TEST.groups:2: groups form a cycle: a -> b -> a" in heapstress("run", f"{suite}:a", expect=5).stderr
    deep = write("deep.sh", "# @test\n# @requires " + "(" * 100_000 + "true" + ")" * 100_000)
    assert "nested more than 100 deep" in heapstress("run", deep, expect=3).case["reason"]
    (suite / "loop").symlink_to(".")
    assert "loop is a symbolic-link loop" in heapstress("run", suite, expect=5).stderr


OUTCOMES = """
/* @test id=ported
 * @requires vm.gc.G1 & vm.opt.final.ClassUnloading & !vm.graal.enabled
 * @library /test/lib /
 * @modules java.base/jdk.internal.misc
 * @build jdk.test.whitebox.WhiteBox
 * @run driver jdk.test.lib.helpers.ClassFileInstaller jdk.test.whitebox.WhiteBox
 * @run main/othervm -Xbootclasspath/a:. -XX:+UnlockDiagnosticVMOptions -XX:+WhiteBoxAPI gc.g1.Outcomes pass */
""" + "".join(
    f"/* @test id={name}\n * @library /\n * @run {actions} */\n"
    for name, actions in {
        "expected": "main/fail Outcomes throw",
        "crash": "main/fail Outcomes crash",
        "exit": "main Outcomes exit",
        "skip": "main Outcomes skip @run main Outcomes pass",
    }.items()
) + """
#include <csignal>
#include <heapstress/test.hpp>
HEAPSTRESS_TEST(mutator, controller) {
  const std::string what = controller.arguments().at(0);
  mutator.allocate(heapstress::r0, 1, 1);
  if (what == "throw") throw std::runtime_error("as planned");
  if (what == "crash") raise(SIGSEGV);
  if (what == "exit") _Exit(0);
  if (what == "skip") controller.skip("not today");
}
"""


def test_each_ending_of_a_cpp_test_has_its_verdict(heapstress, write, tmp_path):
    run = heapstress("run", write("Outcomes.cpp", OUTCOMES), expect=2, env={"XDG_CACHE_HOME": str(tmp_path)})
    assert {name.split("#")[1]: verdict for name, verdict in verdicts(run).items()} == {
        "ported": "passed",
        "expected": "passed",
        "crash": "crashed",
        "exit": "failed",
        "skip": "skipped",
    }
    (stack,) = run.cases["Outcomes.cpp#crash"]["findings"][0]["stacks"]
    assert any(frame.get("file", "").endswith("Outcomes.cpp") for frame in stack["frames"])


def test_the_documented_cpp_test_compiles_runs_and_can_fail(heapstress, write, source, installed, tmp_path):
    example = re.search(r"```cpp\n(.*?)```", (source / "docs/writing-tests.md").read_text(), re.S).group(1)
    assert len(example.splitlines()) <= 15
    heapstress.program = installed / "bin/heapstress"
    compiler = write("counting-g++", f'#!/bin/sh\necho >>"{tmp_path}/compilations"\nexec g++ "$@"\n')
    compiler.chmod(0o755)
    environment = {"XDG_CACHE_HOME": str(tmp_path / "cache"), "CXX": compiler.name}
    environment["PATH"] = f"{compiler.parent}:{os.environ['PATH']}"
    test = write("YoungStack.cpp", '#include "frame.hpp"\n' + example.replace('"fill_eden"', "FRAME"))

    def run_with(header, expect):
        write("frame.hpp", header + "\n")
        run = heapstress("run", test, expect=expect, env=environment)
        return run, len((tmp_path / "compilations").read_text())

    assert run_with('#define FRAME "fill_eden"', 0)[1] == 1
    assert run_with('#define FRAME "fill_eden"', 0)[1] == 1
    run, compilations = run_with('#define FRAME "elsewhere"', 2)
    assert (compilations, run.kinds) == (2, {"assertion"})
    assert re.search(r"YoungStack.cpp:\d+: .*elsewhere", run.findings[0]["message"])
    run, _ = run_with('#include "absent.hpp"', 2)
    assert run.kinds == {"compile-error"} and "absent.hpp" in run.stdout
