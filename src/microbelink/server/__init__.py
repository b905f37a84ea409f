"""The local web server: a workspace that analyses uploaded files, its reports, and the explorer."""
