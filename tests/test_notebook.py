"""A notebook runs in a real kernel; the lexer follows the grammar; a shell completes."""

import os
import re
import subprocess
import sys

import nbformat
import pytest
from click.testing import CliRunner
from nbclient import NotebookClient
from pygments.lexers import get_lexer_by_name, get_lexer_for_filename
from pygments.token import Error, Keyword, Name, Operator
from rain import RAIN

import tbci
from tbci import resources
from tbci.cli import main
from tbci.compiler.expressions import AGGREGATES
from tbci.formats import highlighting
from tbci.model.ops import FUNCTIONS

CELLS = {
    "start": "%load_ext tbci\nimport tbci, pandas\nflips = pandas.DataFrame({'Heads': [1, 1, 0]})",
    "cell": "%%tbci coin\npredicate Heads\nform Heads ~ generic\nobserve Heads\nquery P(Heads)",
    "theory": "coin",
    "more": "%%tbci --using coin --data flips\nobserve 3 times Heads",
    "picture": "%%tbci --using coin --plot bars\nquery P(not Heads)",
    "space": "tbci.load('blicket').observe('Contact(a, d), Active(d)').space()",
    "mistake": "%%tbci coin\npredicate Heads\nform Haeds ~ generic",
    "no variable": "%%tbci --data absent\npredicate Heads",
}


@pytest.fixture(scope="module")
def shown(tmp_path_factory):
    """Each cell's outputs."""
    folder = tmp_path_factory.mktemp("notebook")
    book = nbformat.v4.new_notebook(cells=list(map(nbformat.v4.new_code_cell, CELLS.values())))
    homes = dict.fromkeys(["IPYTHONDIR", "JUPYTER_DATA_DIR", "JUPYTER_RUNTIME_DIR"], str(folder))
    with pytest.MonkeyPatch.context() as patch:
        for name, value in homes.items():
            patch.setenv(name, value)
        NotebookClient(book, timeout=120, allow_errors=True).execute(cwd=folder)
    return {name: cell.outputs for name, cell in zip(CELLS, book.cells, strict=True)}


def html_of(outputs):
    (output,) = outputs
    return output["data"]["text/html"]


def test_a_cell_shows_its_answers_as_a_table(shown):
    assert re.search(r"<td.*>P\(Heads\)</td><td[^>]*>0.666667</td>", html_of(shown["cell"]))


def test_a_cell_builds_on_a_theory_and_a_frame(shown):
    assert f">{7 / 9:.6g}<" in html_of(shown["more"])


def test_a_theory_shows_its_highlighted_text(shown):
    assert re.search(r"<span[^>]*>predicate</span>.*Heads", html_of(shown["theory"]))


def test_a_space_shows_its_graphs(shown):
    assert "<p>2 graphs</p>" in html_of(shown["space"])
    assert "Contact(a, d) -&gt; Active(d)" in html_of(shown["space"])


def test_a_picture_shows_as_svg(shown):
    assert "P(not Heads)" in shown["picture"][-1]["data"]["image/svg+xml"]


def test_a_mistake_shows_its_place_and_no_traceback(shown):
    (output,) = shown["mistake"]
    assert "<cell>:2:6: error: `Haeds` isn't declared" in output["text"]
    assert "no Python variable is called `absent`" in shown["no variable"][0]["text"]


def test_a_network_shows_its_size(write):
    assert "3 variables and 3 edges" in tbci.load(write("g.bif", RAIN))._repr_html_()


def test_a_long_table_is_cut_short():
    page = tbci.compile("query T for T in 1..1000").query()._repr_html_()
    assert (page.count("<tr>"), "800 more rows" in page) == (201, True)


def test_pygments_finds_the_lexer_by_its_entry_point():
    assert isinstance(get_lexer_by_name("tbci"), highlighting.TheoryLexer)
    assert isinstance(get_lexer_for_filename("a.theory"), highlighting.TheoryLexer)


def test_the_lexers_keywords_are_the_grammars():
    grammar = re.sub(r"//.*", "", resources.GRAMMAR.read_text(encoding="utf-8"))
    ours = [*highlighting.STATEMENTS, *highlighting.CLAUSES, *highlighting.CONNECTIVES]
    assert sorted(ours) == sorted(set(re.findall(r'"([a-z]+)"', grammar)))
    assert {*FUNCTIONS, *AGGREGATES} <= set(highlighting.BUILT_INS)


def test_every_bundled_theory_is_highlighted_whole():
    for text in tbci.theories().values():
        tokens = list(highlighting.TheoryLexer().get_tokens(text))
        assert "".join(word for _, word in tokens) == text
        assert Error not in dict(tokens)


def test_a_keyword_is_marked_only_where_it_is_one():
    text = "given predicate data\nquery P(data and notable)"
    kinds = {word: kind for kind, word in highlighting.TheoryLexer().get_tokens(text)}
    assert kinds["given predicate"] == kinds["query"] == Keyword.Declaration
    assert (kinds["data"], kinds["notable"]) == (Name, Name)
    assert (kinds["P"], kinds["and"]) == (Name.Builtin, Operator.Word)


def completions(line):
    """What bash offers, after loading the script as a user would."""
    script = """eval "$(tbci completion bash)"; COMP_WORDS=($1)
                COMP_CWORD=$((${#COMP_WORDS[@]} - 1))
                _tbci_completion tbci; echo "${COMPREPLY[@]}" """
    path = f"{os.path.dirname(sys.executable)}{os.pathsep}{os.environ['PATH']}"
    command = ["bash", "-c", script, "-", line]
    done = subprocess.run(command, capture_output=True, text=True, env=os.environ | {"PATH": path})
    return done.stdout.split()


def test_bash_completes_commands_options_theories_and_files(write):
    write("stickers.theory", "")
    assert completions("tbci conv") == ["convert"]
    assert completions("tbci query blicket --format j") == ["json"]
    assert completions("tbci query stick") == ["stickball", "stickers.theory"]


@pytest.mark.parametrize("shell", ["zsh", "fish"])
def test_other_shells_get_a_script(shell):
    assert (
        f"_TBCI_COMPLETE={shell}_complete" in CliRunner().invoke(main, ["completion", shell]).stdout
    )
