"""The commands. Heavy libraries are imported on use, so --help stays fast."""
