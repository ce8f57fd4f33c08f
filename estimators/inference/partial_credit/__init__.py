"""The partial credit fits, tests and effect sizes that several methods share."""
