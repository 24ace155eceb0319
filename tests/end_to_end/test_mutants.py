"""heapstress-mutants: its rules, and a whole measurement from an installation."""

import json
import re
import shutil
import subprocess

import pytest

SAMPLE = """\
#define TWICE(x) if (x < 2) x += x;
struct Table {
  size_t count = 0;
  std::atomic<int> users{0};
  std::vector<std::pair<int, int>> pairs;
  bool add(int key) {  // if (key) drop();
    assert(key < 9);
    const std::lock_guard lock(mutex);
    std::vector<int> copy(3);
    if (key < 0 || full("a; b")) return false;
    each([&](int old) { note(old); });
    ++users;
    cells(key)[1].fetch_or(4, std::memory_order_release);
    return ready.load();
  }
};
"""

C_SAMPLE = """\
#include <pthread.h>
#include <stdatomic.h>
static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static atomic_int top;
static int plain;
int main(void) {
  int expected = 1;
  pthread_mutex_lock(&mutex);
  if (atomic_fetch_add(&top, 2) != 0 || atomic_compare_exchange_strong(&top, &expected, 5) || expected != 2) return 1;
  if (!atomic_compare_exchange_strong(&top, &expected, 5) || atomic_exchange(&top, 7) != 5) return 2;
  if (__atomic_add_fetch(&plain, 3, __ATOMIC_ACQ_REL) != 3) return 3;
  pthread_mutex_unlock(&mutex);
  return top != 7;
}
"""


def run_tool(prefix, *arguments, expect=0):
    done = subprocess.run([prefix / "bin/heapstress-mutants", *map(str, arguments)], capture_output=True, text=True)
    assert done.returncode == expect, done.stdout + done.stderr
    return done.stdout + done.stderr


def patches(build, folder, *options):
    listing = run_tool(build, "list", folder, "--count", "all", "--seed", 1, *options)
    return re.split(r"^[0-9a-f]{8} .*\n", listing, flags=re.MULTILINE)[1:]


@pytest.mark.parametrize(
    ("rule", "lines"),
    [
        ("drop-statement", ['if (key < 0 || full("a; b")) {}', "{}", "{}", "{}", "each([&](int old) { {} });"]),
        ("negate-condition", ['if (!(key < 0 || full("a; b"))) return false;']),
        ("drop-clause", ['if (full("a; b")) return false;', "if (key < 0) return false;"]),
        ("shift-condition", ['if (key <= 0 || full("a; b")) return false;']),
        ("narrow-integer", ["unsigned count = 0;"]),
        ("drop-lock", ["{}"]),
        (
            "split-update",
            [
                "users = users + (1);",
                "({ auto&& cell_ = cells(key)[1]; auto was_ = cell_.load(); cell_.store(was_ | (4)); was_; });",
            ],
        ),
        (
            "weaken-order",
            ["cells(key)[1].fetch_or(4, std::memory_order_relaxed);", "return ready.load(std::memory_order_relaxed);"],
        ),
    ],
)
def test_a_rule_fits_just_where_it_should(build, tmp_path, rule, lines):
    (tmp_path / "table.hpp").write_text(SAMPLE)
    added = re.findall(r"^\+ +(.*)", "".join(patches(build, tmp_path, "--rules", rule)), re.MULTILINE)
    assert sorted(added) == sorted(lines)


def test_a_lock_that_is_used_later_gets_a_mutex_of_its_own(build, tmp_path):
    text = "#include <mutex>\nstd::mutex mutex;\nvoid f() {\n  std::unique_lock lock(mutex);\n  lock.unlock();\n}\n"
    (tmp_path / "queue.cpp").write_text(text)
    (added,) = re.findall(r"^\+ +(.*)", "".join(patches(build, tmp_path, "--rules", "drop-lock")), re.MULTILINE)
    assert added.endswith("std::unique_lock lock(unshared_);")
    mutant = text.replace("std::unique_lock lock(mutex);", added)
    subprocess.run(["c++", "-std=c++20", "-fsyntax-only", "-xc++", "-"], input=mutant, text=True, check=True)


def test_a_race_changes_nothing_for_one_thread(build, tmp_path):
    (tmp_path / "main.c").write_text(C_SAMPLE)
    races = patches(build, tmp_path, "--rules", "races")
    assert len(races) == 1 + 5 + 5
    for patch in races:
        (tmp_path / "main.c").write_text(C_SAMPLE)
        subprocess.run(["git", "apply", "--unidiff-zero"], input=patch, text=True, cwd=tmp_path, check=True)
        text = (tmp_path / "main.c").read_text()
        assert text != C_SAMPLE and text.count("_lock(") == text.count("_unlock(")
        subprocess.run("cc main.c && ./a.out", shell=True, cwd=tmp_path, check=True)


