import functools
import http.server
import socket
import threading
from types import SimpleNamespace

import pytest


@pytest.fixture(autouse=True)
def offline(monkeypatch):
    """Send every request for another host to a loopback port where nothing listens."""
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        for scheme in ("http", "https"):
            monkeypatch.setenv(f"{scheme}_proxy", f"http://127.0.0.1:{closed.getsockname()[1]}")
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        yield


@pytest.fixture
def server(tmp_path):
    """A web server on loopback, with its `url`, its `folder` and the `requests` it has had."""
    folder, requests = tmp_path / "served", []
    folder.mkdir()

    class Handler(http.server.SimpleHTTPRequestHandler):
        def log_message(self, *_):
            requests.append(self.path)

    handler = functools.partial(Handler, directory=folder)
    with http.server.HTTPServer(("127.0.0.1", 0), handler) as web:
        threading.Thread(target=web.serve_forever, args=[0.01]).start()
        yield SimpleNamespace(
            url=f"http://127.0.0.1:{web.server_port}/", folder=folder, requests=requests
        )
        web.shutdown()
