import pytest
from scenes import catalog_of, corners_of, panel, shoot

from canoseg_ros.registration.registrar import Registrar
from canoseg_ros.registration.search import Search
from canoseg_ros.settings import RegistrationSettings


@pytest.fixture
def tracker(catalog):
    return Registrar(catalog, RegistrationSettings(track=True))


def ids_of(found, panels):
    """The id at each panel, or None."""
    return [next((r.id for r in found if abs(r.corners - corners_of(shown)).max() < 1.5), None) for shown in panels]


def test_ids_stay_with_moving_copies_and_most_frames_need_no_search(tracker, prints, monkeypatch):
    searches, run, seen = [], Search.run, set()
    monkeypatch.setattr(Search, "run", lambda *arguments: searches.append(run(*arguments)))
    for step in range(15):
        copies = [panel(prints["oats"], 0.006 * step + x, spin=step) for x in (-0.16, -0.03)]
        seen.add(tuple(ids_of(tracker.register(shoot(*copies, seed=step, stamp_s=step / 30)[0]), copies)))
    assert seen in ({(1, 2)}, {(2, 1)})
    assert len(searches) == 3


def test_a_picked_box_is_gone_at_once_and_a_new_one_found_within_five_frames(tracker, prints):
    first, second = panel(prints["oats"], -0.1), panel(prints["tea"], 0.1)
    assert len(tracker.register(shoot(first)[0])) == 1
    assert [len(tracker.register(shoot(first, second)[0])) for _ in range(5)][-1] == 2
    assert ids_of(tracker.register(shoot(second)[0]), [first, second]) == [None, 2]


def test_another_product_in_the_same_place_gets_its_own_name_and_id(tracker, prints):
    tracker.register(shoot(panel(prints["oats"]))[0])
    (found,) = tracker.register(shoot(panel(prints["rice"]))[0])
    assert (found.object, found.id) == ("rice", 2)


def test_a_face_keeps_its_id_through_a_short_cover(tracker, prints):
    shown = panel(prints["oats"])
    frames = [shoot(shown), shoot(), shoot(), shoot(shown)]
    assert [[r.id for r in tracker.register(frame)] for frame, _ in frames] == [[1], [], [], [1]]


def test_time_going_back_starts_afresh(tracker, prints):
    shown = panel(prints["oats"])
    assert [tracker.register(shoot(shown, stamp_s=stamp)[0])[0].id for stamp in (5.0, 5.1, 1.0)] == [1, 1, 2]


def test_tracks_survive_a_change_of_catalog(tracker, prints, tmp_path):
    panels = [panel(prints["oats"], -0.1), panel(prints["tea"], 0.1)]
    _, tea = ids_of(tracker.register(shoot(*panels)[0]), panels)
    tracker.use(catalog_of(tmp_path, {"tea": prints["tea"]}))
    assert ids_of(tracker.register(shoot(*panels)[0]), panels) == [None, tea]
