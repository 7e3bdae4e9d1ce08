"""Times a warm `popnet serve` on loopback, alone and under load."""

import itertools
import json
import subprocess
import time
from collections import Counter
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import httpx2
import numpy as np
import psutil
from serving import served, upload
from timing import POPNET, megabytes

from popnet import Run

CLIENTS, LOAD_SECONDS = 8, 60


def post(client: httpx2.Client, address: str, **body: object) -> httpx2.Response:
    return client.post(address, json=body).raise_for_status()


def report(name: str, request: Callable[[int], object], count: int) -> None:
    seconds = []
    for number in range(-2, count):  # the first two warm up
        start = time.perf_counter()
        request(number)
        seconds.append(time.perf_counter() - start)
    median, slow = 1000 * np.percentile(seconds[2:], [50, 95])
    print(f"serve, {name}: {median:,.0f} ms (95th percentile {slow:,.0f})", flush=True)


def time_headlines(run: Run, work: Path, channel: str, name: str) -> None:
    def text(number: int) -> str:
        return f"A morning above the valley: the secret path {number}"

    with served(run, work) as client:
        report(f"one headline, {name}", lambda n: post(client, "/api/predict", headline=text(n), channel=channel), 100)
        others = [text(number) for number in range(200, 204)]
        report(
            f"a keystroke in one of five headlines, {name}",
            lambda n: post(client, "/page/headlines", headlines=[text(n + 100), *others], channel=channel),
            50,
        )


def time_videos(run: Run, work: Path, clips: list[Path]) -> None:
    with served(run, work) as client:
        for address in ("/api/explain", "/page/explain", "/api/thumbnails"):
            report(
                f"upload of a 720p video and {address}",
                lambda n, address=address: post(client, address, video=upload(client, clips[n])),
                10,
            )
        printed = subprocess.check_output([*POPNET, "predict", run.path, "--video", clips[0], "--json"])
        is_same = post(client, "/api/predict", video=upload(client, clips[0])).json() == json.loads(printed)
        print(f"serve, the same answer as the command: {is_same}")
        _load(client, psutil.Process(client.process.pid), clips)


def _load(client: httpx2.Client, process: psutil.Process, clips: list[Path]) -> None:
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
