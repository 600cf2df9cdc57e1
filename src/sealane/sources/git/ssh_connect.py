"""ssh's ProxyCommand: connects to one of the given addresses, and hands ssh the socket.

So ssh looks up no name, and still checks the host key under the name in the URL. This file is run
as a script, and imports nothing of Sealane's, which would slow every call.
"""

import socket
import sys

_SECONDS = 10


def main(port: str, *addresses: str) -> str | None:
    failure = None
    for address in addresses:
        try:
            connection = socket.create_connection((address, int(port)), _SECONDS)
        except OSError as error:
            failure = f"ssh: connect to {address} port {port}: {error.strerror or error}"
            continue
        connection.settimeout(None)
        socket.send_fds(socket.socket(fileno=sys.stdout.fileno()), [b"\0"], [connection.fileno()])
        return None
    return failure


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
