"""The command line of heapstress-mutants. Its exit codes are those of heapstress."""

import argparse
import random
import signal
import sys
from pathlib import Path
from typing import NoReturn

from .record import Record, Refusal
from .rules import GROUPS, RULES, draw
from .trials import Settings, Trials, read_sources

USAGE_ERROR, OWN_ERROR, INTERRUPTED = 4, 5, 130


class Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise Refusal(f"{message}; see '{self.prog} --help'")


def rule_names(text: str) -> list[str]:
    names = [name for word in text.split(",") for name in GROUPS.get(word, [word])]
    if unknown := [name for name in names if name not in RULES]:
        raise argparse.ArgumentTypeError(f"'{unknown[0]}' is none of {', '.join([*GROUPS, *RULES])}")
    return [name for name in RULES if name in names]


def whole_number(text: str) -> int:
    if not text.isdecimal() or int(text) >= 1 << 64:
        raise argparse.ArgumentTypeError(f"'{text}' is no whole number of 64 bits")
    return int(text)


def mutant_count(text: str) -> int | None:
    if text != "all" and whole_number(text) == 0:
        raise argparse.ArgumentTypeError("it must be at least 1, or 'all'")
    return None if text == "all" else int(text)


def path_in_copy(text: str) -> str:
    if Path(text).is_absolute() or ".." in Path(text).parts:
        raise argparse.ArgumentTypeError(f"'{text}' must be a path within the source folder, which is built in a copy")
    return text


def make_parser() -> Parser:
    parser = Parser(prog="heapstress-mutants", description="Measure how many slips in a collector's source certify catches.")
    commands = parser.add_subparsers(dest="command", required=True)
    run = commands.add_parser("run", help="build and certify mutants", epilog="Arguments after -- go to certify.")
    listing = commands.add_parser("list", help="print the mutants that run would try, as patches")
    for command in (run, listing):
        add = command.add_argument
        add("folder", type=Path, help="the source, which is never changed")
        add("--only", action="append", default=[], metavar="GLOB", help="mutate only these files; may be repeated")
        add("--skip", action="append", default=[], metavar="GLOB", help="never these; may be repeated")
        add("--rules", type=rule_names, default="logic", help=f"logic (the default), races, or some of {', '.join(RULES)}")
        add("--count", type=mutant_count, default=100, metavar="N", help="how many, or 'all'; by default 100")
        add("--seed", type=whole_number, metavar="N", help="by default the record's, or else a fresh one")
    add = run.add_argument
    add("--build", required=True, metavar="COMMAND", help="a shell command, run in a copy of the folder")
    add("--library", required=True, action="append", type=path_in_copy, metavar="PATH", help="what it builds; may be repeated")
    add("--out", required=True, type=Path, metavar="DIR", help="the record; a run goes on with one that is there")

    add = commands.add_parser("label", help="class a survivor").add_argument
    add("out", type=Path, metavar="DIR")
    add("mutant")
    add("kind", choices=("harmless", "real"))
    add("reason")
    add("--by", required=True, choices=("model", "hand"), help="whether a language model or a person judged it")
    commands.add_parser("report", help="print the survivors and the rate").add_argument("out", type=Path, metavar="DIR")
    return parser


def perform(arguments: list[str], heapstress: Path) -> None:
    cut = arguments.index("--") if "--" in arguments and arguments[0] == "run" else len(arguments)
    given = make_parser().parse_args(arguments[:cut])
    fresh_seed = random.getrandbits(32)
    if given.command == "list":
        seed = fresh_seed if given.seed is None else given.seed
        mutants = draw(read_sources(given.folder, given.only, given.skip), given.rules, seed)
        print(f"Seed {seed}; the rules fit in {len(mutants)} places")
        for mutant in mutants[: given.count]:
            print(f"{mutant.id} {mutant.rule} {mutant.source.path}:{mutant.line}\n{mutant.patch(0)}", end="")
        return
    record = Record(given.out)
    if given.command == "label":
        record.load().label(given.mutant, given.kind, given.reason, given.by)
    elif given.command == "report":
        print(record.load().report())
    else:
        seed = given.seed
        if seed is None:
            seed = record.load().settings["seed"] if record.file.exists() else fresh_seed
        settings = Settings(given.build, given.library, given.only, given.skip, given.rules, seed, arguments[cut + 1 :])
        Trials(heapstress, given.folder, settings, record).run(given.count)
        print(record.load().summary())


def main(arguments: list[str], heapstress: Path) -> int:
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    for ending in (signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(ending) == signal.SIG_DFL:
            signal.signal(ending, signal.default_int_handler)
    try:
        perform(arguments, heapstress)
    except (Refusal, OSError) as error:
        print(f"heapstress-mutants: {error}", file=sys.stderr)
        return USAGE_ERROR if isinstance(error, Refusal) else OWN_ERROR
    except KeyboardInterrupt:
        print("heapstress-mutants: interrupted; the same command goes on from here", file=sys.stderr)
        return INTERRUPTED
    return 0
