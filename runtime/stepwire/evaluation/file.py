"""The evaluation file, `NAME.eval.json`. Paths in it are relative to it."""

from __future__ import annotations

from pathlib import Path
from typing import Annotated, Literal, Self, TypeAlias, get_args

from pydantic import Field, model_validator

from stepwire.errors import UsageError, suggestion
from stepwire.graph.file import Document, read_versioned
from stepwire.graph.settings import ModelName, Settings, Text, setting
from stepwire.graph.validation import validated_file
from stepwire.values import Json

FORMAT = 1
SUFFIX = ".eval.json"
MAX_REPEATS = 100
AS_IT_IS = "now"
"""The one variant of a file that names none."""

ScoreKind: TypeAlias = Literal["match", "contains", "that", "close_to", "judge", "python", "mark"]
SCORE_KINDS: tuple[ScoreKind, ...] = get_args(ScoreKind)
COLUMN_KINDS: tuple[ScoreKind, ...] = ("match", "contains", "close_to")
"""These hold an output against a column."""
Share = Annotated[float, Field(ge=0, le=1)]


class Variant(Settings):
    model: ModelName | None = setting(None, "Serves the nodes that name no model.", names="model")
    nodes: dict[str, dict[str, Json]] = setting(
        {}, "By node, or by a path such as refund/check, the settings to replace. Null removes a setting."
    )


class ScoreRule(Settings):
    """Has exactly one of the settings in `SCORE_KINDS`."""

    match: str | None = setting(None, "The column that the output must equal, whatever its case and spacing.")
    contains: str | None = setting(None, "The column whose words or number must be in the output.")
    that: str | None = setting(None, "An expression that is true, or that gives a number from 0 to 1.")
    close_to: str | None = setting(None, "The column that the output should be close to in meaning.")
    judge: Text | None = setting(None, "A statement that a model holds the outputs to. It is a template.")
    python: str | None = setting(None, "A function, written as FILE.py:NAME.")
    mark: str | None = setting(None, "What a person is asked about each cell.")
    output: str | None = setting(None, "For match, contains and close_to: the output, if the graph has several.")
    model: ModelName | None = setting(None, "For judge: the model. A variant never changes it.", names="model")
    at_least: Share | None = setting(None, "Turns a number into a pass or a fail.")

    @property
    def kind(self) -> ScoreKind:
        return next(kind for kind in SCORE_KINDS if getattr(self, kind) is not None)

    @property
    def text(self) -> str:
        """The value of the setting that gives it its kind."""
        return str(getattr(self, self.kind))

    @property
    def function(self) -> tuple[str, str]:
        """For python: the file, and the function's name in it."""
        file, _, name = self.text.rpartition(":")
        return file, name

    @model_validator(mode="after")
    def _is_of_one_kind(self) -> Self:
        if sum(getattr(self, kind) is not None for kind in SCORE_KINDS) != 1:
            raise ValueError(f"a score needs exactly one of {', '.join(SCORE_KINDS)}")
        if not self.text.strip():
            raise ValueError(f"'{self.kind}' is empty")
        if self.output is not None and self.kind not in COLUMN_KINDS:
            raise ValueError("'output' is only for match, contains and close_to")
        if self.model is not None and self.kind != "judge":
            raise ValueError("'model' is only for judge")
        return self


class EvaluationFile(Settings):
    json_schema: str | None = Field(None, alias="$schema")
    format: Literal[1]
    graph: str = setting(..., "The graph file.")
    description: Text | None = None
    cases: str | list[str | dict[str, Json]] = setting([], "A table's file, or a list of rows and tables' files.")
    sheet: str | None = setting(None, "The sheet of a workbook, if not its first.")
    columns: dict[str, str] = setting({}, "By input, the column that holds it, where their names differ.")
    inputs: dict[str, Json] = setting({}, "Inputs for every case that lacks them.")
    answers: dict[str, Json] = setting({}, "By node, a person's answer for every case that lacks one.")
    mocks: dict[str, Json] = setting({}, "By node or by tool, a result to give without running it.")
    repeats: int = setting(1, "How many times each case is run.", ge=1, le=MAX_REPEATS)
    variants: dict[str, Variant] = setting({}, "The others are compared with the first.")
    scores: dict[str, ScoreRule] = setting({}, "With none, a column called expected is matched.")
    require: dict[str, Share] = setting({}, "By score, the mean that every variant must reach.")

    @property
    def case_sources(self) -> list[str | dict[str, Json]]:
        """Where the cases are: each is a table's file, or a row."""
        return [self.cases] if isinstance(self.cases, str) else self.cases

    @property
    def tables(self) -> list[str]:
        return [source for source in self.case_sources if isinstance(source, str)]

    @model_validator(mode="after")
    def _requires_its_own_scores(self) -> Self:
        for name in self.require.keys() - self.scores.keys():
            raise ValueError(f"'require' names '{name}', which is not a score.{suggestion(name, self.scores)}")
        return self


def parse_evaluation(data: Json, path: Path) -> EvaluationFile:
    if not isinstance(data, dict) or "graph" not in data:
        raise UsageError(f'{path} is not an evaluation: it should be an object with "format": {FORMAT} and "graph".')
    return validated_file(EvaluationFile, data, path)


def read_evaluation(path: Path) -> Document:
    """The file's JSON, which `parse_evaluation` has accepted."""
    document: Document = read_versioned(path, FORMAT)
    parse_evaluation(document, path)
    return document


def beside(evaluation: Path, name: str) -> Path:
    """The file that an evaluation names."""
    return evaluation.parent / name.replace("\\", "/")
