"""Importing a Dify flow: from the File menu, or as a file that is opened or dropped."""

import asyncio
from pathlib import Path

from stepwire.errors import counted
from stepwire.importing import FLOW_SUFFIXES
from stepwire.importing.report import Report
from stepwire_studio import dialogs
from stepwire_studio.actions import Action
from stepwire_studio.commands.group import Group

_FILTER = f"Dify flows ({' '.join(f'*{suffix}' for suffix in FLOW_SUFFIXES)})"
_DEFAULT_MODEL, _OWN_MODELS, _ELSEWHERE = "Use My Default Model", "Keep Its Models", "Other Folder…"


class Importing(Group):
    def actions(self) -> list[Action]:
        return [Action("file.import", "Import from Dify…", self._choose, "File", icon="import", group=2)]

    def install(self) -> None:
        super().install()
        self.window.files.openers |= dict.fromkeys(FLOW_SUFFIXES, self._import)

    async def _choose(self) -> None:
        folder = self.window.files.start_folder(self.window.tab)
        if flow := await dialogs.choose_open(self.window, "Import a Dify flow", _FILTER, folder):
            await self._import(flow)

    async def _import(self, flow: Path) -> None:
        folder, buttons = flow.parent, [_DEFAULT_MODEL, _OWN_MODELS, _ELSEWHERE, "Cancel"]
        while True:
            text = f"The graph will be a new file in {folder}. Nothing is run.\nWhich models should it use?"
            if (answer := await dialogs.ask(self.window, f"Import {flow.name}", text, buttons)) != _ELSEWHERE:
                break
            folder = await dialogs.choose_folder(self.window, "Choose where to put the graph", folder) or folder
        if answer in (_DEFAULT_MODEL, _OWN_MODELS):
            report = await asyncio.to_thread(_imported, flow, folder, answer == _DEFAULT_MODEL)
            if self.window.files.open(report.graph):
                self._tell(report)

    def _tell(self, report: Report) -> None:
        lines = [f"Imported as {report.graph.name}."]
        if report.missing or report.differs:
            found = ((len(report.missing), "thing", "to supply"), (len(report.differs), "difference", "from Dify"))
            lines.append(f"Problems lists {' and '.join(f'{counted(n, noun)} {end}' for n, noun, end in found if n)}.")
            self.window.show_dock("problems")
        if report.secrets:
            lines.append(f"Its keys are in your keyring, as the secrets {', '.join(report.secrets)}.")
        self.window.notify(" ".join(lines), "warning" if report.missing else "success", key="import")


def _imported(flow: Path, folder: Path, default_model: bool) -> Report:
    from stepwire.importing.command import import_flow  # Not needed at launch.

    return import_flow(flow, folder, default_model=default_model)
