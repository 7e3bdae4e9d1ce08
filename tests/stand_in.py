"""A host of pictures on loopback."""

import io
import threading
import time
from collections import Counter
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import numpy as np
from PIL import Image


def jpeg(name, size=(32, 18), grey=False):
    pixels = np.random.default_rng(list(name.encode())).integers(0, 256, (*size[::-1], 3), np.uint8)
    Image.fromarray(pixels[..., 0] if grey else pixels).save(file := io.BytesIO(), "JPEG")
    return file.getvalue()


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        server, name = self.server, self.path.strip("/")
        server.asked.append((name, time.monotonic()))
        status, headers, body = server.answer(name) or (200, {}, jpeg(name))
        if status is None:
            server.over.wait(5)
            return
        self.send_response(status)
        for header in ({"Content-Length": len(body)} | headers).items():
            self.send_header(*header)
        self.end_headers()
        self.wfile.write(body)
        server.served[name] += status == 200

    def log_message(self, *_):
        pass


class StandIn(ThreadingHTTPServer):
    request_queue_size = 64

    def handle_error(self, *_):
        """The client hangs up on purpose."""


@contextmanager
def picture_host():
    with StandIn(("127.0.0.1", 0), Handler) as server:
        server.url, server.over = f"http://127.0.0.1:{server.server_port}", threading.Event()
        server.asked, server.served, server.answer = [], Counter(), lambda _: None
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.over.set()
        server.shutdown()
