"""Builds and certifies mutants, one at a time, in a copy of the user's folder.

The copy is built once and then only as far as each edit requires. A library whose machine code is still the sound
one's is not certified. The record is saved after each mutant, so a run that is cut short loses only that one.
"""

import contextlib
import fcntl
import hashlib
import json
import os
import shutil
import signal
import subprocess
import time
from dataclasses import asdict, dataclass
from fnmatch import fnmatch
from pathlib import Path
from typing import Optional

from .record import Record, Refusal
from .rules import Mutant, draw

SUFFIXES = (".c", ".h", ".cc", ".cpp", ".cxx", ".hh", ".hpp", ".hxx")
# Latin-1 carries any bytes through unchanged.
ENCODING = "latin-1"


def is_left_behind(path: Path) -> bool:
    """CMake's and Meson's folders name the original source, so a build in their copy would never see an edit."""
    marks = ("CMakeCache.txt", "meson-private", "mutants.json")
    return path.name in (".git", "heapstress-out") or any((path / mark).exists() for mark in marks)


def read_sources(folder: Path, only: list[str], skip: list[str]) -> dict[str, str]:
    if not folder.is_dir():
        raise Refusal(f"{folder} is no folder")
    texts = {}
    for parent, folders, files in os.walk(folder):
        folders[:] = [name for name in folders if not is_left_behind(Path(parent, name))]
        for file in (Path(parent, name) for name in files if name.endswith(SUFFIXES)):
            path = str(file.relative_to(folder))
            if any(fnmatch(path, each) for each in only or ["*"]) and not any(fnmatch(path, each) for each in skip):
                texts[path] = file.read_bytes().decode(ENCODING)
    for pattern in only or ["*"]:
        if not any(fnmatch(path, pattern) for path in texts):
            raise Refusal(f"no C or C++ source in {folder} matches '{pattern}'")
    return dict(sorted(texts.items()))


def run_logged(command: list[str], folder: Path, log: Path, limit_s: Optional[float]) -> Optional[int]:
    """Its exit code, or None if it ran out of time. Nothing that it started outlives the call."""
    with log.open("wb") as output:
        process = subprocess.Popen(
            command, cwd=folder, stdin=subprocess.DEVNULL, stdout=output, stderr=output, start_new_session=True
        )
    try:
        return process.wait(limit_s)
    except subprocess.TimeoutExpired:
        return None
    finally:
        for ending in (signal.SIGTERM, signal.SIGKILL):
            if process.poll() is None:
                os.killpg(process.pid, ending)
                with contextlib.suppress(subprocess.TimeoutExpired):
                    process.wait(10)


@dataclass(frozen=True)
class Settings:
    """All that a run must repeat in order to go on with a record."""

    build: str
    libraries: list[str]
    only: list[str]
    skip: list[str]
    rules: list[str]
    seed: int
    certify_arguments: list[str]


