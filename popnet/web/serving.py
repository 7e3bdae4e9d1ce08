"""serve: puts the application together, and runs it."""

import asyncio
import logging
import os
import re
import socket
import tempfile
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np
import uvicorn
from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from starlette.exceptions import HTTPException

from popnet.advice.writer import Writer
from popnet.api.run import Run, load
from popnet.console import note
from popnet.encoders.jobs import SIDE
from popnet.errors import PopnetError
from popnet.explain.explanation import load_gradients
from popnet.launch import own_cores
from popnet.web.guard import Guard, is_loopback
from popnet.web.page import page_routes
from popnet.web.refusal import Refusal, as_refusal
from popnet.web.routes import Queues, api_routes
from popnet.web.service import Service
from popnet.web.uploads import UploadStore

_STORED_UPLOADS = 10  # of the largest size, on disk at once
_GRACE_SECONDS = 2  # for open requests after Ctrl-C; a stalled one would otherwise hold the server for ever
_NO_TELEMETRY: Any = dict.fromkeys(("tracing", "metrics", "logs", "auto_configure"), False)


async def _refuse(_: Request, error: Exception) -> JSONResponse:
    return as_refusal(error).response()


def _application(service: Service, most_bytes: int) -> FastAPI:
    async def sweep() -> None:
        while True:
            await asyncio.sleep(min(60, service.store.keep_seconds / 4))
            service.store.sweep()

    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[None]:
        sweeper = asyncio.create_task(sweep())
        yield
        sweeper.cancel()
        service.store.clear()  # now, since uvicorn ends by raising the signal that stopped it

    app = FastAPI(
        title="popnet",
        version=version("popnet"),
        docs_url=None,  # both viewers load from other hosts
        redoc_url=None,
        lifespan=lifespan,
        telemetry=_NO_TELEMETRY,
        exception_handlers=dict.fromkeys(
            (Refusal, PopnetError, RequestValidationError, HTTPException, OSError, Exception), _refuse
        ),
    )
    queues = Queues(service.predictor.inputs.workers.count)
    app.include_router(api_routes(service, queues, most_bytes))
    app.include_router(page_routes(service, queues, most_bytes))

    @app.get("/health")
    async def health() -> dict[str, str]:
        return {"status": "ok"}

    return app


def _warm_up(service: Service) -> None:
    """Loads now what the first request would wait for."""
    predictor, inputs = service.predictor, service.predictor.inputs
    # One more than the cores, so that a video that hangs leaves them all in use.
    inputs.workers.grow(own_cores() + 1)
    if inputs.pictures:
        inputs.workers.start()
    load_gradients(predictor)
    for each in inputs.pictures.values():
        each.encoder.maps(np.zeros((1, SIDE, SIDE, 3), np.uint8))
    if inputs.headline:
        if inputs.encoded and (subwords := inputs.headline.words.subwords):
            subwords.compile()
        service.run.predict(headline="a headline", channel=predictor.channels.table["channel"][0])


def _is_no_cancellation(record: logging.LogRecord) -> bool:
    """Requests that are still open at the end are cancelled, which is no fault."""
    return not (record.exc_info and isinstance(record.exc_info[1], asyncio.CancelledError))


def serve(
    run: Run | str | Path,
    *,
    host: str = "127.0.0.1",
    port: int = 8000,
    token: str | None = None,
    max_upload_mb: float = 1000,
    keep_minutes: float = 60,
    writer: str | None = None,
    writer_model: str | None = None,
    writer_timeout: float | None = None,
) -> None:
    """Serves until it is interrupted. `token` is by default POPNET_TOKEN; port 0 takes a free one."""
    rewriter = Writer.named(writer, writer_model, writer_timeout)
    if (token := os.environ.get("POPNET_TOKEN") if token is None else token) == "":
        raise PopnetError("The token is empty. Give a secret, or leave --token and POPNET_TOKEN out.")
    if token is None and not is_loopback(host):
        raise PopnetError(f"Other machines can reach --host {host}, so it needs a token. Set POPNET_TOKEN to a secret.")
    if token is not None and not re.fullmatch(r"[\w.~-]+", token, re.ASCII):
        raise PopnetError("The token goes into an address, so it may hold only letters, digits and . _ ~ -")
    if not (0 < max_upload_mb < np.inf and keep_minutes > 0):
        raise PopnetError("--max-upload-mb and --keep-minutes must be above 0.")
    opened, most_bytes = run if isinstance(run, Run) else load(run), round(max_upload_mb * 1e6)
    try:
        listener = socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except (OSError, OverflowError) as error:
        raise PopnetError(
            f"Cannot listen on {host}, port {port} ({error}). Choose another --port or --host."
        ) from error
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # or each reply on a kept connection waits 40 ms
    with listener, tempfile.TemporaryDirectory(prefix="popnet-uploads-") as folder:
        store = UploadStore(Path(folder), 60 * keep_minutes, _STORED_UPLOADS * max(most_bytes, 100_000_000))
        service = Service(opened, store, rewriter)
        _warm_up(service)
        # An access log would hold the token.
        config = uvicorn.Config(
            Guard(_application(service, most_bytes), token),
            log_level="warning",
            access_log=False,
            ws="none",
            timeout_graceful_shutdown=_GRACE_SECONDS,
        )
        address = f"http://{f'[{host}]' if ':' in host else host}:{listener.getsockname()[1]}/"
        note(f"Serving {opened.path} at {address}{' (it asks for the token)' if token else ''}")
        logging.getLogger("uvicorn.error").addFilter(_is_no_cancellation)
        uvicorn.Server(config).run([listener])
