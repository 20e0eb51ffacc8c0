"""Groups of commands, and how --help lists them."""

from collections.abc import Collection, Mapping
from typing import Any

import typer
from typer.core import TyperGroup

_WHOLE_SENTENCE = 200


def command_group(headings: Mapping[str, Collection[str]] | None = None, **settings: Any) -> typer.Typer:
    """`headings` gives the names that --help lists under each, in order."""

    class Group(TyperGroup):
        def format_commands(self, ctx: Any, formatter: Any) -> None:
            width = max(map(len, self.commands))
            for heading, names in (headings or {"Commands": self.commands}).items():
                rows = [(name.ljust(width), self.commands[name].get_short_help_str(_WHOLE_SENTENCE)) for name in names]
                with formatter.section(heading):
                    formatter.write_dl(rows)

    # Without markup, help and errors print users' text as it is, and rich is not imported.
    return typer.Typer(cls=Group, rich_markup_mode=None, no_args_is_help=True, add_completion=False, **settings)
