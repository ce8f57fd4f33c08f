"""The joint model's finding on each item and covariate, corroborated by the published methods."""
