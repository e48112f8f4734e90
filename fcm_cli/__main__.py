import gc


def main() -> None:
    """Run the `fcm` command on the process's arguments, and exit with its code."""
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
