"""Ways of adding classes to a trained model."""
