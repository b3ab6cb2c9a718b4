import io
import shutil
import struct
import zipfile
import zlib

import numpy as np
import pytest
from PIL import Image

from hwflow.config.data import Data
from hwflow.data import archives, folders, load_dataset
from hwflow.data.images import WHITE, decode_image
from hwflow.errors import InputError

RAMP = np.add.outer(np.arange(0, 120, 10), np.arange(0, 128, 8)).astype(np.uint8)


def encoded(image, kind="PNG", **options):
    image.save(buffer := io.BytesIO(), kind, **options)
    return buffer.getvalue()


def sideways():
    exif = Image.Exif()
    exif[0x0112] = 6  # To be shown turned a quarter clockwise.
    return encoded(Image.fromarray(np.rot90(RAMP)), "JPEG", exif=exif, quality=100)


def write(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content)
    return folder


def classes(*folders, shape=(6, 6)):
    return {
        f"{folder}/{n}.png": encoded(Image.new("L", shape, 40 * index + n))
        for index, folder in enumerate(folders)
        for n in range(5)
    }


def load(source, **settings):
    return load_dataset(Data(source=str(source), **settings), 0)


@pytest.mark.parametrize(
    "content",
    [
        *(encoded(Image.fromarray(RAMP).convert(mode)) for mode in ("L", "P", "LA", "RGB", "RGBA")),
        *(encoded(Image.fromarray(RAMP * np.uint16(257)), kind) for kind in ("PNG", "TIFF", "PPM")),
        *(encoded(Image.fromarray(RAMP), kind) for kind in ("BMP", "GIF")),
        encoded(Image.fromarray(RAMP / np.float32(255)), "TIFF"),
        encoded(Image.fromarray(RAMP).convert("CMYK"), "TIFF"),
        sideways(),
    ],
    ids=range(13),
)
def test_every_encoding_gives_the_same_upright_greys(content):
    assert abs(decode_image(content, Data(), "image") / WHITE - RAMP / 255).max() < 0.01


def test_what_is_transparent_is_white():
    image = Image.new("RGBA", (2, 1))
    image.putpixel((0, 0), (0, 0, 0, 255))
    assert decode_image(encoded(image), Data(), "image").tolist() == [[0, WHITE]]


def test_postscript_is_never_opened():
    assert decode_image(encoded(Image.fromarray(RAMP), "EPS"), Data(), "renamed.png") is None


@pytest.mark.parametrize("side", [12_000, 100_000])
def test_a_huge_image_is_refused_from_its_header(side):
    small, header = (
        encoded(Image.fromarray(RAMP)),
        b"IHDR" + struct.pack(">2i5B", side, side, 8, *[0] * 4),
    )
    with pytest.raises(InputError, match=r"big\.png has .* pixels"):
        decode_image(
            small[:12] + header + struct.pack(">I", zlib.crc32(header)) + small[33:],
            Data(),
            "big.png",
        )


def test_a_real_folder_and_its_archives_are_one_dataset(tmp_path, caplog):
    files = classes("pets/cafe\u0301", "pets/dog") | {
        "pets/dog/more/BIG.JPG": encoded(Image.new("RGB", (300, 200), "white"), "JPEG"),
        "pets/dog/cut.png": encoded(Image.fromarray(RAMP))[:50],
        "pets/dog/empty.jpg": b"",
        "pets/preview.png": encoded(Image.fromarray(RAMP)),
        **dict.fromkeys(
            ["pets/dog/Thumbs.db", "pets/.DS_Store", "__MACOSX/pets/dog/._0.png"], b"x"
        ),
    }
    folder = write(tmp_path / "images", files)
    (folder / "pets/dog/loop").symlink_to(folder)
    data = load(folder)
    assert data.classes == ("caf\u00e9", "dog") and data.train.samples.shape[1:] == (100, 100)
    assert len(data.train) + len(data.validation) + len(data.test) == 11
    assert ((data.train.samples.mean((1, 2)) > 0.1) == data.train.labels).all()
    assert data.skipped == ("pets/dog/cut.png", "pets/dog/empty.jpg", "pets/preview.png")
    assert "3 images" in caplog.text and "cut.png" in caplog.text
    (folder / "pets/dog/loop").unlink()
    for kind in ("zip", "gztar"):
        archive = shutil.make_archive(tmp_path / "packed", kind, folder)
        assert load(archive).fingerprint == data.fingerprint
    assert load(folder, image_size=7).test.samples.shape[1:] == (7, 7)


@pytest.mark.parametrize(
    "splits", [("Train", "val", "test"), ("training_set", "Validation data", "test1")]
)
def test_a_sources_own_splits_are_kept(tmp_path, splits):
    names = [f"{split}/{kind}" for split in splits for kind in "ab"]
    data = load(write(tmp_path, classes(*names)))
    darkest = [round(255 * s.samples.min()) for s in (data.train, data.validation, data.test)]
    assert darkest == [0, 80, 160] and data.train.samples.shape == (10, 6, 6)


