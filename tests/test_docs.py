"""The examples in the README and in docs/ print what they show.

A block is saved as a file if the text before it ends with that file's name, in backticks, and a
colon. Any other theory is a fragment, which only has to parse.
"""

import doctest
import re
from pathlib import Path

import pytest

from tbci import limits
from tbci.cli import main
from tbci.diagnostics import Source
from tbci.syntax.parser import parse

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
BLOCK = re.compile(r"(?ms)(?:`([\w.]+)`:\n\n)?^```(\w+)\n(.*?)^```$")


def text_of(page):
    return (ROOT / page).read_text(encoding="utf-8")


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_examples(page, write, run):
    session = ""
    for name, language, text in BLOCK.findall(text_of(page)):
        if name:
            write(name, text)
        if language == "theory":
            assert parse(Source(page.name, text))
        elif language == "console":
            for command, shown in re.findall(r"(?ms)^\$ (.*?)\n(.*?)(?=^\$ |\Z)", text):
                assert shortened(run(command).output) == shortened(shown), command
        elif language == "pycon":
            session += text
    examples = doctest.DocTestParser().get_doctest(session, {}, page.name, str(page), 0)
    assert doctest.DocTestRunner().run(examples).failed == 0


def shortened(output):
    """The last digits of a float differ between machines."""
    return re.sub(r"(\.\d{9})\d+", r"\1", output)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", text_of(page)):
        target = page.parent / path if path else page
        assert target.exists()
        if anchor:
            headings = re.findall(r"(?m)^#+ (.*)", text_of(target))
            assert anchor in [heading.lower().replace(" ", "-") for heading in headings]


def test_every_limit_is_listed_with_its_value():
    rows = re.findall(r"(?m)^\| `(\w+)` \| (\S+) \|", text_of("docs/limits.md"))
    actual = {name: value for name, value in vars(limits).items() if name.isupper()}
    assert {name: float(value.replace(",", "")) for name, value in rows} == actual


def test_every_command_and_option_is_described():
    words = []
    for name in main.list_commands(None):
        options = [option for param in main.get_command(None, name).params for option in param.opts]
        words += [f"tbci {name}", *[option for option in options if option.startswith("-")]]
    manual = text_of("docs/commands.md") + text_of("docs/analysis.md")
    assert [word for word in words if f"`{word}" not in manual] == []
