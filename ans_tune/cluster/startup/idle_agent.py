"""A script that stands in for one of a raylet's agents, without which it does not run. It runs without `site`.

Given a host, a port and the real agent's command, it becomes that agent when the raylet first calls there. The raylet
then tries again.
"""

import os
import select
import socket
import sys


def main() -> None:
    raylet, listeners = int(os.environ["RAY_RAYLET_PID"]), []
    if sys.argv[1:]:
        family = socket.AF_INET6 if ":" in sys.argv[1] else socket.AF_INET
        listeners.append(socket.create_server((sys.argv[1], int(sys.argv[2])), family=family))
    while os.getppid() == raylet:
        if select.select(listeners, [], [], 1)[0]:
            os.execv(sys.argv[3], sys.argv[3:])


if __name__ == "__main__":
    main()
