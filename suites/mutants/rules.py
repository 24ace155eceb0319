"""The slips that a mutant may be. A rule yields, for each place where it fits, the edits of one mutant."""

import difflib
import hashlib
import re
from dataclasses import dataclass
from typing import Callable, Iterator

from .source import Source, Statement

Edit = tuple[int, int, str]  # the tokens [first, end), and the text that takes their place
Rule = Callable[[Source], Iterator[list[Edit]]]


def is_lock(source: Source, statement: Statement) -> bool:
    """Whether it takes or releases a lock, which only drop-lock may touch."""
    words = source.words(statement.first, statement.end)
    return re.match(r"[\w :.>-]*?(\b|_)(un)?lock \(", words) is not None


def drop_statement(source: Source) -> Iterator[list[Edit]]:
    for statement in source.statements:
        first, end = statement.first, statement.end
        must_stay = source.tokens[first] in ("return", "throw") and not statement.is_guarded
        if not must_stay and not source.is_declaration(first, end) and not is_lock(source, statement):
            yield [(first, end + 1, "{}")]


def plain_conditions(source: Source) -> Iterator[range]:
    for condition in source.conditions:
        declares = any(source.tokens[at] == "=" for at in source.outermost(condition.start, condition.stop))
        if not declares and source.words(condition.start, condition.stop) not in ("0", "1", "true", "false"):
            yield condition


def negate_condition(source: Source) -> Iterator[list[Edit]]:
    for condition in plain_conditions(source):
        yield [(condition.start, condition.stop, f"!({source.text_of(condition.start, condition.stop)})")]


def drop_clause(source: Source) -> Iterator[list[Edit]]:
    for condition in plain_conditions(source):
        clauses = source.split(condition.start, condition.stop, "||")
        if len(clauses) == 1:
            clauses = source.split(condition.start, condition.stop, "&&")
        if len(clauses) > 1:
            yield [(clauses[0].start, clauses[1].start + 1, source.tokens[clauses[1].start])]
            for before, clause in zip(clauses, clauses[1:]):
                yield [(before.stop - 1, clause.stop, source.tokens[before.stop - 1])]


def shift_condition(source: Source) -> Iterator[list[Edit]]:
    shifted = {"<": "<=", "<=": "<", ">": ">=", ">=": ">"}
    for at in sorted(source.code):
        token, (start, end) = source.tokens[at], source.spans[at]
        if token not in shifted:
            continue
        # In C++, only its spaces tell a comparison from a template's bracket.
        if "=" in token or source.path.endswith(".c") or (source.text[start - 1] + source.text[end]).isspace():
            yield [(at, at + 1, shifted[token])]


def narrow_integer(source: Source) -> Iterator[list[Edit]]:
    narrower = {
        **dict.fromkeys(("size_t", "uint64_t", "uintptr_t"), "unsigned"),
        **dict.fromkeys(("int64_t", "intptr_t", "ptrdiff_t", "ssize_t"), "int"),
        **dict.fromkeys(("uint32_t", "unsigned"), "unsigned short"),
        "int32_t": "short",
    }
    for at, token in enumerate(source.tokens):
        first = at - 2 if source.token(at - 1) == "::" else at
        is_variable = source.token(at + 1).isidentifier() and source.token(at + 2) in ("=", ";")
        if token in narrower and is_variable and source.token(first - 1) not in ("constexpr", ","):
            yield [(first, at + 1, narrower[token])]


def drop_lock(source: Source) -> Iterator[list[Edit]]:
    for statement in source.statements:
        words = source.words(statement.first, statement.end)
        dropped = [statement]
        if is_lock(source, statement):
            release = re.sub(r"(\b|_)lock \(", r"\1unlock (", words, count=1)
            dropped += [
                other
                for other in source.statements
                if other.first in statement.body and release != words and source.words(other.first, other.end) == release
            ]
        if guard := re.fullmatch(r"std :: unique_lock (?:< .* > )?(\w+) \( ([^,]+) \)", words):
            # It is waited on or unlocked later, so it gets a mutex that no other thread has.
            own = f"static thread_local std::remove_reference_t<decltype({guard[2]})> unshared_"
            yield [(statement.first, statement.end, f"{own}; std::unique_lock {guard[1]}(unshared_)")]
        elif len(dropped) > 1 or re.match(r"(const )?(\w+ :: )?(lock_guard|(scoped|unique|shared)_lock)\b", words):
            yield [(each.first, each.end + 1, "{}") for each in dropped]


