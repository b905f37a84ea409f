"""Splits, ranks, metrics, tuning and the papers' experiments. Models are evaluated through their scores alone."""
