"""Serves site/ on loopback, and /api/balance to whoever has the token in SHOP_TOKEN."""

import os
import sys
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path


class Shop(SimpleHTTPRequestHandler):
    def do_GET(self) -> None:
        if self.path != "/api/balance":
            super().do_GET()
        elif self.headers["Authorization"] != f"Bearer {os.environ['SHOP_TOKEN']}":
            self.send_error(401)
        else:
            self.send_response(200)
            self.send_header("Content-Type", "application/json")
            self.end_headers()
            self.wfile.write(b'{"available": 1200.5, "pending": 99.5}')


port = int(sys.argv[1]) if sys.argv[1:] else 8765
site = str(Path(__file__).with_name("site"))
server = ThreadingHTTPServer(("127.0.0.1", port), partial(Shop, directory=site))
print(server.server_port, flush=True)
server.serve_forever()
