"""Results as text tables, HTML pages, workbooks and graph files."""
