"""How the time of `check` grows with the graph. Run: python benchmarks/checks.py"""

import time

from stepwire.graph.checks import check


def graph(nodes, edges):
    state = {"amount": {"type": "integer", "input": True}, "total": {"default": 0}}
    wires = [{"from": source, "port": port, "to": target} for source, port, target in edges]
    ends = [{"id": "start", "type": "start"}, {"id": "done", "type": "end"}]
    return {"format": 1, "state": state, "nodes": ends + nodes, "edges": wires}


def put(name, value, **more):
    return {"id": name, "type": "set", "value": value} | more


def test(name, rule):
    return {"id": name, "type": "condition", "cases": [{"port": "yes", "when": rule}]}


def in_a_row(size, part):
    """`part(n)` gives a piece's nodes, its inner edges, and the node and port that lead on."""
    nodes, edges, last = [], [], ("start", "next")
    while len(nodes) < size:
        added, wires, exit_ = part(len(nodes))
        nodes, last, edges = nodes + added, exit_, [*edges, (*last, added[0]["id"]), *wires]
    return graph(nodes, [*edges, (*last, "done")])


def chain(n):
    return [put(f"a{n}", "{{ " + (f"a{n - 1}" if n else "amount") + " }}")], [], (f"a{n}", "next")


def diamond(n):
    c, a, b, j = (f"{letter}{n}" for letter in "cabj")
    nodes = [test(c, f"amount > {n}"), put(a, 1, output="total"), put(b, 2), put(j, "{{ " + b + " }} {{ total }}")]
    return nodes, [(c, "yes", a), (c, "else", b), (a, "next", j), (b, "next", j)], (j, "next")


def loop(n):
    a, c = f"a{n}", f"c{n}"
    return [put(a, "{{ amount }}"), test(c, f"{a} > 3")], [(a, "next", c), (c, "yes", a)], (c, "else")


def guard(n):
    return [test(f"c{n}", f"amount != {n}")], [(f"c{n}", "else", "done")], (f"c{n}", "yes")


def fan(size):
    nodes = [put(f"a{n}", n) for n in range(size)]
    edges = [edge for node in nodes for edge in (("start", "next", node["id"]), (node["id"], "next", "all"))]
    return graph(
        [*nodes, put("all", ["{{ " + node["id"] + " }}" for node in nodes])], [*edges, ("all", "next", "done")]
    )


SHAPES = {
    "A chain": lambda size: in_a_row(size, chain),
    "Branches that rejoin, each with a warning": lambda size: in_a_row(size, diamond),
    "Loops in a row": lambda size: in_a_row(size, loop),
    "Guards that share an end": lambda size: in_a_row(size, guard),
    "One wide join": fan,
}
SIZES = (100, 1_000, 10_000)

if __name__ == "__main__":
    check(in_a_row(4, loop))  # The imports are not part of the figures.
    print("| Graph | " + " | ".join(f"{size:,} nodes" for size in SIZES) + " |\n" + "|---" * (len(SIZES) + 1) + "|")
    for name, make in SHAPES.items():
        cells = []
        for size in SIZES:
            document, start = make(size), time.process_time()
            check(document)
            cells.append(f"{(time.process_time() - start) * 1000:,.0f} ms")
        print(f"| {name} | {' | '.join(cells)} |", flush=True)
