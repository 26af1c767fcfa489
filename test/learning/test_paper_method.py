import cv2
import numpy as np
import pytest
import torch
from full_disk import failed_writes
from scenes import iou
from skimage.metrics import structural_similarity

from canoseg_ros.catalog.catalog import Catalog
from canoseg_ros.errors import CanosegError
from canoseg_ros.paper.model import PaperModel, paper_store
from canoseg_ros.paper.network import SIDE, losses, mssim, pseudo_region
from canoseg_ros.paper.training import _turned, register_pairs, train_network
from canoseg_ros.picking import Picker
from canoseg_ros.registration.registrar import Registrar
from canoseg_ros.settings import PaperSettings, SegmentationSettings


@pytest.fixture(scope="module")
def examples(tray, tmp_path_factory):
    """Pairs, and the true masks of their frames."""
    shots = [tray.shoot(tray.somewhere(name)) for name in ["oats", "tea"] * 3]
    registrar = Registrar(Catalog.open(tray.build(tmp_path_factory.mktemp("catalog"))))
    return register_pairs(registrar, [frame for frame, _ in shots]), [truth for _, truth in shots]


def test_mssim_is_wangs():
    a, noise = np.random.default_rng(0).random((2, SIDE, SIDE), np.float32)
    b = 0.6 * a + 0.3 * noise
    expected = structural_similarity(a, b, data_range=1, gaussian_weights=True, use_sample_covariance=False)
    assert mssim(torch.tensor(a), torch.tensor(b)).item() == pytest.approx(expected, abs=1e-4)


def test_a_pseudo_region_is_discs_of_the_radius_at_600_px():
    region = pseudo_region(np.array([[300.0, 300], [900, 900]]), (1200, 1200), 80)
    assert (region > 0).mean() == pytest.approx(2 * np.pi * 80**2 / 600**2, rel=0.07)
    assert (region[0, 32, 32], region[0, 64, 64]) == (255, 0)


@pytest.mark.parametrize("symmetry", range(8))
def test_the_region_loss_is_low_only_for_an_aligned_pair(examples, symmetry):
    pairs, _ = examples
    images = torch.tensor(np.array([pair.inputs(10) for pair in pairs])) / 255
    batch, moves = _turned(images, torch.tensor(np.array([p.target_from_query() for p in pairs])).float(), symmetry)
    aligned, swapped = (
        losses(lambda x: 20 * x[:, 3:] - 10, batch[:, 0], batch[:, 1], m)[0] for m in (moves, moves.roll(1, 0))
    )
    assert aligned < 0.55 * swapped


def test_resumed_training_equals_unbroken_training(examples, tmp_path):
    pairs, _ = examples
    whole = train_network(pairs, tmp_path / "whole", PaperSettings(epochs=4, width=4))
    train_network(pairs, tmp_path / "broken", PaperSettings(epochs=2, width=4))
    assert np.array(train_network(pairs, tmp_path / "broken", PaperSettings(epochs=4, width=4))) == pytest.approx(
        np.array(whole), rel=1e-3
    )
    assert len(train_network(pairs, tmp_path / "broken", PaperSettings(epochs=1, width=4, radius_px=40))) == 1


def test_a_full_disk_at_any_point_leaves_the_last_checkpoint_or_the_next(examples, tmp_path):
    pairs, epochs = examples[0], []
    train_network(pairs, tmp_path, PaperSettings(epochs=1, width=4))
    for _ in failed_writes(lambda: train_network(pairs, tmp_path, PaperSettings(epochs=2, width=4))):
        assert PaperModel(tmp_path, torch.device("cpu"))
        epochs.append(len(paper_store(tmp_path).load().content["history"]))
    assert epochs[0] == 1 and len(paper_store(tmp_path).load().content["history"]) == 2


def test_the_command_trains_a_network_that_detect_uses(tray, tmp_path):
    settings = SegmentationSettings(method="paper")
    with pytest.raises(CanosegError, match="canoseg train --method paper"):
        Picker(Catalog.open(tray.build(tmp_path)), segmentation=settings)
    assert tray.train(tmp_path, "--method", "paper", "--epochs", "25", "--width", "8", "--batch-size", "4") == 0
    assert cv2.imread(str(tmp_path / "paper/loss.png")) is not None
    frame, truth = tray.shoot(tray.somewhere("tea"))
    (plane,) = Picker(Catalog.open(tray.build(tmp_path)), segmentation=settings).detect(frame)
    assert iou(plane.mask.full(), truth) > 0.6
