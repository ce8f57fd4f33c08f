"""The stages of a run: ingest, validate, prepare, analyse, publish, report."""