@pytest.mark.parametrize(
    ("train", "test"),
    [("seg_train", "seg_test"), ("train/train", "test/test"), ("PetsTrain/images", "PetsTest")],
)
def test_split_folders_may_be_prefixed_or_doubled(tmp_path, train, test):
    data = load(write(tmp_path, classes(*[f"{s}/{kind}" for s in (train, test) for kind in "ab"])))
    assert data.classes == ("a", "b") and round(255 * data.test.samples.min()) == 80


def test_folders_that_could_be_classes_at_either_level_need_a_choice(tmp_path):
    write(tmp_path, classes("monday/a", "monday/b", "tuesday/a", "tuesday/b"))
    with pytest.raises(InputError, match="monday, tuesday, or the inner ones, a, b"):
        load(tmp_path)
    assert load(tmp_path, class_folders="inner").classes == ("a", "b")
    assert load(tmp_path, class_folders="outer").classes == ("monday", "tuesday")


@pytest.mark.parametrize(("name", "encoding"), [("Käse", "cp437"), ("São", "cp850")])
def test_a_zip_from_windows_keeps_its_accents(tmp_path, name, encoding):
    path, stand_in = tmp_path / "windows.zip", "Q" * len(name)
    with zipfile.ZipFile(path, "w") as archive:
        for place, content in classes(stand_in, "x").items():
            archive.writestr(place, content)
    path.write_bytes(path.read_bytes().replace(stand_in.encode(), name.encode(encoding)))
    assert set(load(path).classes) == {name, "x"}


def test_a_class_may_be_called_train(tmp_path):
    assert load(write(tmp_path, classes("car", "car/more", "train"))).classes == ("car", "train")


@pytest.mark.parametrize("names", [["all"], ["train", "test"]])
def test_images_without_class_folders_are_explained(tmp_path, names):
    with pytest.raises(InputError, match="a folder for each class"):
        load(write(tmp_path, classes(*names)))


def test_a_12_bit_camera_is_noticed_and_its_level_spares_8_bit_files(tmp_path, caplog):
    deep = encoded(Image.fromarray(np.full((6, 6), 4095, np.uint16)))
    write(tmp_path, {f"{name}/{n}.png": deep for name in "ab" for n in range(5)})
    assert load(tmp_path).train.samples.max() < 0.07 and "data.white_level" in caplog.text
    write(tmp_path, {f"c/{n}.png": encoded(Image.new("L", (6, 6), 255)) for n in range(5)})
    assert load(tmp_path, white_level=4095).train.samples.min() == 1


def test_images_are_decoded_again_only_when_they_or_their_cache_change(
    tmp_path, monkeypatch, caplog
):
    folder, decoded = write(tmp_path / "images", classes("a", "b") | {"a/cut.png": b""}), []
    monkeypatch.setenv("HWFLOW_CACHE", str(cache := tmp_path / "cache"))
    monkeypatch.setattr(
        folders, "decode_image", lambda *given: decoded.append(given) or decode_image(*given)
    )
    first, second = load(folder), load(folder)
    assert len(decoded) == 11 and caplog.text.count("a/cut.png") == 2
    assert (second.fingerprint, second.skipped) == (first.fingerprint, first.skipped)

    write(folder, {"a/0.png": encoded(Image.new("L", (6, 6), 9))})
    edited = load(folder).fingerprint
    (folder / "a/0.png").rename(folder / "b/9.png")
    moved = load(folder).fingerprint
    assert len({first.fingerprint, edited, moved}) == 3

    (kept,) = cache.glob("decoded/*")
    kept.write_bytes(kept.read_bytes()[:-99])
    assert load(folder).fingerprint == moved
    monkeypatch.setenv("HWFLOW_CACHE", str(kept))  # A file, so nothing can be written in it.
    assert load(folder).fingerprint == moved


def test_an_archive_writes_nothing_and_is_held_to_its_limits(tmp_path, monkeypatch):
    path = tmp_path / "deep" / "images.zip"
    path.parent.mkdir()
    with zipfile.ZipFile(path, "w") as archive:
        for name, content in classes("a", "b", "../outside").items():
            archive.writestr(name, content)
    assert load(path).classes == ("a", "b")
    assert sorted(tmp_path.rglob("*")) == [path.parent, path]
    for limit in ("MAX_FILES", "MAX_FILE_BYTES", "MAX_ARCHIVE_BYTES"):
        with monkeypatch.context() as patch, pytest.raises(InputError, match="the limit is 10"):
            patch.setattr(archives, limit, 10)
            # An archive whose images are cached is not unpacked again.
            patch.setenv("HWFLOW_CACHE", str(tmp_path / "empty"))
            load(path)
    path.write_bytes(path.read_bytes()[:200])
    with pytest.raises(InputError, match="damaged"):
        load(path)
