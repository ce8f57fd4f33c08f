"""Whether a scale measures one trait, and how well its items suit a partial credit model."""
