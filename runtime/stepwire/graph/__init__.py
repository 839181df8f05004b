"""The graph file: its models, templates, plan and static checks. Nothing here runs a graph."""
