"""Readers of microbe-disease association tables, in long or matrix form."""
