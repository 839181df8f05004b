import sqlite3
from contextlib import closing
from pathlib import Path

from stepwire import home
from stepwire.runs.visitors import links
from stepwire.runs.visitors.links import LinkLimits, Links, link_of

FORMAT_1 = Path(__file__).parents[2] / "fixtures" / "links_format1.sql"


def test_links_of_format_1_open_and_their_passes_keep_their_conversations(monkeypatch):
    with closing(sqlite3.connect(home.private_file(home.data_folder() / "links.sqlite"))) as database:
        database.executescript(FORMAT_1.read_text())
    stored = Links()
    [link] = stored.in_use()
    assert (link.name, link.limits.dollars_a_day) == ("Colleagues", 2)
    assert link.secret == "5498e41c4de1.8c5057659faba577a1e44380c834079a"
    assert stored.holder_of("7bc22c1cbdec.d02e2e75216c4d2160789f86f14303ac") is None
    visitor = stored.holder_of("5498e41c4de1.4018f2fd6ab4bfeb905a7fc0.4997580171244675329645549ab4ba6d")
    assert visitor.conversation("a") == "visitor-5498e41c4de1-d8a028eea4a3e7bbc6c56e5f0d22598f"
    assert link_of(visitor.conversation("a")) == link.id

    for hours_later, spent in ((24, (0.5, 100)), (25, (0, 0))):
        monkeypatch.setattr(links.time, "time", lambda hour=1000 + hours_later: hour * 3600.0)
        assert stored.spent(link.id) == spent


def test_servers_that_share_a_data_folder_agree_at_once():
    one, other = Links(), Links()
    link = one.make("graph", "Colleagues", LinkLimits())
    visitors_pass = link.new_pass()
    one.charge(link.id, 0.25)
    assert other.holder_of(visitors_pass).link == link and other.spent(link.id).dollars == 0.25
    one.revoke(link)
    assert other.holder_of(visitors_pass) is None and other.is_revoked(link)
