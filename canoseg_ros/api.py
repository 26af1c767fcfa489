"""The public Python API. The command line and the nodes call these same objects."""

from canoseg_ros.catalog.catalog import Catalog
from canoseg_ros.catalog.checking import Finding, check_catalog
from canoseg_ros.catalog.editing import Edit, add_faces, build_catalog, reindex, remove_object
from canoseg_ros.catalog.face import Face
from canoseg_ros.catalog.photos import FacePhoto, find_photos
from canoseg_ros.change.detector import ChangeDetector
from canoseg_ros.change.overlay import draw_changes
from canoseg_ros.change.persistence import Persistence
from canoseg_ros.change.results import Change, ChangeReport
from canoseg_ros.change.scene import Scene
from canoseg_ros.change.settings import ChangeSettings, ModelSettings
from canoseg_ros.change.storing import store_scene
from canoseg_ros.errors import CanosegError
from canoseg_ros.frames.camera import Camera
from canoseg_ros.frames.frame import Frame
from canoseg_ros.frames.images import read_depth, read_image
from canoseg_ros.frames.overlay import draw_planes
from canoseg_ros.frames.sources import Inputs
from canoseg_ros.learning.outlines import Lesson, learn_outlines
from canoseg_ros.picking import Picker, Segmenter
from canoseg_ros.registration.registrar import Registrar
from canoseg_ros.results import Grasp, Mask, Plane, Pose, Registration, RunnerUp
from canoseg_ros.settings import RegistrationSettings, SegmentationSettings

__all__ = [
    "Camera", "CanosegError", "Catalog", "Change", "ChangeDetector", "ChangeReport", "ChangeSettings", "Edit", "Face",
    "FacePhoto", "Finding", "Frame", "Grasp", "Inputs", "Lesson", "Mask", "ModelSettings", "Persistence", "Picker",
    "Plane", "Pose", "Registrar", "Registration", "RegistrationSettings", "RunnerUp", "Scene", "SegmentationSettings",
    "Segmenter", "add_faces", "build_catalog", "check_catalog", "draw_changes", "draw_planes", "find_photos",
    "learn_outlines", "read_depth", "read_image", "reindex", "remove_object", "store_scene",
]  # fmt: skip
