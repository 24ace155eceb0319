"""Dependencies between folders run one way."""

import re

# Each may include those before it.
HARNESS = [f"harness/{name}" for name in "base model plugin trace instrumented shadow mutator run supervise replay campaign worker malloc".split()]
ABI = "allocators/abi"
CASE_SOURCES = tuple(f"suites/{name}/" for name in "certify nightly runner selftest shrink".split())


def part_of(path):
    """The unit that the rule speaks of."""
    words = path.split("/")
    if words[0] == "heapstress":
        return ABI
    return "/".join(words[:2]) if words[0] in ("harness", "allocators") else words[0]


def may_include(path, included):
    user, used = part_of(path), part_of(included)
    if user == used or user == "tests":
        return True
    if user == "harness/app":
        return used != "tests" and (not used.startswith("allocators/") or used == ABI)
    if path.startswith((*CASE_SOURCES, "harness/malloc/worker/")) and included.startswith("stressors/malloc/"):
        return True  # malloc workloads are C, and listed in a table
    if path.startswith(CASE_SOURCES) and used == "reports":
        return True  # the certificate, and the history that a night reads
    if path.startswith("reports/html/") and used == "harness/trace":
        return True  # charts are drawn from recordings
    if user.startswith("allocators/"):
        return user != ABI and used in (ABI, "allocators/kit")
    if path.startswith("suites/api/") and included.startswith("checkers/logs/"):
        return True  # tests read GC logs with the checkers' parser
    if user == "reports" or path.startswith("suites/engine/"):
        return used in ("harness/base", "harness/model")
    allowed = HARNESS[: HARNESS.index(user)] if user in HARNESS else HARNESS
    return used in [*allowed, ABI]


def test_the_rule_forbids_what_it_should():
    assert may_include("harness/run/a.cpp", "harness/base/b.hpp")
    assert not may_include("harness/base/a.cpp", "harness/run/b.hpp")
    assert not may_include("harness/shadow/a.cpp", "allocators/kit/tracing/b.hpp")
    assert not may_include("allocators/g1/a.cpp", "harness/base/b.hpp")
    assert not may_include("allocators/g1/a.cpp", "allocators/parallel/b.hpp")
    assert not may_include("stressors/a.cpp", "checkers/heap/b.hpp")
    assert not may_include("reports/json/a.cpp", "harness/supervise/b.hpp")
    assert not may_include("harness/campaign/a.cpp", "reports/b.hpp")
    assert not may_include("harness/worker/a.cpp", "stressors/b.hpp")
    assert not may_include("suites/nightly/a.cpp", "harness/app/b.hpp")
    assert not may_include("harness/app/a.cpp", "tests/faulty/b.hpp")


def test_every_include_follows_the_rule(source):
    folders = ["allocators", "checkers", "harness", "reports", "stressors", "suites"]
    pattern = re.compile(rf'^#include [<"]((?:{"|".join(folders)}|tests|heapstress|\.\.)/[^">]+)', re.MULTILINE)
    includes = [
        (str(file.relative_to(source)), included)
        for folder in folders
        for file in (source / folder).rglob("*")
        if file.suffix in (".c", ".h", ".cpp", ".hpp")
        for included in pattern.findall(file.read_text())
    ]
    assert len(includes) > 100
    assert [include for include in includes if not may_include(*include)] == []
