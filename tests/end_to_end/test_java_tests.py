"""Java tests under the user's jtreg, what @requires says of a JVM, and OpenJDK's flags on our collectors."""

import re
import subprocess

import pytest


def java_test(name, body="", tags=""):
    header = f"/* @test\n{tags}\n*/\n"
    return header + f"public class {name} {{ public static void main(String[] a) throws Exception {{ {body} }} }}\n"


SUITE = {
    "TEST.ROOT": "",
    "Passes.java": java_test("Passes", 'if (!Boolean.getBoolean("given")) throw new Error();'),
    "Fails.java": java_test("Fails", 'throw new Error("as planned");'),
    "Skips.java": java_test("Skips", "throw new jtreg.SkippedException();", "@build jtreg.SkippedException\n@run main Skips"),
    "jtreg/SkippedException.java": "package jtreg; public class SkippedException extends RuntimeException {}",
    "Hangs.java": java_test("Hangs", "Thread.sleep(1000000);", "@run main/othervm/timeout=1 Hangs"),
    "Needy.java": java_test("Needy", tags="@requires jdk.version.major < 17"),
}


def write_suite(tmp_path, files):
    for name, text in files.items():
        (tmp_path / "suite" / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "suite" / name).write_text(text)
    return "suite"


def test_java_tests_get_the_verdicts_that_jtreg_gives(heapstress, tmp_path):
    arguments = ["-vmoption:-Dgiven=true", write_suite(tmp_path, SUITE)]
    run = heapstress("run", *arguments, expect=3)
    assert {name: case["verdict"] for name, case in run.cases.items()} == {
        "Passes.java": "passed", "Fails.java": "failed", "Skips.java": "skipped", "Hangs.java": "timed-out",
        "Needy.java": "not-run",
    }  # fmt: skip
    assert "as planned" in run.cases["Fails.java"]["findings"][0]["message"]
    assert set(run.cases["Passes.java"]["identity"]) == {"jdk", "libjvm"}
    hang = run.cases["Hangs.java"]
    assert any("pthread_cond" in frame["function"] or "futex" in frame["function"]
               for stack in hang["findings"][0]["stacks"] for frame in stack["frames"])  # fmt: skip
    assert "java_stacks" in hang["files"]

    theirs = subprocess.run(
        ["jtreg", "-J-XX:TieredStopAtLevel=1", "-agentvm", "-v1", "-noreport", *arguments],
        cwd=tmp_path, capture_output=True, text=True, timeout=600,
    )  # fmt: skip
    assert theirs.returncode == run.code
    assert dict(re.findall(r"^(Passed|FAILED|Error): +(?!Skips)(\S+)$", theirs.stdout, re.M)) == {
        "Passed": "Passes.java", "FAILED": "Fails.java", "Error": "Hangs.java",
    }  # fmt: skip
    assert "skipped: 1; did not meet platform requirements: 1" in theirs.stdout


@pytest.mark.parametrize(
    "arguments, env, words", [([], {"JT_HOME": "/nonexistent"}, "install jtreg7"), (["-a", "g1"], {}, "needs a JVM")]
)
def test_every_kind_of_java_test_says_why_it_cannot_run(heapstress, tmp_path, arguments, env, words):
    files = {"TEST.ROOT": "", "A.jasm": "/* @test */", "B.jcod": "/* @test */"}
    files |= {"C.html": "<p>\n<!-- @test\n @run applet C.html -->", "D.java": "/* @test */", "plain.html": "<!-- hello -->"}
    run = heapstress("run", write_suite(tmp_path, files), *arguments, env=env, expect=1)
    assert set(run.cases) == {"A.jasm", "B.jcod", "C.html", "D.java"}
    assert all(words in case["reason"] for case in run.cases.values())


def test_a_class_in_a_testng_folder_needs_no_tag(heapstress, tmp_path):
    text = "import org.testng.annotations.Test;\npublic class %s { @Test public void it() { %s } }"
    files = {"TEST.ROOT": "", "ng/TEST.properties": "TestNG.dirs = .", "Library.java": "class Library {}"}
    files |= {"ng/Good.java": text % ("Good", ""), "ng/Bad.java": text % ("Bad", "throw new Error();")}
    run = heapstress("run", write_suite(tmp_path, files), expect=2)
    assert {name: case["verdict"] for name, case in run.cases.items()} == {"ng/Good.java": "passed", "ng/Bad.java": "failed"}


@pytest.mark.parametrize(
    "flags, truths",
    [
        ([], ['vm.compMode == "Xmixed"', "vm.compiler1.enabled", "vm.compiler2.enabled", "vm.gc.Z", "vm.cds",
              'vm.flavor == "server"', "vm.opt.final.UseCompressedOops", "vm.hasJFR", "!vm.debug", "vm.gc.Parallel"]),
        (["-Xint", "-XX:+UseSerialGC"], ['vm.compMode == "Xint"', "!vm.compiler2.enabled", "!vm.gc.G1", "vm.gc.Serial"]),
        (["-XX:TieredStopAtLevel=1", "-XX:+UseZGC"], ["vm.compiler1.enabled", "!vm.compiler2.enabled",
                                                     "!vm.opt.final.UseCompressedOops"]),
    ],
)  # fmt: skip
def test_requires_asks_the_jvm(heapstress, tmp_path, flags, truths):
    banner = subprocess.run(["java", "-version"], capture_output=True, text=True).stderr
    truths = [*truths, "jdk.version.major == " + re.search(r'version "(\d+)', banner)[1]]
    files = {f"t{number}.sh": f"# @test\n# @requires {truth}\n" for number, truth in enumerate([*truths, "vm.debug"])}
    run = heapstress("run", "-l", write_suite(tmp_path, files), "-a", "hotspot", *flags, env={"JAVA_HOME": ""})
    assert [case["reason"].split()[1] for case in run.cases.values() if not case["selected"]] == ["vm.debug"]


def test_a_flag_of_hotspot_is_accepted_or_skips_the_test_by_name(heapstress, tmp_path):
    accepted = "-XX:-UseFastUnorderedTimeStamps -XX:-UseLargePages -XX:-UseGCOverheadLimit"
    flags = {"accepted": accepted, "lacking": "-XX:+UseLargePages", "log": "-Xlog:gc+ergo", "typo": "-XX:-UseLargePags"}
    files = {f"{name}.test": f"@test\n@run stress letting-go -iterations 4 {flag}\n" for name, flag in flags.items()}
    run = heapstress("run", write_suite(tmp_path, files), expect=3)
    verdicts = {name.removesuffix(".test"): case["verdict"] for name, case in run.cases.items()}
    assert verdicts == {"accepted": "passed", "lacking": "skipped", "log": "skipped", "typo": "error"}
    assert run.cases["lacking.test"]["reason"] == "it asks for -XX:+UseLargePages, which g1 lacks"
