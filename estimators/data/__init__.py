"""Validated inputs: responses, the design matrix, the survey design and occasions."""
