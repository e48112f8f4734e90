"""One file for each command. Heavy libraries are imported on use, so --help stays fast."""
