"""An evaluation that a model starts: within the workspace, behind the guard, and bounded in calls and time."""

import asyncio
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

from stepwire.authoring.guard import Guard
from stepwire.authoring.reports import SHORT_ID, value_text
from stepwire.authoring.trials import MOST_SECONDS, refuse_file_values
from stepwire.authoring.workspace import Workspace
from stepwire.errors import UsageError, counted
from stepwire.evaluation import wording
from stepwire.evaluation.evaluator import Evaluator
from stepwire.evaluation.file import FORMAT, SUFFIX, EvaluationFile, beside, parse_evaluation, read_evaluation
from stepwire.evaluation.results import Evaluation, Options
from stepwire.evaluation.suite import Suite, load_suite
from stepwire.evaluation.summary import summarize
from stepwire.evaluation.variants import varied_files
from stepwire.files import Holder
from stepwire.graph.file import Document, source_path
from stepwire.values.files import FileValue

MOST_MODEL_CALLS = 500
_FAILURES_SHOWN = 8


@dataclass(frozen=True)
class _CaseFiles(Holder):
    """Reads the files that cases name, as far as the model may."""

    locate: Callable[[str], Path] = Path

    def keep(self, content: bytes | Path | BinaryIO, name: str = "", media_type: str | None = None) -> FileValue:
        try:
            located = self.locate(str(content)) if isinstance(content, Path) else content
        except UsageError:  # Its message could name a file in a folder outside.
            raise UsageError("It names a file that is missing, or outside the folder that you may read.") from None
        return super().keep(located, name, media_type)

    def take(self, files: Iterable[FileValue], giver: Holder | None = None) -> list[FileValue]:
        refuse_file_values(list(files))
        return []


async def evaluate(workspace: Workspace, file: str, graph: str, settings: Document, limit: int) -> str:
    suite, guards = _suite(workspace, file, graph, settings, limit), list[Guard]()
    is_users_own = file and "scores" not in settings and not workspace.is_new(workspace.locate(file))
    functions = _python_scores(suite.file) if is_users_own else []
    scores = [(source_path(suite.path.parent, name), function) for name, function in functions]

    def make_services(model: str | None) -> Guard:
        guards.append(Guard(workspace, model, scores))
        return guards[-1]

    options = Options(allow_effects=workspace.permissions.effects, max_calls=MOST_MODEL_CALLS)
    evaluator = await Evaluator.begin(suite, options, make_services)
    deadline = asyncio.get_running_loop().call_later(MOST_SECONDS, evaluator.stop)
    try:
        evaluation = await evaluator.execute()
    finally:
        deadline.cancel()
    objections = dict.fromkeys(why for guard in guards for why in guard.objections.values() if why)
    is_refused = any(cell.error for cell in evaluation.cells)
    refusals = [f'Refused: {why} Give its node a result in settings: {{"mocks": ...}}.' for why in objections]
    return "\n".join([_text(evaluation, len(suite.case_keys)), *(refusals if is_refused else ())])


def _suite(workspace: Workspace, file: str, graph: str, settings: Document, limit: int) -> Suite:
    if file:
        if not file.endswith(SUFFIX):
            raise UsageError(f"An evaluation's file ends with {SUFFIX}. For a table, give settings with its cases.")
        document = read_evaluation(path := workspace.locate(file)) | settings
    else:
        graph_path = workspace.graph_path(graph)
        document, path = {"format": FORMAT, "graph": graph_path.name} | settings, graph_path.with_suffix(SUFFIX)
    if settings:  # It is not what the file says, and so must not stand among that file's results.
        path = path.with_name(f"{path.name.removesuffix(SUFFIX)}.trial{SUFFIX}")
    described = parse_evaluation(document, path)
    graph_path = workspace.graph_path(str(beside(path, described.graph)))
    program = workspace.program(graph_path)
    for variant in described.variants.values():
        for name, varied in varied_files(program, variant).items():
            workspace.admit(varied, source_path(graph_path.parent, name))
    scripts = {name: {"python": name} for name, _ in _python_scores(described)}
    workspace.admit({"tools": scripts}, path)  # They need what a graph with these tool files would need.
    # Where the model may not read all of the folder, it may still use what the user's own file names.
    locate = workspace.data_file if {"cases", "inputs"} & settings.keys() else workspace.locate
    for table in described.tables:
        locate(str(beside(path, table)))
    own = Holder.of_process()
    holder = _CaseFiles(own.name, own.seconds, locate)
    suite = load_suite(path, document, graph=program.document, limit=limit, holder=holder)
    refuse_file_values([[case.mocks, case.answers, case.remembered] for case in suite.cases])
    return suite


def _python_scores(file: EvaluationFile) -> list[tuple[str, str]]:
    return [rule.function for rule in file.scores.values() if rule.kind == "python"]


def _text(evaluation: Evaluation, case_count: int) -> str:
    summary, heading = summarize(evaluation), evaluation.heading
    passed = sum(cell.passed for cell in evaluation.cells)
    cases = counted(heading.case_count, "case") + f" of {case_count:,}" * (case_count > heading.case_count)
    lines = [f"Evaluated {cases}: {passed:,} of {counted(len(evaluation.cells), 'run')} passed."]
    if heading.status != "finished":
        lines.append(f"It stopped at {MOST_MODEL_CALLS} model calls or {MOST_SECONDS} seconds. Call again to go on.")
    for name, variant in summary.variants.items():
        for title, score in variant.scores.items():
            against = f" {wording.comparison_text(score.comparison)}" if score.comparison else ""
            lines.append(f"{name}, {title}: {wording.score_text(score)}.{against}")
    lines += [*summary.unmet, *wording.caveats(summary)[:8]]
    failures = sorted((cell for cell in evaluation.cells if not cell.passed), key=lambda cell: cell.case)
    for cell in failures[:_FAILURES_SHOWN]:
        case = evaluation.cases[cell.case]
        lines.append(
            f"Failed: case {case.name} in {cell.variant} (run {(cell.run or '')[:SHORT_ID]}): "
            f"{wording.failure_text(cell)[:200]} "
            f"Row: {value_text(case.row, 200)} Outputs: {value_text(cell.outputs, 200)}"
        )
    return "\n".join(lines)
