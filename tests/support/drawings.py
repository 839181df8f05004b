"""Graphs for the editor's tests."""


def wires(*texts):
    """`a b` is a wire from a to b, `a:yes b` leaves by a port, and `a:yes b 3` has a max."""
    edges = []
    for text in texts:
        source, target, *most = text.split()
        source, _, port = source.partition(":")
        edge = {"from": source} | ({"port": port} if port else {}) | {"to": target}
        edges.append(edge | ({"max": int(most[0])} if most else {}))
    return edges


def setter(name, value, **settings):
    return {"id": name, "type": "set", "value": value} | settings


def drawing():
    """Two steps, a condition that can loop back, and an end."""
    return {
        "format": 1,
        "state": {"topic": {"type": "string", "input": True}},
        "nodes": [
            {"id": "start", "type": "start"},
            setter("fetch", "About {{ topic }}"),
            setter("fetch2", "fetch it: {{ fetch }}"),
            {"id": "check", "type": "condition", "cases": [{"port": "again", "when": "fetch2 | length < 3"}]},
            {"id": "done", "type": "end", "outputs": {"text": "{{ fetch2 }}"}},
        ],
        "edges": wires("start fetch", "fetch fetch2", "fetch2 check", "check:again fetch 3", "check:else done"),
        "layout": {"start": [0, 0], "fetch": [280, 0], "fetch2": [560, 0], "check": [560, 240], "done": [840, 240]},
    }
