"""Every diagnostic, as a user sees it. `pytest --update-transcripts` rewrites the expected output.

A transcript in diagnostics/ is `=== MISTAKE` with an optional `: remark`, the text of t.theory, and
then sections that each start with `--- `:

    NAME [ENCODING]   another file; in an .xlsx file, each `[title]` line starts a sheet
    limit NAME N      lowers a limit
    repeat N          adds its lines to t.theory N times, with numbers for {this} and {next}
    without MODULE    makes a package missing
    $ COMMAND         runs in place of `tbci query t.theory`
    unconverged       makes the sampler's runs fail to agree, which no quick input does
    compile           gives the text to tbci.compile instead
    stderr            what it should print; this comes last
"""

import re
import string
import sys
from pathlib import Path

import pytest
from spreadsheets import workbook

import tbci
from tbci import limits, mistakes
from tbci.diagnostics import Mistake
from tbci.inference.draws import Unconverged
from tbci.inference.plans.plan import Plan

MISTAKES = {name: value for name, value in vars(mistakes).items() if isinstance(value, Mistake)}
TRANSCRIPTS = [
    (path, text)
    for path in sorted(Path(__file__).with_name("diagnostics").glob("*.txt"))
    for text in re.findall(r"(?ms)^=== .*?(?=^=== |\Z)", path.read_text(encoding="utf-8"))
]


def title(transcript):
    return transcript.partition("\n")[0].removeprefix("=== ")


def mistake_name(transcript):
    return title(transcript).partition(":")[0]


def as_pattern(mistake):
    parts = string.Formatter().parse(mistake.message)
    words = "".join(re.escape(text) + ".*" * (field is not None) for text, field, _, _ in parts)
    return f"{mistake.severity}: {words}"


def contents(name, text, encoding="utf-8"):
    if not name.endswith(".xlsx"):
        return text.encode(encoding)
    sheets = re.findall(r"\[(.*)\]\n([^[]*)", text)
    return workbook({name: [row.split(",") for row in rows.splitlines()] for name, rows in sheets})


def give_up(plan):
    raise Unconverged


def play(script, write, run, monkeypatch):
    """What the script prints on standard error, and its exit status."""
    theory, *sections = re.split(r"(?m)^--- ", script.partition("\n")[2])
    write("t.theory", theory)
    command = "tbci query t.theory"
    for section in sections:
        head, _, body = section.partition("\n")
        match head.split():
            case ["$", *_]:
                command = head.removeprefix("$ ")
            case ["limit", name, value]:
                monkeypatch.setattr(limits, name, int(value))
            case ["repeat", times]:
                lines = [body.format(this=n, next=n + 1) for n in range(int(times))]
                write("t.theory", theory + "".join(lines))
            case ["without", module]:
                monkeypatch.setitem(sys.modules, module, None)
            case ["unconverged"]:
                monkeypatch.setattr(Plan, "total", property(give_up))
            case ["compile"]:
                with pytest.raises(tbci.TheoryError) as raised:
                    tbci.compile(theory).query()
                return str(raised.value), 1
            case [name, *encoding]:
                write(name, contents(name, body.removesuffix("\n"), *encoding))
    result = run(command)
    return result.stderr, result.exit_code


@pytest.mark.parametrize(
    ("path", "transcript"), TRANSCRIPTS, ids=[title(text) for _, text in TRANSCRIPTS]
)
def test_transcript(path, transcript, write, run, monkeypatch, request):
    script, _, expected = transcript.partition("--- stderr\n")
    script = script.rstrip("\n") + "\n"
    printed, status = play(script, write, run, monkeypatch)
    if request.config.getoption("--update-transcripts"):
        expected, updated = printed, f"{script}--- stderr\n{printed.rstrip()}\n\n"
        text = path.read_text(encoding="utf-8").replace(transcript, updated, 1)
        path.write_text(text, encoding="utf-8")
    mistake = MISTAKES[mistake_name(transcript)]
    assert printed.rstrip() == expected.rstrip()
    assert re.search(as_pattern(mistake), printed)
    assert status == (1 if mistake.severity == "error" else 0)


def test_every_mistake_has_a_transcript():
    assert {mistake_name(text) for _, text in TRANSCRIPTS} == set(MISTAKES)
