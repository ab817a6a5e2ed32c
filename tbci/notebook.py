"""The `%%tbci` cell magic, which `%load_ext tbci` adds to IPython."""

from __future__ import annotations

import sys
from typing import Any

from IPython.core.error import UsageError
from IPython.core.magic import Magics, cell_magic, magics_class
from IPython.core.magic_arguments import argument, magic_arguments, parse_argstring

from tbci.diagnostics import TheoryError
from tbci.formats.pictures import KINDS
from tbci.theory import Theory, load


@magics_class
class TheoryMagics(Magics):
    @magic_arguments()
    @argument("name", nargs="?", help="keep the theory in this Python variable")
    @argument("--using", metavar="VARIABLE", help="add the cell to the theory in this variable")
    @argument("--data", action="append", default=[], metavar="VARIABLE", help="observe a frame")
    @argument("--plot", nargs="?", const="auto", choices=KINDS, help="show a picture instead")
    @cell_magic
    def tbci(self, line: str, cell: str) -> object:
        """Run a cell as a theory, and show its answers."""
        options = parse_argstring(self.tbci, line)
        if options.name and not options.name.isidentifier():
            raise UsageError(f"`{options.name}` can't name a Python variable")
        base = self._variable(options.using) if options.using else load()
        if not isinstance(base, Theory):
            raise UsageError(f"`{options.using}` isn't a theory")
        try:
            theory = base.add(cell, name="<cell>")
            for name in options.data:
                theory = theory.observe(self._variable(name))
            answers = theory.query()
            shown = answers.plot(kind=options.plot) if options.plot else answers
        except TheoryError as error:
            raise UsageError(f"the theory has a mistake\n{error}") from None  # with no traceback
        if options.name and self.shell:
            self.shell.user_ns[options.name] = theory
        for diagnostic in answers.diagnostics if options.plot else ():
            print(diagnostic, file=sys.stderr)
        return shown

    def _variable(self, name: str) -> Any:
        if not self.shell or name not in self.shell.user_ns:
            raise UsageError(f"no Python variable is called `{name}`")
        return self.shell.user_ns[name]
