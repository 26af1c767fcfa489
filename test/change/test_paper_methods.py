import numpy as np
import pytest
import torch

from canoseg_ros.change.detector import ChangeDetector
from canoseg_ros.change.paper import method
from canoseg_ros.change.paper.histogram import Histograms
from canoseg_ros.change.paper.metric import MARGIN, LeNet, training_batch, triplet_loss
from canoseg_ros.change.paper.patches import cut
from canoseg_ros.change.results import ADDED
from canoseg_ros.change.scene import Scene
from canoseg_ros.change.settings import ChangeSettings
from canoseg_ros.change.storing import store_scene
from canoseg_ros.synthetic.rendering import rigid


def test_patches_tile_the_clipped_instance_and_drop_those_mostly_void():
    instance = np.zeros((100, 120), bool)
    instance[5:70, 10:105] = True  # floor(65 / 30) × floor(95 / 30) patches
    instance[6:22, 10:40] = False  # 53% of the first
    instance[6:21, 40:70] = False  # 50% of the second
    patches = cut(np.full((100, 120, 3), 9, np.uint8), instance)
    assert patches.corners.tolist() == [[5, 40], [5, 70], [35, 10], [35, 40], [35, 70]]
    assert patches.pixels.shape == (5, 30, 30, 3)
    assert np.array_equal(patches.pixels[..., 0] == 9, patches.solid)
    assert len(cut(np.zeros((100, 120, 3), np.uint8), instance & False).pixels) == 0


def test_histograms_are_compared_by_pearson_correlation():
    rng = np.random.default_rng(0)
    image, stored = rng.integers(0, 100, (30, 30, 3), np.uint8), rng.integers(40, 200, (500, 3), np.uint8)
    counts = [
        np.concatenate([np.histogram(channel, 8, (0, 256))[0] for channel in pixels.reshape(-1, 3).T])
        for pixels in (image, stored)
    ]
    likeness = Histograms({1: stored}).likeness(1, cut(image, np.ones((30, 30), bool)))
    assert likeness == pytest.approx([np.corrcoef(counts)[0, 1]])


def test_the_loss_is_the_mean_over_the_triplets_within_the_margin():
    angles = torch.tensor([0.0, 0.5, 0.7, 3.0])
    positive, negative = torch.zeros(2, 4, 4, dtype=torch.bool)
    positive[0, 1] = negative[0, 2] = negative[0, 3] = True
    loss = triplet_loss(torch.stack([angles.cos(), angles.sin()], 1), positive, negative)
    assert loss.item() == pytest.approx(np.cos(0.7) - np.cos(0.5) + MARGIN, abs=1e-6)


def test_a_mixed_triple_is_a_negative_of_both_its_classes():
    classes = [np.full((4, 30, 30, 3), number, np.uint8) for number in range(3)]
    inputs, positive, negative = training_batch(np.random.default_rng(0), classes, 3)
    triples = inputs[:, :, 0, 0, 0].tolist()
    assert {triple[0] == triple[1] for triple in triples} == {True, False}
    for a, anchor in enumerate(triples):
        for b, other in enumerate(triples):
            pure = len(set(anchor)) == 1
            assert other[1] == other[2]
            assert positive[a, b] == (pure and anchor == other and a != b)
            assert negative[a, b] == (pure and anchor != other and (len(set(other)) == 1 or anchor[0] in other))


def test_the_patches_of_a_triple_share_the_first_layer():
    assert LeNet(3).first[0].weight.shape == LeNet(1).first[0].weight.shape
    assert LeNet(3)(torch.zeros(5, 3, 30, 30, 3, dtype=torch.uint8)).shape == (5, 84)


@pytest.mark.parametrize("name", ["histogram", "dml", "dml-random"])
def test_each_method_finds_an_object_on_a_plain_instance(own_scene, tote, name, monkeypatch):
    frame, truth = tote.shoot(tote.before + tote.sample.unknown.panels(rigid(np.eye(3), (-0.05, 0.1, 0.02))))
    settings = ChangeSettings(method=name)
    labels = ChangeDetector(Scene.open(own_scene), settings).detect(frame).labels()
    assert (labels[truth] == ADDED).mean() > max(0.3, 1.5 * (labels[~truth] == ADDED).mean())
    monkeypatch.setattr(method, "train", lambda *_: pytest.fail("the scene should have kept the network"))
    assert np.array_equal(ChangeDetector(Scene.open(own_scene), settings).detect(frame).labels(), labels)
    if name == "dml":
        assert name not in store_scene(tote.views[:1], own_scene, add=True).snapshot.content
