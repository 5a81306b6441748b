"""Assembles the web application."""

from importlib.metadata import version
from pathlib import Path

from fastapi import FastAPI
from fastapi.middleware.gzip import GZipMiddleware
from fastapi.staticfiles import StaticFiles

from opverdict_app.services.service import Service
from opverdict_app.web import errors, health, metrics
from opverdict_app.web.access import OPEN, needs
from opverdict_app.web.api import alerts as alerts_api
from opverdict_app.web.api import case as case_api
from opverdict_app.web.api import checks as checks_api
from opverdict_app.web.api import diff as diff_api
from opverdict_app.web.api import fleet as fleet_api
from opverdict_app.web.api import matrix as matrix_api
from opverdict_app.web.api import model as model_api
from opverdict_app.web.api import regressions as regressions_api
from opverdict_app.web.api import reproducer as reproducer_api
from opverdict_app.web.api import runs as runs_api
from opverdict_app.web.api import search as search_api
from opverdict_app.web.api import slowdowns as slowdowns_api
from opverdict_app.web.api import support as support_api
from opverdict_app.web.api import timings as timings_api
from opverdict_app.web.api import trends as trends_api
from opverdict_app.web.api import uploads as uploads_api
from opverdict_app.web.api import worker as worker_api
from opverdict_app.web.exposure import Exposure
from opverdict_app.web.gate import Gate
from opverdict_app.web.headers import SecurityHeaders
from opverdict_app.web.openapi import describe_access
from opverdict_app.web.pages import (
    alerts,
    badges,
    case,
    checks,
    diff,
    docs,
    matrix,
    model,
    operators,
    regressions,
    runs,
    search,
    sign_in,
    timeline,
    timings,
    trends,
    workers,
)

_PAGES = [
    sign_in.router,
    docs.router,
    matrix.router,
    trends.router,
    badges.router,
    search.router,
    operators.router,
    model.router,
    runs.router,
    case.router,
    diff.router,
    timings.router,
    checks.router,
    timeline.router,
    regressions.router,
    workers.router,
    alerts.router,
]
_API = [
    checks_api.router,
    regressions_api.router,
    slowdowns_api.router,
    uploads_api.router,
    runs_api.router,
    case_api.router,
    reproducer_api.router,
    diff_api.router,
    matrix_api.router,
    trends_api.router,
    search_api.router,
    timings_api.router,
    support_api.router,
    model_api.router,
    fleet_api.router,
    alerts_api.router,
]
_GZIP_LEVEL = 3  # a wide matrix shrinks nearly as much as at 9, in a fraction of the time


def create_app(service: Service, *, listens_on_loopback: bool = False) -> FastAPI:
    # FastAPI's own documentation pages load their scripts from a CDN.
    app = FastAPI(
        title="opverdict",
        version=version("opverdict"),
        docs_url=None,
        redoc_url=None,
        openapi_url="/api/v1/openapi.json",
    )
    app.state.service = service
    app.state.database = service.database
    app.state.published_runs = None  # in a static copy, the only runs that pages may show
    # Routes are tried in order, and workers ask most often.
    app.include_router(worker_api.router, prefix="/api/v1", responses=errors.DOCUMENTED)
    for router in _PAGES:
        app.include_router(router, include_in_schema=False)
    app.include_router(
        checks_api.actions, prefix="/api/v1", responses=errors.DOCUMENTED, dependencies=[needs("trigger")]
    )
    app.include_router(checks.actions, include_in_schema=False, dependencies=[needs("trigger")])
    for router in _API:
        app.include_router(router, prefix="/api/v1", responses=errors.DOCUMENTED)
    app.include_router(health.router, dependencies=[OPEN])
    app.include_router(metrics.router)
    app.mount("/static", StaticFiles(directory=Path(__file__).parent / "static"))
    errors.install(app)
    describe_access(app)
    app.add_middleware(Gate, exposure=Exposure(service.config.service, listens_on_loopback))
    app.add_middleware(GZipMiddleware, compresslevel=_GZIP_LEVEL)
    app.add_middleware(SecurityHeaders)
    return app
