"""The workflow and the units in docs/examples, checked by their own tools and run as they are written."""

import re
import shlex
import shutil
import subprocess

import pytest


@pytest.fixture
def workflow(source):
    return (source / "docs/examples/nightly.yml").read_text()


@pytest.mark.skipif(not shutil.which("actionlint"), reason="actionlint is not in PATH")
def test_the_workflow_passes_actionlint(workflow):
    def lint(text):
        return subprocess.run(["actionlint", "-"], input=text, capture_output=True, text=True)

    assert lint(workflow).returncode == 0, lint(workflow).stdout
    assert "shrad" in lint(workflow.replace("matrix.shard", "matrix.shrad")).stdout


def test_the_workflows_commands_record_one_night(workflow, heapstress, tmp_path):
    soak, merge = re.findall(r"run: \./dev run (.*)", workflow)
    (tmp_path / "a.sh").write_text("# @test\n")
    for shard in "1234":
        words = shlex.split(soak.replace("${{ matrix.shard }}", shard))
        heapstress(*words, "a.sh", "--rounds", "4", out=f"shards/shard-{shard}")
        (tmp_path / "nights.sqlite").unlink()
    words = shlex.split(merge.replace("shards/*", shlex.join(map(str, tmp_path.glob("shards/*")))))
    assert heapstress(*words, out="night").case["counts"]["runs"] == 4


@pytest.mark.skipif(not shutil.which("systemd-analyze"), reason="this machine has no systemd")
def test_the_units_pass_systemd_analyze(source, heapstress, tmp_path):
    units = [tmp_path / "heapstress.service", tmp_path / "heapstress.timer"]
    for unit in units:
        text = (source / "docs/examples" / unit.name).read_text()
        unit.write_text(text.replace("/usr/local/bin/heapstress", str(heapstress.program)))
    verified = subprocess.run(["systemd-analyze", "verify", *units], capture_output=True, text=True)
    assert verified.returncode == 0 and "heapstress" not in verified.stderr, verified.stderr
