"""Times a warm `popnet serve` on loopback, alone and under load."""

import itertools
import json
import re
import subprocess
import time
from collections import Counter
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

import httpx2
import numpy as np
import psutil
from timing import POPNET, megabytes

CLIENTS, LOAD_SECONDS = 8, 60


@contextmanager
def serving(run: Path) -> Iterator[tuple[httpx2.Client, psutil.Popen]]:
    process = psutil.Popen([*POPNET, "serve", run, "--port", "0"], stderr=subprocess.PIPE, encoding="utf-8")
    try:
        address = next(match[0] for line in process.stderr if (match := re.search(r"http://[\d.:]+", line)))
        with httpx2.Client(base_url=address, timeout=120, trust_env=False) as client:
            yield client, process
    finally:
        process.terminate()
        process.communicate()


def post(client: httpx2.Client, address: str, **body: object) -> httpx2.Response:
    return client.post(address, json=body).raise_for_status()


def upload(client: httpx2.Client, clip: Path) -> str:
    return client.post("/api/uploads/video", content=clip.read_bytes()).raise_for_status().json()["id"]


def report(name: str, request: Callable[[int], object], count: int) -> None:
    seconds = []
    for number in range(-2, count):  # the first two warm up
        start = time.perf_counter()
        request(number)
        seconds.append(time.perf_counter() - start)
    median, slow = 1000 * np.percentile(seconds[2:], [50, 95])
    print(f"serve, {name}: {median:,.0f} ms (95th percentile {slow:,.0f})", flush=True)


def time_headlines(run: Path, channel: str, name: str) -> None:
    def text(number: int) -> str:
        return f"A morning above the valley: the secret path {number}"

    with serving(run) as (client, _):
        report(f"one headline, {name}", lambda n: post(client, "/api/predict", headline=text(n), channel=channel), 100)
        report(
            f"five ranked with word effects, {name}",
            lambda n: post(client, "/page/headlines", headlines=[text(n + k) for k in range(5)], channel=channel),
            30,
        )


def time_videos(run: Path, clips: list[Path]) -> None:
    with serving(run) as (client, process):
        for address in ("/api/explain", "/page/explain", "/api/thumbnails"):
            report(
                f"upload of a 720p video and {address}",
                lambda n, address=address: post(client, address, video=upload(client, clips[n])),
                10,
            )
        printed = subprocess.check_output([*POPNET, "predict", run, "--video", clips[0], "--json"])
        is_same = post(client, "/api/predict", video=upload(client, clips[0])).json() == json.loads(printed)
        print(f"serve, the same answer as the command: {is_same}")
        _load(client, process, clips)


def _load(client: httpx2.Client, process: psutil.Popen, clips: list[Path]) -> None:
    """Each client acts as a hurried editor: uploads, types, asks for an explanation and thumbnails, and again."""
    end = time.monotonic() + LOAD_SECONDS

    def editor(first: int) -> Counter[str]:
        outcomes = Counter[str]()
        for number in itertools.takewhile(lambda _: time.monotonic() < end, itertools.count(first)):
            try:
                video = upload(client, clips[number % len(clips)])
                for typed in range(5):
                    post(client, "/api/headlines", video=video, headlines=[f"the secret path {number} {typed}"])
                post(client, "/api/explain", video=video, headline="the secret path")
                post(client, "/api/thumbnails", video=video)
                outcomes["whole rounds"] += 1
            except httpx2.HTTPError as error:
                is_refusal = isinstance(error, httpx2.HTTPStatusError) and error.response.status_code == 503
                outcomes["refused as overload" if is_refusal else repr(error)] += 1
                time.sleep(1)
        return outcomes

    with ThreadPoolExecutor(CLIENTS) as threads:
        results, memory = threads.map(editor, range(CLIENTS)), []
        for _ in range(6):
            time.sleep(LOAD_SECONDS / 6)
            memory.append(f"{megabytes(process):,.0f}")
        print(
            f"serve, {CLIENTS} clients: {dict(sum(results, Counter()))}; MB over time: {'; '.join(memory)}", flush=True
        )
