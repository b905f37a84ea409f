"""The features of the ensemble, one module per submodel."""
