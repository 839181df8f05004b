"""One module or package for each node type, registered in `stepwire.graph.registry`."""
