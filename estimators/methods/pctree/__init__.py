"""PCTree: recursive partitioning of the conditional PCM (Komboz, Strobl and Zeileis 2018)."""
