"""Finding text by its words: one tokeniser, for long-term memory and for the passages of files."""
