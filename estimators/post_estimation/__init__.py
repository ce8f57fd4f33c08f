"""What follows from fitted models: impact, verdicts, scores and comparisons."""