OPERATORS = {"add": "+", "sub": "-", "or": "|", "and": "&", "xor": "^"}
ORDER = re.compile(r"(std :: )?memory_order(_| :: )\w+|__ATOMIC_\w+")


@dataclass(frozen=True)
class AtomicCall:
    name: int  # the token
    end: int
    operation: str  # as std::atomic calls it, or as "add_fetch"
    values: list[range]  # the arguments that are no memory orders
    orders: list[range]
    is_member: bool


def atomic_calls(source: Source) -> Iterator[AtomicCall]:
    """Calls of std::atomic's members, of <stdatomic.h> and of GCC's __atomic functions."""
    operations = r"load|store|exchange|compare_exchange(?:_weak|_strong)?|fetch_[a-z]+|[a-z]+_fetch|thread_fence"
    for at in sorted(source.code):
        is_member = source.token(at - 1) in (".", "->")
        pattern = f"({operations})" if is_member else f"(?:__)?atomic_({operations})(?:_n|_explicit)?"
        match = re.fullmatch(pattern, source.tokens[at])
        if not match or source.token(at + 1) != "(" or at + 1 not in source.partners:
            continue
        arguments = source.arguments(at + 1)
        orders = [each for each in arguments if ORDER.fullmatch(source.words(each.start, each.stop))]
        values = [each for each in arguments if each not in orders]
        # Other classes have members of these names too.
        if not is_member or len(values) == (0 if match[1] == "load" else 2 if "compare" in match[1] else 1):
            yield AtomicCall(at, source.partners[at + 1] + 1, match[1], values, orders, is_member)


def split_call(source: Source, call: AtomicCall) -> Iterator[list[Edit]]:
    values = [f"({source.text_of(each.start, each.stop)})" for each in call.values]
    first = call.name
    if call.is_member:
        first = source.operand_before(call.name - 1)
        pointer = "*" if source.tokens[call.name - 1] == "->" else ""
        load = f"auto&& cell_ = {pointer}{source.text_of(first, call.name - 1)}; auto was_ = cell_.load();"
        store = "cell_.store({});"
    else:
        auto = "__auto_type" if source.path.endswith((".c", ".h")) else "auto"
        load = f"{auto} cell_ = {values.pop(0)}; {auto} was_ = __atomic_load_n(cell_, __ATOMIC_SEQ_CST);"
        store = "__atomic_store_n(cell_, {}, __ATOMIC_SEQ_CST);"
        if not source.tokens[call.name].startswith("__"):
            load = load.replace("__atomic_load_n(cell_, __ATOMIC_SEQ_CST)", "atomic_load(cell_)")
            store = "atomic_store(cell_, {});"
    if "compare" in call.operation:
        expected = values[0] if call.is_member else f"*{values[0]}"
        rest = f"if (was_ == {expected}) {store.format(values[1])} was_ == {expected} || ({expected} = was_, 0);"
    elif call.operation == "exchange":
        rest = f"{store.format(values[0])} was_;"
    else:
        updated = f"was_ {OPERATORS[call.operation.replace('fetch', '').strip('_')]} {values[0]}"
        rest = f"{store.format(updated)} {updated if call.operation.endswith('fetch') else 'was_'};"
    yield [(first, call.end, f"({{ {load} {rest} }})")]


