"""Results in words and pictures. It reads runs, and never fits."""
