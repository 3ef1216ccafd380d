"""What the gateway adds to a call of 200 ms: python -m tests.commands.run.gateway.overhead"""

import http.client
import json
import statistics
import time

from tests.commands.run.gateway.rig import KEY, ROUTES, rigged
from tests.model_server import Say

CALLS = 25


def timed(port, key, route, body):
    connection = http.client.HTTPConnection("127.0.0.1", port)
    started = time.perf_counter()
    connection.request("POST", route, body, {"Authorization": f"Bearer {key}"})
    reply = connection.getresponse()
    reply.read()
    elapsed = time.perf_counter() - started
    connection.close()
    assert reply.status == 200
    return elapsed * 1000


def main():
    with rigged([Say("word " * 200, delay=0.2)]) as rig:
        sides = [(rig.server.server_port, KEY), (rig.gateway.port, rig.issued.key)]
        for turns in (1, 200):
            said = [{"role": "user", "content": "word " * 400}] * turns
            for route in ROUTES:
                for stream in (False, True):
                    body = json.dumps({"model": "some-model", "messages": said, "stream": stream}).encode()
                    pairs = [[timed(*side, route, body) for side in sides] for _ in range(CALLS)]
                    direct, through = map(statistics.median, zip(*pairs, strict=True))
                    added = f"+{through - direct:.1f} ms ({through / direct - 1:.1%})"
                    print(f"{len(body) // 1000:4} kB  {route:21} {stream=:d}  {direct:.1f} ms {added}")


if __name__ == "__main__":
    main()
