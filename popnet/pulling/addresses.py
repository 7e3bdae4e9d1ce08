"""Where a table's address may lead. Tables come from others, so by default that is the public internet alone."""

import ipaddress
import socket

from popnet.errors import PopnetError

_NAT64 = ipaddress.ip_network("64:ff9b::/96")


class Unfetchable(PopnetError):
    """Trying again would not help."""


def is_public(address: str) -> bool:
    """An IPv6 address may carry an IPv4 one, which then decides."""
    found = ipaddress.ip_address(address)
    if isinstance(found, ipaddress.IPv6Address):
        translated = ipaddress.IPv4Address(found.packed[-4:]) if found in _NAT64 else None
        if carried := found.ipv4_mapped or found.sixtofour or translated:
            return is_public(str(carried))
        if found.is_site_local or found.is_reserved:
            return False
    return found.is_global and not found.is_multicast


def resolved(host: str, port: int, *, allow_private: bool) -> list[str]:
    """The addresses to connect to. They are used as they are, so a name cannot change its answer after this check."""
    addresses = list(dict.fromkeys(str(each[4][0]) for each in socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)))
    if not allow_private and not all(map(is_public, addresses)):
        raise Unfetchable(f"{host} is on this machine or its network; if that is meant, add --allow-private")
    return addresses
