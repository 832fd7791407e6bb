"""The review page's server: on loopback, under a secret path, and deaf to other pages."""

import secrets
import socket
from pathlib import Path
from typing import Any

import numpy as np
from flask import Blueprint, Flask, Response, abort, request
from werkzeug.exceptions import HTTPException
from werkzeug.serving import BaseWSGIServer, WSGIRequestHandler, make_server

from sparse_cmr3d.errors import InputError
from sparse_cmr3d.reports.page import build_page
from sparse_cmr3d.reports.style import printable
from sparse_cmr3d.review.draft import Changed, Draft, Labelled
from sparse_cmr3d.review.session import Session
from sparse_cmr3d.structures.names import tidy

HOST = "127.0.0.1"
EDITOR = Path(__file__).with_name("editor")
HEADERS = {
    "Cache-Control": "no-store",
    "Content-Security-Policy": "frame-ancestors 'none'",
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


def serve(session: Session, port: int = 0) -> tuple[BaseWSGIServer, str]:
    """A server that is listening, for `serve_forever`, and the address of its page."""
    token = secrets.token_urlsafe(24)
    try:
        listener = socket.create_server((HOST, port))
    except OSError as error:
        raise InputError(f"cannot listen on port {port}: {error.strerror}") from None
    with listener:
        app = _create_app(session, token)
        server = make_server(
            HOST, port, app, threaded=True, request_handler=_Quiet, fd=listener.fileno()
        )
        return server, f"http://{HOST}:{listener.getsockname()[1]}/{token}/"


class _Quiet(WSGIRequestHandler):
    def log_request(self, *_: object) -> None:
        """Requests are not logged."""


def _create_app(session: Session, token: str) -> Flask:
    app = Flask(__name__, static_folder=None)
    # Any other name in Host is a site whose name has been pointed at this machine. Any port will
    # do, for `ssh -L`.
    app.config.update(TRUSTED_HOSTS=[HOST, "localhost"], MAX_CONTENT_LENGTH=64 << 20)
    app.register_blueprint(_routes(session), url_prefix=f"/{token}")

    @app.before_request
    def refuse_strangers() -> None:
        own = f"http://{request.host}"
        if not secrets.compare_digest(request.path.split("/")[1].encode(), token.encode()):
            abort(403, "Open the address that `sparse-cmr3d review` printed")
        if request.headers.get("Origin", own) != own:
            abort(403, "Only the review page may ask this")

    @app.after_request
    def add_headers(response: Response) -> Response:
        response.headers.update(HEADERS)
        return response

    @app.errorhandler(HTTPException)
    @app.errorhandler(InputError)
    @app.errorhandler(OSError)
    @app.errorhandler(MemoryError)
    def explain(error: Exception) -> Response:
        if isinstance(error, HTTPException):
            text, status = error.description or error.name, error.code
        else:
            text, status = str(error) or "out of memory", 409 if isinstance(error, Changed) else 422
        return Response(printable(text), status, mimetype="text/plain")

    return app


def _routes(session: Session) -> Blueprint:
    """No route takes a path: a scan is a place in the session's list."""
    routes = Blueprint("review", __name__)

    def draft_of(key: str) -> Draft:
        return session.drafts[key][1] if key in session.drafts else abort(404)

    @routes.get("/")
    def page() -> str:
        controls = (EDITOR / "controls.html").read_text("utf-8")
        return build_page("Review", EDITOR / "review.js", session.listing(), controls)

    @routes.post("/scans/<int:index>")
    def open_scan(index: int) -> dict[str, Any]:
        return session.open(index) if index < len(session.scans) else abort(404)

    @routes.post("/drafts/<key>/save")
    def save(key: str) -> dict[str, bool]:
        draft, body = draft_of(key), request.get_json()
        try:
            changes = {
                int(own): None if each is None else _labelled(**each)
                for own, each in body["changes"]
            }
            sequence, keep = int(body["sequence"]), bool(body["keep"])
        except (KeyError, TypeError, ValueError, OverflowError) as error:
            abort(400, f"not a list of edits: {error}")
        labelled = draft.save(sequence, changes, keep)
        session.learn([each.label for each in changes.values() if each])
        return {"labelled": labelled}

    @routes.post("/drafts/<key>/fit")
    def fit(key: str) -> list[float]:
        draft_of(key)
        body = request.get_json()
        try:
            spots, taken = _numbers(body["spots"], 3), _numbers(body["taken"], 7)
            hint = _numbers([body["hint"]], 7)[0] if body.get("hint") else None
            storey = max(int(body["storey"]), 0)
            if len(spots) not in (1, 2):
                raise ValueError("expected one spot or two")
        except (KeyError, TypeError, ValueError, OverflowError) as error:
            abort(400, f"not a place in the scan: {error}")
        return session.fit(key, spots, storey, taken, hint).tolist()

    return routes


def _labelled(label: object, box: object) -> Labelled:
    [numbers] = _numbers([box], 7)
    if not (isinstance(label, str) and tidy(label)):
        raise ValueError("a box needs a class")
    return Labelled(tidy(label), tuple(numbers.tolist()))


def _numbers(rows: Any, width: int) -> np.ndarray:
    table = np.array(rows, float).reshape(len(rows), width)
    if not (np.abs(table) < 1e30).all():
        raise ValueError("numbers must be finite")
    return table
