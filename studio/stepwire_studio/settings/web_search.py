"""The keys of the search providers that the `web_search` tool can use."""

from stepwire.services.tools.builtin.web_search import SEARCH_VARIABLES
from stepwire.settings import key_entry
from stepwire_studio import widgets
from stepwire_studio.forms.base import column, small
from stepwire_studio.forms.scroller import Scroller
from stepwire_studio.settings.host import Host
from stepwire_studio.settings.key_field import KeyField


class WebSearchPage(Scroller):
    def __init__(self, host: Host) -> None:
        super().__init__()
        self.column.addWidget(small("The web_search tool needs one of these. It uses the first that is set up."))
        for provider, variable in SEARCH_VARIABLES.items():
            title, entry = variable.partition("_")[0].title(), column(spacing=4)
            entry.addWidget(widgets.label(title, "strong"))
            if variable.endswith("_KEY"):
                entry.addWidget(field := KeyField(host.spawn, f"{title} key"))
                field.point_at(key_entry(provider), variable)
            else:
                entry.addWidget(small(f"It needs no key. Set {variable} to your server's address."))
            self.column.addLayout(entry)
