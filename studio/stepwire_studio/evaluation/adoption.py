"""Putting a variant's settings into the graph."""

from stepwire.evaluation.adopting import adopt, rebased
from stepwire.evaluation.file import Variant
from stepwire_studio.evaluation.draft import Draft
from stepwire_studio.shell.banner import Buttons


def adopt_variant(draft: Draft, name: str, variant: Variant, next_steps: Buttons) -> None:
    """It is one step of the graph's Undo."""

    def undo() -> None:
        if graph.data is adoption.graph:
            graph.undo_stack.undo()
        else:
            window.notify("The graph has been edited since. Use Undo on its canvas.", "warning")

    graph, window, before = draft.graph, draft.window, draft.graph.data
    adoption = adopt(before, graph.folder, variant)
    # The evaluation's trust does not pass to the graph: what the variant adds is asked about at the next run.
    graph.replace(f"Adopt {name}", adoption.graph)
    if graph.data is not before:  # Or else every variant would take on the adopted settings, under its old name.
        draft.set_variants({key: rebased(one, before, graph.data, graph.folder) for key, one in draft.variants.items()})
    if adoption.elsewhere:
        places = ", ".join(f"{node} in {file.name}" for node, file in adoption.elsewhere.items())
        start = f"Only part of “{name}” was adopted." if graph.data is not before else f"“{name}” was not adopted."
        window.notify(f"{start} It changes nodes in other files, so open those and change: {places}.", "warning")
    elif graph.data is before:
        window.notify(f"The graph has the settings of “{name}” already.", "success")
    else:
        window.notify(f"Adopted “{name}”.", "success", {"Undo": undo, **next_steps})
