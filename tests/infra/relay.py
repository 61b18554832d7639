"""A stretch of network on loopback, in front of one of the tests' servers, that can be cut."""

import select
import socket
import socketserver
import threading
from contextlib import contextmanager, suppress
from urllib.parse import urlsplit


class Relay(socketserver.ThreadingTCPServer):
    daemon_threads = True

    def __init__(self, url):
        super().__init__(("127.0.0.1", 0), _Connection)
        self.target = ("127.0.0.1", urlsplit(url).port)
        self.url = f"http://127.0.0.1:{self.server_address[1]}"
        self.restore()

    def restore(self):
        self.down, self.fatal, self.unanswered = False, None, None
        self.reset_after = None  # Once, when so many bytes of the answers have passed.

    def cut_at(self, text):
        """From the first request that holds these bytes, nothing gets through."""
        self.restore()
        self.fatal = text

    def lose_the_answer_to(self, text):
        """The server carries out the first such request, but the client never hears of it."""
        self.restore()
        self.unanswered = text


class _Connection(socketserver.BaseRequestHandler):
    def handle(self):
        relay, client, answering = self.server, self.request, True
        with suppress(ConnectionError), socket.create_connection(relay.target) as server:
            while data := (sender := select.select([client, server], [], [])[0][0]).recv(2**20):
                if sender is client and relay.fatal and relay.fatal in data:
                    relay.down = True
                if sender is client and relay.unanswered and relay.unanswered in data:
                    relay.unanswered, answering = None, False
                if sender is server and relay.reset_after is not None:
                    relay.reset_after -= len(data)
                    if relay.reset_after < 0:
                        relay.reset_after = None
                        return
                if relay.down or (sender is server and not answering):
                    return
                (server if sender is client else client).sendall(data)


@contextmanager
def relay_to(url):
    with Relay(url) as relay:
        threading.Thread(target=relay.serve_forever, daemon=True).start()
        try:
            yield relay
        finally:
            relay.shutdown()
