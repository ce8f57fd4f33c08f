"""The public fits of the joint model, which go from answers to verdicts."""
