"""Comparison of a user's study with the published and measured evidence."""
