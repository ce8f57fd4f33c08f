"""Item-level DIF as cumulative odds ratios: the MIMIC model and Cole's proportional odds."""
