import struct
import zlib

import cv2
import numpy as np
import PIL.Image
import PIL.ImageCms
import PIL.ImageOps
import pytest

from canoseg_ros.errors import CanosegError
from canoseg_ros.frames.images import images_in, read_depth, read_image, read_photo

BGR = cv2.resize(np.random.default_rng(0).integers(0, 256, (3, 4, 3), np.uint8), (160, 120))
CLEAN = PIL.Image.fromarray(BGR[..., ::-1])


def error_of(path, expected=BGR):
    return np.abs(read_image(path).astype(int) - expected).mean()


@pytest.mark.parametrize(
    ("name", "mode"),
    [
        *[(name, "RGB") for name in ("a.jpg", "A.JPEG", "a.png", "a.webp", "a.bmp", "a.tif", "crème brûlée 2.PNG")],
        ("cmyk.jpg", "CMYK"),
        ("cmyk.tiff", "CMYK"),
        ("alpha.png", "RGBA"),
    ],
)
def test_formats_give_the_clean_picture(tmp_path, name, mode):
    CLEAN.convert(mode).save(tmp_path / name, **({} if "tif" in name else {"quality": 95}))
    assert images_in(tmp_path) == [tmp_path / name]
    assert error_of(tmp_path / name) < 2


@pytest.mark.parametrize(
    ("orientation", "stored"), [(3, "ROTATE_180"), (6, "ROTATE_90"), (8, "ROTATE_270"), (2, "FLIP_LEFT_RIGHT")]
)
def test_phone_photos_are_turned_upright(tmp_path, orientation, stored):
    exif = PIL.Image.Exif()
    exif[0x0112] = orientation
    CLEAN.transpose(PIL.Image.Transpose[stored]).save(tmp_path / "a.jpg", exif=exif, quality=95)
    assert error_of(tmp_path / "a.jpg") < 2


def test_grey_and_16_bits(tmp_path):
    grey = BGR[..., 1]
    for name, stored, shown in [
        ("grey.png", grey, grey[..., None]),
        ("grey16.png", grey.astype(np.uint16) * 257, grey[..., None]),
        ("colour16.png", BGR.astype(np.uint16) * 257, BGR),
    ]:
        cv2.imwrite(str(tmp_path / name), stored)
        assert error_of(tmp_path / name, shown) == 0


def test_alpha_is_kept_for_photos(tmp_path):
    bgra = np.dstack([BGR, np.tile(np.arange(160, dtype=np.uint8), (120, 1))])
    cv2.imwrite(str(tmp_path / "a.png"), bgra)
    assert np.array_equal(read_photo(tmp_path / "a.png"), bgra)


def test_a_colour_profile_is_applied_and_a_broken_one_ignored(tmp_path):
    profile = PIL.ImageCms.ImageCmsProfile(PIL.ImageCms.createProfile("sRGB")).tobytes()
    swapped = profile.replace(b"rXYZ", b"____").replace(b"bXYZ", b"rXYZ").replace(b"____", b"bXYZ")
    swapped = swapped.replace("sRGB".encode("utf-16-be"), "xBGR".encode("utf-16-be"))
    PIL.Image.fromarray(BGR).save(tmp_path / "swapped.png", icc_profile=swapped)
    CLEAN.save(tmp_path / "broken.png", icc_profile=b"not a profile")
    assert error_of(tmp_path / "swapped.png") < 1
    assert error_of(tmp_path / "broken.png") == 0


def test_a_48_megapixel_photo(tmp_path):
    cv2.imwrite(str(tmp_path / "a.jpg"), cv2.resize(BGR, (8000, 6000)))
    assert np.abs(read_image(tmp_path / "a.jpg")[25::50, 25::50].astype(int) - BGR).mean() < 2


@pytest.mark.parametrize("size", [(17000, 15000), (40000, 10), (100000, 100000)])
def test_an_image_past_the_limit_is_refused_from_its_header(tmp_path, size):
    def chunk(kind, data):
        return struct.pack(">I", len(data)) + kind + data + struct.pack(">I", zlib.crc32(kind + data))

    header = chunk(b"IHDR", struct.pack(">IIBBBBB", *size, 8, 2, 0, 0, 0))
    (tmp_path / "huge.png").write_bytes(b"\x89PNG\r\n\x1a\n" + header + chunk(b"IDAT", b""))
    with pytest.raises(CanosegError, match=r"huge\.png.*250 megapixels"):
        read_photo(tmp_path / "huge.png")


@pytest.mark.parametrize(
    "data",
    [b"", b"text", cv2.imencode(".jpg", BGR)[1].tobytes()[:900], b"%!PS-Adobe-3.0 EPSF-3.0\n%%BoundingBox: 0 0 9 9\n"],
    ids=["empty", "text", "cut short", "PostScript"],
)
def test_unreadable_files_are_named(tmp_path, data):
    (tmp_path / "bad.jpg").write_bytes(data)
    with pytest.raises(CanosegError, match=r"bad\.jpg: cannot read the image"):
        read_photo(tmp_path / "bad.jpg")


def test_heic_without_its_decoder(tmp_path, monkeypatch):
    monkeypatch.delitem(PIL.Image.OPEN, "HEIF", raising=False)
    (tmp_path / "IMG_1.HEIC").write_bytes(b"\0\0\0\x18ftypheic\0\0\0\0mif1heic")
    with pytest.raises(CanosegError, match=r"IMG_1\.HEIC.*pip install pillow-heif"):
        read_photo(*images_in(tmp_path))


def test_heic_with_its_decoder(tmp_path):
    pytest.importorskip("pillow_heif", reason="needs the `heic` extra")
    CLEAN.save(tmp_path / "a.heic", quality=95)
    assert error_of(tmp_path / "a.heic") < 3


def test_depth_files(tmp_path):
    cv2.imwrite(str(tmp_path / "mm.png"), np.array([[0, 750]], np.uint16))
    cv2.imwrite(str(tmp_path / "picture.png"), BGR)
    assert read_depth(tmp_path / "mm.png").tolist() == [[0, 0.75]]
    with pytest.raises(CanosegError, match=r"picture\.png.*16-bit"):
        read_depth(tmp_path / "picture.png")
