"""One module per node type, each registered in `stepwire.graph.registry`."""
