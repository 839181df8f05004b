"""A visitor's conversation and their link's spending limit, where a worker makes the calls."""

from support.fleet import Fleet
from support.scripted_server import ScriptedServer
from support.served import Served
from support.visiting import GRAPHS, Visitor, make_link, obey, said


def test_a_visitor_is_asked_answered_and_held_to_the_limit(tmp_path):
    graphs = {name: GRAPHS[name] for name in ("unpriced", "order")}
    with Fleet(tmp_path) as fleet, ScriptedServer(obey) as model, Served(tmp_path, graphs, fleet.options) as site:
        fleet.add_worker(*graphs, **model.environment)
        visitor = Visitor(site, make_link(site, "order"))
        asked = visitor.answer(visitor.send("A lamp"), "small")
        assert said(visitor.answer(asked, {"lamps": 2})) == ["2 small"]

        visitor = Visitor(site, make_link(site, "unpriced"))
        assert said(visitor.send("dear me")) == ["me"]
        assert visitor.post("More").status_code == 429
