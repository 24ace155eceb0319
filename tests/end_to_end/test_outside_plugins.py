"""Collectors that are not ours: the tutorial's, built as its reader would, and Boehm's."""

import json
import os
import re
import shutil
import subprocess

import pytest


@pytest.fixture(autouse=True)
def without_sanitizers(build):
    if re.search(r"^HEAPSTRESS_SANITIZE:STRING=.", (build / "CMakeCache.txt").read_text(), re.MULTILINE):
        pytest.skip("neither collector is instrumented, and sanitizers hide stacks and signals from Boehm's")


def requirements_met(out):
    certificate = json.loads((out / "certificate.json").read_text())
    assert certificate["verdict"] == "passed"
    return {each["name"] for each in certificate["requirements"] if each["status"] == "met"}


@pytest.fixture
def tutorial(source, tmp_path):
    return shutil.copytree(source / "docs/tutorial", tmp_path / "tutorial")


def test_the_tutorial_builds_against_the_package_and_is_certified(heapstress, installed, tutorial):
    folder = tutorial / "build"
    options = [f"-DCMAKE_PREFIX_PATH={installed}", "-DCMAKE_C_FLAGS=-O2 -Wall -Wextra -Werror"]
    subprocess.run(["cmake", "-G", "Ninja", "-S", tutorial, "-B", folder, *options], check=True)
    subprocess.run(["cmake", "--build", folder], check=True)
    heapstress.program = installed / "bin/heapstress"
    met = requirements_met(heapstress("certify", folder / "libcopier.so", "--seed", "1").out)
    assert {"graph", "moving", "roots", "exhaustion"} <= met
    assert "weak" not in met


def test_the_tutorials_mistake_is_caught(heapstress, installed, tutorial):
    source = tutorial / "copier.c"
    source.write_text(source.read_text().replace("if (fast) fast->cursor = fast->limit = 0;", "(void)fast;"))
    environment = {**os.environ, "PKG_CONFIG_PATH": str(installed / "lib/pkgconfig")}
    command = 'eval "cc -O2 -shared -fPIC $(pkg-config --cflags heapstress) copier.c -o copier.so"'
    subprocess.run(command, shell=True, cwd=tutorial, env=environment, check=True)
    run = heapstress("stress", "graph-fuzz", "-a", tutorial / "copier.so", "--seed", "1", "--iterations", "500", expect=2)
    assert run.findings


def test_an_installed_copy_writes_reproducers(heapstress, installed, build):
    heapstress.program = installed / "bin/heapstress"
    run = heapstress("stress", "realloc-classes", "-a", build / "lib/heapstress/faulty/failed-realloc-frees.so", expect=2)
    reproducer = (run.out / run.findings[0]["reproducer"]).read_text()
    assert "realloc(" in reproducer and "int main(" in reproducer


def test_boehm_is_certified(heapstress):
    met = requirements_met(heapstress("certify", "boehm", "--seed", "1").out)
    assert {"graph", "reclamation", "weak", "finalizer", "pin", "bulk", "atomic", "identity-hash", "events"} <= met


def test_a_plugin_that_crashes_at_load_gets_a_verdict(heapstress, tmp_path):
    plugin = tmp_path / "plugin.so"
    source = "void* heapstress_plugin(void) { __builtin_trap(); }"
    subprocess.run(["cc", "-shared", "-fPIC", "-o", plugin, "-x", "c", "-"], input=source, text=True, check=True)
    assert heapstress("certify", plugin, expect=2).kinds == {"crash"}
