"""Click's options, made from their declarations, and those that several commands share."""

import glob
import os
from collections.abc import Callable, Collection
from itertools import chain
from pathlib import Path
from typing import Any

import click

from fcm_cli.core import option_types
from fcm_cli.core.errors import as_flag
from fcm_cli.core.option_base import Given, Options, Section
from fcm_cli.core.option_types import OneOf, flag
from fcm_cli.core.options import ClusterOptions

Decorator = Callable[[Callable[..., Any]], Callable[..., Any]]

OF_IMAGES = ("image", "mask", "band")


class HomePath(click.Path):
    """With `~` expanded, which no shell does after `--log=`, and those of Windows never do."""

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        """See `click.Path`."""
        return super().convert(os.path.expanduser(value), param, ctx)


INPUT = HomePath(allow_dash=True, readable=False)
OUTPUT = HomePath(path_type=Path, readable=False)


class Flag(click.Option):
    """An option with a section of the help, which the environment can set too.

    `--max-iter` of `fit` falls back on FCM_FIT_MAX_ITER, then on FCM_MAX_ITER.
    """

    def __init__(
        self,
        *arguments: Any,
        section: Section = Section.MAIN,
        has_variable: bool = True,
        **details: Any,
    ) -> None:
        super().__init__(*arguments, **details)
        self.section, self.has_variable = section, has_variable

    def _variable(self, ctx: click.Context) -> str | None:
        if not self.has_variable:
            return None
        words = [general := self.opts[-1].lstrip("-")]
        while ctx.parent is not None:
            words.insert(0, ctx.info_name or "")
            ctx = ctx.parent
        variables = (f"FCM_{name}".upper().replace("-", "_") for name in ("_".join(words), general))
        return next(filter(os.environ.get, variables), None)

    def resolve_envvar_value(self, ctx: click.Context) -> str | None:
        """The value of the command's own variable, or else of the general one, if not empty."""
        return os.environ.get(self._variable(ctx) or "")

    def get_error_hint(self, ctx: click.Context | None) -> str:
        """How errors name the option, with its environment variable if that is set."""
        hint = super().get_error_hint(ctx)
        variable = ctx and self._variable(ctx)
        return f"{hint} ({variable} is set)" if variable else hint


def option(*declarations: str, **details: Any) -> Decorator:
    """As `click.option`, but it can also be set by an FCM_ variable, and shows its default."""
    details.setdefault("show_default", details.get("default") is not None)
    return click.option(*declarations, cls=Flag, **details)


def together(*decorators: Decorator) -> Decorator:
    """One decorator that applies several, so that --help lists their options in this order."""

    def decorate(command: Callable[..., Any]) -> Callable[..., Any]:
        for decorator in reversed(decorators):
            command = decorator(command)
        return command

    return decorate


class _Checked(click.ParamType):  # type: ignore[type-arg]  # generic only from click 8.4
    """A value that an option's own check accepts."""

    name = "value"
    envvar_list_splitter = ";"  # between the values of a repeatable option, which may hold spaces

    def __init__(self, check: Callable[[Any], Any]) -> None:
        self.check = check

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        try:
            converted = self.check(value)
        except ValueError as error:
            self.fail(str(error), param, ctx)
        return value if converted is None else converted  # `auto` is not the same as not given

    def get_metavar(self, param: click.Parameter, ctx: click.Context) -> str | None:
        return f"[{'|'.join(self.check.choices)}]" if isinstance(self.check, OneOf) else None

    def shell_complete(
        self, ctx: click.Context, param: click.Parameter, incomplete: str
    ) -> list[Any]:
        choices = self.check.choices if isinstance(self.check, OneOf) else ()
        return click.Choice(choices).shell_complete(ctx, param, incomplete)


def checked_by(check: Callable[[Any], Any]) -> Any:
    """A click type that converts a value with `check`, whose ValueError becomes a usage error."""
    return _Checked(check)


def flag_for(group: type[Options], name: str, **changes: Any) -> Decorator:
    """The flag for one option of a group, with this command's `changes`. Unset, it is None."""
    declared = group.declared()[name]
    details: dict[str, Any] = {"type": checked_by(declared.check), "metavar": declared.metavar}
    if declared.check is flag:
        details = {"is_flag": True, "default": None}
    if declared.repeats:
        details |= {"multiple": True, "callback": _joined}
    default = declared.otherwise or _as_typed(getattr(group, name, None))
    details["help"] = f"{declared.help}  [default: {default}]" if default else declared.help
    details |= {"section": declared.section, "has_variable": declared.has_variable}
    return option(*declared.flags or [as_flag(name)], name, **details | changes)


