"""Functions that compute the similarity of diseases and of microbes."""
