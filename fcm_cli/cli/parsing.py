"""What the options add to click: environment variables, groups, and optional values."""

import functools
import inspect
import os
from collections.abc import Callable
from typing import Any

import click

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
        return os.environ.get(self._variable(ctx) or "")

    def get_error_hint(self, ctx: click.Context | None) -> str:
        hint = super().get_error_hint(ctx)
        variable = ctx and self._variable(ctx)
        return f"{hint} ({variable} is set)" if variable else hint


def option(*declarations: str, **details: Any) -> Decorator:
    details.setdefault("show_default", details.get("default") is not None)
    return click.option(*declarations, cls=EnvironmentOption, **details)


def together(*decorators: Decorator) -> Decorator:
    def decorate(command: Callable[..., Any]) -> Callable[..., Any]:
        for decorator in reversed(decorators):
            command = decorator(command)
        return command

    return decorate


def group(name: str, build: Callable[..., object], *options: Decorator) -> Decorator:
    """Options that reach the command as the one parameter `name`: `build` of those that are set."""
    keys = inspect.signature(build).parameters

    def decorate(command: Callable[..., Any]) -> Callable[..., Any]:
        @functools.wraps(command)
        def grouped(**values: Any) -> Any:
            own = {key: values.pop(key) for key in keys if key in values}
            value = build(**{key: each for key, each in own.items() if each is not None})
            return command(**values, **{name: value})

        return together(*options)(grouped)

    return decorate


def was_typed(name: str) -> bool:
    """Was the option on the command line? A variable may be meant for another command."""
    source = click.get_current_context().get_parameter_source(name)
    return source == click.core.ParameterSource.COMMANDLINE


class NoiseCommand(click.Command):
    """`--noise` takes the next word only if that is a distance, and never the name of a file."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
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
