"""`canoseg scene`: store the views of a place that later frames are compared with."""

import argparse
from pathlib import Path
from typing import TYPE_CHECKING

from canoseg_ros.change.settings import ModelSettings
from canoseg_ros.cli.options import Subparsers, add_inputs, add_settings, read_inputs, read_settings

if TYPE_CHECKING:
    from canoseg_ros.change.scene import Scene


def register(subparsers: Subparsers) -> None:
    parser = subparsers.add_parser("scene", help="store the views of a place, as it is before any change")
    actions = parser.add_subparsers(required=True, metavar="ACTION")

    store = actions.add_parser("store", help="make a scene from three or four views, or replace one")
    add_inputs(store)
    store.add_argument("--out", dest="scene", type=Path, required=True, metavar="SCENE", help="the scene's folder")
    add_settings(store, ModelSettings)
    store.set_defaults(run=_store, add=False)

    add = actions.add_parser("add", help="add views to a scene")
    add.add_argument("scene", type=Path, metavar="SCENE")
    add_inputs(add)
    add_settings(add, ModelSettings)
    add.set_defaults(run=_store, add=True)

    show = actions.add_parser("list", help="list a scene's views and known instances")
    show.add_argument("scene", type=Path, metavar="SCENE")
    show.set_defaults(run=_list)


def _store(args: argparse.Namespace) -> None:
    from canoseg_ros.change.scene import Scene

    models, inputs = read_settings(args, ModelSettings), read_inputs(args)
    if args.add:
        Scene.open(args.scene)  # a misspelt folder must not become a new scene

    from canoseg_ros.change.storing import store_scene

    _summarise(store_scene(inputs, args.scene, models, args.add))


def _list(args: argparse.Namespace) -> None:
    from canoseg_ros.change.scene import Scene

    scene = Scene.open(args.scene)
    for view in scene.views:
        print(f"{view.name}\t{scene.snapshot.store.data / view.original}")
    _summarise(scene)


def _summarise(scene: "Scene") -> None:
    from canoseg_ros.change.scene import PICTURE

    print(f"{len(scene.views)} view{'s' * (len(scene.views) != 1)}: {scene.folder}")
    names = ", ".join(instance.name for instance in scene.instances)
    print(f"known instances, drawn in {scene.folder / PICTURE}: {names or 'none'}")
