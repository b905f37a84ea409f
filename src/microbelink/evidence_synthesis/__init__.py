"""Pooling and counting of evidence. Commands, verdicts and reports all take their statistics from this package."""
