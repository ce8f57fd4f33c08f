"""The graded response model (Samejima 1969), without covariates."""
