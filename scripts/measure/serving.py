"""A real `popnet serve` on loopback, for the benchmarks and the tests."""

import os
import re
import signal
import subprocess
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import httpx2

from popnet import Run


def hear_ctrl_c() -> None:
    """For `preexec_fn`. A program that runs in the background would pass on its deafness."""
    signal.signal(signal.SIGINT, signal.SIG_DFL)


@contextmanager
def served(run: Run, folder: Path, *options: object) -> Iterator[httpx2.Client]:
    """Yields a client, with the server's `process` and the `folder` of its uploads."""
    process = subprocess.Popen(
        [sys.executable, "-m", "popnet", "serve", run.path, "--port", "0", *map(str, options)],
        stderr=subprocess.PIPE,
        encoding="utf-8",
        preexec_fn=hear_ctrl_c if os.name == "posix" else None,
        env=os.environ | {"TMPDIR": str(folder)},
    )
    try:
        address = next(match[0] for line in process.stderr if (match := re.search(r"http://[\d.:]+", line)))
        threading.Thread(target=sys.stderr.writelines, args=[process.stderr], daemon=True).start()
        with httpx2.Client(base_url=address, timeout=60, trust_env=False) as client:
            client.process, client.folder = process, next(folder.glob("popnet-uploads-*"))
            client.get("/health").raise_for_status()
            yield client
    finally:
        process.terminate()
        process.wait(30)


def upload(client: httpx2.Client, path: Path, kind: str = "video") -> str:
    return client.post(f"/api/uploads/{kind}", content=path.read_bytes()).raise_for_status().json()["id"]
