"""A script that Ray starts as a worker. It has `fork_server.py` do the work, and lasts as long as that fork.

Its arguments are the server's address, and Ray's own script with its arguments. It runs without `site`.
"""

import marshal
import os
import resource
import signal
import socket
import sys

# Ray gives a worker a minute to come up, which must leave time for the ordinary way.
_PATIENCE_SECONDS = 30


def main() -> None:
    address, *arguments = sys.argv[1:]
    with socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET) as server:
        # A runtime environment may change what is imported.
        if "--runtime-env-hash=0" in arguments:
            if _was_forked(server, address, arguments):
                server.settimeout(None)
                server.recv(1)
                return
            if os.getppid() != int(
                os.environ["RAY_RAYLET_PID"]
            ):  # A worker would go on calling the dead Ray.
                return
    os.execv(sys.executable, [sys.executable, *["-s"] * sys.flags.no_user_site, *arguments])


def _was_forked(server: socket.socket, address: str, arguments: list[str]) -> bool:
    server.settimeout(_PATIENCE_SECONDS)
    try:
        server.connect(address)
        with open("/proc/self/oom_score_adj") as oom_score:  # noqa: PTH123
            request = {
                "arguments": arguments,
                "folder": os.getcwd(),  # noqa: PTH109
                "environment": dict(os.environ),
                "blocked": list(map(int, signal.pthread_sigmask(signal.SIG_BLOCK, []))),
                "most_files": resource.getrlimit(resource.RLIMIT_NOFILE),
                "oom_score": oom_score.read(),
            }
        socket.send_fds(server, [marshal.dumps(request)], [0, 1, 2])
        return bool(server.recv(1))
    except OSError:
        return False


if __name__ == "__main__":
    main()
