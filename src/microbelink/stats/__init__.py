"""Statistical routines on arrays, independent of taxa, files and `Dataset`."""
