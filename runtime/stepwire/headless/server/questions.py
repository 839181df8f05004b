"""The endpoints for an operator: what waits across runs. Answers go to /runs/{run}/answers."""

from typing import Annotated

from fastapi import FastAPI, Query, Response
from pydantic import BaseModel, Field

from stepwire.headless.server.web import json_response
from stepwire.journal.questions import ListedQuestion
from stepwire.runs.hosting.host import Host
from stepwire.values.requests import Audience


class OpenQuestions(BaseModel):
    questions: list[ListedQuestion]
    total: int = Field(description="On all pages.")


def add_routes(app: FastAPI, host: Host) -> None:
    @app.get("/questions", responses={200: {"model": OpenQuestions, "description": "A page of them."}})
    async def list_questions(
        limit: Annotated[int, Query(ge=0, le=1000)] = 100,
        offset: Annotated[int, Query(ge=0, le=10**9)] = 0,
        audience: Audience | None = None,
    ) -> Response:
        """The open questions of this server's runs, oldest first."""
        questions, total = host.ledger.questions(audience, limit, offset)
        return json_response({"questions": questions, "total": total})
