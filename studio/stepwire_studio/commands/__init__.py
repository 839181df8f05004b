"""The editor's own commands, a module for each menu."""

from stepwire_studio.commands.adding import Adding
from stepwire_studio.commands.arranging import Arranging
from stepwire_studio.commands.editing import Editing
from stepwire_studio.commands.filing import Filing
from stepwire_studio.commands.importing import Importing
from stepwire_studio.commands.viewing import Viewing
from stepwire_studio.window import MainWindow


def install(window: MainWindow) -> None:
    for group in (Filing, Importing, Editing, Adding, Arranging, Viewing):
        group(window).install()
    for ids in (("file.new", "file.open", "file.save"), ("edit.undo", "edit.redo")):
        window.toolbar.addActions([window.action(one) for one in ids])
        window.toolbar.addSeparator()
