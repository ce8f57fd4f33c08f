"""The mixture partial credit model (Rost 1991), as Sajobi et al. (2023) use it."""
