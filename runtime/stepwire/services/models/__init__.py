"""Language and embedding models. Importing this package imports no heavy library."""

from stepwire.services.models.routing import EmbeddingService
from stepwire.services.models.service import ModelService, ask, warm_up

__all__ = ["EmbeddingService", "ModelService", "ask", "warm_up"]
