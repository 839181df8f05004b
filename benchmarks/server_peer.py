"""The graph of benchmarks/server.py in LangGraph, behind FastAPI and uvicorn, with the same promise about the disk."""

import asyncio
import sys
import uuid
from contextlib import asynccontextmanager
from typing import TypedDict

import aiosqlite
import uvicorn
from fastapi import FastAPI, Request
from fastapi.responses import JSONResponse
from langgraph.checkpoint.sqlite.aio import AsyncSqliteSaver
from langgraph.graph import END, START, StateGraph


class State(TypedDict):
    number: int
    wait: float


async def add_one(state):
    await asyncio.sleep(state["wait"])
    return {"number": state["number"] + 1}


@asynccontextmanager
async def lifespan(app):
    builder = StateGraph(State).add_sequence([(name, add_one) for name in "abc"])
    builder.add_edge(START, "a").add_edge("c", END)
    async with aiosqlite.connect("checkpoints.sqlite") as database:
        await database.executescript("PRAGMA journal_mode=WAL; PRAGMA synchronous=FULL")
        app.state.graph = builder.compile(AsyncSqliteSaver(database))
        yield


app = FastAPI(lifespan=lifespan)


@app.post("/runs")
async def start_run(request: Request):
    run, inputs = uuid.uuid4().hex, (await request.json())["inputs"]
    state = await app.state.graph.ainvoke(inputs, {"configurable": {"thread_id": run}}, durability="sync")
    return JSONResponse({"run": run, "status": "finished", "outputs": {"number": state["number"]}})


uvicorn.run(app, host="127.0.0.1", port=int(sys.argv[1]), log_level="error", timeout_keep_alive=75)
