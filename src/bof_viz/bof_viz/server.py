"""The live page's web server. It has its own thread and pushes nothing, so no viewer holds anything up."""

import asyncio
import re
import socket
import threading
from collections.abc import Awaitable, Callable
from pathlib import Path

from aiohttp import web

from bof_viz.live import Live

PAGE = Path(__file__).with_name("page")
_FILES = {"/": "index.html", "/live.js": "live.js", "/style.css": "style.css"}
_HOST = re.compile(r"(127\.0\.0\.1|localhost|\[::1\])(:\d+)?", re.IGNORECASE)
_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; img-src 'self' data:; frame-ancestors 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}

Handler = Callable[[web.Request], Awaitable[web.StreamResponse]]


@web.middleware
async def _local_only(request: web.Request, handler: Handler) -> web.StreamResponse:
    """Any web site can point its own name at 127.0.0.1. The port is free, because ssh -L changes it."""
    if not _HOST.fullmatch(request.host):
        raise web.HTTPForbidden(text="This page is served only as 127.0.0.1 or localhost.")
    response = await handler(request)
    response.headers.update(_HEADERS)
    return response


class Server:
    def __init__(self, live: Live) -> None:
        self._live = live
        listener = socket.create_server(("127.0.0.1", 0))
        self.url = f"http://127.0.0.1:{listener.getsockname()[1]}/"
        application = web.Application(middlewares=[_local_only])
        application.add_routes(web.get(path, self._file) for path in _FILES)
        application.add_routes(
            [
                web.get("/rig.json", self._rig),
                web.get("/state.json", self._state),
                web.get("/curve.json", self._curve),
                web.get("/camera.jpg", self._camera),
            ]
        )
        self._runner = web.AppRunner(application, access_log=None, shutdown_timeout=0.1)
        self._loop = asyncio.new_event_loop()
        self._loop.run_until_complete(self._runner.setup())
        self._loop.run_until_complete(web.SockSite(self._runner, listener).start())
        self._thread = threading.Thread(target=self._loop.run_forever, name="live page", daemon=True)
        self._thread.start()

    def close(self) -> None:
        asyncio.run_coroutine_threadsafe(self._runner.cleanup(), self._loop).result()
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()

    async def _file(self, request: web.Request) -> web.StreamResponse:
        return web.FileResponse(PAGE / _FILES[request.path])

    async def _rig(self, _: web.Request) -> web.Response:
        return web.json_response(self._live.describe())

    async def _state(self, _: web.Request) -> web.Response:
        return web.json_response(self._live.state())

    async def _curve(self, _: web.Request) -> web.Response:
        return web.json_response(self._live.curve())

    async def _camera(self, _: web.Request) -> web.Response:
        picture = self._live.picture()
        return web.Response(body=picture, content_type="image/jpeg") if picture else web.Response(status=204)
