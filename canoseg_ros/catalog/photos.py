"""The user's folder of photos: which file shows which face, and how large the face is."""

import csv
import difflib
import io
import re
import unicodedata
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

from canoseg_ros.errors import CanosegError
from canoseg_ros.frames.images import entries_in, images_in, is_image

Key = tuple[str, str]  # object, face

ONLY_FACE = "front"
COLUMNS = ("object", "face", "width_mm", "height_mm")
# The lower limit also catches metres, and "1,200" or "1.200" written with a thousands separator.
SIDE_LIMITS_MM = (4.0, 3000.0)
LONGEST_NAME = 200


@dataclass(frozen=True)
class FacePhoto:
    """The photo of one face, with the face's width and height if they are known."""

    object: str
    face: str
    path: Path
    size_m: tuple[float, float] | None = None


def check_name(text: str) -> str:
    """Refuse a name that could not be a photo's. Returns it with accents composed, as macOS does not store them."""
    name = unicodedata.normalize("NFC", text).strip()
    unprintable = any(unicodedata.category(letter) in ("Cc", "Cs") for letter in name)
    if not 0 < len(name) <= LONGEST_NAME or name.startswith(".") or "/" in name or "\\" in name or unprintable:
        raise CanosegError(
            f"{text[:LONGEST_NAME]!r} cannot be a name: use 1 to {LONGEST_NAME} characters of UTF-8 text, "
            "with no slash, no control character and no dot at the start"
        )
    return name


def known_objects(names: Iterable[str], objects: Collection[str]) -> list[str]:
    """Refuse a misspelt name, which would otherwise look like an object that is not in view."""
    checked = [check_name(name) for name in names]
    for name in checked:
        if name not in objects:
            hint = "".join(f"; did you mean {close!r}?" for close in difflib.get_close_matches(name, objects, 1))
            raise CanosegError(f"the catalog has no object {name!r}{hint}")
    return checked


def size_in_metres(width_mm: float, height_mm: float) -> tuple[float, float]:
    """A face's size, refused if it cannot be in millimetres."""
    least, most = SIDE_LIMITS_MM
    if not (least <= width_mm <= most and least <= height_mm <= most):
        raise CanosegError(f"a face of {width_mm:g} × {height_mm:g} mm: each side must be {least:g} to {most:g} mm")
    return width_mm / 1000, height_mm / 1000


def find_photos(folder: Path | str) -> list[FacePhoto]:
    """Read the layout `<object>/<face>.jpg` or `<object>.jpg`, and the sizes in `faces.csv`."""
    folder = Path(folder)
    paths: dict[Key, Path] = {}
    for object_name, face, path in _layout(folder):
        try:
            key = check_name(object_name), check_name(face)
        except CanosegError as error:
            raise CanosegError(f"{path}: {error}") from error
        if paths.setdefault(key, path) != path:
            raise CanosegError(f"{paths[key]} and {path} are both the photo of {'/'.join(key)}; keep one")
    if not paths:
        raise CanosegError(f"{folder} holds no photos; expected <object>/<face>.jpg or <object>.jpg")
    tables = [path for path in entries_in(folder) if path.stem.lower() == "faces" and path.is_file()]
    tables = [path for path in tables if path.suffix.lower() in (".csv", ".xlsx", ".xls", ".ods", ".numbers")]
    saved = [path for path in tables if path.suffix.lower() == ".csv"]
    if len(saved) > 1:
        raise CanosegError(f"{saved[0]} and {saved[1]} both give sizes; keep one")
    if tables and not saved:
        raise CanosegError(f"{tables[0]}: sizes are read from faces.csv; save the sheet as CSV UTF-8")
    sizes = _read_sizes(saved[0], paths) if saved else {}
    return [FacePhoto(*key, path, sizes.get(key)) for key, path in sorted(paths.items())]


