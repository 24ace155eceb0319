"""The manual's commands, run by a shell as they are typed, and its links.

A page's commands run in order, in a folder that holds the files which they name. A `heapstress` in front of the
installed one adds a small budget to each. A case may then go untested, so exit code 1 is as good as 0.
"""

import os
import re
import shutil
import subprocess

import pytest
from conftest import BUILD, SOURCE

PAGES = {page.name: page for page in [SOURCE / "README.md", *sorted(SOURCE.glob("docs/*.md"))]}

WITH_BUDGET = """#!/bin/sh
case "$*" in
  'certify ./libmine.so'*) set -- "$@" --only entry-points ;;
  'certify ./pool.so'*) set -- "$@" --only alignment ;;
  certify*) set -- "$@" --only accounting ;;
  stress*--deterministic*) ;;
  stress*java-mutator*) set -- "$@" --iterations 1 --methods 1 --steps 100 ;;
  stress*eden-fill*) set -- "$@" --iterations 200 ;;
  stress*) set -- "$@" --iterations 2 ;;
  replay*--shrink) set -- "$@" --budget 1s ;;
  bench*) set -- "$@" --steps 2 ;;
  nightly*) set -- "$@" eden-fill --rounds 1 --iterations 20 ;;
  'run reference'*) set -- "$@" --list ;;
esac
exec "$HOME/.local/bin/heapstress" "$@"
"""

# The starts of the lines that are not run here.
LEFT_OUT = (
    "./dev ",  # which is running this test
    "heapstress-mutants ",  # test_mutants.py runs these three
    "heapstress nightly --budget 8h --history nights.sqlite --slurm",  # test_slurm.py has the cluster
)


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", PAGES[page].read_text(), re.M | re.S)


def commands(page):
    typed = [line for block in blocks(page, "sh") if "@test" not in block for line in block.splitlines()]
    typed += [line[2:] for block in blocks(page, "console") for line in block.splitlines() if line.startswith("$ ")]
    return [line for line in typed if not line.startswith(LEFT_OUT)]


def write(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)


@pytest.fixture(scope="module")
def shell(tmp_path_factory):
    """Runs a line for a user who has installed heapstress in ~/.local."""
    home = tmp_path_factory.mktemp("home")
    subprocess.run(["cmake", "--install", BUILD, "--prefix", home / ".local"], check=True, capture_output=True)
    write(home, {"bin/heapstress": WITH_BUDGET})
    (home / "bin/heapstress").chmod(0o755)
    paths = {"PATH": f"{home}/bin:{os.environ['PATH']}", "PKG_CONFIG_PATH": f"{home}/.local/lib/pkgconfig"}

    def run(line, folder, expect=(0,)):
        environment = {**os.environ, "HOME": str(home), **paths}
        done = subprocess.run(["bash", "-c", line], cwd=folder, env=environment, capture_output=True, text=True)
        assert done.returncode in expect, f"{line}\nexit {done.returncode}\n{done.stdout}{done.stderr}"

    return run


@pytest.fixture(scope="module")
def readers_files(shell, tmp_path_factory):
    """What the pages take the reader to have."""
    folder = tmp_path_factory.mktemp("reader")
    files = dict(re.findall(r"^```\w+\n(?://|#) (\S+)\n(.*?)^```", PAGES["extending.md"].read_text(), re.M | re.S))
    files["pool.c"] = blocks("malloc.md", "c")[0]
    files["my_pool.c"] = ""
    files["my_pool.h"] = """#include <malloc.h>
#define my_pool_new(bytes) NULL
#define my_pool_take(pool, size, alignment) memalign(alignment, size)
#define my_pool_give(pool, block) free(block)
"""
    files |= {f"my-tests/{name}.sh": "# @test\n" for name in "abcd"}
    files |= {"test/hotspot/jtreg/TEST.ROOT": "groups=TEST.groups\n", "test/hotspot/jtreg/TEST.groups": "tier1_gc = gc\n"}
    files["test/hotspot/jtreg/gc/a.sh"] = "# @test\n"
    write(folder, files)
    shutil.copytree(SOURCE / "docs/tutorial", folder / "docs/tutorial")
    shutil.copy(SOURCE / "docs/tutorial/copier.c", folder / "collector.c")
    for name, target in {
        "cas-skips-card.so": "faulty/cas-skips-card.so",
        "libmine.so": "faulty/malloc-without-fault.so",
        "mended.so": "g1.so",
        "my-collector.so": "parallel.so",
    }.items():
        (folder / name).symlink_to(BUILD / "lib/heapstress" / target)
    shell("heapstress stress graph-fuzz -a ./cas-skips-card.so --deterministic --seed 1 --out out", folder, expect=[2])
    shell("heapstress stress eden-fill -Xmx16m --out sound", folder)
    shell("mv sound/cases/eden-fill/events.jfr app.jfr && mv sound/cases/eden-fill/gc.log .", folder)
    return folder


def expected_codes(line):
    if "cas-skips-card.so" in line or (" replay " in line and "mended" not in line):
        return [2]
    return [0, 1] if re.search(r"heapstress (stress|certify|nightly) ", line) else [0]


@pytest.mark.parametrize("page", [page for page in PAGES if commands(page)])
def test_a_pages_commands_run_as_typed(page, shell, readers_files, tmp_path):
    folder = shutil.copytree(readers_files, tmp_path / "folder", symlinks=True)
    if page == "suites.md":
        shell('mkdir -p build/images && ln -s "$(dirname "$(realpath "$(command -v java)")")/.." build/images/jdk', folder)
    for line in commands(page):
        shell(line, folder, expected_codes(line))


def test_every_link_leads_to_a_file_and_a_heading():
    broken = []
    for page in [*PAGES.values(), SOURCE / "CHANGELOG.md"]:
        prose = re.sub(r"^```.*?^```", "", page.read_text(), flags=re.M | re.S)
        for path, anchor in re.findall(r"\]\(([\w./-]*)#?([\w-]*)\)", prose):
            target = page.parent / path if path else page
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.M) if anchor and target.exists() else []
            anchors = [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]
            if not target.exists() or (anchor and anchor not in anchors):
                broken.append(f"{page.name}: {path}#{anchor}")
    assert broken == []


def test_every_stressor_is_described(heapstress):
    listing = heapstress("list", out=False).stdout
    stressors = re.findall(r"^  (\S+)", listing[listing.index("\nStressors") : listing.index("\nCheckers")], re.M)
    manual = "".join(page.read_text() for page in PAGES.values())
    assert len(stressors) > 50 and [name for name in stressors if f"`{name}`" not in manual] == []
