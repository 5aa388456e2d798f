"""Writes routes.json into a tests/fixtures/release-VERSION folder. Run it there, with the release on PYTHONPATH.

It holds the release's OpenAPI description, and what its routes answered about a copy of the folder's store.
"""

import json
import shutil
import tempfile
from pathlib import Path
from unittest.mock import Mock

from fastapi.testclient import TestClient

from ans_tune.server.api.routes import build_app
from ans_tune.store.database import Database

CALLS = [
    "GET /health",
    "GET /studies",
    "GET /studies/plans",
    "GET /studies/spend/trials",
    "POST /studies/spend/stop",
]

with (
    tempfile.TemporaryDirectory() as folder,
    Database(f"sqlite:///{shutil.copy('ans-tune.db', folder)}") as database,
):
    http = TestClient(build_app(Mock(database=database)), base_url="http://testserver/api/v1")
    answers = {call: http.request(*call.split()).raise_for_status().json() for call in CALLS}
    Path("routes.json").write_text(
        json.dumps({"openapi": http.get("/openapi.json").json(), "answers": answers}) + "\n"
    )
