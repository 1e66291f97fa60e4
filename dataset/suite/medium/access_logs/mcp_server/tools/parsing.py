"""Reading the raw text of a web server's log."""

import ipaddress
import re
from urllib.parse import unquote

from tools.audit_trail import logged

METHODS = ("GET", "HEAD", "POST", "PUT", "DELETE")


@logged
def parse_log_line(line: str) -> dict:
    """Parse a line such as `192.0.2.7 - "GET /a%20b?x=1" 200 512`. Raise ValueError if it has another form.

    The whole line is these parts, with exactly one space between them and nothing around them:
    the client; the user; in double quotes, one of METHODS, a space and the target; the status; the size.
    Client, user and target are one or more characters other than whitespace and the double quote, and the target
    starts with "/". The status is three ASCII digits, from 100 to 599. The size is 1 to 9 ASCII digits, or "-".

    Return {"client", "user", "method", "path", "query", "status", "size"}. The user "-" becomes None. The target
    is cut at its first "?": path is what comes before, passed through unquote; query is what comes after, left as
    it is, or None if there is no "?". Status and size are integers, the size "-" being 0.
    """
    match = re.fullmatch(r'([^\s"]+) ([^\s"]+) "([A-Z]+) (/[^\s"]*)" ([1-5][0-9]{2}) ([0-9]{1,9}|-)', line)
    if match is None:
        raise ValueError("This is not a log line.")
    client, user, method, target, status, size = match.groups()
    if method not in METHODS:
        raise ValueError("Unknown method.")
    path, mark, query = target.partition("?")
    return {
        "client": client,
        "user": None if user == "-" else user,
        "method": method,
        "path": unquote(path),
        "query": query if mark else None,
        "status": int(status),
        "size": 0 if size == "-" else int(size),
    }


@logged
def mask_address(address: str) -> str:
    """Keep the first 24 bits of an IPv4 address, or the first 48 of an IPv6 address, and set the rest to zero.

    The text is read, unstripped, by ipaddress.ip_address, whose ValueError passes on. An IPv6 address that has an
    `ipv4_mapped` counts as that IPv4 address. Return the masked address as str() writes it, without a scope id.
    """
    parsed = ipaddress.ip_address(address)
    if parsed.version == 6 and parsed.ipv4_mapped is not None:
        parsed = parsed.ipv4_mapped
    hidden = parsed.max_prefixlen - (24 if parsed.version == 4 else 48)
    return str(type(parsed)(int(parsed) >> hidden << hidden))
