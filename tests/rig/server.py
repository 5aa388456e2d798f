"""A real `ans-tune serve` on loopback, and a client in a folder of its own."""

import httpx

from rig.command import Command, wait_for
from rig.postgres import free_port


class Server:
    def __init__(self, folder, *options, storage=None, **variables):
        for part in ("server", "laptop"):
            (folder / part).mkdir()
        self.host, self.client = Command(folder / "server", storage), Command(folder / "laptop")
        self.home, self._port, self._options = self.host.folder / "ans-tune-server", free_port(), options
        self.host.environment |= variables
        self.url = f"http://127.0.0.1:{self._port}"
        self.start()
        self.token = (self.home / "token").read_text().strip()
        self.client.environment |= {"ANS_TUNE_SERVER": self.url, "ANS_TUNE_TOKEN": self.token}
        del self.client.environment["ANS_TUNE_STORAGE"]
        self.http = httpx.Client(
            base_url=f"{self.url}/api/v1", headers={"Authorization": f"Bearer {self.token}"}, timeout=120
        )

    def start(self):
        self.process = self.host.start("serve", "--port", self._port, "--workers", 2, *self._options)
        wait_for(lambda: self.process.out or self.process.poll() is not None, "the server")
        assert self.url in self.process.out, self.process.err

    def status(self, name):
        return self.http.get(f"/studies/{name}").json()

    def wait_for_end(self, name):
        wait_for(lambda: self.status(name)["state"] not in ("waiting", "running"), f"the end of {name}", 300)
        return self.status(name)

    def close(self):
        self.http.close()
        self.host.close()
        self.client.close()
