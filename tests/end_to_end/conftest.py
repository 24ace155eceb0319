"""Fixtures for tests that run the built heapstress as a user does.

ctest runs each test_*.py as one test. By hand: /usr/bin/python3 -m pytest tests/end_to_end/test_NAME.py,
with HEAPSTRESS_BUILD naming the build folder if that is not build/release.
"""

import json
import os
import subprocess
from dataclasses import dataclass
from pathlib import Path

import pytest

SOURCE = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("HEAPSTRESS_BUILD", SOURCE / "build/release")).resolve()


@dataclass
class Run:
    code: int
    stdout: str
    stderr: str
    out: Path

    @property
    def result(self):
        return json.loads((self.out / "result.json").read_text())

    @property
    def cases(self):
        """The cases by id."""
        return {case["id"]: case for case in self.result["cases"]}

    @property
    def case(self):
        """The only case."""
        (case,) = self.result["cases"]
        return case

    @property
    def findings(self):
        return [finding for case in self.result["cases"] for finding in case["findings"]]

    @property
    def kinds(self):
        return {finding["kind"] for finding in self.findings}


class Heapstress:
    def __init__(self, folder):
        self.program = BUILD / "bin/heapstress"
        self.folder = folder
        self.runs = 0

    def __call__(self, *arguments, expect=0, out=True, env=None, timeout=600):
        """Runs in the test's folder, and checks the exit code unless `expect` is None.

        `out` is the result folder, True for a new one, or False for a command that takes no --out.
        """
        self.runs += 1
        folder = self.folder / (f"out-{self.runs}" if isinstance(out, bool) else out)
        words = [self.program, *arguments, *(["--out", folder] if out else [])]
        done = subprocess.run(
            [str(word) for word in words],
            cwd=self.folder,
            env={**os.environ, **(env or {})},
            capture_output=True,
            text=True,
            errors="replace",
            timeout=timeout,
        )
        assert expect in (None, done.returncode), f"exit {done.returncode}\n{done.stdout}{done.stderr}"
        return Run(done.returncode, done.stdout, done.stderr, folder)

    def start(self, *arguments, env=None):
        """Starts it without waiting, with both of its streams on one pipe."""
        return subprocess.Popen(
            [str(word) for word in (self.program, *arguments)],
            cwd=self.folder,
            env={**os.environ, **(env or {})},
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )


@pytest.fixture
def heapstress(tmp_path):
    return Heapstress(tmp_path)


@pytest.fixture(scope="session")
def source():
    return SOURCE


@pytest.fixture(scope="session")
def build():
    """The build folder, which has the layout of an installation."""
    return BUILD


@pytest.fixture(scope="session")
def misbehaving():
    """A collector that is sound unless $MISBEHAVE names one of the things in misbehaving.c."""
    return BUILD / "tests/end_to_end/misbehaving/misbehaving-1.so"


@pytest.fixture(scope="session")
def installed(tmp_path_factory):
    """The prefix of a fresh installation."""
    prefix = tmp_path_factory.mktemp("installed copy")
    subprocess.run(["cmake", "--install", BUILD, "--prefix", prefix], check=True, capture_output=True)
    return prefix


@pytest.fixture
def edited_copier(tmp_path):
    """Builds the tutorial's collector, with each text that occurs once in it replaced by the next argument."""

    def build_copier(*edits, name="copier"):
        text = (SOURCE / "docs/tutorial/copier.c").read_text().replace("<heapstress/plugin.h>", "<heapstress/tables.h>")
        for old, new in zip(edits[::2], edits[1::2]):
            assert text.count(old) == 1, old
            text = text.replace(old, new.replace("$&", old))
        plugin = tmp_path / f"{name}.so"
        command = ["cc", "-O2", "-g1", "-shared", "-fPIC", "-I", SOURCE / "allocators/abi", "-o", plugin, "-x", "c", "-"]
        subprocess.run(command, input=text, text=True, check=True)
        return plugin

    return build_copier


@pytest.fixture(scope="session")
def is_sanitized():
    return "\nHEAPSTRESS_SANITIZE:STRING=\n" not in (BUILD / "CMakeCache.txt").read_text()
