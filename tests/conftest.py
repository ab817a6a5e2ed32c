import shlex

import pytest
from click.testing import CliRunner

from tbci.cli import main


def pytest_addoption(parser):
    parser.addoption(
        "--update-transcripts",
        action="store_true",
        help="rewrite the expected output in tests/diagnostics; then read the diff",
    )


@pytest.fixture
def write(tmp_path, monkeypatch):
    """Works in an empty folder. `write(name, content)` puts a file there, and returns its name."""
    monkeypatch.chdir(tmp_path)

    def write(name, content):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return name

    return write


@pytest.fixture
def run():
    """Runs a command line in this process. A traceback fails the test."""

    def run(line, stdin=None):
        program, *arguments = shlex.split(line)
        return CliRunner().invoke(main, arguments, stdin, prog_name=program, catch_exceptions=False)

    return run