def split_update(source: Source) -> Iterator[list[Edit]]:
    for call in atomic_calls(source):
        is_update = "exchange" in call.operation or call.operation.replace("fetch", "").strip("_") in OPERATORS
        if is_update and len(call.values) >= 1 + (not call.is_member) + ("compare" in call.operation):
            yield from split_call(source, call)
    for statement in source.statements:
        words = source.words(statement.first, statement.end)
        update = re.fullmatch(r"([-+])\1 (.+)|(.+) ([-+])\4|([^=]+?) ([-+|&])= (.+)", words)
        target = update and (update[2] or update[3] or update[5])
        if update and target and target.split()[-1] in source.atomic_names:
            operator = update[1] or update[4] or update[6]
            yield [(statement.first, statement.end, f"{target} = {target} {operator} ({update[7] or 1})")]


def weaken_order(source: Source) -> Iterator[list[Edit]]:
    for call in atomic_calls(source):
        edits = []
        for order in call.orders:
            text = source.text_of(order.start, order.stop)
            relaxed = re.sub(r"(order_|order::)\w+", r"\1relaxed", re.sub(r"__ATOMIC_\w+", "__ATOMIC_RELAXED", text))
            edits += [(order.start, order.stop, relaxed)] if relaxed != text else []
        name = source.tokens[call.name]
        if not call.orders and call.is_member:
            edits = [(call.end - 1, call.end, f"{', ' if call.values else ''}std::memory_order_relaxed)")]
        elif not call.orders and name.startswith("atomic_") and not name.endswith(("_explicit", "fence")):
            orders = ", memory_order_relaxed" * (2 if "compare" in name else 1)
            edits = [(call.name, call.name + 1, f"{name}_explicit"), (call.end - 1, call.end, f"{orders})")]
        if edits:
            yield edits


RULES: dict[str, Rule] = {
    "drop-statement": drop_statement,
    "negate-condition": negate_condition,
    "drop-clause": drop_clause,
    "shift-condition": shift_condition,
    "narrow-integer": narrow_integer,
    "drop-lock": drop_lock,
    "split-update": split_update,
    "weaken-order": weaken_order,
}
GROUPS = {"logic": list(RULES)[:5], "races": list(RULES)[5:]}


@dataclass(frozen=True)
class Mutant:
    source: Source
    rule: str
    edits: tuple[Edit, ...]

    @property
    def id(self) -> str:
        return hashlib.sha256(ascii((self.source.path, self.rule, self.edits)).encode()).hexdigest()[:8]

    @property
    def line(self) -> int:
        return self.source.text.count("\n", 0, self.source.spans[self.edits[0][0]][0]) + 1

    def text(self) -> str:
        """The whole file. Its lines keep their numbers."""
        text = self.source.text
        for first, end, replacement in sorted(self.edits, reverse=True):
            start, stop = self.source.spans[first][0], self.source.spans[end - 1][1]
            lost_lines = text.count("\n", start, stop) - replacement.count("\n")
            text = text[:start] + replacement + "\n" * lost_lines + text[stop:]
        return text

    def patch(self, context_lines: int = 3) -> str:
        before, after = self.source.text.splitlines(True), self.text().splitlines(True)
        path = self.source.path
        return "".join(difflib.unified_diff(before, after, f"a/{path}", f"b/{path}", n=context_lines))


def draw(texts: dict[str, str], rules: list[str], seed: int) -> list[Mutant]:
    """Every mutant of these files, in an order that follows from the seed. Each is as likely to come first."""
    sources = [Source(path, text) for path, text in texts.items()]
    # A member is declared in one file and updated in another of the same name.
    for source in sources:
        stem = source.path.rpartition(".")[0]
        declarations = "".join(text for path, text in texts.items() if path.rpartition(".")[0] == stem)
        for names in re.findall(r"(?:atomic<[^;()]*>|_Atomic \w+|atomic_\w+) ([^;()]+);", declarations):
            source.atomic_names.update(re.findall(r"(?:^|, *)(\w+)", names))
    mutants = [Mutant(source, rule, tuple(edits)) for source in sources for rule in rules for edits in RULES[rule](source)]
    return sorted(mutants, key=lambda mutant: hashlib.sha256(f"{seed} {mutant.id}".encode()).digest())
