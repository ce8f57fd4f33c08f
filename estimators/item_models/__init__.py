"""Category probabilities of the partial credit, graded and probit item models."""
