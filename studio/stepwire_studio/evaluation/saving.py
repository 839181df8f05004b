"""Saving results as a table or a report."""

from pathlib import Path

from stepwire.errors import UsageError
from stepwire_studio import dialogs
from stepwire_studio.evaluation.results import Results

_FILTERS = {"table": "Excel (*.xlsx);;CSV (*.csv)", "report": "Web page (*.html)"}


async def save_results(results: Results, form: str, suggested: Path, sources: list[Path]) -> None:
    """`form` is `table` or `report`. `sources` are files that must not be overwritten."""
    if not (path := await dialogs.choose_save(results.window, f"Save as a {form}", _FILTERS[form], suggested)):
        return
    if path.resolve() in [source.resolve() for source in sources]:
        raise UsageError(f"The results would overwrite {path.name}, which they come from. Choose another name.")
    if form == "table" and path.suffix.lower() not in (".xlsx", ".csv"):
        raise UsageError(f"Cannot write {path.name}: a table is saved as .xlsx or .csv.")
    await results.worker.tell(f"save_{form}", path=path)
    results.window.notify(f"Saved {path.name}.", "success")
