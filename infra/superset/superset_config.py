"""Superset's settings. Superset reads this file, in an environment that has no promdif."""

import os
from typing import Any

from sqlalchemy.engine import make_url

# Superset's page asks a tracker for a pixel, and has no setting against it. With this policy the
# browser loads nothing from anywhere else.
TALISMAN_CONFIG = {
    "content_security_policy": {
        "base-uri": ["'self'"],
        "default-src": ["'self'"],
        "img-src": ["'self'", "blob:", "data:"],
        "worker-src": ["'self'", "blob:"],
        "object-src": "'none'",
        "style-src": ["'self'", "'unsafe-inline'"],
        "script-src": ["'self'", "'strict-dynamic'"],
    },
    "content_security_policy_nonce_in": ["script-src"],
    "force_https": False,
    "session_cookie_secure": False,
}
# Without this, any web page could reach the server under a name of its own.
TRUSTED_HOSTS = ["127.0.0.1", "localhost"]
RATELIMIT_ENABLED = True
RATELIMIT_STORAGE_URI = "memory://"
RATELIMIT_APPLICATION = "500 per second"
AUTH_RATE_LIMIT = "20 per minute"


def _substitute_warehouse_url(url: Any, options: Any, *_: object) -> tuple[Any, Any]:
    """The warehouse's address and password are given at each start; Superset stores neither."""
    if url.username == os.environ["DASHBOARD_PLACEHOLDER_USER"]:
        return make_url(os.environ["DASHBOARD_WAREHOUSE"]), options
    return url, options


DB_CONNECTION_MUTATOR = _substitute_warehouse_url
