"""The shapes of cluster. Each is a subclass of `Clusters`, in a file of its own."""
