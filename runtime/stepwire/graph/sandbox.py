from stepwire.graph.templates import ENVIRONMENT as ENVIRONMENT
