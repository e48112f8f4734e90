"""Settings, spelled as the command line's flags."""

IRREGULAR = {"k": "-k", "m": "-m", "out": "-o", "header=False": "--no-header"}


def as_flag(setting: str) -> str:
    """`max_iter=5` is `--max-iter 5`."""
    if setting in IRREGULAR:
        return IRREGULAR[setting]
    name, _, value = setting.partition("=")
    flag = IRREGULAR.get(name, "--" + name.replace("_", "-"))
    return f"{flag} {value}".rstrip()
