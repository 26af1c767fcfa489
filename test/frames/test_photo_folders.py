import unicodedata

import pytest

from canoseg_ros.catalog.photos import check_name, find_photos, known_objects
from canoseg_ros.errors import CanosegError

HEADER = "object,face,width_mm,height_mm\n"
SIZES = {("007", "front"): (0.0905, 0.175), ("thé vert", "back"): None, ("thé vert", "front"): (0.06, 0.12)}


def make(folder, *names):
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).touch()
    return folder


@pytest.fixture
def photos(tmp_path):
    as_macos_stores_it = unicodedata.normalize("NFD", "thé vert")
    litter = [".DS_Store", "._007.JPG", "Thumbs.db", "notes.txt", "__MACOSX/._007.JPG", f"{as_macos_stores_it}/._a.jpg"]
    return make(tmp_path, "007.JPG", f"{as_macos_stores_it}/front.png", f"{as_macos_stores_it}/back.webp", *litter)


def sizes_in(folder):
    return {(photo.object, photo.face): photo.size_m for photo in find_photos(folder)}


def test_layout_without_sizes(photos):
    make(photos, "catalog/catalog.json")
    assert sizes_in(photos) == dict.fromkeys(SIZES)


@pytest.mark.parametrize(
    "text",
    [
        HEADER + "007,front,90.5,175\nthé vert,front,60,120\n",
        "\ufeffobject;face;width_mm;height_mm\r\n007;front;90,5;175\r\nthé vert;front;60;120",
        "Our boxes, May\n\nObject\tFace\tWidth (mm)\tHEIGHT_MM\n\n"
        "007\tFront\t90.5\t175\n\t\t\t\nTHÉ VERT\tfront\t60\t120\n",
        "sep=,\nheight_mm, note, face, object, width_mm\n"
        '175, "a, b", , 007, "90,5"\n120 mm,,front,thé vert,60mm\n,,back,thé vert,\n',
        HEADER + "007,front,90.5,175,,\n007,front,90.5,175\nthe\u0301 vert,front,60,120\n",
    ],
)
def test_sizes_as_people_save_them(photos, text):
    (photos / "Faces.CSV").write_bytes(text.encode())
    assert sizes_in(photos) == SIZES


@pytest.mark.parametrize("width", ["1,200.5", "1.200,5", "1\u00a0200,5"])
def test_thousands_separators_that_leave_no_doubt(photos, width):
    (photos / "faces.csv").write_bytes(f'{HEADER}007,front,"{width}",175'.encode())
    assert sizes_in(photos)["007", "front"] == (1.2005, 0.175)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (HEADER + "7,front,90,175", "line 2: there is no photo of '7/front'; did you mean '007/front'"),
        (HEADER + "007,front,0.09,0.175", "line 2: .*must be 4 to 3000 mm"),
        (HEADER + '007,front,"1,200",175', "line 2: .*must be 4 to 3000 mm"),
        (HEADER + ",front,90,175", "line 2: the object's name is empty"),
        (HEADER + "007,front,nan,175", "line 2: .*must be 4 to 3000 mm"),
        (HEADER + "007,front,9 cm,175", "line 2: '9 cm' is not a length in millimetres"),
        (HEADER + "007,front,90", "line 2: '' is not a length"),
        (HEADER + "007,front,90,5,175", "line 2: more cells than the header"),
        (HEADER + "007,front,90,175\n007,front,80,175", "line 3: an earlier row"),
        ("object,face,width_cm,height_cm\n007,front,9,17", "no row names the columns"),
        (HEADER + "thé vert,front,60,120", "not UTF-8"),
    ],
)
def test_doubtful_sizes_are_refused(photos, text, cause):
    (photos / "faces.csv").write_bytes(text.encode("cp1252"))
    with pytest.raises(CanosegError, match=rf"faces\.csv.*{cause}"):
        find_photos(photos)


@pytest.mark.parametrize(
    ("names", "cause"),
    [
        (["notes.txt"], "holds no photos"),
        (["tea.jpg", "tea/front.png"], "both the photo of tea/front"),
        (["tea.jpg", "drinks/cocoa/front.jpg"], "drinks holds no photo"),
        (["tea.jpg", "faces.xlsx"], "save the sheet as CSV"),
    ],
)
def test_doubtful_layouts_are_refused(tmp_path, names, cause):
    with pytest.raises(CanosegError, match=cause):
        find_photos(make(tmp_path, *names))


@pytest.mark.parametrize("name", ["", " ", "..", "../tea", "/tea", "a\\b", "a\0b", "a\nb", "a" * 201])
def test_names_cannot_be_paths(name):
    with pytest.raises(CanosegError, match="cannot be a name"):
        check_name(name)


def test_a_misspelt_object_is_not_just_absent():
    assert known_objects(["tea"], {"tea", "cocoa"}) == ["tea"]
    with pytest.raises(CanosegError, match="no object 'cocao'; did you mean 'cocoa'"):
        known_objects(["cocao"], {"tea", "cocoa"})
