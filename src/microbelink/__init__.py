"""microbelink: which microbes to examine next for a disease, and why."""

import lazy_loader

# The public names are listed in __init__.pyi. They load on first use, so that `--help` does not import pandas.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
