"""A real `popnet serve` on loopback."""

import os
import re
import subprocess
import sys
import threading
from contextlib import contextmanager

import httpx2
from making import command, hear_ctrl_c


@contextmanager
def served(run, folder, *options):
    """Yields a client, with the server's `process` and the `folder` of its uploads."""
    process = subprocess.Popen(
        command("serve", run.path, "--port", 0, *options),
        stderr=subprocess.PIPE,
        encoding="utf-8",
        preexec_fn=hear_ctrl_c if os.name == "posix" else None,
        env=os.environ | {"TMPDIR": str(folder)},
    )
    try:
        address = next(match[0] for line in process.stderr if (match := re.search(r"http://[\d.:]+", line)))
        threading.Thread(target=sys.stderr.writelines, args=[process.stderr], daemon=True).start()
        with httpx2.Client(base_url=address, timeout=60, trust_env=False) as client:
            client.process, (client.folder,) = process, folder.glob("popnet-uploads-*")
            client.get("/health").raise_for_status()
            yield client
    finally:
        process.terminate()
        process.wait(30)


def upload(client, path, kind="video"):
    return client.post(f"/api/uploads/{kind}", content=path.read_bytes()).raise_for_status().json()["id"]
