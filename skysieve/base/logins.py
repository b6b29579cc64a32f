"""Keeping passwords and tokens off the network in the clear."""

import ipaddress
from collections.abc import Mapping
from contextlib import suppress
from typing import Any
from urllib.parse import urlsplit

_MECHANISMS = {"sasl.password": "SCRAM-SHA-512", "sasl.oauthbearer.client.secret": "OAUTHBEARER"}


def with_safe_login(properties: Mapping[str, Any]) -> dict[str, Any]:
    """Fill in what librdkafka's properties leave unsaid. Left to itself, it would ignore a password and use no TLS."""
    for secret, mechanism in _MECHANISMS.items():
        if properties.get(secret):
            # librdkafka takes either spelling.
            chosen = {} if "sasl.mechanisms" in properties else {"sasl.mechanism": mechanism}
            return {"security.protocol": "SASL_SSL", **chosen, **properties}
    return dict(properties)


def is_loopback(host: str | None) -> bool:
    with suppress(ValueError):
        return host == "localhost" or ipaddress.ip_address(host or "").is_loopback
    return False


def travels_in_clear(url: str) -> bool:
    address = urlsplit(url)
    return address.scheme != "https" and not is_loopback(address.hostname)


def proxies_for(url: str) -> dict[str, str]:
    """Return `proxies` for requests, which would otherwise hand what is meant for this machine to `HTTP_PROXY`."""
    host = urlsplit(url).hostname or ""
    return {"no_proxy": host} if is_loopback(host) else {}