def _layout(folder: Path) -> Iterator[tuple[str, str, Path]]:
    for entry in entries_in(folder):
        if not entry.is_dir():
            if is_image(entry):
                yield entry.stem, ONLY_FACE, entry
        elif not (entry / "catalog.json").exists():  # a catalog may be kept beside its photos
            photos, others = images_in(entry), entries_in(entry)
            if others and not photos:
                raise CanosegError(
                    f"{entry} holds no photo, only entries such as {others[0].name!r}; "
                    "put a JPEG, PNG, WebP, TIFF or BMP of each face directly in it"
                )
            yield from ((entry.name, photo.stem, photo) for photo in photos)


def _read_sizes(path: Path, photos: Collection[Key]) -> dict[Key, tuple[float, float]]:
    by_any_case: dict[str, list[Key]] = {}
    for key in photos:
        by_any_case.setdefault("/".join(key).casefold(), []).append(key)
    sizes: dict[Key, tuple[float, float]] = {}
    for line, (object_name, face, width, height) in _rows(path):
        try:
            if not object_name:
                raise CanosegError("the object's name is empty; give it in every row")
            key = object_name, face or ONLY_FACE
            if key not in photos:
                key = _same_but_for_case("/".join(key), by_any_case)
            if width or height:
                size_m = size_in_metres(_millimetres(width), _millimetres(height))
                if sizes.setdefault(key, size_m) != size_m:
                    raise CanosegError(f"an earlier row gives {'/'.join(key)} another size")
        except CanosegError as error:
            raise CanosegError(f"{path}, line {line}: {error}") from error
    return sizes


def _same_but_for_case(name: str, by_any_case: dict[str, list[Key]]) -> Key:
    found = by_any_case.get(name.casefold(), [])
    if len(found) == 1:
        return found[0]
    close = [key for near in difflib.get_close_matches(name.casefold(), by_any_case, 1) for key in by_any_case[near]]
    hint = f"; did you mean {' or '.join(repr('/'.join(key)) for key in close)}?" if close else ""
    raise CanosegError(f"there is no photo of {name!r}{hint}")


def _millimetres(cell: str) -> float:
    number = re.sub(r"(?<=^\d)(\s(?=\d{3})|[.,](?=\d{3}[.,]\d))", "", cell)  # 1 200 and 1,200.5 are not in doubt
    try:
        return float(number.lower().removesuffix("mm").replace(",", "."))
    except ValueError:
        raise CanosegError(f"{cell!r} is not a length in millimetres, such as 90 or 90.5") from None


def _rows(path: Path) -> Iterator[tuple[int, list[str]]]:
    """The line number and `COLUMNS` of each row below the header, which is what tells the delimiter."""
    try:
        text = unicodedata.normalize("NFC", path.read_text(encoding="utf-8-sig"))
        for delimiter in ",;\t|":
            reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True)
            headers = (["_".join(re.findall(r"[^\W_]+", cell.lower())) for cell in row] for row in reader)
            if header := next((names for names in headers if set(COLUMNS) <= set(names)), None):
                break
        else:
            if not text.strip():
                return
            raise CanosegError(f"{path}: no row names the columns {', '.join(COLUMNS)}")
        if twice := [name for name in COLUMNS if header.count(name) > 1]:
            raise CanosegError(f"{path}: two columns are named {twice[0]}")
        for row in reader:
            cells = [cell.strip() for cell in row] + [""] * len(header)
            if any(cells[len(header) :]):
                raise CanosegError(
                    f"{path}, line {reader.line_num}: more cells than the header has; quote any that hold {delimiter!r}"
                )
            if any(wanted := [cells[header.index(name)] for name in COLUMNS]):
                yield reader.line_num, wanted
    except UnicodeDecodeError as error:
        raise CanosegError(f"{path} is not UTF-8 text; save it as CSV UTF-8") from error
    except (OSError, csv.Error) as error:
        raise CanosegError(f"{path}: cannot read it ({error})") from error