class Trials:
    def __init__(self, heapstress: Path, folder: Path, settings: Settings, record: Record) -> None:
        self.heapstress = heapstress
        self.folder = folder
        self.settings = settings
        self.record = record
        self.out = record.folder.resolve()
        self.copy = self.out / "copy"
        self.texts = read_sources(folder, settings.only, settings.skip)
        self.sound_code: dict[str, bytes] = {}
        self.sound_untested: dict[str, set[str]] = {}
        self.limit_s: Optional[float] = None

    def run(self, count: Optional[int]) -> None:
        mutants = draw(self.texts, self.settings.rules, self.settings.seed)
        if not mutants:
            raise Refusal(f"none of the rules fits anywhere in {self.folder}")
        self.out.mkdir(parents=True, exist_ok=True)
        lock = os.open(self.out, os.O_RDONLY)
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError as error:
            raise Refusal(f"another run is using {self.out}") from error
        self._open_record()
        print(f"Seed {self.settings.seed}; the rules fit in {len(mutants)} places", flush=True)
        for mutant in mutants:
            if count is not None and len(self.record.certified()) >= count:
                break
            if mutant.id not in self.record.mutants:
                if not self.sound_code:
                    self._try_sound_source()
                self._try(mutant)
                print(self.record.describe(mutant.id), flush=True)
        if not self.record.certified():
            raise Refusal("no mutant changed a library; does --build compile the copy in its working folder?")

    def _open_record(self) -> None:
        digest = hashlib.sha256(json.dumps(self.texts).encode()).hexdigest()
        settings = {**asdict(self.settings), "source_sha256": digest}
        if not self.record.file.exists() and any(self.out.iterdir()):
            raise Refusal(f"{self.out} holds other files; name a new folder")
        if self.record.file.exists() and self.record.load().mutants:
            if changed := [key for key in settings if settings[key] != self.record.settings.get(key)]:
                raise Refusal(f"{self.out} was begun with another {changed[0]}; name a new folder")
        else:
            self.record.settings = settings
            self.record.save()
            shutil.rmtree(self.copy, ignore_errors=True)
        if not self.copy.exists():
            shutil.copytree(
                self.folder,
                self.copy,
                ignore=lambda parent, names: [name for name in names if is_left_behind(Path(parent, name))],
                ignore_dangling_symlinks=True,
            )
        # A run that was killed has left its mutant behind.
        for path, text in self.texts.items():
            self._write(path, text)

    def _write(self, path: str, text: str) -> None:
        file = self.copy / path
        if file.read_bytes() != text.encode(ENCODING):
            file.unlink()  # it may be read-only
            file.write_bytes(text.encode(ENCODING))

    def _build(self) -> bool:
        return run_logged(["sh", "-c", self.settings.build], self.copy, self.out / "build.log", self.limit_s) == 0

    def _machine_code(self, library: str) -> bytes:
        """A digest of what is loaded. Line tables and the build's id change with any edit."""
        if not (self.copy / library).is_file():
            raise Refusal(f"the build has made no {library} in {self.copy}")
        image = self.out / "image"
        command = ["objcopy", "-O", "binary", "-R", ".note.gnu.build-id", str(self.copy / library), str(image)]
        if subprocess.run(command, check=False).returncode != 0:
            raise Refusal(f"{library} is no shared library")
        digest = hashlib.sha256(image.read_bytes()).digest()
        image.unlink()
        return digest

    def _certify(self, library: str) -> tuple[str, str]:
        """The outcome, and what led to it."""
        results, log = self.out / "certification", self.out / "certification.log"
        shutil.rmtree(results, ignore_errors=True)
        command = [str(self.heapstress), "certify", str(self.copy / library), "--fail-fast", "--out", str(results)]
        command += ["--seed", str(self.settings.seed), *self.settings.certify_arguments]
        code = run_logged(command, Path.cwd(), log, self.limit_s)
        if code == 2:
            for case in json.loads((results / "result.json").read_text())["cases"]:
                for finding in case["findings"]:
                    if case["verdict"] in ("failed", "crashed", "timed-out") and finding["grade"] != "note":
                        return "caught", f"{finding['kind']} in {case['id']} on {Path(library).name}"
        if code in (0, 1):
            requirements = json.loads((results / "certificate.json").read_text())["requirements"]
            untested = {each["name"] for each in requirements if each["status"] != "met"}
            # What the sound library does not meet, as under --only, says nothing of a mutant.
            untested -= self.sound_untested.setdefault(library, untested.copy())
            return ("untested", f"{', '.join(sorted(untested))} on {Path(library).name}") if untested else ("survived", "")
        last_line = "".join(log.read_text(errors="replace").splitlines()[-1:])
        if code in (4, 5) and not any((results / "cases").glob("*/events.jfr")):
            return "unloadable", last_line
        return "no-verdict", "out of time" if code is None else f"exit code {code}: {last_line}"

    def _try_sound_source(self) -> None:
        start_s = time.monotonic()
        if not self._build():
            raise Refusal(f"the source does not build as it is; see {self.out / 'build.log'}")
        for library in self.settings.libraries:
            self.sound_code[library] = self._machine_code(library)
            outcome, detail = self._certify(library)
            if outcome != "survived":
                raise Refusal(f"{library} fails as it is ({detail}); see {self.out / 'certification.log'}")
        # Only a last resort, since every case of a certification has a limit of its own.
        self.limit_s = 600 + 10 * (time.monotonic() - start_s)

    def _try(self, mutant: Mutant) -> None:
        start_s = time.monotonic()
        self._write(mutant.source.path, mutant.text())
        try:
            outcome, detail = self._judge(mutant) if self._build() else ("unbuildable", "")
        finally:
            self._write(mutant.source.path, mutant.source.text)
        self.record.mutants[mutant.id] = {
            "rule": mutant.rule,
            "file": mutant.source.path,
            "line": mutant.line,
            "patch": mutant.patch(),
            "outcome": outcome,
            "detail": detail,
            "seconds": round(time.monotonic() - start_s, 1),
        }
        self.record.save()

    def _judge(self, mutant: Mutant) -> tuple[str, str]:
        changed = [each for each in self.settings.libraries if self._machine_code(each) != self.sound_code[each]]
        if not changed:
            return "unchanged", ""
        verdict = ("survived", "")
        for library in changed:
            outcome, detail = self._certify(library)
            if outcome in ("caught", "unloadable"):
                return outcome, detail
            if outcome != "survived":
                verdict = (outcome, detail)
        kept = self.out / "survivors" / mutant.id
        kept.mkdir(parents=True, exist_ok=True)
        (kept / "mutant.patch").write_bytes(mutant.patch().encode(ENCODING))
        for library in changed:
            shutil.copy(self.copy / library, kept)
        return verdict
