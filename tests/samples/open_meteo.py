"""A loopback server with the shapes of Open-Meteo's forecast and geocoding APIs, and made-up weather."""

import json
import threading
from contextlib import contextmanager
from datetime import date, timedelta
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlsplit

from stepwire.graph.file import read_document, save_document

TODAY = date(2030, 3, 6)  # A Wednesday.
PLACES = {"Lisbon": 38.7, "Oslo": 59.9, "Cairo": 30.1, "New York": 40.7, "Tokyo": 35.7, "São Paulo": -23.5}


def _search(query):
    found = [
        {"id": number, "name": name, "latitude": latitude, "longitude": 0.0}
        for number, (name, latitude) in enumerate(PLACES.items())
        if name.casefold() == query["name"].casefold()
    ]
    return ({"results": found} if found else {}) | {"generationtime_ms": 0.5}


def _forecast(query):
    high = round(62 - abs(float(query["latitude"])), 1)
    known = {
        "temperature_2m_max": [high] * 7,
        "temperature_2m_min": [round(high - 8, 1)] * 7,
        "precipitation_sum": [0.0, 6.5, 0.0, 0.2, 12.0, 0.0, 0.0],
        "wind_speed_10m_max": [12.0, 18.0, 44.0, 9.0, 21.0, 15.0, 10.0],
    }
    days = [(TODAY + timedelta(days)).isoformat() for days in range(7)]
    daily = {"time": days} | {name: known[name] for name in query["daily"].split(",")}
    return {"latitude": float(query["latitude"]), "longitude": float(query["longitude"]), "daily": daily}


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        address = urlsplit(self.path)
        self.server.paths.append(address.path)
        try:
            answer = {"/v1/search": _search, "/v1/forecast": _forecast}[address.path](dict(parse_qsl(address.query)))
            status = 200
        except (KeyError, ValueError) as error:
            status, answer = 400, {"error": True, "reason": f"Invalid value {error}"}
        if self.server.down:
            status, answer = 503, {"error": True, "reason": "Overloaded"}
        body = json.dumps(answer).encode()
        self.send_response(status)
        self.send_header("Content-Type", "application/json; charset=utf-8")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *args):
        pass


@contextmanager
def serving(copy_of_sample):
    """Start a server, and change the copy of the weather sample so that it reaches this one alone."""
    with ThreadingHTTPServer(("127.0.0.1", 0), _Handler) as server:
        server.paths, server.down = [], False
        host = f"127.0.0.1:{server.server_port}"
        graph = read_document(copy_of_sample)
        graph["access"]["hosts"] = [host]
        for key in ("geocoding_url", "forecast_url"):
            graph["state"][key]["default"] = f"http://{host}{urlsplit(graph['state'][key]['default']).path}"
        save_document(graph, copy_of_sample)
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()
