"""The prediction models, one module per method. A model has access only to the Dataset that it is fitted to."""
