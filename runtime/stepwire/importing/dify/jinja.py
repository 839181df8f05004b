"""Rewrites a template for stock Jinja, which Dify runs, as one that gives the same text here.

Stock Jinja writes values as Python does, passes over a missing field, has comments, and drops the last line break. So
the template is parsed as Dify would, and written out again with those things spelt out. What cannot be, such as a call
of `list.append`, raises `NeedsStockJinja`.
"""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import replace

from jinja2 import Environment, TemplateSyntaxError, nodes

from stepwire.graph.editing.edits import fresh_name
from stepwire.graph.settings import inserting
from stepwire.graph.templates import ENVIRONMENT
from stepwire.graph.templates.rendering import sole_expression
from stepwire.importing.dify.fields import Unsupported
from stepwire.importing.dify.texts import escaped
from stepwire.importing.dify.values import Value, access, any_of, atom, literal, operand, python_text

_STOCK = Environment()
_COMPARISONS = {"eq": "==", "ne": "!=", "gt": ">", "gteq": ">=", "lt": "<", "lteq": "<=", "in": "in", "notin": "not in"}
_ON_TEXT = (
    *("capitalize", "center", "e", "escape", "indent", "lower", "replace"),
    *("striptags", "title", "trim", "truncate", "upper", "wordwrap"),
)
_FILTER_TYPES = {
    **dict.fromkeys((*_ON_TEXT, "format", "urlencode"), "string"),
    **dict.fromkeys(("abs", "count", "length", "round", "sum", "wordcount", "int", "float"), "number"),
    **dict.fromkeys(("batch", "dictsort", "groupby", "items", "map", "slice"), "array[any]"),
}
_KEEP_THE_TYPE = ("list", "reject", "rejectattr", "reverse", "safe", "select", "selectattr", "sort", "unique")
_METHOD_TYPES = {
    **dict.fromkeys(
        ["capitalize", "format", "join", "lower", "lstrip", "replace", "rstrip", "strip", "title", "upper", "zfill"],
        "string",
    ),
    **dict.fromkeys(("split", "rsplit", "splitlines", "keys"), "array[string]"),
    **dict.fromkeys(("count", "find", "index"), "number"),
    **dict.fromkeys(("startswith", "endswith", "isdigit", "get", "items", "values"), "any"),
}
_LOOP_NUMBERS = ("index", "index0", "revindex", "revindex0", "length")
_LOOP = Value("loop", "object", fields=dict.fromkeys(_LOOP_NUMBERS, Value("", "number")))


class NeedsStockJinja(Exception):
    """The message is the feature, as it reads after "It uses"."""


def rewritten(source: str, variables: Mapping[str, Value], taken: Collection[str]) -> str:
    """`variables` must always exist. `taken` are the state's names, which the template's own must not hide."""
    try:
        tree = _STOCK.parse(source)
        text = _Writer(taken).block(tree.body, dict(variables))
        # A template that is one expression would keep a number's type.
        if (only := sole_expression(tree)) and (value := _Writer(taken).value(only, dict(variables))).type == "number":
            return inserting(_text(value, is_whole=True))
        return text
    except TemplateSyntaxError as error:
        raise Unsupported(f"Its template has a fault in line {error.lineno}: {error.message}. Mend it.") from None
    except RecursionError:
        raise Unsupported("Its template is nested too deeply. Split it.") from None


