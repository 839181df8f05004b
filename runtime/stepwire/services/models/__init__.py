"""Language and embedding models. Importing this package imports no heavy library."""

from stepwire.services.models.chat import ModelService, ask, warm_up
from stepwire.services.models.embeddings import EmbeddingService

__all__ = ["EmbeddingService", "ModelService", "ask", "warm_up"]
