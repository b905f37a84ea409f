"""Queries on a fitted model, which return ranked tables and explanations."""
