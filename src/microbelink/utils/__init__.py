"""Utilities for every layer: errors, logging, files, caching, resource limits and parallel execution."""
