"""Notifications of findings and failures."""
