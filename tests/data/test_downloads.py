import hashlib
import shutil
import sys
import threading
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler
from types import SimpleNamespace

import numpy as np
import pytest

from hwflow.config.data import NAMED_DATASETS, Data
from hwflow.data import downloads, load_dataset
from hwflow.errors import HwflowError


@pytest.fixture
def served(tmp_path, monkeypatch):
    """A small CIFAR-10 on a loopback server, as the only download; yields its file and requests."""
    batches = tmp_path / "packed" / "cifar-10-batches-bin"
    batches.mkdir(parents=True)
    (batches / "batches.meta.txt").write_text("green\nred\n\n")
    green, red = (bytes([n, *np.repeat(255 * np.eye(3, dtype=int)[1 - n], 1024)]) for n in (0, 1))
    (batches / "data_batch_1.bin").write_bytes((green + red) * 5)
    (batches / "test_batch.bin").write_bytes(red + green)
    shutil.make_archive(tmp_path / "cifar-10-binary", "gztar", batches.parent)
    archive, requests = tmp_path / downloads.CIFAR_ARCHIVE, []

    class Handler(SimpleHTTPRequestHandler):
        def log_request(self, *_):
            requests.append(self.path)

        def copyfile(self, source, target):
            is_cut_short = (tmp_path / "flaky").exists() and len(requests) < 3
            target.write(source.read(20 if is_cut_short else -1))

    with HTTPServer(("127.0.0.1", 0), partial(Handler, directory=tmp_path)) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        hashes = {archive.name: hashlib.sha256(archive.read_bytes()).hexdigest()}
        address = f"http://127.0.0.1:{server.server_port}/"
        monkeypatch.setattr(downloads, "DOWNLOADS", {"cifar10": (address, hashes)})
        monkeypatch.setenv("HWFLOW_CACHE", str(tmp_path / "cache"))
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.setattr("pooch.core.time", SimpleNamespace(sleep=lambda _: None))
        yield archive, requests
        server.shutdown()


def test_a_named_dataset_is_fetched_once_and_again_if_its_copy_is_damaged(served, tmp_path):
    archive, requests = served
    for _ in range(2):
        data = load_dataset(Data(source="cifar10"), 0)
    assert len(requests) == 1
    assert [data.classes[label] for label in data.test.labels] == ["red", "green"]
    assert np.allclose(data.test.samples.mean((1, 2)), [0.299, 0.587])
    (tmp_path / "cache" / "cifar10" / archive.name).write_bytes(b"cut short")
    assert load_dataset(Data(source="cifar10"), 0).fingerprint == data.fingerprint
    assert len(requests) == 2


def test_a_broken_download_is_tried_again_under_a_bar(served, tmp_path, capsys, monkeypatch):
    (tmp_path / "flaky").touch()
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    assert downloads.fetch("cifar10").read_bytes() == served[0].read_bytes()
    assert len(served[1]) == 3
    assert "100%" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda path: path.write_bytes(b"other"), "does not match"),
        (lambda path: path.unlink(), "404"),
    ],
)
def test_a_wrong_or_missing_download_is_explained_and_not_kept(served, tmp_path, spoil, message):
    spoil(served[0])
    with pytest.raises(HwflowError, match=f"(?s){message}.*data.source"):
        load_dataset(Data(source="cifar10"), 0)
    assert not list((tmp_path / "cache" / "cifar10").iterdir())


def test_every_name_but_the_bundled_ones_has_a_download():
    bundled = {"digits", "sklearn-wine", "sklearn-diabetes", "hermite-gauss"}
    assert {*bundled, *downloads.DOWNLOADS} == set(NAMED_DATASETS)
