"""Readers of per-sample abundance tables, with their taxonomy and sample metadata."""
