"""Label and result files, one module per format."""
