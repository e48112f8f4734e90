"""What the options add to click: variables, the settings' checks, and optional values."""

import os
from collections.abc import Callable
from typing import Any

import click

from fcm_cli.core.option_types import OneOf, flag
from fcm_cli.core.settings import Options, Settings

Decorator = Callable[[Callable[..., Any]], Callable[..., Any]]


class EnvironmentOption(click.Option):
    """`--max-iter` of `fit` falls back on FCM_FIT_MAX_ITER, then on FCM_MAX_ITER."""

    def _variable(self, ctx: click.Context) -> str | None:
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
    return click.option(*declarations, cls=EnvironmentOption, **details)


def together(*decorators: Decorator) -> Decorator:
    """One decorator that applies several, so that --help lists their options in this order."""

    def decorate(command: Callable[..., Any]) -> Callable[..., Any]:
        for decorator in reversed(decorators):
            command = decorator(command)
        return command

    return decorate


class _Checked(click.ParamType):  # type: ignore[type-arg]  # generic only from click 8.4
    """A value that a setting's own check accepts."""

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


def setting(group: type[Settings], *declarations: str, help: str, **details: Any) -> Decorator:
    """The option for a field of `group`, which has its check and its default. Unset, it is None."""
    name = declarations[-1].split("/")[0].lstrip("-").replace("-", "_")
    check, default = group.checks()[name], getattr(group, name, None)
    if check is flag:
        details |= {"is_flag": True, "default": None}
    else:
        details["type"] = checked_by(check)
    if default and "[default" not in help:
        help += f"  [default: {default}]"
    return option(*declarations, help=help, **details)


def applicable(group: type[Settings], options: Options) -> Options:
    """The options, less any without effect that came from the environment and not from a flag."""
    context = click.get_current_context()
    idle = group.of({name: value for name, value in options.items() if value is not None}).unused()
    from_environment = click.core.ParameterSource.ENVIRONMENT
    return {
        name: value
        for name, value in options.items()
        if name not in idle or context.get_parameter_source(name) != from_environment
    }


class NoiseCommand(click.Command):
    """`--noise` takes the next word only if that is a distance, and never the name of a file."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        """Rewrite a `--noise` that has no value as `--noise=auto`, and parse as usual."""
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
