"""What a host's name says of where it is."""

import ipaddress


def address_of(name: str) -> ipaddress.IPv4Address | ipaddress.IPv6Address | None:
    try:
        return ipaddress.ip_address(name)
    except ValueError:
        return None


def is_loopback(name: str) -> bool:
    address = address_of(name)
    return address.is_loopback if address else name == "localhost"
