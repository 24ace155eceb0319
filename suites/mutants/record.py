"""A measurement's folder: what was drawn, what became of each mutant, and how the survivors are labelled."""

import json
from collections import Counter
from pathlib import Path
from typing import Any

FORMAT = 1
# A mutant with one of these outcomes was never certified, and counts for nothing.
LEFT_OUT = ("unbuildable", "unloadable", "unchanged")


class Refusal(Exception):
    """What the user must put right, in one sentence."""


def read_json(file: Path) -> Any:
    try:
        data = json.loads(file.read_text())
    except (OSError, ValueError) as error:
        raise Refusal(f"cannot read {file}: {error}") from error
    if not isinstance(data, dict) or data.get("format") != FORMAT:
        raise Refusal(f"{file} is not in format {FORMAT}")
    return data


def write_json(file: Path, **fields: Any) -> None:
    """Whole or not at all, however the program ends."""
    partial = file.with_suffix(".partial")
    partial.write_text(json.dumps({"format": FORMAT, **fields}, indent=1) + "\n")
    partial.replace(file)


class Record:
    """The labels have a file of their own, so that survivors can be labelled while a run goes on."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.file = folder / "mutants.json"
        self.labels_file = folder / "labels.json"
        self.settings: dict[str, Any] = {}
        self.mutants: dict[str, dict[str, Any]] = {}
        self.labels: dict[str, dict[str, str]] = {}

    def load(self) -> "Record":
        try:
            data = read_json(self.file)
            self.settings, self.mutants = data["settings"], data["mutants"]
            self.labels = read_json(self.labels_file)["labels"] if self.labels_file.exists() else {}
        except KeyError as error:
            raise Refusal(f"the record in {self.folder} lacks {error}") from error
        return self

    def save(self) -> None:
        write_json(self.file, settings=self.settings, mutants=self.mutants)

    def certified(self) -> list[str]:
        return [name for name, mutant in self.mutants.items() if mutant["outcome"] not in LEFT_OUT]

    def survivors(self) -> list[str]:
        """A mutant is caught only if a finding blames it, so one that is left untested has survived."""
        return [name for name in self.certified() if self.mutants[name]["outcome"] != "caught"]

    def label(self, name: str, kind: str, reason: str, labeller: str) -> None:
        if name not in self.survivors():
            raise Refusal(f"{name} is no survivor in {self.folder}")
        if not reason.strip():
            raise Refusal("a label needs a reason")
        self.labels[name] = {"class": kind, "reason": reason, "by": labeller}
        write_json(self.labels_file, labels=self.labels)

    def class_of(self, name: str) -> str:
        outcome = self.mutants[name]["outcome"]
        return outcome if outcome == "caught" else self.labels.get(name, {}).get("class", "unlabelled")

    def describe(self, name: str) -> str:
        mutant = self.mutants[name]
        place = f"{mutant['file']}:{mutant['line']}"
        return f"{mutant['outcome']:<11} {name} {mutant['rule']:<16} {place}  {mutant['detail']}".rstrip()

    def report(self) -> str:
        lines = []
        for name in self.survivors():
            label = self.labels.get(name)
            changes = [line for line in self.mutants[name]["patch"].splitlines()[2:] if line[:1] in "+-"]
            lines += [self.describe(name), *(f"    {line[0]} {line[1:].strip()}" for line in changes if line[1:].strip())]
            lines += [f"    {label['class']} ({label['by']}-labelled): {label['reason']}"] if label else []
        return "\n".join([*lines, "", self.summary()] if lines else [self.summary()])

    def summary(self) -> str:
        columns = ("caught", "real", "harmless", "unlabelled")
        by_rule = Counter((self.mutants[name]["rule"], self.class_of(name)) for name in self.certified())
        lines = [f"{'':<16}" + "".join(f"{column:>12}" for column in columns)]
        for rule in self.settings["rules"]:
            lines.append(f"{rule:<16}" + "".join(f"{by_rule[rule, column]:>12}" for column in columns))
        outcomes = Counter(mutant["outcome"] for mutant in self.mutants.values())
        lines.append(
            f"Seed {self.settings['seed']}: {len(self.certified())} mutants certified; left out: "
            f"{outcomes['unbuildable'] + outcomes['unloadable']} that do not build or load, "
            f"{outcomes['unchanged']} that leave the code unchanged"
        )
        classes = Counter(self.class_of(name) for name in self.certified())
        caught, bugs, unlabelled = classes["caught"], classes["caught"] + classes["real"], classes["unlabelled"]
        if unlabelled:
            least = 100 * caught // (bugs + unlabelled)
            lines.append(f"Caught {caught}, which is at least {least}% of the real bugs; survivors to label: {unlabelled}")
        elif bugs:
            labellers = sorted({self.labels[name]["by"] for name in self.survivors()})
            credit = f"; survivors are {' and '.join(f'{by}-labelled' for by in labellers)}" if labellers else ""
            lines.append(f"Caught {caught} of {bugs} real bugs ({100 * caught // bugs}%){credit}")
        return "\n".join(lines)
