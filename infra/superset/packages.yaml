# What `promdif dashboard` installs. The dashboard's files are in this release's format.
- apache-superset==6.1.0
- psycopg2-binary
# Superset imports these two without depending on them, and fails with a later flask-caching.
- rich
- cachetools
- flask-caching==2.3.1
# For --no-control-socket.
- gunicorn>=27
