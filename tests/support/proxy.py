"""A proxy in front of a test's Redis, which can lose a reply after Redis has run the command."""

import socket
import threading
from contextlib import suppress


class Proxy:
    def __init__(self, server):
        self._target = server.socket
        self._listener = socket.create_server(str(server.folder / "proxy"), family=socket.AF_UNIX)
        self.url = f"unix://{server.folder}/proxy"
        self.lose_reply_to = None
        """Bytes to look for in a request. The first that has them gets no reply."""
        self.lost = 0

    def __enter__(self):
        threading.Thread(target=self._accept, daemon=True).start()
        return self

    def __exit__(self, *_):
        self._listener.shutdown(socket.SHUT_RDWR)
        self._listener.close()

    def _accept(self):
        with suppress(OSError):
            while True:
                client, _ = self._listener.accept()
                threading.Thread(target=self._serve, args=(client,), daemon=True).start()

    def _serve(self, client):
        doomed = threading.Event()

        def replies():
            with suppress(OSError):
                while (data := redis.recv(65536)) and not doomed.is_set():
                    client.sendall(data)
            self.lost += doomed.is_set()
            with suppress(OSError):
                client.shutdown(socket.SHUT_RDWR)

        with client, socket.socket(socket.AF_UNIX) as redis, suppress(OSError):
            redis.connect(self._target)
            threading.Thread(target=replies, daemon=True).start()
            while data := client.recv(1 << 20):
                if (wanted := self.lose_reply_to) and wanted in data:
                    self.lose_reply_to = None
                    doomed.set()
                redis.sendall(data)
            redis.shutdown(socket.SHUT_RDWR)
