"""A Pygments lexer for theories. Pygments finds it by its entry point."""

from __future__ import annotations

from typing import ClassVar

from pygments.lexer import RegexLexer, bygroups, words
from pygments.token import Comment, Keyword, Name, Number, Operator, Punctuation, String, Whitespace

STATEMENTS = (
    *("use", "condition", "estimate", "type", "hidden", "entities", "given", "predicate"),
    *("param", "set", "rule", "require", "prefer", "form", "observe", "data", "column", "query"),
)
CLAUSES = (
    *("mle", "acyclic", "where", "with", "probability", "per", "prevents", "after", "times", "by"),
    *("row", "as", "one", "trial", "on", "rated", "for", "in", "if", "then", "else"),
)
CONNECTIVES = ("and", "or", "not", "is")
BUILT_INS = (
    *("P", "support", "mean", "sd", "quantile", "log_evidence", "chi_square", "produced", "do"),
    *("abs", "exp", "log", "sqrt", "logistic", "min", "max", "distance", "cell"),
    *("any", "all", "count", "sum", "product", "time"),
)
_NAME = r"[^\W\d][\w\u0300-\u036f\u0900-\u0dff\u0e31-\u0e4e]*"


class TheoryLexer(RegexLexer):
    name = "tbci theory"
    aliases: ClassVar[list[str]] = ["tbci", "theory"]
    filenames: ClassVar[list[str]] = ["*.theory"]
    mimetypes: ClassVar[list[str]] = ["text/x-tbci"]

    tokens: ClassVar = {
        "root": [
            (r"#.*", Comment.Single),
            (r'"(?:[^"\\\n]|\\.)*"', String.Double),
            # A statement's keyword is an ordinary name anywhere else.
            (
                rf"(?:^|(?<=[;{{]))([^\S\n]*)((?:hidden\s+(?=type)|given\s+(?=predicate))?"
                rf"(?:{'|'.join(STATEMENTS)}))\b(?![^\S\n]*[:,])",
                bygroups(Whitespace, Keyword.Declaration),
            ),
            (r"\n|[^\S\n]+", Whitespace),
            (rf"(~)(\s*)(?!if\b)({_NAME})", bygroups(Operator, Whitespace, Name.Function)),
            (words(CONNECTIVES, suffix=r"\b"), Operator.Word),
            (words(CLAUSES, suffix=r"\b"), Keyword),
            (words(BUILT_INS, suffix=r"(?=\()"), Name.Builtin),
            (words(("true", "false", "never", "trials"), suffix=r"\b"), Keyword.Constant),
            (r"background(?=\s*:)", Keyword.Pseudo),
            (r"(?:[0-9]+(?:\.(?!\.)[0-9]*)?|\.[0-9]+)(?:[eE][-+]?[0-9]+)?", Number),
            (_NAME, Name),
            (r"->|\.\.|[!<>]=|[-+*/^=<>~|]", Operator),
            (r"[()\[\]{},:;]", Punctuation),
        ]
    }
