import json
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest
from full_disk import failed_writes
from hypothesis import given, settings
from hypothesis import strategies as st

from canoseg_ros.catalog.catalog import Catalog
from canoseg_ros.catalog.editing import add_faces, build_catalog
from canoseg_ros.catalog.photos import find_photos
from canoseg_ros.errors import CanosegError, Damaged
from canoseg_ros.storage import Store

# Each child is killed on reaching one more line of storage.py than the child before it.
KILLED_AT_EVERY_LINE = """
import itertools, os, signal, sys
from pathlib import Path
from canoseg_ros import storage

def write(store, text):
    with store.edit() as draft:
        draft.put(text + ".a", text.encode())
        draft.put(text + ".b", text.encode())
        draft.commit(text)

for last in itertools.count():
    store = storage.Store(Path(sys.argv[1], str(last)), "thing", 1)
    for text in sys.argv[2:]:
        write(store, text)
    if not os.fork():
        lines = itertools.count()
        def trace(frame, event, _):
            if frame.f_code.co_filename == storage.__file__:
                if event == "line" and next(lines) == last:
                    os.kill(os.getpid(), signal.SIGKILL)
                return trace
        sys.settrace(trace)
        write(store, "new")
        os._exit(0)
    if os.wait()[1] != signal.SIGKILL:
        break
"""
COUNTING = """
import sys
from pathlib import Path
from canoseg_ros.storage import Store

store = Store(Path(sys.argv[1]), "thing", 1)
for number in range(15):
    with store.edit() as draft:
        names = []
        if store.manifest.exists():
            names = (before := store.load()).content
            draft.keep(before, *names)
        draft.put(name := f"{sys.argv[2]}{number}", name.encode())
        draft.commit([*names, name])
"""
JSON = st.recursive(
    st.none() | st.integers() | st.text(),
    lambda inner: st.lists(inner) | st.dictionaries(st.text(), inner),
    max_leaves=5,
)


@pytest.fixture
def store(tmp_path):
    store = Store(tmp_path / "store", "thing", 1)
    write(store, {"one": b"1"})
    return store


def write(store, files, content=None):
    with store.edit() as draft:
        for name, data in files.items():
            draft.put(name, data)
        return draft.commit(content)


def files_of(snapshot):
    return {name: snapshot.read(name) for name in snapshot.checksums}


@settings(max_examples=30)
@given(st.dictionaries(st.from_regex(r"[a-z0-9][a-z0-9.]{0,9}", fullmatch=True), st.binary()), JSON)
def test_what_is_written_is_read(files, content):
    with tempfile.TemporaryDirectory() as folder:
        store = Store(Path(folder), "thing", 1)
        write(store, files, content)
        assert (store.load().content, files_of(store.load())) == (content, files)


@pytest.mark.parametrize("earlier", [[], ["older", "old"]])
def test_a_kill_at_any_line_leaves_the_old_state_or_the_new(tmp_path, earlier):
    subprocess.run([sys.executable, "-c", KILLED_AT_EVERY_LINE, tmp_path, *earlier], check=True)
    states = set()
    for folder in tmp_path.iterdir():
        store = Store(folder, "thing", 1)
        state = store.load().content if store.manifest.exists() else None
        states.add(state)
        if state:
            assert files_of(store.load()) == {f"{state}.a": state.encode(), f"{state}.b": state.encode()}
        assert files_of(write(store, {"next": b"n"})) == {"next": b"n"}
        assert not list(folder.rglob("*.draft"))
    assert states == {"old" if earlier else None, "new"}


def test_a_full_disk_at_any_point_of_a_catalog_write_leaves_it_whole(sample, tmp_path):
    first, second = find_photos(sample / "photos")[:2]
    build_catalog([first], tmp_path)
    sizes = []
    for _ in failed_writes(lambda: add_faces(tmp_path, [second])):
        catalog = Catalog.open(tmp_path)
        assert files_of(catalog.snapshot) and catalog.index
        sizes.append(len(catalog.faces))
    assert sizes[0] == 1 and sizes == sorted(sizes) and len(Catalog.open(tmp_path).faces) == 2


def test_a_failed_first_write_does_not_block_the_next(tmp_path):
    store = Store(tmp_path, "thing", 1)
    with pytest.raises(CanosegError, match="bad input"), store.edit() as draft:
        draft.put("one", b"1")
        raise CanosegError("bad input")
    assert files_of(write(store, {"two": b"2"})) == {"two": b"2"}


def test_writers_take_turns(tmp_path):
    writers = [subprocess.Popen([sys.executable, "-c", COUNTING, tmp_path, name]) for name in "abc"]
    assert [writer.wait() for writer in writers] == [0, 0, 0]
    assert len(files_of(Store(tmp_path, "thing", 1).load())) == 45


def test_a_reader_outlasts_one_write_and_then_its_files_go(store):
    before = store.load()
    write(store, {"two": b"2"})
    assert before.read("one") == b"1"
    write(store, {"three": b"3"})
    assert store.stored_names() == {"two", "three"}


@pytest.mark.parametrize("names", [["notes.txt"], ["thing.json", "data/theirs.csv"]])
def test_a_folder_of_something_else_is_left_alone(tmp_path, names):
    for name in names:
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text('{"version": 2}')
    before = sorted(tmp_path.rglob("*"))
    with pytest.raises(CanosegError, match="not empty and is not a thing"):
        write(Store(tmp_path, "thing", 1), {})
    assert sorted(tmp_path.rglob("*")) == before


@pytest.mark.parametrize(
    ("harm", "cause"),
    [
        (lambda store: store.manifest.write_text('{"version": 1, "rev'), "thing.json cannot be read"),
        (lambda store: (store.data / "one").unlink(), "data/one is missing"),
        (lambda store: (store.data / "one").write_bytes(b"2"), "data/one has changed"),
        (lambda store: store.manifest.write_text(store.manifest.read_text().replace('"one"', '"../x"')), "outside"),
    ],
)
def test_damage_is_named(store, harm, cause):
    harm(store)
    with pytest.raises(Damaged, match=f"is damaged: .*{cause}"):
        files_of(store.load())


def test_a_newer_format_is_refused_by_name(store):
    store.manifest.write_text(json.dumps(json.loads(store.manifest.read_text()) | {"version": 2}))
    with pytest.raises(CanosegError, match="has format 2, and this canoseg reads up to 1"):
        store.load()
