"""The web pages: one for each graph's visitors, and one for the operator.

shell      the pages' own files, which are in static/
visiting   the endpoints under /g/GRAPH, for whoever has a link
agent      takes what a visitor sends; streams: the response that follows it
ag_ui      a visitor's conversation as AG-UI's requests and events
operating  the operator's endpoints for links, and for what the operator's page shows
markup     Markdown as a tree that a page builds its elements from
previews   documents as pictures or text
"""
