import os
import shutil
import sys

import pytest

from stepwire.services.knowledge import base
from stepwire.services.knowledge.index import UNUSED_SECONDS, FolderIndex


@pytest.mark.skipif(sys.platform == "win32", reason="Windows has no such permissions.")
def test_the_index_is_private_and_outside_the_folder(docs, paths, home):
    before = set(docs.rglob("*"))
    paths("honey", by="words")
    assert set(docs.rglob("*")) == before
    assert {path.stat().st_mode & 0o077 for path in [home / "search", *(home / "search").iterdir()]} == {0}


@pytest.mark.parametrize("new_process", [False, True])
@pytest.mark.parametrize(
    "mishap", [lambda file: shutil.rmtree(file.parent), lambda file: file.write_text("junk" * 999)]
)
def test_an_index_that_is_deleted_or_damaged_is_made_again(docs, paths, mishap, new_process):
    before = paths("honey")
    mishap(FolderIndex(docs.resolve()).path)
    if new_process:
        base._kept.cache_clear()
    assert paths("honey") == before != []


def test_the_text_of_a_deleted_file_leaves_the_index(docs, paths, home):
    def is_held():
        return any(b"lays eggs" in file.read_bytes() for file in (home / "search").iterdir())

    assert paths("honey") and is_held()
    (docs / "bees.md").unlink()
    assert paths("goods") and not is_held()


def test_an_index_that_is_no_longer_used_is_deleted(docs, paths):
    old, recent = FolderIndex(docs / "old"), FolderIndex(docs / "recent")
    assert old.records() == recent.records() == {}
    os.utime(old.path, (0, old.path.stat().st_mtime - UNUSED_SECONDS - 1))
    paths("honey", by="words")
    assert not old.path.exists() and recent.path.exists()
