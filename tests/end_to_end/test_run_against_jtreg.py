"""One suite of shell tests must give the same ids, selections, verdicts and exit codes under jtreg."""

import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest

SUITE = {
    "TEST.ROOT": "keys = slow gc-old\ngroups = TEST.groups [absent.groups]\nrequires.properties = site.big\n",
    "TEST.groups": "all = /\nsound = -pass/keyed.sh pass \\\n  requires\nrest = :all -:sound -broken\n",
    "problems.txt": "# Known\nfail/exit.sh 1234567 generic-all\nfail/second.sh 1234567 windows-all\n"
    "pass/many.sh#id1 1234567 macosx-all,linux-all why\npass/many.sh 1234567 generic-all\npass/plain.sh\n",
    "pass/plain.sh": "#!/bin/sh\n# Prose.\n# @test id=alone\n# @bug 8012345\n",
    "pass/keyed.sh": "# @test\n# @key slow gc-old\n# @summary Mail a@b.c {@code x}.\n",
    "pass/many.sh": "# @test id=a\n# @key slow\n\n# @test\n\n# @test id=b\n# @key gc-old\n",
    "pass/expected.sh": "# @test\n# @run shell/fail expected.sh\nexit 3\n",
    "pass/arguments.sh": '# @test\n# @run shell arguments.sh "a b"\n#   c\ntest "$#:$1" = \'3:"a\'\n',
    "pass/environment.sh": '# @test\ntest -f "$TESTSRC/plain.sh" -a -f "$TESTROOT/TEST.ROOT" -a -z "$LEAK"\n',
    "pass/scratch.sh": "# @test\n# @run shell scratch.sh -z\n# @run shell scratch.sh -n\n"
    'test "$1" "$(ls)" && touch left\n',
    "pass/local/TEST.properties": "keys = local\n",
    "pass/local/keyed.sh": "# @test\n# @key local slow\n",
    "helper.sh": "# @summary Not a test.\n# @test\nexit 1\n",
    "fail/exit.sh": "# @test\nexit 1\n",
    "fail/second.sh": '# @test\n# @run shell second.sh 0\n# @run shell second.sh 2\n# @ignore not reached\nexit "$1"\n',
    "fail/unexpected.sh": "# @test\n# @run shell/fail unexpected.sh\n",
    "fail/signal.sh": "# @test\nkill -USR1 $$\n",
    "broken/tag.sh": "# @test\n# @bogus\n",
    "broken/key.sh": "# @test\n# @key local\n",
    "broken/bug.sh": "# @test\n# @bug 12\n",
    "broken/option.sh": "# @test\n# @run shell/often option.sh\n",
    "broken/fail.sh": "# @test\n# @run shell/fail=yes fail.sh\n",
    "broken/library.sh": "# @test\n# @library absent\n",
    "broken/missing.sh": "# @test\n# @run shell absent.sh\n",
    "broken/ignored.sh": "# @test\n# @ignore 1234567 for now\n",
    "broken/timeout.sh": "# @test\n# @run shell/timeout=1 timeout.sh\nexec sleep 100\n",
    "broken/syntax.sh": "# @test\n# @requires true && true\n",
    "broken/name.sh": "# @test\n# @requires os.flavour == 1\n",
    "broken/value.sh": "# @test\n# @requires site.big\n",
    "requires/all.sh": "".join(
        f"# @test\n# @requires {expression}\n\n"
        for expression in [
            'os.family == "LINUX" & os.maxMemory > 1m',
            'os.family == "windows"',
            "true | false & false",
            "10 - 3 - 2 * 2 == 3",
            "010 == 10",
            "1k == 1024 & 2 >= 2",
            'os.family ~= "inu"',
            'os.simpleArch ~= ".+64"',
            "vm.opt.Unset == null & site.big != true",
            'vm.opt.NewSize == "2m"',
            "vm.opt.NewSize == 2m",
            'vm.gc == "Parallel"',
            "false & site.big",
            'TRUE == "true"',
        ]
    ),
}

VERDICTS = {"passed": "Passed", "failed": "FAILED", "crashed": "FAILED", "error": "Error", "timed-out": "Error"}


@pytest.fixture
def both(heapstress, tmp_path):
    """Runs the same arguments under both, compares exit codes, and returns jtreg's output and our run."""
    for name, text in SUITE.items():
        (tmp_path / "suite" / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "suite" / name).write_text(text)
    java_home = os.environ.get("JAVA_HOME") or str(Path(shutil.which("java")).resolve().parents[1])
    environment = {"JAVA_HOME": java_home, "LEAK": "1"}

    def run(*arguments):
        theirs = subprocess.run(
            ["jtreg", "-J-XX:TieredStopAtLevel=1", "-v1", *arguments],
            cwd=tmp_path,
            env={**os.environ, **environment},
            capture_output=True,
            text=True,
            timeout=600,
        )
        return theirs.stdout, heapstress("run", *arguments, expect=theirs.returncode, out="work", env=environment)

    return run


def assert_same_results(output, ours):
    theirs = {name: verdict for verdict, name in re.findall(r"^(Passed|FAILED|Error): +(\S+)$", output, re.M)}
    ran = {name: VERDICTS[case["verdict"]] for name, case in ours.cases.items() if case["verdict"] != "not-run"}
    assert ran == theirs
    summary = re.compile("^Test results: .*", re.M)
    assert summary.findall(ours.stdout) == summary.findall(output)


def test_whole_suite_and_then_its_failures(both):
    output, ours = both("suite")
    assert_same_results(output, ours)
    assert (ours.code, len(ours.cases)) == (3, 40)

    output, ours = both("-status:fail", "suite/fail", "suite/broken/tag.sh", "suite/pass/plain.sh")
    assert_same_results(output, ours)
    assert ours.code == 2


@pytest.mark.parametrize(
    "code, arguments",
    [
        (0, ["-vmoption:-XX:NewSize=2m", "-vmoption:-XX:+UseParallelGC", "-conc:2", "suite:sound"]),
        (2, ["-exclude:suite/problems.txt", "-k:!slow | GC-OLD", "suite:rest", "suite/pass"]),
        (1, ["-k:slow & !slow", "suite/pass/many.sh#id1"]),
    ],
)
def test_selections(both, code, arguments):
    output, ours = both(*arguments)
    assert_same_results(output, ours)
    assert ours.code == code


def test_listing(both):
    output, ours = both("-l", "-ignore:quiet", "suite")
    listed = re.compile(r"^(?:\S+\.sh\S*|Tests found: \d+)$", re.M)
    assert sorted(listed.findall(ours.stdout)) == sorted(listed.findall(output))
    assert "pass/many.sh#id1" in output


@pytest.mark.parametrize("code, arguments", [(4, ["-bogus", "suite"]), (5, ["suite/absent.sh"]), (5, ["-k:a &", "suite"])])
def test_refusals(both, code, arguments):
    assert both(*arguments)[1].code == code
