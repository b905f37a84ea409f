"""The study, contrast and observation tables, their merging, and the Dataset that is derived from them."""
