"""Finds the statements and conditions of C and C++ source.

It reads tokens and brackets, and knows no types, so it needs neither headers nor the compiler's flags. Where it
misreads, the mutant does not build, and is left out.
"""

import re
from dataclasses import dataclass
from typing import Iterator

TOKEN = re.compile(
    r"""(?P<skipped> ^[ \t]*\#(?:\\\n|[^\n])* | //[^\n]* | /\*.*?\*/ )
      | R"(?P<fence>\w*)\(.*?\)(?P=fence)" | "(?:\\.|[^"\\\n])*" | '(?:\\.|[^'\\\n])+'
      | \d[\w.']* | \w+ | :: | -> | \+\+ | -- | && | \|\| | <=> | <<=? | >>=? | [-+*/%&|^<>=!]= | \S""",
    re.VERBOSE | re.DOTALL | re.MULTILINE,
)
BRACKETS = {"(": ")", "[": "]", "{": "}"}
# What the brace of a function's or a lambda's body follows.
BEFORE_BODY = {")", "]", "}", "const", "noexcept", "override", "final", "mutable"}
DECLARATION = re.compile(r"(:: )?\w+( :: \w+| < .* >>?)*( [*&]| &&)* \w+( |$)|(const |static )?auto\b")


@dataclass(frozen=True)
class Statement:
    """Its tokens are [first, end), and `end` is its semicolon."""

    first: int
    end: int
    body: range  # of the function that it is in
    is_guarded: bool  # it is all that an `if` does


class Source:
    def __init__(self, path: str, text: str) -> None:
        self.path = path
        self.text = text
        matches = [match for match in TOKEN.finditer(text) if not match["skipped"]]
        self.tokens = [match[0] for match in matches]
        self.spans = [match.span() for match in matches]
        self.partners = self._pair_brackets()
        self.statements: list[Statement] = []
        self.conditions: list[range] = []  # of `if` and `while`
        self.code: set[int] = set()  # the tokens in functions, bar assertions
        self.atomic_names: set[str] = set()  # filled in by whoever knows its headers
        self._find_bodies(0, len(self.tokens))

    def token(self, index: int) -> str:
        return self.tokens[index] if 0 <= index < len(self.tokens) else ""

    def words(self, first: int, end: int) -> str:
        """The tokens with one space between them, for patterns to match."""
        return " ".join(self.tokens[first:end])

    def text_of(self, first: int, end: int) -> str:
        return self.text[self.spans[first][0] : self.spans[end - 1][1]]

    def is_declaration(self, first: int, end: int) -> bool:
        words = self.words(first, end)
        return DECLARATION.match(words) is not None and self.tokens[first] not in ("return", "delete", "goto")

    def outermost(self, first: int, end: int) -> Iterator[int]:
        """The tokens of a range that are in none of its brackets, and the brackets that open."""
        while first < end:
            yield first
            first = max(first, self.partners.get(first, first)) + 1

    def split(self, first: int, end: int, separator: str) -> list[range]:
        cuts = [first - 1, *(at for at in self.outermost(first, end) if self.tokens[at] == separator), end]
        return [range(before + 1, after) for before, after in zip(cuts, cuts[1:]) if before + 1 < after]

    def arguments(self, parenthesis: int) -> list[range]:
        return self.split(parenthesis + 1, self.partners.get(parenthesis, parenthesis), ",")

    def operand_before(self, dot: int) -> int:
        """Where the object begins whose member is named after `dot`."""
        at = dot - 1
        while True:
            if self.token(at) in (")", "]"):
                at = self.partners.get(at, at)
                before = self.token(at - 1)
                is_call = before.isidentifier() and before not in ("return", "else")
                if self.token(at) == "(" and not is_call:
                    return at
                at -= 1
            elif self.token(at - 1) in (".", "->", "::"):
                at -= 2
            else:
                return at

    def _pair_brackets(self) -> dict[int, int]:
        partners: dict[int, int] = {}
        opened: list[int] = []
        for index, token in enumerate(self.tokens):
            if token in BRACKETS:
                opened.append(index)
            elif opened and token == BRACKETS[self.tokens[opened[-1]]]:
                partners[index] = opened.pop()
                partners[partners[index]] = index
        return partners

    def _opens_body(self, brace: int) -> bool:
        has_return_type = re.search(r"\) (const |noexcept )*-> [\w :<>*&]+$", self.words(max(0, brace - 12), brace))
        return self.token(brace - 1) in BEFORE_BODY or has_return_type is not None

    def _find_bodies(self, first: int, end: int) -> None:
        for at in self.outermost(first, end):
            close = self.partners.get(at, at)
            if self.tokens[at] == "{" and self._opens_body(at):
                self._read_block(at + 1, close, range(at, close))
            else:
                self._find_bodies(at + 1, close)

    def _read_block(self, at: int, end: int, body: range) -> None:
        is_guarded = False
        while at < end:
            token, following = self.tokens[at], self.token(at + 1)
            if token == "[" and following == "[":
                at = self.partners.get(at, at) + 1
                continue
            if token == "{":
                last = self.partners.get(at, at)
                self._read_block(at + 1, last, body)
            elif token in ("if", "while", "for", "switch", "catch"):
                last = self._read_header(at)
            elif token in ("else", "do", "try", ";"):
                last = at
            elif token == "case" or following == ":":
                last = self._next(":", at, end)
            else:
                last = self._next(";", at, end)
                if "assert" not in token.lower():
                    self.statements.append(Statement(at, last, body, is_guarded))
                    self.code.update(range(at, last))
                    self._find_bodies(at, last)
            is_guarded = token == "if"
            at = last + 1

    def _read_header(self, keyword: int) -> int:
        is_constant = self.token(keyword + 1) == "constexpr"
        parenthesis = keyword + 1 + is_constant
        close = self.partners.get(parenthesis, parenthesis)
        parts = self.split(parenthesis + 1, close, ";")
        if not is_constant and parts:
            self.code.update(range(parenthesis, close))
            if self.tokens[keyword] in ("if", "while"):
                self.conditions.append(parts[-1])
            self._find_bodies(parenthesis + 1, close)
        return close

    def _next(self, token: str, first: int, end: int) -> int:
        return next((at for at in self.outermost(first, end) if self.tokens[at] == token), end)
