"""Prints docs/options.md, from every command's --help."""

import click

from fcm_cli.cli.main import fcm


def contexts(command=fcm, name="fcm", parent=None):
    context = click.Context(command, parent, name, terminal_width=100, **command.context_settings)
    yield context
    for child in getattr(command, "commands", {}).values():
        yield from contexts(child, child.name, context)


def page():
    parts = ["# Options\n\nEach command's `--help`. `make docs` writes this page.\n"]
    parts += [f"## {c.command_path}\n\n```text\n{c.get_help()}\n```\n" for c in contexts()]
    return "\n".join(parts)


if __name__ == "__main__":
    print(page(), end="")
