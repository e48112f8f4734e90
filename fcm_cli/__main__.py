import gc
import io
import signal
import sys


def main() -> None:
    """Run the `fcm` command on the process's arguments, and exit with its code."""
    # Until a command has files to clean up, Ctrl-C can simply end the process.
    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        signal.signal(signal.SIGINT, signal.SIG_DFL)
    # The libraries make many objects as they load and little garbage later. Collecting it often,
    # and once more at the exit, would cost a few tenths of a second.
    gc.set_threshold(100_000)
    for stream in (sys.stdout, sys.stderr) if sys.platform == "win32" else ():
        if isinstance(stream, io.TextIOWrapper):  # a pipe's default code page lacks most letters
            stream.reconfigure(encoding="utf-8", errors=stream.errors)
    from fcm_cli.cli.main import fcm

    try:
        fcm(prog_name="fcm", windows_expand_args=False)  # click would expand `--na ?` too
    finally:
        gc.freeze()


if __name__ == "__main__":
    main()
