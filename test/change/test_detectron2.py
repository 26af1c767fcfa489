"""The panoptic adapter, through real detectron2, on tiny models that are fitted here to the generated tote."""

import pickle

import cv2
import numpy as np
import pytest
import torch
import yaml

from canoseg_ros.change.detector import ChangeDetector
from canoseg_ros.change.panoptic import deeplab_module, load_detectron2, read_config
from canoseg_ros.change.settings import ChangeSettings, ModelSettings
from canoseg_ros.change.storing import store_scene
from canoseg_ros.errors import CanosegError
from canoseg_ros.synthetic.rendering import looking_at, rigid
from canoseg_ros.synthetic.sample import EARLIER_EYES

pytest.importorskip("detectron2", reason="needs detectron2: run `make test-detectron2`")

from detectron2 import model_zoo
from detectron2.config import CfgNode, get_cfg
from detectron2.data import MetadataCatalog
from detectron2.modeling import build_model
from detectron2.structures import BitMasks, Instances
from detectron2.utils.events import EventStorage

# The tote plays a COCO thing, and the bench around it COCO stuff.
THING, STUFF = "dining table", "floor-wood"
WIDTH, HEIGHT = 160, 100
INPUT = {"MIN_SIZE_TEST": HEIGHT, "MAX_SIZE_TEST": WIDTH}
RESNET = {"DEPTH": 50, "STEM_OUT_CHANNELS": 8, "RES2_OUT_CHANNELS": 8, "WIDTH_PER_GROUP": 4}
RESNET |= {"NORM": "BN", "OUT_FEATURES": ["res2", "res3", "res4", "res5"]}
DECODER = {"IN_FEATURES": ["res2", "res3", "res5"], "PROJECT_FEATURES": ["res2", "res3"], "PROJECT_CHANNELS": [8, 8]}
DECODER |= {"ASPP_CHANNELS": 16, "CONVS_DIM": 16, "HEAD_CHANNELS": 16, "NORM": "BN", "COMMON_STRIDE": 4}
CONFIGS = {
    "fpn": {
        "_BASE_": model_zoo.get_config_file("COCO-PanopticSegmentation/panoptic_fpn_R_50_1x.yaml"),
        "INPUT": INPUT,
        "MODEL": {
            "BACKBONE": {"FREEZE_AT": 0},
            "RESNETS": RESNET,
            "FPN": {"OUT_CHANNELS": 16},
            "RPN": {"POST_NMS_TOPK_TRAIN": 30, "POST_NMS_TOPK_TEST": 30, "PRE_NMS_TOPK_TRAIN": 100},
            "ROI_HEADS": {"BATCH_SIZE_PER_IMAGE": 16},
            "ROI_BOX_HEAD": {"FC_DIM": 32},
            "ROI_MASK_HEAD": {"CONV_DIM": 16, "NUM_CONV": 1},
            "SEM_SEG_HEAD": {"CONVS_DIM": 32},
            "PANOPTIC_FPN": {"COMBINE": {"STUFF_AREA_LIMIT": 500}},
        },
    },
    "deeplab": {
        "DATASETS": {"TRAIN": ["coco_2017_train_panoptic"]},
        "INPUT": INPUT,
        "MODEL": {
            "META_ARCHITECTURE": "PanopticDeepLab",
            "BACKBONE": {"NAME": "build_resnet_deeplab_backbone", "FREEZE_AT": 0},
            "PIXEL_STD": [58.0, 58.0, 58.0],
            "RESNETS": RESNET,
            "SEM_SEG_HEAD": {
                "NAME": "PanopticDeepLabSemSegHead",
                "NUM_CLASSES": 133,
                "LOSS_TOP_K": 1.0,
                **DECODER,
            },
            "INS_EMBED_HEAD": {**DECODER, "CENTER_LOSS_WEIGHT": 20.0, "OFFSET_LOSS_WEIGHT": 0.001},
            "PANOPTIC_DEEPLAB": {"SIZE_DIVISIBILITY": 32, "TOP_K_INSTANCE": 2, "NMS_KERNEL": 41},
        },
    },
}


def tote_mask(tote, eye):
    return tote.sample.shoot(tote.before, looking_at(eye, np.zeros(3)))[1].panel > 0


