"""One of a pair of controllers: `controller.py DIR NAME HOST:PORT`. It takes set-points by HTTP."""

import select
import sys
from http.server import BaseHTTPRequestHandler, HTTPServer

import diarchy

folder, name, address = sys.argv[1:]
client = diarchy.Client(folder)
token = 0  # The last that this controller held. The cluster says whether it still counts.


def drive(key: str, value: bytes) -> None:
    """Stands for the plant. A real device should be sent the token too."""
    print(f"{name} drives {key} to {value.decode()}", flush=True)


def set_point(key: str, value: bytes) -> tuple[int, str]:
    try:
        float(value)
        client.put(key, value, lease="grid", token=token)
    except ValueError as error:
        return 400, str(error)
    except diarchy.ConditionFailed:
        return 409, f"refused: {name} does not hold the lease"
    except diarchy.TimedOut:
        return 504, "in doubt: send it again"
    drive(key, value)
    return 200, f"set by {name}"


class Handler(BaseHTTPRequestHandler):
    timeout = 1

    def do_POST(self) -> None:
        value = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        status, text = set_point(f"grid{self.path}", value)
        self.send_response_only(status)
        self.end_headers()
        self.wfile.write(f"{text}\n".encode())


host, port = address.split(":")
with HTTPServer((host, int(port)), Handler) as server, client.contend("grid", name, ttl=3) as lease:
    lease.publish(address)
    while True:
        requests, _, _ = select.select([server], [], [], 0.1)
        if (held := lease.token()) and held != token:
            token = held
            print(f"{name} is active", flush=True)
            for item in client.items("grid/"):
                drive(item.key, item.value)
        if requests:
            server.handle_request()
