"""How the program ends: one message and an exit code, or by the signal that stopped it."""

import os
import signal
import sys
import traceback
from typing import Any, NoReturn

import click

from fcm_cli.core.errors import FcmError, OptionError, as_flag
from fcm_cli.core.machine import IS_WINDOWS, STOP_SIGNALS
from fcm_cli.report.words import printable

FAILED, IN_DOUBT = 1, 3
SIGPIPE = 13  # Windows has no such signal, but its pipes break too


class Signalled(BaseException):
    """Unwinds the stack, so that staged files are cleaned up before the process dies."""

    def __init__(self, number: int) -> None:
        self.number = number


def _unwind(number: int, _: object) -> NoReturn:
    for each in STOP_SIGNALS:
        signal.signal(each, signal.SIG_DFL)  # a second signal does not wait for the clean-up
    raise Signalled(number)


def signal_behind(error: BaseException) -> int | None:
    """The signal that caused an error, if any. Libraries wrap errors, so the chain is searched."""
    cause: BaseException | None = error
    while cause is not None:
        if isinstance(cause, Signalled):
            return cause.number
        if isinstance(cause, BrokenPipeError):
            return SIGPIPE
        cause = cause.__context__
    return None


def reason(error: BaseException) -> str:
    """An error as the user and the log get it, with options spelled as flags."""
    if number := signal_behind(error):
        return f"Stopped by {'SIGPIPE' if number == SIGPIPE else signal.Signals(number).name}."
    if isinstance(error, FcmError):
        return error.message.worded(as_flag)
    if isinstance(error, click.ClickException):
        return error.format_message()
    if isinstance(error, MemoryError):
        return "Out of memory. Lower --memory or --threads, or use fewer columns or clusters."
    if isinstance(error, OSError):
        return f"{error.filename}: {error.strerror}." if error.filename else f"{error}."
    return f"Unexpected {type(error).__name__}: {error}. Set FCM_TRACEBACK=1 to see where."


class GuardedGroup(click.Group):
    """Handles failures before click does, which would turn each into a bare exit 1."""

    def invoke(self, ctx: click.Context) -> Any:
        """Run the command. A failure prints one line and exits 1; a signal first cleans up."""
        # A signal that the caller ignores, as nohup does, stays ignored.
        handled = [each for each in STOP_SIGNALS if signal.getsignal(each) != signal.SIG_IGN]
        before = {number: signal.signal(number, _unwind) for number in handled}
        try:
            return super().invoke(ctx)
        except (click.exceptions.Exit, click.exceptions.NoArgsIsHelpError):
            raise
        except OptionError as error:
            raise click.UsageError(printable(reason(error))) from None
        except click.UsageError as error:
            raise click.UsageError(printable(error.format_message()), error.ctx) from None
        except (Exception, Signalled) as error:
            if number := signal_behind(error):
                _die_by(number)
            if os.environ.get("FCM_TRACEBACK"):
                traceback.print_exc()
            print(f"Error: {printable(reason(error))}", file=sys.stderr)
            _drop_unwritable_output()
            ctx.exit(FAILED)
        finally:
            for number, handler in before.items():
                signal.signal(number, handler)


def _die_by(number: int) -> None:
    if IS_WINDOWS:  # where any signal would give the code of IN_DOUBT
        _drop_unwritable_output()
        sys.exit(128 + number)
    signal.signal(number, signal.SIG_DFL)
    signal.raise_signal(number)


def _drop_unwritable_output() -> None:
    """Discard stdout if it cannot be flushed, or Python would retry and change the exit code."""
    try:
        sys.stdout.flush()
    except OSError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
