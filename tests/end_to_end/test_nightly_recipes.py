"""The workflow and the units in docs/nightly.md, checked by their own tools and run as they are written."""

import re
import shlex
import shutil
import subprocess

import pytest


@pytest.fixture
def recipes(source):
    """The page's code blocks in one language."""
    page = (source / "docs/nightly.md").read_text()
    return lambda language: re.findall(rf"^```{language}\n(.*?)^```", page, re.MULTILINE | re.DOTALL)


@pytest.mark.skipif(not shutil.which("actionlint"), reason="actionlint is not in PATH")
def test_the_workflow_passes_actionlint(recipes):
    def lint(workflow):
        return subprocess.run(["actionlint", "-"], input=workflow, capture_output=True, text=True)

    (workflow,) = recipes("yaml")
    assert lint(workflow).returncode == 0, lint(workflow).stdout
    assert "shrad" in lint(workflow.replace("matrix.shard", "matrix.shrad")).stdout


def test_the_workflows_commands_record_one_night(recipes, heapstress, tmp_path):
    (workflow,) = recipes("yaml")
    soak, merge = re.findall(r"run: \./dev run (.*)", workflow)
    (tmp_path / "a.sh").write_text("# @test\n")
    for shard in "1234":
        words = shlex.split(soak.replace("${{ matrix.shard }}", shard))
        heapstress(*words, "a.sh", "--rounds", "4", out=f"shards/shard-{shard}")
        (tmp_path / "nights.sqlite").unlink()
    words = shlex.split(merge.replace("shards/*", shlex.join(map(str, tmp_path.glob("shards/*")))))
    assert heapstress(*words, out="night").case["counts"]["runs"] == 4


@pytest.mark.skipif(not shutil.which("systemd-analyze"), reason="this machine has no systemd")
def test_the_units_pass_systemd_analyze(recipes, heapstress, tmp_path):
    for unit in recipes("ini"):
        name = unit.splitlines()[0].rpartition("/")[2]
        (tmp_path / name).write_text(unit.replace("/usr/local/bin/heapstress", str(heapstress.program)))
    units = [tmp_path / "heapstress.service", tmp_path / "heapstress.timer"]
    verified = subprocess.run(["systemd-analyze", "verify", *units], capture_output=True, text=True)
    assert verified.returncode == 0 and "heapstress" not in verified.stderr, verified.stderr
