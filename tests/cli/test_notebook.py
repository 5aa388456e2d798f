import contextlib
from pathlib import Path

import pytest
from jupyter_client.manager import start_new_kernel

SET_UP = f"""
import sys
sys.path.insert(0, {str(Path(__file__).parents[1])!r})
import ans_tune
from rig.stand_ins import Workers
stand_ins = Workers(work=None).in_place_of_ray()
stand_ins.__enter__()
name, space = "<b>s", {{"method": "ans", "ans.alpha": [0, 1], "ans.beta": [1, 2], "width": 8}}
study = {{"name": name, "data": {{"name": "digits", "limit": 200}}, "search": "grid", "epochs": 2, "space": space}}
"""


@pytest.fixture
def cell(command):
    """Runs code in a real kernel, and gives its outputs by kind."""
    variables = command.environment | command.forking()
    manager, client = start_new_kernel(cwd=str(command.folder), env=variables, startup_timeout=200)

    def run(code):
        messages = []
        reply = client.execute_interactive(code, timeout=300, output_hook=messages.append)
        assert reply["content"]["status"] == "ok", "\n".join(reply["content"]["traceback"])
        return {one["msg_type"]: one["content"]["data"] for one in messages if "data" in one["content"]}

    with contextlib.ExitStack() as stack:
        stack.callback(manager.shutdown_kernel, now=True)
        stack.callback(client.stop_channels)
        yield run


def test_a_cell_shows_progress_and_each_result_has_a_short_line_and_a_view(cell):
    cell(SET_UP)
    outputs = cell("ans_tune.run(study)")
    assert '<progress value="1.0" max="1">' in outputs["update_display_data"]["text/html"]
    assert outputs["execute_result"]["text/plain"].startswith(
        "<Status '<b>s': finished, 4 of 4 trials; the best"
    )
    for code, kind, part in [
        ("ans_tune.status(name)", "Status", "<th>ans.alpha</th>"),
        ("ans_tune.confirm(name, top=1, seeds=2)", "Confirmation", "±"),
        ("ans_tune.heatmap(name, 'ans.alpha', 'ans.beta')", "Heatmap", "<iframe"),
        ("ans_tune.export(name, 'model')", "Model", "<td>validation</td>"),
    ]:
        shown = cell(code)["execute_result"]
        assert shown["text/plain"].startswith(f"<{kind} ") and len(shown["text/plain"]) < 250
        assert part in shown["text/html"] and "<b>s" not in shown["text/html"]
