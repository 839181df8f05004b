"""Writes Dify flows for the importer's tests. A selector is spelt as a text, such as `start.name`."""

import json

import yaml

import stepwire
from stepwire.graph.checks import check
from stepwire.graph.file import read_document
from stepwire.importing.command import import_flow
from stepwire.importing.dify.draft import all_nodes

MODEL = {"provider": "langgenius/openai/openai", "name": "gpt-4o-mini", "mode": "chat", "completion_params": {}}
_TYPES = {str: "string", type(None): "string", bool: "boolean", int: "number", float: "number", dict: "object"}


def type_of(value):
    return f"array[{type_of(value[0]) if value else 'string'}]" if isinstance(value, list) else _TYPES[type(value)]


def named(**selectors):
    return [{"variable": name, "value_selector": selector.split(".")} for name, selector in selectors.items()]


def when(selector, operator, value=""):
    return {"variable_selector": selector.split("."), "comparison_operator": operator, "value": value}


def assign(target, operation, value=None, *, of=None):
    given = {"input_type": "variable", "value": of.split(".")} if of else {"input_type": "constant", "value": value}
    return {"variable_selector": target.split("."), "operation": operation, **given}


class Flow:
    """Each block is linked after the one before, unless `after` names others, as in `check:false other`."""

    def __init__(self, folder, mode="workflow", inputs=(), **workflow):
        self.folder, self.mode, self.workflow = folder, mode, workflow
        self.nodes, self.edges, self.last, self.parent = [], [], "", None
        forms = [
            {"variable": one, "type": "text-input", "required": True} if isinstance(one, str) else one for one in inputs
        ]
        self.add("start", "start", variables=forms)

    def add(self, name, kind, after=None, **data):
        node = {
            "id": name,
            "position": {"x": 300 * len(self.nodes), "y": 100},
            "data": {"type": kind, "title": name, **data},
        }
        self.nodes.append(node | ({"parentId": self.parent} if self.parent else {}))
        for source, _, handle in (one.partition(":") for one in (self.last if after is None else after).split()):
            self.edges.append({"source": source, "sourceHandle": handle or "source", "target": name})
        self.last = name
        return self

    def code(self, name, body, outputs, after=None, reads=None, **data):
        source = f"def main({', '.join(reads or ())}):\n    {body}"
        declared = {output: {"type": kind} for output, kind in outputs.items()}
        settings = {"code_language": "python3", "code": source, "outputs": declared, "variables": named(**reads or {})}
        return self.add(name, "code", after, **settings | data)

    def values(self, **values):
        """A block `given` with these outputs."""
        return self.code("given", f"return {values!r}", {name: type_of(value) for name, value in values.items()})

    def text(self, name, template, after=None, **reads):
        return self.add(name, "template-transform", after, template=template, variables=named(**reads))

    def choice(self, name, *conditions, after=None, joined="and"):
        case = {"case_id": "true", "logical_operator": joined, "conditions": list(conditions)}
        return self.add(name, "if-else", after, cases=[case])

    def assigner(self, name, *items, after=None):
        return self.add(name, "assigner", after, version="2", items=list(items))

    def llm(self, name, *messages, after=None, **data):
        listed = [{"role": role, "text": text} for role, text in messages]
        return self.add(name, "llm", after, **{"model": MODEL, "prompt_template": listed} | data)

    def tool(self, name, tool, configured=None, kind="builtin", **parameters):
        given = {key: {"type": "mixed", "value": value} for key, value in parameters.items()}
        settings = {"provider_name": "vendor", "provider_type": kind, "tool_name": tool}
        return self.add(name, "tool", tool_parameters=given, tool_configurations=configured or {}, **settings)

    def answer(self, name, text, after=None):
        return self.add(name, "answer", after, answer=text)

    def end(self, after=None, **outputs):
        return self.add("end", "end", after, outputs=named(**outputs))

    def enter(self, name, kind, **data):
        self.add(name, kind, start_node_id=f"{name}start", **data)
        self.parent = name
        return self.add(f"{name}start", f"{kind}-start", after="")

    def iteration(self, name, over, output, **data):
        return self.enter(
            name, "iteration", iterator_selector=over.split("."), output_selector=output.split("."), **data
        )

    def loop(self, name, count, *until, **first):
        variables = [
            {"label": label, "var_type": type_of(value), "value_type": "constant", "value": json.dumps(value)}
            for label, value in first.items()
        ]
        settings = {"loop_count": count, "break_conditions": list(until), "logical_operator": "and"}
        return self.enter(name, "loop", loop_variables=variables, **settings)

    def leave(self):
        self.last = self.parent
        self.parent = next(node.get("parentId") for node in self.nodes if node["id"] == self.last)
        return self

    def write(self):
        workflow = {"graph": {"nodes": self.nodes, "edges": self.edges}, **self.workflow}
        return write_app(self.folder, self.mode, workflow=workflow)

    def imported(self, **options):
        return Imported(self.write(), **options)

    def outputs(self, **inputs):
        return self.imported().outputs(**inputs)


def write_app(folder, mode, **parts):
    app = {"app": {"mode": mode, "name": "A flow"}, "kind": "app", "version": "0.5.0", **parts}
    (path := folder / "flow.yml").write_text(yaml.safe_dump(app, allow_unicode=True, sort_keys=False), encoding="utf-8")
    return path


class Imported:
    def __init__(self, path, default_model=True):
        self.report = import_flow(path, path.parent / "out", default_model=default_model)
        self.graph = read_document(self.report.graph)
        self.nodes = {node["id"]: node for node in all_nodes(self.graph)}
        self.differs = " ".join(one.why for one in self.report.differs)
        self.needs = [(gap.node, gap.needs) for gap in self.report.missing]

    def problems(self):
        return check(self.graph, self.report.graph)

    def run(self, conversation=None, **inputs):
        return stepwire.run(self.report.graph, inputs, conversation=conversation)

    def outputs(self, **inputs):
        result = self.run(**inputs)
        assert result.status == "finished", result.error
        return result.outputs

    def everything_written(self):
        files = (path for path in self.report.graph.parent.rglob("*") if path.is_file())
        return "".join(path.read_text(encoding="utf-8") for path in files) + repr(self.report)
