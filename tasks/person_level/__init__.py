"""Each person's scores under a keyed pseudonym, for a study that asks for them."""
