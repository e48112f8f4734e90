"""What a person reads on stderr."""
