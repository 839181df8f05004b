"""What several node types share in working with a model: chat histories, corrections and the guard on repetition."""
