"""The built-in databases and their downloads. Each database has a module that returns its rows as `Findings`."""
