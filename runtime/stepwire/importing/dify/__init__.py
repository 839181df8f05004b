"""Makes a graph of a Dify flow.

Terms:

    block      a node of the Dify flow. *Node* always means one of the graph
    helper     a node that stands for no block, and bridges a difference between the two programs
    handle     the named exit of a block, as a port is of a node
    selector   Dify's name for a value: a block's id, one of its outputs, and perhaps fields of that
    level      the blocks at the top of the flow, or directly inside one iteration or loop
    scope      one graph that is being made: the main one, or the subgraph of an iteration

The blocks of a level are converted in running order. Each adds its nodes, and says how its outputs are read, as Jinja
expressions that later blocks put into their templates. A block that cannot be converted raises `Unsupported`, and
becomes a placeholder.

    convert.py      the flow as a whole; its variables are in declarations.py, its reply and history in chat.py
    blocks/         a converter for each type of block
    levels.py       converts a level, and wires it
    site.py         what a converter works with
    draft.py        what has been made so far
    texts.py, jinja.py, conditions.py    Dify's three kinds of expression, as templates
    values.py       an output as an expression, and how Dify spells it in a text
    paths.py        which blocks are sure to have run before another
    layout.py       positions and notes
    flow.py, plain_apps.py, fields.py    read the file
"""
