import re

from rig.browser import watched_page
from rig.command import wait_for

NAME = "<script>alert(1)</script>"


def test_the_dashboard_follows_a_run_until_stop_ends_it(command, chromium):
    space = {"ans.alpha": [0, 1], "ans.beta": [1, 2], "seed": list(range(15)), "width": 8, "layers": 1}
    study = command.write("s", search="grid", epochs=2, pack=1, space=space)
    command.order(pause=0.2)
    running = command.start("run", study, "--name", NAME, "--dashboard", "--port", 0, "--workers", 1)
    command.wait_for_epochs(running, NAME, 2 * 16)  # There is a map once a second cell has a trial.
    command.order(pause=3)
    address = wait_for(lambda: re.search(r"http://127.0.0.1:\d+/", running.err), "the address")[0]

    with watched_page(chromium, address) as page:
        page.goto(address)
        page.get_by_role("link", name=NAME).click()
        caption = page.get_by_text(re.compile(r"\d+ complete trials")).first
        first = caption.text_content()
        caption.filter(has_not_text=first).wait_for()
        assert page.locator(".heatmap-label").count() >= 4
        command.order(pause=10)  # Each new trial makes the next page draw all its figures again.
        page.get_by_role("link", name="Optuna Dashboard").click()
        page.get_by_text(NAME).click()
        page.locator(".js-plotly-plot", has_text="Learning curves: ECE").locator(".js-line").first.wait_for()

    assert f"{NAME}: stopped" in command("stop", NAME).out
    assert "ans-tune resume" in running.finish(143).err
    assert "RUNNING" not in {trial.state for trial in command.trials(NAME)}
