"""Readers of user files: raw tables, and one module per tool or table layout. No module depends on `Dataset`."""
