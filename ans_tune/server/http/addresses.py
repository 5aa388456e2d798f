"""Which hosts are this machine, and whether a token may go to the others unencrypted."""

import ipaddress
import os
from urllib.parse import urlsplit

PLAIN_HTTP = "ANS_TUNE_PLAIN_HTTP"


def allows_plain_http() -> bool:
    return os.environ.get(PLAIN_HTTP, "").strip().lower() in ("1", "true", "yes")


def is_loopback(name: str) -> bool:
    """By the name alone, since what a name resolves to can change between the check and the connection."""
    try:
        return ipaddress.ip_address(name).is_loopback
    except ValueError:
        return name == "localhost"


def host_name(address: str) -> str:
    """Of a URL or a Host header. It is empty if there is none."""
    try:
        return urlsplit(address if "//" in address else f"//{address}").hostname or ""
    except ValueError:
        return ""
