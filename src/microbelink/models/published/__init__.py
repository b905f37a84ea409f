"""The twelve published methods, one per module, and the solvers that they use."""
