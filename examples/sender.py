"""Sends tuples to tine so that each counts once, and reads their effect. It needs only Python 3.9 or later.

    sender = Sender("http://127.0.0.1:8080", "wordcount", "sentences")
    sender.send({"sentence": "the cat and the hat"})
    print(sender.read("counts", word="the"))

As a program it sends the JSON lines of its input, and then prints a state. It takes TINE_URL and TINE_TOKEN:

    python3 sender.py TOPOLOGY SOURCE STATE < tuples.ndjson
"""

from __future__ import annotations

import http.client
import json
import os
import random
import ssl
import sys
import time
import uuid
from decimal import Decimal
from typing import Any
from urllib.parse import urlencode, urlsplit

BATCH_TUPLES, BATCH_BYTES = 1000, 1 << 20
RETRY_SECONDS = 300


class Refused(Exception):
    """An answer that a retry would not change. `body` is what was sent."""

    def __init__(self, status: int, answer: bytes, body: bytes | None) -> None:
        super().__init__(f"tine answered {status}: {answer.decode(errors='replace')}")
        self.status, self.body = status, body


class Sender:
    """Sends one source's tuples in order, from one thread. They are durable once a later flush() has returned."""

    def __init__(self, url: str, topology: str, source: str, token: str = "") -> None:
        self._url = urlsplit(f"{url.rstrip('/')}/v1/topologies/{topology}/")
        self._source = source
        self.token = token  # Set it anew after a 401, and call flush() again.
        self._lines: list[bytes] = []
        self._bytes = 0
        self._unanswered: tuple[str, bytes] | None = None  # A batch's key and body.
        self._batch_id = 0

    def send(self, fields: dict[str, Any] | str) -> None:
        """Adds a tuple, or its JSON, and sends the batch if it is full. If that fails, do not add the tuple again."""
        line = fields if isinstance(fields, str) else json.dumps(fields, default=str, allow_nan=False)
        self._lines.append(line.encode())
        self._bytes += len(self._lines[-1])
        if len(self._lines) >= BATCH_TUPLES or self._bytes >= BATCH_BYTES:
            self.flush()

    def flush(self) -> None:
        """Sends all that is waiting. After an error it is safe to call again."""
        while self._unanswered or self._lines:
            if not self._unanswered:
                # The key stays with these bytes for every try, so tine stores them once however often they arrive.
                self._unanswered = str(uuid.uuid4()), b"\n".join(self._lines)
                self._lines, self._bytes = [], 0
            key, body = self._unanswered
            try:
                receipt = self._request(f"sources/{self._source}", body, {"Idempotency-Key": key})
            except Refused as refusal:
                if refusal.status in (400, 403, 413, 422):  # The batch itself is at fault, and none of it is stored.
                    self._unanswered = None
                raise
            self._unanswered, self._batch_id = None, receipt["batch_id"]

    def read(self, state: str, /, **parameters: str) -> list[dict[str, Any]]:
        """Returns a state's rows, once they include all that was sent."""
        self.flush()
        rows: list[dict[str, Any]] = []
        query = {**parameters, "after": self._batch_id}
        while True:
            page = self._request(f"states/{state}?{urlencode(query)}", None, {})
            rows += page["rows"]
            if not page["cursor"]:
                return rows
            query["cursor"] = page["cursor"]

    def _request(self, path: str, body: bytes | None, headers: dict[str, str]) -> Any:
        connect = http.client.HTTPSConnection if self._url.scheme == "https" else http.client.HTTPConnection
        if self.token:
            headers = {"Authorization": f"Bearer {self.token}", **headers}
        deadline, pause = time.monotonic() + RETRY_SECONDS, 0.1
        while True:
            connection, retry_after = connect(self._url.netloc, timeout=60), ""
            try:
                connection.request("POST" if body else "GET", self._url.path + path, body, headers)
                response = connection.getresponse()
                status, answer, retry_after = response.status, response.read(), response.getheader("Retry-After", "")
                if status < 300:
                    return json.loads(answer, parse_float=Decimal)
                if status < 500 and status not in (408, 429):
                    raise Refused(status, answer, body)
                cause = f"it answered {status}"
            except ssl.SSLCertVerificationError:
                raise
            except (OSError, http.client.HTTPException) as error:
                cause = repr(error)
            finally:
                connection.close()
            if time.monotonic() > deadline:
                raise TimeoutError(f"gave up on tine: {cause}")
            time.sleep(max(pause * random.uniform(0.5, 1), int(retry_after) if retry_after.isdecimal() else 0))
            pause = min(2 * pause, 5)


if __name__ == "__main__":
    if len(sys.argv) != 4:
        sys.exit("usage: python3 sender.py TOPOLOGY SOURCE STATE < tuples.ndjson")
    sender = Sender(os.getenv("TINE_URL", "http://127.0.0.1:8080"), sys.argv[1], sys.argv[2], os.getenv("TINE_TOKEN", ""))
    try:
        for text in sys.stdin.buffer:
            if text.strip():
                sender.send(text.strip().decode())
        for row in sender.read(sys.argv[3]):
            print(json.dumps(row, default=str))
    except (Refused, TimeoutError) as failure:
        sys.exit(str(failure))
