import io
import os
from concurrent.futures import ThreadPoolExecutor

import pytest

from stepwire import Failure
from stepwire.files import Holder, local_path
from stepwire.files import shelf as shelf_module
from stepwire.files.runs import release_abandoned
from support.databases import later  # noqa: F401
from support.with_files import file_value, kept

ONE, OTHER = Holder.of_run("one"), Holder.of_run("other")


def test_bytes_are_kept_once_and_go_with_their_last_holder(home):
    file = ONE.keep(b"same", "a.txt")
    assert file == file_value(b"same") and OTHER.keep(io.BytesIO(b"same"), "b.txt")["sha256"] == file["sha256"]
    assert kept(home) == [b"same"]
    assert os.name != "posix" or not (local_path(file).stat().st_mode | (home / "files").stat().st_mode) & 0o077
    ONE.release()
    assert OTHER.read(file) == b"same"
    OTHER.release()
    assert kept(home) == []


def test_a_value_alone_opens_nothing():
    file, third = ONE.keep(b"private", "a.txt"), Holder.of_run("third")
    with pytest.raises(Failure, match=r"not given the file 'a\.txt'"):
        OTHER.read(file)
    assert third.take([file], giver=OTHER) == [file] and not third.has(file)
    assert third.take([file], giver=ONE) == [] and third.read(file) == b"private"


def test_what_is_no_file_or_too_large_is_refused_and_leaves_nothing(home, tmp_path, monkeypatch):
    monkeypatch.setattr(shelf_module, "MAX_FILE_BYTES", 10)
    for content, words in ((tmp_path, "is a folder"), (tmp_path / "no", "no file"), (b"x" * 11, "limit of 10 bytes")):
        with pytest.raises(Failure, match=words):
            ONE.keep(content)
    assert kept(home) == [] and not list((home / "files").glob("draft*"))


def test_a_release_never_takes_what_another_has_just_kept():
    def churn(holder):
        for _ in range(30):
            assert holder.read(holder.keep(b"shared")) == b"shared"
            holder.release()

    with ThreadPoolExecutor(2) as threads:
        list(threads.map(churn, (ONE, OTHER)))


def test_what_a_crash_left_goes_after_a_day(home, later):  # noqa: F811
    ONE.keep(b"recorded"), OTHER.keep(b"abandoned"), Holder.passing().keep(b"on its way")
    release_abandoned({"one"}.__contains__)
    assert len(kept(home)) == 3
    later(90_000)
    release_abandoned({"one"}.__contains__)
    assert kept(home) == [b"recorded"]
