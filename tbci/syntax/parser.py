"""Runs the grammar over a text, and words its syntax errors."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

from lark import Lark, UnexpectedToken

from tbci import limits, mistakes, resources
from tbci.diagnostics import Errors, Source, Span, TheoryError, listed, nearest
from tbci.syntax import tree
from tbci.syntax.builder import Builder
from tbci.syntax.lexer import Lexer, Word

_LOOKALIKES = {"→": "->", "“": '"', "”": '"', "„": '"', "‘": '"', "’": '"', "'": '"', "≠": "!="}
_LOOKALIKES |= {"≤": "<=", "≥": ">=", "−": "-", "–": "-", "×": "*", "¬": "not", "!": "not"}
_LOOKALIKES |= {"&": "and", "∧": "and", "∨": "or", "∼": "~", "…": "..", "%": "/ 100"}
_OPERATORS = {"+", "-", "*", "/", "^", "=", "!=", "<", "<=", ">", ">=", "->", "and", "or", "is"}
_DESCRIPTIONS = {"NAME": "a name", "NUMBER": "a number", "STRING": "text in double quotes"}
_DESCRIPTIONS |= {"NEWLINE": "the end of the line"}
_EDGE = re.compile(r"\w+(?:\([^()\n]*\))? *->")
_ELSE_HINT = "`else` stays on the line where the `then` part ends"


@cache
def _grammar() -> tuple[Lark, Lexer]:
    # The parse tables are kept with this module's bytecode, which is trusted just as far.
    folder = Path(__spec__.cached or __file__).parent
    options: dict[str, Any] = {"parser": "lalr", "lexer": "basic", "keep_all_tokens": True}
    text = resources.GRAMMAR.read_text(encoding="utf-8")
    with suppress(OSError):  # in a read-only install, they are built each time
        folder.mkdir(exist_ok=True)
    tables = str(folder / "theory.lark.cache")
    lark = Lark(text, transformer=Builder(), cache=tables, **options)
    return lark, Lexer(lark.terminals)


def parse(source: Source, keyword: str | None = None) -> tuple[tree.Statement, ...]:
    """The statements of a text. With `keyword`, a line that starts with none starts with that."""
    if len(source.text) > limits.THEORY_BYTES:
        raise mistakes.FILE_TOO_LARGE.at(None, name=source.name, limit=limits.THEORY_BYTES)
    words = _grammar()[1].words(source)
    errors, statements = Errors(), None
    while statements is None:
        run = _Run(keyword)
        with errors:
            statements = run.parse(words)
        if statements is None:
            run.skip_statement(words)
    errors.raise_any()
    if span := tree.deeper_than(statements, limits.DEPTH):
        raise mistakes.TOO_DEEP.at(span, limit=limits.DEPTH)
    return statements


class _Run:
    """One pass of the parser, up to the end of the text or the next error."""

    def __init__(self, keyword: str | None) -> None:
        lark, self._lexer = _grammar()
        self._parser = lark.parse_interactive()
        self._keyword = keyword
        self._brackets: list[Word] = []
        self._braces: list[Word] = []
        self._last: Word | None = None

    def parse(self, words: Iterator[Word]) -> tuple[tree.Statement, ...]:
        keywords, feed = self._lexer.keywords, self._parser.parser_state.feed_token
        line_start = True
        for word in words:
            self._last = word
            if word.type == "NEWLINE" and self._brackets:
                line_start = True
                continue
            if len(word.text) > limits.WORD and word.type != "STRAY":
                raise mistakes.TOO_LONG.at(word.span, limit=limits.WORD)
            if self._keyword and line_start and not (self._brackets or self._braces):
                self._imply_keyword(word)
            if word.text in keywords and keywords[word.text] in self._parser.choices():
                word = Word(keywords[word.text], word.text, word.span)
            try:
                feed(word)  # type: ignore[arg-type]
            except UnexpectedToken:
                raise self._error(word, line_start) from None
            line_start = word.type == "NEWLINE"
            if word.text in "([{}])":
                self._track(word)
        if unclosed := self._brackets or self._braces:
            raise mistakes.UNCLOSED.at(unclosed[-1].span, bracket=unclosed[-1].text)
        statements: tuple[tree.Statement, ...] = self._parser.feed_eof()
        return statements

    def skip_statement(self, words: Iterator[Word]) -> None:
        """Passes over the rest of the statement or block that holds an error."""
        depth, word = len(self._braces), self._last
        while word is not None and (depth > 0 or word.type != "NEWLINE"):
            depth += (word.text == "{") - (word.text == "}")
            word = next(words, None)

    def _imply_keyword(self, word: Word) -> None:
        stated = self._lexer.keywords.get(word.text) in self._parser.choices()
        if self._keyword and word.type != "NEWLINE" and not stated:
            span = Span(word.span.source, word.span.start, word.span.start)
            implied = Word(self._lexer.keywords[self._keyword], self._keyword, span)
            self._parser.feed_token(implied)  # type: ignore[arg-type]

    def _track(self, word: Word) -> None:
        stack = self._braces if word.text in "{}" else self._brackets
        if word.text in ("(", "[", "{"):
            stack.append(word)
            if len(stack) > limits.NESTING:
                raise mistakes.TOO_DEEP.at(word.span, limit=limits.NESTING)
        elif word.text:
            stack.pop()

    def _error(self, word: Word, line_start: bool) -> TheoryError:
        if word.type == "STRAY":
            return _stray_character(word)
        if self._brackets and line_start and word.text in self._lexer.keywords:
            return mistakes.UNCLOSED.at(self._brackets[-1].span, bracket=self._brackets[-1].text)
        accepted = self._accepted()
        spelled = sorted(self._lexer.spelling[t] for t in accepted if t in self._lexer.spelling)
        keywords = [text for text in spelled if text.isalpha()]
        if "observe" in keywords:
            hint = _statement_hint(word, keywords)
            return mistakes.NOT_A_STATEMENT.at(word.span, word=word.text, hint=hint)
        if {"NAME", "NUMBER", "LPAR"} <= accepted:
            expected = ["an expression"]
        else:
            continues = {"+", "*"} <= set(spelled)
            shown = [t for t in spelled if not (continues and t in _OPERATORS | {"(", "["})]
            expected = [f"`{text}`" for text in shown] + (["an operator"] if continues else [])
            expected += [text for kind, text in _DESCRIPTIONS.items() if kind in accepted]
        return mistakes.UNEXPECTED.at(
            word.span,
            found=_DESCRIPTIONS["NEWLINE"] if word.type == "NEWLINE" else f"`{word.text}`",
            expected=listed(expected, 12, "or"),
            hint=_unexpected_hint(word, keywords),
        )

    def _accepted(self) -> set[str]:
        self._parser.parser_state.value_stack.clear()  # accepts() would copy every tree so far
        accepted: set[str] = self._parser.accepts()
        return accepted


def _statement_hint(word: Word, keywords: list[str]) -> str:
    text = word.text
    if _EDGE.match(word.span.source.text, word.span.start):
        return "an edge is made by `rule CAUSE -> EFFECT`"
    if text == "else":
        return _ELSE_HINT
    if text in ("P", "support", "mean"):
        return "a question starts with `query`"
    first = next((keyword for keyword in keywords if text.startswith(keyword)), None)
    if first and len(text) > len(first) + 1:
        return f"did you mean `{first} {text.removeprefix(first)}`?"
    return nearest(text, keywords, f"a statement starts with {listed(keywords, 20, 'or')}")


def _unexpected_hint(word: Word, keywords: list[str]) -> str:
    source, start, end = word.span
    if source.text[start - 1 : end] == "==":
        return "compare with one `=`"
    if word.text == "~" and "not" in keywords:
        return "write `not` instead"
    if word.type == "NUMBER" and keywords == ["if"]:
        return f"for a chance, write `~ bernoulli({word.text})`; for a fixed value, `= {word.text}`"
    if word.text == "{":
        return "entries in { } follow a form's name, as in `form A ~ noisy_or {`"
    if word.type == "NEWLINE" and "else" in keywords:
        return _ELSE_HINT
    return nearest(word.text, keywords) if word.type == "NAME" else ""


def _stray_character(word: Word) -> TheoryError:
    if word.text.startswith('"'):
        return mistakes.UNCLOSED.at(word.span._replace(end=word.span.start + 1), bracket='"')
    name = unicodedata.name(word.text, f"U+{ord(word.text):04X}").lower()
    meant = _LOOKALIKES.get(word.text)
    hint = f"write `{meant}` instead" if meant else "a name that holds it goes in double quotes"
    shown = f"`{word.text}` ({name})" if word.text.isprintable() else name
    return mistakes.STRAY_CHARACTER.at(word.span, character=shown, hint=hint)
