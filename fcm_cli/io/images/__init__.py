"""Image files: pixels in, and maps out. Each format has a file."""
