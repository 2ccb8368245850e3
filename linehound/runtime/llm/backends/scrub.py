"""Keeps credentials out of error texts, which end up in logs and reports."""

import os
import re

_SECRET_NAME = re.compile(r"KEY|TOKEN|SECRET|PASSWORD|CREDENTIAL", re.IGNORECASE)
# Shorter values are placeholders such as "none", and hiding them would garble ordinary words.
_SHORTEST_SECRET = 8
_SECRET_SHAPE = re.compile(
    r"""
      (?<=://) [^/\s]+ (?=@)                  # a URL's user and password
    | (?<=Bearer\ ) [^\s"']+
    | (?:(?<=key=)|(?<=token=)) [^\s&"']+
    | \b sk- [\w*.-]{8,}                      # providers echo a wrong key, partly masked
    """,
    re.VERBOSE | re.IGNORECASE,
)
HIDDEN = "[hidden]"


def scrub(text: str) -> str:
    secrets = (value.strip() for name, value in os.environ.items() if _SECRET_NAME.search(name))
    for secret in sorted(secrets, key=len, reverse=True):
        if len(secret) >= _SHORTEST_SECRET:
            text = text.replace(secret, HIDDEN)
    return _SECRET_SHAPE.sub(HIDDEN, text)
