"""Resolution of labels to NCBI taxa, MeSH diseases and body sites."""
