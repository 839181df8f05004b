"""The pattern that reads a folder of documents into a workbook, with a person checking the doubtful ones."""

from stepwire.graph.editing.card_size import COLUMN
from stepwire.graph.editing.forms import without_fields
from stepwire.graph.editing.patterns import Pattern, wired
from stepwire.values import Json, JsonSchema

_FIELDS: dict[str, Json] = {
    "seller": {"type": "string"},
    "number": {"type": "string", "description": "The invoice's number, as printed"},
    "date": {"type": "string", "description": "As YYYY-MM-DD"},
    "total": {"type": "number", "description": "The amount due, with tax"},
    "currency": {"type": "string", "description": "Such as EUR"},
    "problem": {"type": "string", "description": "What is unreadable, missing or does not add up. Empty if nothing is"},
}
_ANSWER: JsonSchema = {
    "type": "object",
    "properties": _FIELDS,
    "required": list(_FIELDS),
    "additionalProperties": False,
}
_ROW = 150


def _row(title: str, cells: str) -> dict[str, Json]:
    return {"type": "end", "title": title, "outputs": {"row": f"{{{{ dict(file=name, {cells}) }}}}"}}


_ONE_DOCUMENT = wired(
    {"document": {"input": True}, "name": {"type": "string", "input": True}},
    "start>fields fields>doubtful doubtful:yes>check doubtful:else>sure check:accept>checked check:reject>rejected",
    start={"type": "start"},
    fields={
        "type": "llm",
        "title": "Read the fields",
        "prompt": "Copy the fields from this document. Do not guess: say under problem what a person should check.",
        "attach": "{{ document }}",
        "schema": _ANSWER,
    },
    doubtful={"type": "condition", "title": "Doubtful?", "cases": [{"port": "yes", "when": "fields.problem"}]},
    check={
        "type": "human",
        "title": "Check it",
        "prompt": "{{ name }}: {{ fields.problem or 'Is this right?' }}",
        "choices": ["accept", "reject"],
        "schema": without_fields(_ANSWER, {"problem"}),
        "value": "{{ fields }}",
        "attach": "{{ document }}",
    },
    sure=_row("Row as read", "**fields"),
    checked=_row("Row as checked", "**check"),
    rejected=_row("Row, rejected", "problem=fields.problem, choice=check.choice"),
) | {
    "layout": {
        "start": [0, 0],
        "fields": [COLUMN, 0],
        "doubtful": [2 * COLUMN, 0],
        "check": [3 * COLUMN, 0],
        "sure": [3 * COLUMN, _ROW + 20],
        "checked": [4 * COLUMN, 0],
        "rejected": [4 * COLUMN, _ROW - 30],
    }
}

DOCUMENTS_TO_WORKBOOK = Pattern(
    "Folder to table",
    "Reads each PDF or photo in a folder into a row, and asks a person about the doubtful ones.",
    "file-table-outline",
    "invoices workbook receipts extract documents photos scans excel spreadsheet review",
    wired(
        {
            "new_files": {"type": "array", "items": "file", "input": True, "default": []}
            | {"description": "Leave it empty to read the whole folder."}
        },
        "source:given>rows source:else>paths paths>rows rows>unread unread>saved saved>workbook workbook>done",
        source={"type": "condition", "title": "Given new files?", "cases": [{"port": "given", "when": "new_files"}]},
        paths={"type": "tool", "title": "List the folder", "tool": "list_files", "args": {"pattern": "!results"}},
        rows={
            "type": "subgraph",
            "title": "Read each one",
            "for_each": "{{ new_files or paths }}",
            "on_item_error": "skip",
            "inputs": {"document": "{{ item }}", "name": "{{ item.name if new_files else item }}"},
            "graph": {"name": "Double-click to set the fields"} | _ONE_DOCUMENT,
        },
        unread={
            "type": "set",
            "title": "List the failures",
            "for_each": "{{ rows_errors }}",
            "value": {"file": "{{ item.item.name if new_files else item.item }}", "problem": "{{ item.message }}"},
        },
        saved={
            "type": "tool",
            "title": "Write the table",
            "tool": "write_table",
            # Two workbooks, so that reading the folder anew never wipes the rows that triggers have gathered.
            "args": {
                "path": "results/{{ 'arrivals' if new_files else 'documents' }}.xlsx",
                "rows": "{{ rows | map(attribute='row') | list + unread }}",
                "append": "{{ new_files != [] }}",
            },
        },
        workbook={"type": "tool", "title": "Fetch it", "tool": "get_file", "args": {"path": "{{ saved }}"}},
        done={"type": "end", "outputs": {"workbook": "{{ workbook }}", "unread": "{{ unread }}"}},
    )
    | {
        "layout": {
            "source": [0, 0],
            "paths": [COLUMN, _ROW - 50],
            "rows": [2 * COLUMN, 0],
            "unread": [0, 2 * _ROW],
            "saved": [COLUMN, 2 * _ROW],
            "workbook": [2 * COLUMN, 2 * _ROW],
            "done": [3 * COLUMN, 2 * _ROW],
        }
    },
    takes="nothing",
    folder="The folder of documents to read",
    exports_folder=False,
)
