"""A language model that the user names, asked over the OpenAI-style chat protocol. Its reply is only ever text."""

import json
import os
import re
import time
from contextlib import suppress
from dataclasses import dataclass
from urllib.parse import urlsplit

from popnet.errors import PopnetError

KEY_VARIABLE = "POPNET_WRITER_KEY"
WRITER_SECONDS = 30.0
_MOST_BYTES = 1_000_000
_TOKENS_A_LINE = 60
_OWN_MACHINE = ("localhost", "127.0.0.1", "::1")


class WriterFailed(PopnetError):
    pass


@dataclass(frozen=True)
class Writer:
    url: str
    model: str | None = None
    timeout: float = WRITER_SECONDS

    def __post_init__(self) -> None:
        try:
            parts = urlsplit(self.url)
            is_address = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
        except ValueError:
            is_address = False
        if not is_address:
            raise PopnetError("--writer must be a web address, such as http://localhost:11434/v1.")
        if parts.username or parts.password:
            raise PopnetError(f"--writer must not hold a password. Put the key in {KEY_VARIABLE}.")
        if not 0 < self.timeout <= 3600:
            raise PopnetError(f"--writer-timeout is {self.timeout:g}, but must be over 0 and at most 3,600 seconds.")

    @classmethod
    def named(cls, url: str | None, model: str | None, timeout: float | None) -> "Writer | None":
        if url is None and (model or timeout is not None):
            raise PopnetError("--writer-model and --writer-timeout need --writer URL.")
        return None if url is None else cls(url, model, WRITER_SECONDS if timeout is None else timeout)

    def _address(self) -> str:
        """A server's own address, that of its API, or that of its chat."""
        parts = urlsplit(self.url)
        path = parts.path.rstrip("/").removesuffix("/chat/completions") if parts.path.strip("/") else "/v1"
        return parts._replace(path=f"{path}/chat/completions").geturl()

    def _post(self, body: dict[str, object], key: str) -> tuple[int, bytes]:
        import httpx2

        parts, deadline = urlsplit(self.url), time.monotonic() + self.timeout
        is_local, headers = parts.hostname in _OWN_MACHINE, {"Accept-Encoding": "identity"}
        if key and (not re.fullmatch(r"[!-~]+", key)):
            raise WriterFailed(f"was not asked, since {KEY_VARIABLE} holds spaces or other characters that no key has")
        if key and parts.scheme == "http" and not is_local:
            raise WriterFailed(f"was not asked, since {KEY_VARIABLE} would travel unencrypted; use https, or unset it")
        headers |= {"Authorization": f"Bearer {key}"} if key else {}
        too_slow, received = WriterFailed(f"did not answer in {self.timeout:g} s"), b""
        try:
            with httpx2.stream(
                "POST", self._address(), json=body, headers=headers, timeout=self.timeout, trust_env=not is_local
            ) as response:
                for chunk in response.iter_bytes():
                    if len(received := received + chunk) > _MOST_BYTES:
                        raise WriterFailed("sent more than 1 MB")
                    if time.monotonic() > deadline:
                        raise too_slow
                return response.status_code, received
        except httpx2.TimeoutException as error:
            raise too_slow from error
        except (httpx2.HTTPError, httpx2.InvalidURL) as error:
            raise WriterFailed(f"could not be reached ({type(error).__name__})") from error

    def reply(self, messages: list[dict[str, str]], lines: int) -> str:
        """Raises `WriterFailed`, whose text continues "The writer"."""
        body = {"messages": messages, "max_tokens": _TOKENS_A_LINE * lines, "stream": False}
        key = os.environ.get(KEY_VARIABLE, "").strip()
        status, received = self._post(body | ({"model": self.model} if self.model else {}), key)
        with suppress(ValueError, LookupError, TypeError, RecursionError):
            if status == 200 and isinstance(text := json.loads(received)["choices"][0]["message"]["content"], str):
                return text
        if status == 200:
            raise WriterFailed("sent something other than a chat reply")
        said = ""
        with suppress(ValueError, LookupError, TypeError, RecursionError):
            said = str(json.loads(received)["error"]["message"])
        said = "".join(filter(str.isprintable, said.replace(key, "***") if key else said))[:200].rstrip(".")
        hint = f"; its key goes in {KEY_VARIABLE}" if status in (401, 403) else ""
        raise WriterFailed(f"refused with status {status}{f' ({said})' if said else ''}{hint}")
