"""The user's settings: the dialog for models and keys, and its parts that the inspector shares."""
