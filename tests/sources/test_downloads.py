"""The cache, against small files in the real formats on a loopback server."""

import hashlib
import http.server
import multiprocessing
import pickle
import socket
import tarfile
import threading
from collections import Counter
from dataclasses import dataclass

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from torchvision import datasets

from ans_tune.errors import InputError
from ans_tune.sources.built_in import read_built_in

SOURCES = {
    "mnist": datasets.MNIST,
    "fashion-mnist": datasets.FashionMNIST,
    "cifar10": datasets.CIFAR10,
    "cifar100": datasets.CIFAR100,
}
ONE_OF_EACH_FORMAT = ["mnist", "cifar10"]


class Mirror(http.server.HTTPServer):
    """Serves a folder and counts the downloads. While `breaks_off`, it sends only half of each file."""

    def __init__(self, folder):
        super().__init__(("127.0.0.1", 0), Handler)
        self.folder, self.url = folder, f"http://127.0.0.1:{self.server_port}/"
        self.downloads, self.breaks_off = Counter(), False


class Handler(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        name = self.path.lstrip("/")
        content = (self.server.folder / name).read_bytes()
        self.send_response(200)
        self.send_header("Content-Length", str(len(content)))
        self.end_headers()
        # torchvision first looks for redirects, with a GET that it marks like this and never reads.
        if self.headers["Method"] != "HEAD":
            self.server.downloads[name] += 1
            self.wfile.write(content[: len(content) // 2] if self.server.breaks_off else content)

    def log_message(self, *arguments):
        pass


@dataclass
class Published:
    name: str
    files: list
    images: np.ndarray
    labels: np.ndarray

    def assert_is_read(self):
        splits = read_built_in(self.name)
        assert_array_equal(np.concatenate([splits["train"].inputs, splits["test"].inputs]), self.images)
        assert_array_equal(np.concatenate([splits["train"].labels, splits["test"].labels]), self.labels)


def md5(path):
    return hashlib.md5(path.read_bytes()).hexdigest()


@pytest.fixture
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("ANS_TUNE_DATA", str(tmp_path / "cache"))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    return tmp_path / "cache"


@pytest.fixture
def mirror(tmp_path):
    (tmp_path / "mirror").mkdir()
    with Mirror(tmp_path / "mirror") as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture
def dead_url():
    """A port that is ours, so that nothing else can answer there, but that accepts no connection."""
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        yield f"http://127.0.0.1:{closed.getsockname()[1]}/"


@pytest.fixture
def publish(cache, mirror, monkeypatch, write_split):
    """Puts a data set on the mirror, and points torchvision to `urls`, by default the mirror's."""

    def publish_idx(source, urls):
        parts = [write_split(mirror.folder, *split, (28, 28), ".gz") for split in (("train", 9), ("t10k", 3))]
        files = [file for file, _ in source.resources]
        monkeypatch.setattr(source, "mirrors", urls)
        monkeypatch.setattr(source, "resources", [(file, md5(mirror.folder / file)) for file in files])
        return files, [(images[:, None], labels) for images, labels in parts]

    def publish_cifar(source, urls):
        folder, random, parts = mirror.folder / source.base_folder, np.random.default_rng(0), []
        folder.mkdir()
        for listing in ("train_list", "test_list"):
            files = [file for file, _ in getattr(source, listing)]
            for file in files:
                images, labels = random.integers(0, 256, (4, 3, 32, 32), np.uint8), random.integers(0, 10, 4)
                columns = {"labels": labels.tolist()}
                if source is datasets.CIFAR100:
                    columns = {"coarse_labels": [0] * 4, "fine_labels": labels.tolist()}
                (folder / file).write_bytes(pickle.dumps({"data": images.reshape(4, -1)} | columns))
                parts.append((images, labels))
            monkeypatch.setattr(source, listing, [[file, md5(folder / file)] for file in files])
        meta = folder / source.meta["filename"]
        meta.write_bytes(pickle.dumps({source.meta["key"]: list("abcdefghij")}))
        with tarfile.open(mirror.folder / source.filename, "w:gz") as archive:
            archive.add(folder, folder.name)
        monkeypatch.setattr(source, "meta", source.meta | {"md5": md5(meta)})
        monkeypatch.setattr(source, "tgz_md5", md5(mirror.folder / source.filename))
        monkeypatch.setattr(source, "url", urls[0] + source.filename)
        return [source.filename], parts

    def publish(name, urls=None):
        write = publish_cifar if name.startswith("cifar") else publish_idx
        files, parts = write(SOURCES[name], urls or [mirror.url])
        return Published(name, files, *map(np.concatenate, zip(*parts, strict=True)))

    return publish


@pytest.mark.parametrize("name", SOURCES)
def test_a_data_set_is_downloaded_quietly_and_then_cached(publish, mirror, capsys, name):
    published = publish(name)
    published.assert_is_read()
    published.assert_is_read()
    assert mirror.downloads == Counter(published.files)
    assert capsys.readouterr().out == ""


@pytest.mark.filterwarnings("ignore:.*use of fork.*:DeprecationWarning")
@pytest.mark.parametrize("name", ONE_OF_EACH_FORMAT)
def test_four_workers_share_one_download(publish, mirror, monkeypatch, name):
    published = publish(name)
    # Forked workers inherit the patched addresses and checksums.
    context = multiprocessing.get_context("fork")
    start, unpackings, unpack = context.Barrier(4), context.Value("i", 0), datasets.utils.extract_archive

    def count_and_unpack(*arguments):
        unpackings.value += 1
        unpack(*arguments)

    def work():
        start.wait()
        published.assert_is_read()

    monkeypatch.setattr(datasets.utils, "extract_archive", count_and_unpack)
    workers = [context.Process(target=work, daemon=True) for _ in range(4)]
    for worker in workers:
        worker.start()
    for worker in workers:
        worker.join(60)
    assert [worker.exitcode for worker in workers] == [0] * 4
    assert mirror.downloads == Counter(published.files)
    assert unpackings.value <= 1


@pytest.mark.parametrize("name", ONE_OF_EACH_FORMAT)
def test_a_download_that_broke_off_is_noticed_and_fetched_again(publish, mirror, name):
    published = publish(name)
    mirror.breaks_off = True
    with pytest.raises(InputError, match="missing or incomplete"):
        read_built_in(name)
    mirror.breaks_off = False
    published.assert_is_read()
    assert mirror.downloads == Counter([*published.files, published.files[0]])


@pytest.mark.parametrize(
    ("name", "file", "downloads"),
    [("mnist", "MNIST/raw/t10k-images-idx3-ubyte.gz", 1), ("cifar10", "cifar-10-batches-py/data_batch_3", 0)],
)
def test_only_a_partial_file_is_replaced(publish, mirror, cache, name, file, downloads):
    published = publish(name)
    published.assert_is_read()
    mirror.downloads.clear()
    (cache / file).write_bytes((cache / file).read_bytes()[:-100])
    published.assert_is_read()
    assert mirror.downloads.total() == downloads


def test_a_dead_mirror_is_passed_over(publish, mirror, dead_url):
    published = publish("mnist", [dead_url, mirror.url])
    published.assert_is_read()
    assert mirror.downloads == Counter(published.files)


@pytest.mark.parametrize(("name", "place"), [("fashion-mnist", "FashionMNIST/raw"), ("cifar100", "")])
def test_without_a_network_the_message_says_where_to_put_the_files(
    publish, mirror, cache, dead_url, name, place
):
    published = publish(name, [dead_url])
    with pytest.raises(InputError) as raised:
        read_built_in(name)
    for part in (*published.files, dead_url, f"put that in {cache / place},", "ANS_TUNE_DATA"):
        assert part in str(raised.value)
    assert socket.getdefaulttimeout() is None

    for file in published.files:
        (mirror.folder / file).rename(cache / place / file)
    published.assert_is_read()
