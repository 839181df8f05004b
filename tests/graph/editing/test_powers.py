from pathlib import Path

import pytest

from stepwire.graph.editing.powers import powers


@pytest.mark.parametrize("folder", ["~/inbox", "~\\inbox"])
def test_a_watched_folder_is_named_as_a_server_would_find_it(folder, tmp_path):
    (power,) = powers({"triggers": {"new": {"folder": folder}}}, tmp_path)
    assert power.description == f"When served, read the new files in {Path.home() / 'inbox'}"
