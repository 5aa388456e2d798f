"""A command on a server."""

import json

import pytest
from rig.site import running_site

import ans_tune
from ans_tune.cli import result_commands
from ans_tune.errors import InputError

COMMAND = "sh train.sh {x} {folder}"
SCRIPT = """
mkdir "$2/model"; echo "$1" > "$2/model/weights"; echo private > private; ln -s "$PWD/private" "$2/link"
printf '\\033[31m%s\\n' "$PWD/private/card-4111"; echo acc=1; exit "$1"
"""


def test_a_server_runs_only_a_listed_command_and_shows_its_log_as_it_does_a_traceback(
    tmp_path, monkeypatch, capsys
):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "train.sh").write_text(SCRIPT)
    study = {"name": "s", "command": COMMAND, "objectives": {"acc": "maximize"}, "space": {"x": [0, 1]}}
    with running_site(tmp_path, commands=[COMMAND]) as site:
        monkeypatch.setenv("ANS_TUNE_TOKEN", site.token)
        for refused, option in (
            ({"command": f"{COMMAND} -v"}, "command"),
            ({"log_to": ["mlflow"]}, "tracker"),
        ):
            with pytest.raises(InputError, match=f"--allow-{option}"):
                ans_tune.submit(study | refused, server=site.url)
        site.submit(json.dumps(study))
        site.drive("s", work=None)

        result_commands.logs("s", 0, server=site.url)
        assert capsys.readouterr().out == "card-4111\nacc=1\n"
        ans_tune.export("s", "best", server=site.url)
        assert (tmp_path / "best/model/weights").read_text() == "0\n"
        assert not (tmp_path / "best/link").exists()
        assert "card-4111" in str(ans_tune.trials("s", server=site.url))
        assert "train.sh" in site.http.get("/study?name=s").text

        monkeypatch.setenv("ANS_TUNE_TOKEN", site.read_token)
        assert "card-4111" not in ans_tune.logs("s", 0, server=site.url) + str(
            ans_tune.trials("s", server=site.url)
        )
