"""Finding text: one tokeniser and one ranker, for long-term memory, routing by meaning and the passages of files.

`words` splits a text, `languages` tells what it is written in, `terms` says which words match, and `ranking` scores
texts by their terms and vectors. Nothing here reads a file or asks a model.
"""
