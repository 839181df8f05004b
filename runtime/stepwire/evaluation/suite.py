"""An evaluation file made ready to run. Whatever can be known to be wrong is refused here, before any call is paid."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from stepwire.errors import UsageError
from stepwire.evaluation.cases import read_cases
from stepwire.evaluation.file import (
    AS_IT_IS,
    SUFFIX,
    EvaluationFile,
    ScoreRule,
    Variant,
    beside,
    parse_evaluation,
    read_evaluation,
)
from stepwire.evaluation.judge import judge_notes, require_a_judge
from stepwire.evaluation.mocks import check_mocks
from stepwire.evaluation.results import Case
from stepwire.evaluation.rules import checked_rule, default_rules
from stepwire.evaluation.variants import varied_program
from stepwire.files import Holder
from stepwire.graph.file import Document, read_document
from stepwire.graph.program import Functions, Program, build_program

MAX_CELLS = 1_000_000
_CALLING = ("judge", "close_to", "python")


@dataclass
class Suite:
    path: Path
    file: EvaluationFile
    program: Program
    """The graph as it is."""
    model: str | None
    """Serves the variants and judges that name no model."""
    cases: list[Case] = field(default_factory=list)
    case_keys: frozenset[str] = frozenset()
    """Of all the file's cases, even those beyond a limit."""
    variants: dict[str, Program] = field(default_factory=dict)
    scores: dict[str, ScoreRule] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)

    @property
    def name(self) -> str:
        return self.path.name.removesuffix(SUFFIX)

    @property
    def variant_settings(self) -> dict[str, Variant]:
        return self.file.variants or {AS_IT_IS: Variant()}

    @property
    def makes_calls(self) -> bool:
        """Whether a variant or a score reaches the outside."""
        nodes = (node for program in self.variants.values() for node in program.family_nodes)
        return any(node.makes_calls() for node in nodes) or any(one.kind in _CALLING for one in self.scores.values())

    @property
    def cell_count(self) -> int:
        return len(self.cases) * len(self.variants) * self.file.repeats

    def model_of(self, variant: str) -> str | None:
        return self.variant_settings[variant].model or self.model


def load_suite(
    path: Path,
    document: Document | None = None,
    *,
    graph: Document | None = None,
    model: str | None = None,
    functions: Functions | None = None,
    limit: int | None = None,
    holder: Holder | None = None,
) -> Suite:
    """`document` and `graph` stand in for the files, which may be unsaved. `limit` keeps only the first cases."""
    file = parse_evaluation(document or read_evaluation(path), path)
    graph_path = beside(path, file.graph).resolve()
    program = build_program(graph or read_document(graph_path), graph_path, functions)
    suite = Suite(path.resolve(), file, program, model)
    for name, variant in suite.variant_settings.items():
        with _about(path, f"the variant '{name}'"):
            suite.variants[name] = varied_program(program, variant)
            suite.notes += _model_notes(name, variant, suite.variants[name])
    cases = read_cases(file, path, program, suite.notes.append, holder)
    suite.cases, suite.case_keys = cases[:limit], frozenset(case.key for case in cases)
    if not cases:
        raise UsageError(f'{path} has no cases. Give "cases" a table with rows, or a list of rows.')
    if suite.cell_count > MAX_CELLS:
        raise UsageError(f"{path} has more than the limit of {MAX_CELLS:,} cases times variants times repeats.")
    with _about(path, "mocks"):
        check_mocks({name for case in cases for name in case.mocks}, list(suite.variants.values()))
    for name, rule in (file.scores or default_rules(cases, program)).items():
        with _about(path, f"the score '{name}'"):
            suite.scores[name] = checked_rule(rule, cases, list(suite.variants.values()), path)
            if rule.kind == "judge":
                require_a_judge(rule.model or model)
                suite.notes += judge_notes(name, rule.model or model)
    return suite


@contextmanager
def _about(path: Path, part: str) -> Iterator[None]:
    try:
        yield
    except UsageError as error:
        raise UsageError(f"In {path}, {part}: {error}") from None


def _model_notes(name: str, variant: Variant, program: Program) -> list[str]:
    """A variant must not seem to try a model that never answers."""
    if variant.model is None:
        return []
    choices = [(node.id, choice) for node in program.family_nodes for choice in node.model_choices()]
    keeping = sorted({node for node, choice in choices if choice.get("model") not in (None, variant.model)})
    if choices and all(node in keeping for node, _ in choices):
        cure = f'"nodes": {{"{keeping[0]}": {{"model": "{variant.model}"}}}}'
        raise UsageError(f"Every node names a model of its own, so {variant.model} would never answer. Write {cure}.")
    return [f"In '{name}', these nodes keep the model that they name: {', '.join(keeping)}."] if keeping else []
