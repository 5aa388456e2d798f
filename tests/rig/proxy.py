"""A real nginx on loopback, which serves a site over TLS and under a path, as the manual configures it."""

import contextlib
import shutil
import socket
import subprocess

import pytest

from rig.command import wait_for
from rig.postgres import free_port

_CONFIGURATION = """
daemon off; master_process off; pid nginx.pid; events {}
http {
    access_log off;
    client_body_temp_path t; proxy_temp_path t; fastcgi_temp_path t; uwsgi_temp_path t; scgi_temp_path t;
    server {
        listen 127.0.0.1:%d ssl;
        ssl_certificate cert.pem;
        ssl_certificate_key key.pem;
        location %s {
            proxy_pass %s/;
            proxy_set_header Host $http_host;
            proxy_set_header X-Forwarded-Proto https;
            proxy_request_buffering off;
            proxy_read_timeout 30m;
        }
    }
}
"""


def make_certificate(folder):
    folder.mkdir()
    command = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=test"
    command += " -addext subjectAltName=IP:127.0.0.1 -keyout key.pem -out cert.pem"
    subprocess.run(command.split(), cwd=folder, check=True, capture_output=True)
    return folder / "cert.pem", folder / "key.pem"


@contextlib.contextmanager
def proxied(url, folder, prefix="/team/tune/"):
    """Yields the site's address behind the proxy. The new `folder` gets its certificate, cert.pem."""
    program = (
        shutil.which("nginx") or shutil.which("/usr/sbin/nginx") or pytest.skip("nginx is not installed")
    )
    make_certificate(folder)
    (folder / "nginx.conf").write_text(_CONFIGURATION % (port := free_port(), prefix, url))

    def listens():
        with socket.socket() as probe:
            return not probe.connect_ex(("127.0.0.1", port))

    with subprocess.Popen([program, "-p", folder, "-c", "nginx.conf", "-e", "stderr"]) as process:
        try:
            wait_for(lambda: process.poll() is not None or listens(), "nginx")
            yield f"https://127.0.0.1:{port}{prefix}"
        finally:
            process.terminate()
