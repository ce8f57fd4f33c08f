"""The Apache Superset dashboard, and a private Superset to show it in."""
