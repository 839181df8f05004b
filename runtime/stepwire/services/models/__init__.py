"""Language and embedding models. Importing this package imports no heavy library.

service                      the `model` call: which model is tried, and which next
exchange                     one attempt with one model; start here
endpoints, catalog, facts    who serves a name, where and with which key; what is known of the model
abilities, dialect           what it can do, and the request and reply in its terms
parameters, quirks, tool_schemas, attachments, reasoning    the parts of a request that providers differ on
chat_client, network         the client for chat completions
litellm_route, wire_tap, shared_loop    the route for other protocols
token_runs, event_stream, reply         from bytes to a reply
failures, prices             what an error or an ending means, and what the call cost
embedded, host, fetch, convert          the embedded models
probe, listing               listing and trying models, for the studio
"""

from stepwire.services.models.routing import EmbeddingService
from stepwire.services.models.service import ModelService, ask, warm_up

__all__ = ["EmbeddingService", "ModelService", "ask", "warm_up"]
