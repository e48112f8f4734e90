"""What is kept on disk: models, the run folder and the log."""
