import gc
import signal


def main() -> None:
    """Run the `fcm` command on the process's arguments, and exit with its code."""
    # Until a command has files to clean up, Ctrl-C can simply end the process.
    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        signal.signal(signal.SIGINT, signal.SIG_DFL)
    # The libraries make many objects as they load and little garbage later. Collecting it often,
    # and once more at the exit, would cost a few tenths of a second.
    gc.set_threshold(100_000)
    from fcm_cli.cli.main import fcm

    try:
        fcm(prog_name="fcm")
    finally:
        gc.freeze()


if __name__ == "__main__":
    main()
