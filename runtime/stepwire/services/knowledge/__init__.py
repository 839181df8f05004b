"""A folder of documents as a knowledge base.

parts     a file's passages, in the groups that are stored and embedded together
index     the file that keeps a folder's parts and their vectors between runs
indexing  bringing that index up to date
base      searching it
"""
