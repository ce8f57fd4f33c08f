"""DIF by proportional odds (Cole et al. 2000)."""
