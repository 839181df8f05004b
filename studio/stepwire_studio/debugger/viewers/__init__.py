"""Dialogs that show one value or one file in full, and the small pictures that stand for files."""