class _Writer:
    def __init__(self, taken: Collection[str]) -> None:
        self._taken = {*taken}
        self._own: dict[str, str] = {}

    def block(self, body: Iterable[nodes.Node], names: dict[str, Value], is_nested: bool = False) -> str:
        return "".join(self._statement(node, names, is_nested) for node in body)

    def _statement(self, node: nodes.Node, names: dict[str, Value], is_nested: bool) -> str:
        match node:
            case nodes.Output():
                return "".join(self._output(part, names) for part in node.nodes)
            case nodes.If():
                text = ""
                for word, case in (("if", node), *(("elif", other) for other in node.elif_)):
                    test = any_of([self.value(case.test, names).code])  # In brackets, if it has an `if` of its own.
                    text += f"{{% {word} {test} %}}{self.block(case.body, names, True)}"
                return text + self._otherwise(node.else_, names) + "{% endif %}"
            case nodes.For(recursive=False):
                items, inner = self.value(node.iter, names), names | {"loop": _LOOP}
                target = self._bind(node.target, items.item(""), inner)
                only = f" if {self.value(node.test, inner).code}" if node.test else ""
                head = f"{{% for {target} in {operand(items.code)}{only} %}}"
                return head + self.block(node.body, inner) + self._otherwise(node.else_, names) + "{% endfor %}"
            case nodes.Assign(target=nodes.NSRef() as target) if target.name in names:
                return f"{{% set {names[target.name].code}.{target.attr} = {self.value(node.node, names).code} %}}"
            case nodes.Assign(target=nodes.Name(name=name)):
                value = self.value(node.node, names)
                if is_nested and name in names and names[name].code != self._own.get(name):
                    raise NeedsStockJinja("an input that is set again under a condition")
                if is_nested and name in names and names[name].type != value.type:
                    value = Value(value.code, nullable=True)
                may_be_unset = is_nested and (name not in names or names[name].present)
                value = replace(value, present="maybe" if may_be_unset else None)
                return f"{{% set {self._bind(node.target, value, names)} = {value.code} %}}"
        raise NeedsStockJinja(f"Jinja's {type(node).__name__.lower()} statement")

    def _otherwise(self, body: list[nodes.Node], names: dict[str, Value]) -> str:
        return "{% else %}" + self.block(body, names, True) if body else ""

    def _bind(self, target: nodes.Node, value: Value, names: dict[str, Value]) -> str:
        if isinstance(target, nodes.Tuple):
            return ", ".join(self._bind_part(part, names) for part in target.items)
        assert isinstance(target, nodes.Name)
        if target.name not in self._own:
            self._own[target.name] = fresh_name(target.name.replace("item", "entry"), self._taken)
            self._taken.add(self._own[target.name])
        names[target.name] = replace(value, code=self._own[target.name])
        return self._own[target.name]

    def _bind_part(self, target: nodes.Node, names: dict[str, Value]) -> str:
        text = self._bind(target, Value(""), names)
        return f"({text})" if isinstance(target, nodes.Tuple) else text

    def _output(self, node: nodes.Node, names: dict[str, Value]) -> str:
        if isinstance(node, nodes.TemplateData):
            return escaped(node.data, is_last=False)
        return inserting(_text(self.value(node, names)))

    def value(self, node: nodes.Node, names: dict[str, Value]) -> Value:
        """What is missing is an empty text, which stock Jinja's undefined value behaves much like."""
        value = self._maybe(node, names)
        return replace(value, code=f"{operand(value.code)} | default('')", present=None) if value.present else value

    def _maybe(self, node: nodes.Node, names: dict[str, Value]) -> Value:
        """A value that has `present` may be undefined."""

        def code(part: nodes.Node) -> str:
            return self.value(part, names).code

        match node:
            case nodes.Const(value=value):
                kinds = {str: "string", int: "number", float: "number"}
                return Value(literal(value), kinds.get(type(value), "any"))
            case nodes.Name(name=name):
                return names.get(name, Value("{}.missing", "string", present="never"))
            case nodes.List():
                return Value(f"[{', '.join(map(code, node.items))}]", "array[any]")
            case nodes.Dict():
                return Value(
                    "{" + ", ".join(f"{code(one.key)}: {code(one.value)}" for one in node.items) + "}", "object"
                )
            case nodes.Getattr(attr=name) | nodes.Getitem(arg=nodes.Const(value=str(name))):
                holder = self.value(node.node, names)
                known = holder.fields.get(name) if holder.type == "object" else None
                is_sure = (holder is _LOOP and name not in ("previtem", "nextitem")) or (known and not known.optional)
                return replace(known or Value(""), code=access(holder.code, name), present=None if is_sure else "maybe")
            case nodes.Getitem(arg=nodes.Slice() as part):
                bounds = [code(one) if one else "" for one in (part.start, part.stop, part.step)]
                holder = self.value(node.node, names)
                return replace(holder, code=f"{atom(holder.code)}[{':'.join(bounds).removesuffix(':')}]")
            case nodes.Getitem():
                holder = self.value(node.node, names)
                return replace(holder.item(f"{atom(holder.code)}[{code(node.arg)}]"), present="maybe")
            case nodes.Concat():
                return Value(" ~ ".join(operand(_text(self.value(part, names))) for part in node.nodes), "string")
            case nodes.BinExpr(operator=sign):
                left, right = self.value(node.left, names), self.value(node.right, names)
                kind = left.type if left.type == right.type else "number" if sign in ("-", "/", "//", "**") else "any"
                nullable = (sign == "and" and left.nullable) or (sign in ("and", "or") and right.nullable)
                return Value(f"{operand(left.code)} {sign} {operand(right.code)}", kind, nullable)
            case nodes.UnaryExpr(operator=sign):
                return Value(
                    f"{sign.replace('not', 'not ')}{atom(code(node.node))}", "any" if sign == "not" else "number"
                )
            case nodes.Compare():
                rest = "".join(f" {_COMPARISONS[one.op]} {operand(code(one.expr))}" for one in node.ops)
                return Value(operand(code(node.expr)) + rest, "boolean")
            case nodes.CondExpr():
                first = self.value(node.expr1, names)
                second = self.value(node.expr2, names) if node.expr2 else Value("''", "string")
                return _either(f"{operand(first.code)} if {operand(code(node.test))} else {second.code}", first, second)
            case nodes.Test(name=name) if name in ENVIRONMENT.tests:
                subject = self._maybe(node.node, names).code if name.endswith("defined") else code(node.node)
                arguments = _arguments(node, code)
                return Value(f"{operand(subject)} is {name}" + (f"({arguments})" if arguments else ""), "boolean")
            case nodes.Filter(node=nodes.Node() as subject):
                return self._filtered(node, self._maybe(subject, names), names)
            case nodes.Call(node=nodes.Name(name="range" | "namespace" | "dict" as name)) if name not in names:
                return Value(f"{name}({_arguments(node, code)})", "array[number]" if name == "range" else "object")
            case nodes.Call(node=nodes.Getattr(attr=name) as method):
                if name not in _METHOD_TYPES:
                    raise NeedsStockJinja(f"the method {name}")
                return Value(f"{atom(code(method.node))}.{name}({_arguments(node, code)})", _METHOD_TYPES[name])
        raise NeedsStockJinja(f"a {type(node).__name__.lower()}")

    def _filtered(self, node: nodes.Filter, subject: Value, names: dict[str, Value]) -> Value:
        name, arguments = node.name, _arguments(node, lambda part: self.value(part, names).code)

        def piped(source: str) -> str:
            return f"{operand(source)} | {name}" + (f"({arguments})" if arguments else "")

        if name in ("default", "d"):
            return _either(piped(subject.code), subject, self.value(node.args[0], names) if node.args else subject)
        if subject.present:
            subject = replace(subject, code=f"{operand(subject.code)} | default('')", present=None)
        if name == "string":
            return Value(_text(subject, is_whole=True), "string")
        if name == "join":
            if node.kwargs or len(node.args) > 1 or subject.item("").type not in ("string", "number"):
                raise NeedsStockJinja("join on values that may not be texts")
            return Value(piped(subject.code), "string")
        if name in ("first", "last", "min", "max"):
            return replace(subject.item(piped(subject.code)), present="maybe")
        if name in _KEEP_THE_TYPE:
            return replace(subject, code=piped(subject.code))
        if name not in _FILTER_TYPES:
            raise NeedsStockJinja(f"the filter {name}")
        if name in ("int", "float") and not arguments:
            arguments = "0" if name == "int" else "0.0"
        return Value(piped(_text(subject) if name in _ON_TEXT else subject.code), _FILTER_TYPES[name])


def _arguments(call: nodes.Call | nodes.Filter | nodes.Test, code: Callable[[nodes.Node], str]) -> str:
    if call.dyn_args or call.dyn_kwargs:
        raise NeedsStockJinja("arguments with * or **")
    return ", ".join([*map(code, call.args), *(f"{one.key}={code(one.value)}" for one in call.kwargs)])


def _either(code: str, first: Value, second: Value) -> Value:
    return Value(code, first.type if first.type == second.type else "any", first.nullable or second.nullable)


def _text(value: Value, is_whole: bool = False) -> str:
    """An expression that a template writes as stock Jinja would. Unless `is_whole`, a number may stay one."""
    is_alike = not value.nullable and (value.type == "string" or (value.type == "number" and not is_whole))
    return value.code if is_alike else python_text(value.code)
