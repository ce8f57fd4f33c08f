"""PCMlasso (Schauberger and Mair 2020)."""