def test_the_seed_chooses_the_mutants(build, source):
    first, again, other = (run_tool(build, "list", source / "allocators/semispace", "--seed", seed) for seed in (1, 1, 2))
    assert first == again and first.splitlines()[1:] != other.splitlines()[1:]


@pytest.fixture
def collector(source, installed, tmp_path):
    """The tutorial's collector with three statements to drop, and the arguments that measure it."""
    folder = tmp_path / "my collector"
    folder.mkdir()
    text = (source / "docs/tutorial/copier.c").read_text()
    text = text.replace("static void forward(", '#include "steps.h"\nstatic void forward(')
    (folder / "copier.c").write_text(text.replace("*slot = (hs_ref)object->gc_word;", "update(slot, object);"))
    (folder / "steps.h").write_text(
        "static inline void update(hs_ref* slot, hs_ref object) {\n"
        "  __builtin_prefetch(object + 8);\n"
        "  (void)slot;\n"
        "  *slot = (hs_ref)object->gc_word;\n"
        "}\n"
    )
    command = f"cc -O2 -g -shared -fPIC -I'{installed}/include' -o copier.so copier.c"
    return ["run", folder, "--build", command, "--library", "copier.so", "--only", "*.h", "--out", tmp_path / "record"]


def test_a_measurement_is_resumed_labelled_and_reported(installed, collector, tmp_path):
    folder, record = collector[1], tmp_path / "record"
    before = {file: file.read_bytes() for file in folder.iterdir()}
    certify = ["--", "--only", "accounting"]

    run_tool(installed, *collector, "--seed", 1, "--count", 1, *certify)
    first = json.loads((record / "mutants.json").read_text())["mutants"]
    (record / "copy/steps.h").write_text("what a killed run has left")
    assert "at least 50%" in run_tool(installed, *collector, "--count", "all", *certify)

    mutants = json.loads((record / "mutants.json").read_text())["mutants"]
    assert first.items() < mutants.items()
    assert {mutant["line"]: mutant["outcome"] for mutant in mutants.values()} == {2: "survived", 3: "unchanged", 4: "caught"}
    assert {file: file.read_bytes() for file in folder.iterdir()} == before
    survivor, caught = (next(name for name in mutants if mutants[name]["line"] == line) for line in (2, 4))
    assert {file.name for file in (record / "survivors" / survivor).iterdir()} == {"mutant.patch", "copier.so"}

    assert "is no survivor" in run_tool(installed, "label", record, caught, "real", "why", "--by", "model", expect=4)
    for kind, rate in (("real", "1 of 2 real bugs (50%)"), ("harmless", "1 of 1 real bugs (100%)")):
        run_tool(installed, "label", record, survivor, kind, "only a hint", "--by", "model")
        report = run_tool(installed, "report", record)
        assert rate in report and f"{kind} (model-labelled): only a hint" in report

    assert "another seed" in run_tool(installed, *collector, "--seed", 2, *certify, expect=4)
    (folder / "steps.h").write_text("void other(void) { step(); }")
    assert "another source" in run_tool(installed, *collector, *certify, expect=4)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--build", "false"], "does not build as it is"),
        (["--build", "true"], "has made no copier.so"),
        (["--library", "/tmp/copier.so"], "within the source folder"),
        (["--only", "*.rs"], "matches '*.rs'"),
        (["--rules", "drop-locks"], "'drop-locks' is none of"),
        (["--rules", "races"], "none of the rules fits"),
        (["--count", "0"], "at least 1"),
    ],
)
def test_bad_input_names_the_cause(installed, collector, options, cause):
    assert cause in run_tool(installed, *collector, *options, expect=4)


def test_a_collector_that_fails_already_is_refused(installed, collector):
    steps = collector[1] / "steps.h"
    steps.write_text(steps.read_text().replace("*slot = (hs_ref)object->gc_word;", ""))
    assert "fails as it is" in run_tool(installed, *collector, "--", "--only", "accounting", expect=4)


def test_a_folder_with_other_files_is_left_alone(installed, collector, tmp_path):
    shutil.copytree(collector[1], tmp_path / "record/copy")
    assert "holds other files" in run_tool(installed, *collector, expect=4)
    assert (tmp_path / "record/copy/copier.c").exists()
