"""`canoseg catalog`: build, add, remove, list, check and reindex."""

import argparse
import sys
from pathlib import Path
from typing import TYPE_CHECKING

from canoseg_ros.cli.options import Subparsers
from canoseg_ros.errors import CanosegError

if TYPE_CHECKING:
    from canoseg_ros.catalog.catalog import Catalog
    from canoseg_ros.catalog.editing import Edit


def register(subparsers: Subparsers) -> None:
    parser = subparsers.add_parser("catalog", help="build, change and inspect a catalog of faces")
    actions = parser.add_subparsers(required=True, metavar="ACTION")

    build = actions.add_parser("build", help="make a catalog from a folder of photos, or replace one")
    build.add_argument("photos", type=Path, metavar="PHOTOS", help="<object>/<face>.jpg or <object>.jpg; faces.csv")
    build.add_argument("--out", type=Path, required=True, metavar="CATALOG")
    build.set_defaults(run=_build)

    add = actions.add_parser("add", help="add or replace faces")
    remove = actions.add_parser("remove", help="remove an object, or one of its faces")
    show = actions.add_parser("list", help="list the faces and their sizes")
    check = actions.add_parser("check", help="find faces that are too plain, too small or too like another")
    reindex = actions.add_parser("reindex", help="rebuild the index from the photos that the catalog holds")
    for action, run in ((add, _add), (remove, _remove), (show, _list), (check, _check), (reindex, _reindex)):
        action.add_argument("catalog", type=Path, metavar="CATALOG")
        action.set_defaults(run=run)
    add.add_argument("photos", type=Path, metavar="PHOTOS", help="one photo, or a folder laid out as for build")
    add.add_argument("--object", help="for one photo: the object's name. Default: the file's stem.")
    add.add_argument("--face", help="for one photo: the face's name. Default: front.")
    add.add_argument("--size-mm", type=float, nargs=2, metavar=("WIDTH", "HEIGHT"), help="for one photo")
    remove.add_argument("object", metavar="OBJECT")
    remove.add_argument("--face", help="remove only this face")
    check.add_argument("--strict", action="store_true", help="exit with status 1 if anything is found")


def _build(args: argparse.Namespace) -> None:
    from canoseg_ros.catalog.editing import build_catalog
    from canoseg_ros.catalog.photos import find_photos

    _report(build_catalog(find_photos(args.photos), args.out, progress=sys.stderr.isatty()))


def _add(args: argparse.Namespace) -> None:
    from canoseg_ros.catalog.editing import add_faces
    from canoseg_ros.catalog.photos import ONLY_FACE, FacePhoto, check_name, find_photos, size_in_metres

    if not args.photos.is_dir():
        names = check_name(args.object or args.photos.stem), check_name(args.face or ONLY_FACE)
        photos = [FacePhoto(*names, args.photos, args.size_mm and size_in_metres(*args.size_mm))]
    elif args.face or args.size_mm or args.object:
        raise CanosegError(f"{args.photos} is a folder, and --object, --face and --size-mm are for one photo")
    else:
        photos = find_photos(args.photos)
    _report(add_faces(args.catalog, photos, progress=sys.stderr.isatty()))


def _remove(args: argparse.Namespace) -> None:
    from canoseg_ros.catalog.editing import remove_object
    from canoseg_ros.catalog.photos import check_name

    _report(remove_object(args.catalog, check_name(args.object), None if args.face is None else check_name(args.face)))


def _reindex(args: argparse.Namespace) -> None:
    from canoseg_ros.catalog.editing import reindex

    _report(reindex(args.catalog, progress=sys.stderr.isatty()))


def _list(args: argparse.Namespace) -> None:
    from canoseg_ros.catalog.catalog import Catalog

    catalog = Catalog.open(args.catalog)
    rows = [
        (
            face.object,
            face.face,
            f"{face.size_m[0] * 1000:g} × {face.size_m[1] * 1000:g} mm" if face.size_m else "-",
            face.outline.source,
        )
        for face in catalog.faces
    ]
    _print_table([("OBJECT", "FACE", "SIZE", "OUTLINE"), *sorted(rows)])
    print(_summary(catalog))


def _check(args: argparse.Namespace) -> int:
    from canoseg_ros.catalog.catalog import Catalog
    from canoseg_ros.catalog.checking import check_catalog

    catalog = Catalog.open(args.catalog)
    findings = check_catalog(catalog, progress=sys.stderr.isatty())
    if findings:
        rows = [(found.object, found.face, found.problem, found.detail) for found in findings]
        _print_table([("OBJECT", "FACE", "PROBLEM", "DETAIL"), *rows])
    print(f"{_summary(catalog)}; {_counted(len(findings), 'problem')}")
    return int(args.strict and bool(findings))


def _report(edit: "Edit") -> None:
    for warning in edit.warnings:
        print(f"canoseg: warning: {warning}", file=sys.stderr)
    print(_summary(edit.catalog))


def _summary(catalog: "Catalog") -> str:
    objects = {face.object for face in catalog.faces}
    return f"{catalog.folder}: {_counted(len(catalog.faces), 'face')} of {_counted(len(objects), 'object')}"


def _counted(number: int, noun: str) -> str:
    return f"{number} {noun}{'s' * (number != 1)}"


def _print_table(rows: list[tuple[str, ...]]) -> None:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        print("  ".join(map(str.ljust, row, widths)).rstrip())
