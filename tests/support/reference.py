"""The run rules written as plainly as they read, with no care for speed, and random graphs to try them on."""

import networkx

from support.bench import boom, say
from support.graphs import LIST, branch, collect, finish, value


def random_graph(rng):
    """Forks, conditions, failures and loops. Every step but a condition adds its name to `log`."""
    names = [f"n{number}" for number in range(rng.randint(3, 10))]
    nodes, edges = [{"id": "start", "type": "start"}], []
    ports = {"start": ["next"]}
    for name in names:
        kind = rng.choice(["say", "say", "set", "branch", "branch", "boom", "collect"])
        settings, ports[name] = {
            "say": (say(name, output="log", idempotent=rng.random() < 0.5), ["next"]),
            "set": (value(name, output="log"), ["next"]),
            "branch": (branch(yes="log | length is even"), ["yes", "else"]),
            "boom": (boom(name), ["error", "error", "next"]),
            "collect": (collect(), ["next"]),
        }[kind]
        nodes.append({"id": name, **settings, "needs": rng.choice(["all", "no_failure", "any", "any"])})
    nodes.append({"id": "done", **finish("log")})

    def wire(source, target, port=None):
        edge = {"from": source, "port": port or rng.choice(ports[source]), "to": target}
        if edge not in edges:
            edges.append(edge)

    for position, name in enumerate(names):
        for _ in range(rng.choice([1, 1, 2, 3])):
            wire(rng.choice(["start", *names[:position]][-4:]), name)
        if rng.random() < 0.3:
            wire(name, rng.choice(names[: position + 1]))
    for name in names:
        if rng.random() < 0.4 or name == names[-1]:
            wire(name, "done")
        if "error" in ports[name] and not any(e["from"] == name and e["port"] == "error" for e in edges):
            wire(name, "done", "error")
    rng.shuffle(edges)
    graph = {"format": 1, "state": {"log": LIST}, "nodes": nodes, "edges": edges}
    for members, head in loops_of(graph):
        for edge in list(edges):
            if edge["to"] == head and edge["from"] in members:
                edge["max"] = rng.randint(1, 2)
                wire(edge["from"], "done", "limit")
    return graph


def loops_of(graph):
    edges, order = graph["edges"], [node["id"] for node in graph["nodes"]]
    whole = networkx.DiGraph([(edge["from"], edge["to"]) for edge in edges])

    def within(names):
        for members in networkx.strongly_connected_components(whole.subgraph(names)):
            if len(members) > 1 or any(whole.has_edge(name, name) for name in members):
                entries = [n for n in order if n in members and set(whole.predecessors(n)) - members]
                limited = [
                    n for n in entries if any("max" in e and e["to"] == n and e["from"] in members for e in edges)
                ]
                head = (limited or entries)[0]
                yield members, head
                yield from within(members - {head})

    return list(within(order))


class Reference:
    """Gives `steps` (id to status) and `log`, taking ready branches in the order that `rng` picks."""

    def __init__(self, graph, rng):
        self.nodes, self.edges = {node["id"]: node for node in graph["nodes"]}, graph["edges"]
        self.loops = loops_of(graph)
        self.joins = [name for name in self.nodes if sum(edge["to"] == name for edge in self.edges) > 1]
        self.upstream = {join: self.behind(join) for join in self.joins}
        self.steps, self.log, self.visits, self.rounds, self.turned, self.held = {}, None, {}, {}, [], {}
        self.ready = [("start", 1, [])]
        while self.ready or self.held:
            live = {name for name, _, _ in self.ready} | set(self.held)
            free = [join for join in self.held if not self.upstream[join] & live]
            if free:
                self.release(free[0])
            else:
                self.step(*self.ready.pop(rng.randrange(len(self.ready))))

    def behind(self, join, without=()):
        stops = {join, *without, *(head for members, head in self.loops if join in members)}
        found, queue = set(), [join]
        for name in queue:
            for edge in self.edges:
                if edge["to"] == name and edge["from"] not in stops | found:
                    found.add(edge["from"])
                    queue.append(edge["from"])
        return found

    def release(self, join):
        arrivals = sorted(self.held.pop(join), key=lambda arrival: arrival[:2])
        visit = self.visits[join] = self.visits.get(join, 0) + 1
        counting = [t for t in self.turned if join in t["joins"] and t["node"] in self.behind(join, t["absorbers"])]
        for turned in self.turned:
            turned["joins"].discard(join)
        needs = self.nodes[join].get("needs", "any")
        if any(needs == "all" or (needs == "no_failure" and turned["failed"]) for turned in counting):
            self.steps[f"{join}#{visit}"] = "skipped"
            return
        for turned in counting:
            turned["absorbers"].add(join)
        for members, head in self.loops:
            if head == join:
                for number in {arrival[0] for arrival in arrivals}:
                    self.rounds[number] = self.rounds.get(number, 0) + 1
                for number, edge in enumerate(self.edges):
                    if edge["to"] in members - {head}:
                        self.rounds.pop(number, None)
                for turned in self.turned:
                    turned["joins"] -= members
        self.ready.append((join, visit, list(dict.fromkeys(write for arrival in arrivals for write in arrival[2]))))

    def step(self, name, visit, log):
        node, step = self.nodes[name], f"{name}#{visit}"
        failed = node.get("tool") == "boom"
        self.steps[step] = "failed" if failed else "finished"
        if node["type"] == "end":
            self.log = [write.partition("#")[0] for write in log]
        log = [*log, step] if node.get("output") == "log" else log
        port = "error" if failed else ("else" if len(log) % 2 else "yes") if node["type"] == "condition" else "next"
        if any(self.rounds.get(number, 0) >= edge["max"] for number, edge in self.wires(name, port) if "max" in edge):
            port = "limit"
        targets = {edge["to"] for _, edge in self.wires(name, port)}
        away = {j for j in self.joins if name in self.upstream[j] and not targets & (self.upstream[j] | {j})}
        self.turned.append({"node": name, "failed": failed, "joins": away, "absorbers": set()})
        for number, edge in self.wires(name, port):
            if edge["to"] in self.joins:
                self.held.setdefault(edge["to"], []).append((number, visit, log))
            else:
                self.ready.append((edge["to"], visit, log))

    def wires(self, name, port):
        return [
            (number, edge) for number, edge in enumerate(self.edges) if (edge["from"], edge["port"]) == (name, port)
        ]