def _joined(ctx: click.Context, param: click.Parameter, uses: tuple[Any, ...]) -> object:
    return tuple(chain.from_iterable(uses)) if uses else None


def _as_typed(default: object) -> str:
    if default is None or default is False:
        return ""
    return ",".join(default) if isinstance(default, tuple) else str(default)


def flags_for(group: type[Options], without: Collection[str] = ()) -> Decorator:
    """The flags for all the options of a group."""
    names = (name for name, each in group.declared().items() if each.section)
    return together(*(flag_for(group, name) for name in names if name not in without))


def applicable(group: type[Options], options: Given) -> Given:
    """The options, less any without effect that came from the environment and not from a flag."""
    context = click.get_current_context()
    idle = group.from_given(
        {name: value for name, value in options.items() if value is not None}
    ).unused()
    from_environment = click.core.ParameterSource.ENVIRONMENT
    return {
        name: value
        for name, value in options.items()
        if name not in idle or context.get_parameter_source(name) != from_environment
    }


class Command(click.Command):
    """A command with many options."""

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        """List them by section."""
        flags = [each for each in self.get_params(ctx) if isinstance(each, click.Option)]
        for section in Section:
            own = [each for each in flags if getattr(each, "section", Section.MAIN) == section]
            if records := list(filter(None, (each.get_help_record(ctx) for each in own))):
                with formatter.section(section):
                    formatter.write_dl(records)

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        """`--noise` takes the next word only if that is a distance, and never a file's name."""
        followers = [*args[1:], ""]
        args = [
            "--noise=auto" if word == "--noise" and not _is_distance(follower) else word
            for word, follower in zip(args, followers, strict=False)
        ]
        return super().parse_args(ctx, args)


def _is_distance(word: str) -> bool:
    try:
        float(word)
    except ValueError:
        return word in ("auto", "none")
    return True


def out(metavar: str, help: str, to_stdout: bool = True, required: bool = False) -> Decorator:
    """The option -o, whose value is None for stdout."""

    def no_dash(ctx: click.Context, param: click.Parameter, path: Path | None) -> Path | None:
        if path == Path("-") and not to_stdout:
            raise click.BadParameter("this result cannot go to stdout.")
        return None if path == Path("-") else path

    details = {"metavar": metavar, "required": required, "callback": no_dash}
    return option("-o", "--out", type=OUTPUT, help=help, **details)


def trace(steps: str) -> Decorator:
    """The option --trace, for a command with these steps."""
    help = f"Write {steps}: as a table, or with .png or .svg as a picture."
    return option("--trace", type=OUTPUT, metavar="FILE", section=Section.FILES, help=help)


def expanded(ctx: click.Context, param: click.Parameter, paths: tuple[str, ...]) -> tuple[str, ...]:
    """Each pattern replaced by the files that match it, since the shells of Windows leave that."""

    def matches(path: str) -> list[str]:
        pattern = path.replace("[", "[[]")  # only * and ? are special
        return [] if path == "-" or os.path.lexists(path) else sorted(glob.glob(pattern))

    return tuple(each for path in paths for each in matches(path) or [path])


data = click.argument("data", type=INPUT, nargs=-1, required=True, callback=expanded)
table_out = out(
    "FILE",
    "Write here, and not to stdout: .csv, .tsv or .jsonl, each also as .gz; .parquet; .xlsx.",
)
by = option(
    "--by",
    type=checked_by(option_types.names),
    metavar="COLS",
    help="Describe the clusters by these columns, with a crosstab for a category.  "
    "[default: the most telling of those that are not features]",
)

reporting = together(
    option(
        "--log",
        type=OUTPUT,
        metavar="FILE",
        section=Section.FILES,
        help="Append the log to FILE as it happens.",
    ),
    option("-q", "--quiet", is_flag=True, help="Show only warnings and errors."),
)
# Labelling draws nothing, but takes a seed so that one line of options can serve a whole script.
idle_seed = flag_for(ClusterOptions, "seed")
