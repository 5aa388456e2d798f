import contextlib
import json

import pytest
from rig.browser import watched_page
from rig.site import running_site
from rig.stand_ins import made_up_scores, pretend

HOSTILE = '"><img src=x onerror=alert(1)> ü?#&'
SPACE = {"method": ["none", "dropout"], "lr": {"low": 1e-4, "high": 0.1, "log": True}, "width": [16, 64, 128]}


@pytest.fixture(scope="session")
def site(tmp_path_factory):
    """It has a pruned search under a hostile name, a small grid, and a study that failed."""

    def diverging(above):
        return lambda job: pretend(job, lambda own, epoch: own["lr"] < above and made_up_scores(own, epoch))

    with running_site(tmp_path_factory.mktemp("site")) as site:
        site.pruned = HOSTILE
        for name, above, keys in (
            (HOSTILE, 0.06, {"trials": 60, "epochs": 9, "search": "random", "space": SPACE}),
            ("grid", 1, {"epochs": 2, "search": "grid", "space": {"lr": [0.01, 0.1], "width": [8, 64]}}),
            ("broken", 0, {"trials": 2, "epochs": 2, "space": SPACE}),
        ):
            site.submit(json.dumps({"name": name, "data": "digits"} | keys))
            site.drive(name, diverging(above))
        yield site


@pytest.fixture
def visit(site, chromium):
    """Opens a page of the site, signed in unless `token` is empty."""
    with contextlib.ExitStack() as stack:

        def open_page(path="", token=site.token, **options):
            page = stack.enter_context(watched_page(chromium, site.url, **options))
            if token:
                page.request.post(f"{site.url}sign-in", form={"token": token}, max_redirects=0)
            page.goto(site.url + path.lstrip("/"))
            page.wait_for_selector("body.loaded")
            return page

        yield open_page
