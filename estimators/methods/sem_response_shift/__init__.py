"""Response shift by structural equation modelling (Verdam, Oort and Sprangers 2016)."""
