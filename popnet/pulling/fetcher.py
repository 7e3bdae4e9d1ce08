"""Fetches small files politely: within limits of time and size, and waiting when a server says so."""

import threading
import time
from contextlib import suppress
from dataclasses import dataclass, field
from email.utils import parsedate_to_datetime
from importlib.metadata import version

import httpx2

from popnet.pulling.addresses import Unfetchable, resolved

_MOST_BYTES = 20_000_000
_MOST_REDIRECTS, _ATTEMPTS, _REFUSALS = 5, 3, 8  # of one file
_LONGEST_WAIT = 120.0  # seconds
_GIVE_UP_AFTER = 60  # failures in a row, after which a host is taken to be down
_FIRST_PAUSE = 0.5


class _TryAgain(Exception):
    def __init__(self, reason: str, wait: float | None = None) -> None:
        """With a `wait`, the server has asked everyone to pause."""
        super().__init__(reason)
        self.wait = wait


@dataclass
class _Host:
    """Each has a client of its own, since a connection is verified for one name only."""

    client: httpx2.Client = field(default_factory=lambda: httpx2.Client(trust_env=False))
    quiet_until: float = 0.0
    failures: int = 0
    given_up: str | None = None


def _asked_wait(response: httpx2.Response) -> float:
    """Retry-After holds seconds or a date."""
    text = response.headers.get("retry-after", "")
    if text.isdecimal():
        return float(text)
    with suppress(ValueError):
        return max(0, parsedate_to_datetime(text).timestamp() - time.time())
    return 0


class Fetcher:
    """For use from several threads. `stop` ends their waits."""

    def __init__(self, timeout: float, *, allow_private: bool) -> None:
        self._timeout, self._allow_private = timeout, allow_private
        self._hosts, self._lock, self.stop = dict[str, _Host](), threading.Lock(), threading.Event()
        self._headers = {
            "User-Agent": f"popnet/{version('popnet')}",
            "Accept": "image/*",
            "Accept-Encoding": "identity",
        }

    def close(self) -> None:
        for host in self._hosts.values():
            host.client.close()

    def _host(self, url: httpx2.URL) -> _Host:
        with self._lock:
            return self._hosts.get(url.host) or self._hosts.setdefault(url.host, _Host())

    def _wait_for(self, host: _Host) -> None:
        while not host.given_up and (left := host.quiet_until - time.monotonic()) > 0 and not self.stop.wait(left):
            pass
        if host.given_up or self.stop.is_set():
            raise Unfetchable(host.given_up or "the pull was interrupted")

    def _send(self, url: httpx2.URL, host: _Host) -> httpx2.Response:
        name, headers = url.raw_host.decode(), self._headers | {"Host": url.netloc.decode()}
        addresses = resolved(
            name, url.port or (443 if url.scheme == "https" else 80), allow_private=self._allow_private
        )
        for address in addresses:
            request = host.client.build_request(
                "GET",
                url.copy_with(host=address),
                headers=headers,
                timeout=self._timeout,
                extensions={"sni_hostname": name},
            )
            with suppress(*([] if address == addresses[-1] else [httpx2.ConnectError, httpx2.ConnectTimeout])):
                return host.client.send(request, stream=True)
        raise Unfetchable(f"{name} has no address")

    def _once(self, url: httpx2.URL, host: _Host) -> bytes | httpx2.URL:
        """The file, or where it has moved."""
        deadline, response = time.monotonic() + self._timeout, self._send(url, host)
        try:
            status, received = response.status_code, bytearray()
            if response.has_redirect_location:
                return url.join(response.headers["location"])
            if status == 429 or status >= 500:
                raise _TryAgain(
                    f"the server answered {status}", _asked_wait(response) if status in (429, 503) else None
                )
            if status != 200:
                raise Unfetchable(f"the server answered {status}")
            for chunk in response.iter_bytes():
                received += chunk
                if len(received) > _MOST_BYTES:
                    raise Unfetchable(f"it is over the limit of {_MOST_BYTES // 10**6} MB")
                if time.monotonic() > deadline:
                    raise httpx2.ReadTimeout("")
            return bytes(received)
        finally:
            response.close()

    def _attempt(self, url: httpx2.URL, host: _Host) -> bytes | httpx2.URL:
        try:
            return self._once(url, host)
        except httpx2.TimeoutException as error:
            raise _TryAgain(f"it did not come in {self._timeout:g} s") from error
        except (httpx2.HTTPError, OSError) as error:
            raise _TryAgain(f"{url.host} could not be reached ({type(error).__name__})") from error

    def _patiently(self, url: httpx2.URL) -> bytes | httpx2.URL:
        host, tries = self._host(url), 0
        while True:
            self._wait_for(host)
            try:
                found = self._attempt(url, host)
            except _TryAgain as failure:
                pause, tries, host.failures = _FIRST_PAUSE * 2**tries, tries + 1, host.failures + 1
                if host.failures >= _GIVE_UP_AFTER or (failure.wait or 0) > _LONGEST_WAIT:
                    host.given_up = f"{failure}, so popnet stopped asking; pull again later"
                if host.given_up or tries >= (_ATTEMPTS if failure.wait is None else _REFUSALS):
                    raise Unfetchable(host.given_up or str(failure)) from failure
                if failure.wait is None:
                    self.stop.wait(pause)
                else:
                    host.quiet_until = max(host.quiet_until, time.monotonic() + (failure.wait or pause))
            else:
                host.failures = 0
                return found

    def get(self, address: str) -> bytes:
        """Every redirect is checked as the first address was."""
        try:
            found: bytes | httpx2.URL = httpx2.URL(address)
            for _ in range(_MOST_REDIRECTS + 1):
                assert isinstance(found, httpx2.URL)
                if found.scheme not in ("http", "https") or not found.host:
                    raise Unfetchable("it is not a web address")
                if isinstance(found := self._patiently(found), bytes):
                    return found
        except (httpx2.InvalidURL, UnicodeError, OverflowError) as error:
            raise Unfetchable("it is not a web address") from error
        raise Unfetchable("it redirects without end")