def example(architecture, classes, bgr, inside):
    """One training input in detectron2's format."""
    inside = cv2.resize(np.uint8(inside), (WIDTH, HEIGHT)) > 0
    item = {"image": torch.from_numpy(cv2.resize(bgr, (WIDTH, HEIGHT))).permute(2, 0, 1).float()}
    thing, stuff = classes.thing_classes.index(THING), classes.stuff_classes.index(STUFF)
    if architecture == "fpn":
        masks = BitMasks(torch.from_numpy(inside[None]))
        found = Instances(inside.shape, gt_masks=masks, gt_boxes=masks.get_bounding_boxes())
        found.gt_classes = torch.tensor([thing])
        return item | {"instances": found, "sem_seg": torch.from_numpy(np.where(inside, 0, stuff))}
    targets = deeplab_module("target_generator").PanopticDeepLabTargetGenerator(255, [thing], sigma=10)
    segments = [{"id": 1, "category_id": thing, "iscrowd": 0}, {"id": 2, "category_id": stuff, "iscrowd": 0}]
    return item | targets(np.where(inside, 1, 2), segments)


@pytest.fixture(scope="module", params=CONFIGS)
def models(request, tote, tmp_path_factory):
    folder, settings = tmp_path_factory.mktemp("model"), get_cfg()
    (folder / "model.yaml").write_text(yaml.safe_dump(CONFIGS[request.param]))
    if request.param == "deeplab":
        deeplab_module("panoptic_seg")
        deeplab_module("config").add_panoptic_deeplab_config(settings)
    for layer in read_config(folder / "model.yaml"):
        settings.merge_from_other_cfg(CfgNode(layer))
    settings.MODEL.DEVICE = "cpu"
    torch.manual_seed(0)
    model, classes = build_model(settings).train(), MetadataCatalog.get(settings.DATASETS.TRAIN[0])
    views = zip(tote.views, EARLIER_EYES, strict=True)
    batch = [example(request.param, classes, frame.bgr, tote_mask(tote, eye)) for (_, frame), eye in views]
    optimiser = torch.optim.Adam(model.parameters(), {"fpn": 5e-3, "deeplab": 2e-2}[request.param])
    with EventStorage():
        for _ in range(100):
            optimiser.zero_grad()
            sum(model(batch).values()).backward()
            optimiser.step()
    stored = {"model": {name: value.numpy() for name, value in model.state_dict().items()}, "__author__": "test"}
    (folder / "model.pkl").write_bytes(pickle.dumps(stored))
    return ModelSettings(panoptic_config=str(folder / "model.yaml"), panoptic_weights=str(folder / "model.pkl"))


def test_changes_lie_on_instances_with_coco_names(models, tote, own_scene):
    scene = store_scene(tote.views[:1], own_scene, models, add=True)  # names replace the regions of all five views
    names = [instance.name for instance in scene.instances]
    assert {THING, STUFF} <= set(names)
    assert not any(name.startswith("region") for name in names)
    for view, eye in zip(scene.views, EARLIER_EYES, strict=False):
        found = cv2.resize(np.uint8(view.instances == names.index(THING) + 1), (640, 400)) > 0
        assert (found == tote_mask(tote, eye)).mean() > 0.8
    on_bench = tote.sample.products[1].panels(rigid(np.eye(3), (0.405, 0, 0.02)))
    frame, _ = tote.shoot(tote.before + tote.unknown + on_bench)
    changes = sorted(ChangeDetector(scene).detect(frame).changes, key=lambda change: change.mask.left)
    assert [change.instance for change in changes] == [THING, STUFF]
    (change,) = ChangeDetector(scene, ChangeSettings(instances=(THING,))).detect(frame).changes
    assert change.instance == THING
    # A robot without detectron2 can still add views, which inherit the names.
    scene = store_scene(tote.views[1:2], own_scene, add=True)
    assert [instance.name for instance in scene.instances] == names
    assert (scene.views[-1].instances == names.index(THING) + 1).mean() > 0.4


def test_weights_of_another_model_are_refused(models, tmp_path):
    torch.save({"model": {"other": torch.zeros(1)}}, tmp_path / "other.pth")
    with pytest.raises(CanosegError, match="belong to another config"):
        load_detectron2(models.panoptic_config, str(tmp_path / "other.pth"), "cpu")


def test_a_model_that_is_not_panoptic_is_refused():
    config = model_zoo.get_config_file("COCO-Detection/faster_rcnn_R_50_FPN_1x.yaml")
    with pytest.raises(CanosegError, match="GeneralizedRCNN"):
        load_detectron2(config, "model.pkl", "cpu")
