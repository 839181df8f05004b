"""A web server on loopback that gives one set reply, and keeps the requests that it gets."""

import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace


class Site(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.host, self.seen = f"127.0.0.1:{self.server_port}", []
        self.url = f"http://{self.host}"
        self.reply(b"ok")
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def reply(self, body, kind="text/plain", status=200, **headers):
        self.answer = (
            status,
            {"Content-Type": kind} | {name.replace("_", "-"): one for name, one in headers.items()},
            body,
        )

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        sent = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.server.seen.append(SimpleNamespace(path=self.path, headers=self.headers, body=sent))
        status, headers, body = self.server.answer
        self.send_response(status)
        for header in (headers | {"Content-Length": len(body)}).items():
            self.send_header(*header)
        self.end_headers()
        self.wfile.write(body)

    do_POST = do_GET

    def log_message(self, *_):
        pass
