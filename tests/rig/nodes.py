"""A real Ray cluster on loopback, started as a user would start it."""

import secrets
import sys
from pathlib import Path

import ans_tune
from rig.command import Running, wait_for
from rig.postgres import free_port

RAY = str(Path(sys.executable).with_name("ray"))


class Cluster:
    """The head trains nothing. `command` is set up to run on it."""

    def __init__(self, command):
        self._command, self._processes = command, []
        self.address = f"127.0.0.1:{free_port()}"
        # With this file at home, a head does not ask cloud metadata addresses what it runs on.
        (command.watch / "ray_bootstrap_config.yaml").write_text("{}")
        command.environment |= {
            "HOME": str(command.watch),
            "RAY_AUTH_MODE": "token",
            "RAY_AUTH_TOKEN": secrets.token_hex(16),
            "RAY_gcs_rpc_server_reconnect_timeout_s": "20",
            "RAY_USAGE_STATS_ENABLED": "0",
            "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
        }
        port = self.address.rpartition(":")[2]
        self.head = self._start(
            "head", [], "--head", f"--port={port}", "--num-cpus=0", "--include-dashboard=false"
        )

    def add_node(self, name, *options):
        """A node that sees neither the driver's folder, nor its Ray folder, nor the product's code."""
        hidden = [self._command.folder, self._command.ray_folder, Path(ans_tune.__file__).parent]
        mounts = " && ".join(f"mount -t tmpfs tmpfs '{folder}'" for folder in hidden)
        prefix = ["unshare", "--mount", "sh", "-c", f'{mounts} && exec "$@"', "sh"]
        address = f"--node-ip-address=127.0.0.{len(self._processes) + 1}"
        prefix += ["env", "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER=1"]
        return self._start(name, prefix, f"--address={self.address}", address, *options)

    def close(self):
        for process in reversed(self._processes):
            process.close()

    def _start(self, name, prefix, *options):
        # Nodes on one host cannot share a range of ports.
        ports = ["--min-worker-port=0", "--max-worker-port=0", "--dashboard-agent-listen-port=0"]
        line = [*prefix, RAY, "start", "--block", "--object-store-memory=1000000000", *ports, *options]
        variables = {"NODE_NAME": name, "PYTHONUNBUFFERED": "1"} | self._command.forking()
        process = Running(line, cwd="/", env=self._command.environment | variables)
        self._processes.append(process)
        wait_for(lambda: "Ray runtime started" in process.out or process.poll() is not None, name)
        assert process.poll() is None, process.out + process.err
        return process
