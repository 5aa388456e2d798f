"""What the client sends, and what the server takes."""

import errno
import gzip
import io
import tarfile
from pathlib import Path
from unittest.mock import Mock

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from rig.site import running_site

import ans_tune
from ans_tune.server.http.json_body import BadJsonError, parse_json
from ans_tune.server.http.limits import too_large

TABLE = pd.DataFrame({"x": np.sin(range(80)), "y": list("ab") * 40})


@pytest.fixture
def site(sqlite, tmp_path, monkeypatch):
    with running_site(tmp_path) as site:
        monkeypatch.setenv("ANS_TUNE_SERVER", site.url)
        monkeypatch.setenv("ANS_TUNE_TOKEN", site.token)
        yield site


def sent(site, data):
    ans_tune.submit({"name": "s", "data": data, "trials": 1, "epochs": 1, "space": {"width": 8}})
    (upload,) = site.folder.uploads.iterdir()
    return {file.relative_to(upload).as_posix() for file in upload.rglob("*") if file.is_file()}


def write_photos(folder, count=12):
    folder.mkdir(parents=True)
    for index in range(count):
        Image.fromarray(np.random.default_rng().integers(0, 256, (4, 4), np.uint8)).save(
            folder / f"{index}.png"
        )


def test_of_a_folder_of_photos_only_the_photos_are_sent_and_links_to_them_work(site, tmp_path):
    for folder in ("photos/train/cat", "elsewhere/dogs", "photos/family"):
        write_photos(tmp_path / folder)
    for secret in ("elsewhere/dogs/id_rsa", "elsewhere/dogs/pay.csv", "photos/notes.txt"):
        Path(secret).write_text("private")
    Path("photos/train/dog").symlink_to(tmp_path / "elsewhere/dogs")
    Path("photos/train/cat/loop").symlink_to(tmp_path / "photos/train/cat")
    Path("photos/home").symlink_to(tmp_path / "elsewhere")
    (disguised := Path("photos/train/cat/key.png")).symlink_to(tmp_path / "elsewhere/dogs/id_rsa")
    with pytest.raises(ans_tune.InputError, match=r"key\.png"), pytest.MonkeyPatch.context() as patch:
        patch.setattr("ans_tune.client._archive", None)
        sent(site, "./photos")
    disguised.unlink()
    assert sent(site, "./photos") == {
        f"photos/train/{kind}/{n}.png" for kind in ("cat", "dog") for n in range(12)
    }
    site.drive("s", work=None)
    photo = Path("photos/train/cat/0.png").read_bytes()
    answer = site.http.post(
        "/study/predict?name=s", files=[("data", (f"{n}.png", photo)) for n in range(1001)]
    )
    assert "1,001 rows" in answer.text


def test_of_a_folder_of_tables_only_the_splits_are_sent(site, tmp_path):
    write_photos(tmp_path / "elsewhere")
    Path("tables").mkdir()
    for shift, name in enumerate(("train.csv", "test.csv", "salaries.csv")):
        TABLE.assign(x=TABLE["x"] + shift).to_csv(f"tables/{name}", index=False)
    Path("tables/more").symlink_to(tmp_path / "elsewhere")
    assert sent(site, "./tables") == {"tables/train.csv", "tables/test.csv"}


def test_a_compressed_table_goes_with_its_list_of_test_rows(site):
    TABLE.to_csv("t.csv.gz", index=False)
    Path("t.test-rows.txt").write_text(" ".join(map(str, range(20))))
    assert sent(site, {"path": "t.csv.gz", "split": 0}) == {"t.csv.gz", "t.test-rows.txt"}


def test_the_limit_applies_to_the_unpacked_size_on_every_route(site):
    half, archive, arrays = gzip.compress(b"1,a\n" * 1_500_000), io.BytesIO(), io.BytesIO()
    with tarfile.open(fileobj=archive, mode="w") as tar:
        for name in ("d/train.csv.gz", "d/test.csv.gz"):
            (member := tarfile.TarInfo(name)).size = len(half)
            tar.addfile(member, io.BytesIO(half))
    np.savez_compressed(arrays, x=np.zeros(1_300_000))
    for data in (
        ("t.csv.gz", half * 2),
        ("d.tar", archive.getvalue()),
        ("t.npz", arrays.getvalue()),
        ("t.parquet", pd.DataFrame({"x": pd.Categorical(["long" * 1000] * 3000)}).to_parquet()),
    ):
        for path in ("/api/v1/auto", "/api/v1/studies", "/new/columns"):
            answer = site.http.post(path, files={"data": data, "study": ("s.yaml", "data: t")})
            assert (answer.status_code, "than the 10 MB" in answer.json()["detail"]) == (413, True), data[0]
        assert "than the 10 MB" in site.http.post("/new/check", files={"data": data}).text
    assert too_large(10**7 + 1, 10**7).startswith(
        "The upload is 10.1 MB, and the server takes at most 10 MB."
    )


def test_a_form_takes_any_number_of_fields_and_drops_no_file(site):
    table = ("t.csv", TABLE.to_csv(index=False))
    answer = site.http.post(
        "/api/v1/auto", data={"drop": [f"c{n}" for n in range(1001)]}, files={"data": table}
    )
    assert "'c0'" in answer.json()["detail"]
    for path in ("/api/v1/auto", "/new/columns"):
        assert "1,001 files" in site.http.post(path, files=[("data", table)] * 1001).json()["detail"]


def test_a_full_temporary_folder_is_named(site, monkeypatch):
    full = Mock(side_effect=OSError(errno.ENOSPC, "No space left on device"))
    monkeypatch.setattr("starlette.datastructures.UploadFile.write", full)
    with pytest.raises(ans_tune.AnsTuneError, match="temporary folder cannot take the upload: No space"):
        ans_tune.submit({"name": "s", "data": "digits"})


def test_the_preview_chooses_the_target_that_training_would(site):
    table = TABLE.rename(columns={"y": "label"})[["label", "x"]].to_csv(index=False)
    page = site.http.post("/new/columns", files={"data": ("t.csv", table)}).text
    assert " selected>label</option>" in page


def test_the_routes_refuse_what_is_no_json_with_its_cause(site):
    for body, words in (
        ('{"settings": {"lr": Infinity}}', "at 'settings', 'lr'"),
        ('{"settings": {', "ends before"),
    ):
        answer = site.http.post(
            "/api/v1/studies/s/enqueue", content=body, headers={"content-type": "application/json"}
        )
        assert (answer.status_code, words in answer.json()["detail"]) == (422, True)


@pytest.mark.parametrize(
    ("body", "words"),
    [
        (b" ", "it is empty"),
        (b'[{"a": "x', "ends before"),
        (b"[{'a': 1}]", "single quote at line 1, column 3"),
        (b'[{"a": 1},\n]', "a comma has nothing after it"),
        (b'{"a": 1}\n{"a": 2}', "more follows its first value, at line 2"),
        (b'[{"a": None}]', "'None}]' cannot stand"),
        (b'["\xe9"]', "not UTF-8"),
        (b"[" * 5000, "nested too deeply"),
        (b'[{"a": 1}, {"a": NaN}]', "at item 2, 'a'"),
        (b"[[1, -1e999]]", "at item 1, item 2"),
        (b"[1" + b"0" * 400 + b"]", "too large a number"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_json_gets_a_sentence_that_names_the_cause(body, words):
    with pytest.raises(BadJsonError) as raised:
        parse_json(body)
    assert words in str(raised.value)
