"""The default model, which fits the weight of each category of evidence on held-out studies."""
