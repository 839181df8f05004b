"""Measures search_files, and routing by meaning.

    python benchmarks/knowledge.py quality SET...     nDCG@10
    python benchmarks/knowledge.py routing CSV        the share of messages that reach their label, from its name alone
    python benchmarks/knowledge.py indexing SET       a first search, beside LlamaIndex
    python benchmarks/knowledge.py scale [PASSAGES [FILES]]     a query, and a new process on an unchanged folder

A SET is a folder with corpus.jsonl (id, text) and queries.jsonl (text, and `relevant`: a list of ids). The CSV has a
header, then a message and a label on each line. `quality` and `routing` use only the public API, so another release's
Python can run them too. `indexing` needs the peers in requirements.txt; PEERS may name a folder that holds them.
"""

import asyncio
import csv
import itertools
import json
import math
import os
import random
import statistics
import string
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from unittest.mock import patch

WORK = Path()
"""A scratch folder, shared with the processes that this one starts."""
MODEL = "Xenova/all-MiniLM-L6-v2"


def lines(file):
    return [json.loads(line) for line in Path(file).read_text(encoding="utf-8").splitlines()]


def write_corpus(data):
    (folder := WORK / Path(data).name).mkdir()
    for row in lines(Path(data, "corpus.jsonl")):
        (folder / f"{row['id']}.txt").write_text(row["text"], encoding="utf-8")
    return folder


def graph_of(node, folder="."):
    import stepwire

    done = {"id": "done", "type": "end", "outputs": {"it": "{{ it }}"}}
    ports = [*(case["port"] for case in node["cases"]), "else"] if "cases" in node else ["next"]
    document = {
        "format": 1,
        "access": {"folder": Path(folder).name or "."},
        "state": {"text": {"type": "string", "input": True}},
        "nodes": [{"id": "start", "type": "start"}, {"id": "it", **node}, done],
        "edges": [{"from": "start", "to": "it"}, *({"from": "it", "port": port, "to": "done"} for port in ports)],
    }
    (WORK / "graph.json").write_text(json.dumps(document), encoding="utf-8")
    return stepwire.load(WORK / "graph.json")


def searching(folder, **args):
    return graph_of({"type": "tool", "tool": "search_files", "args": {"query": "{{ text }}", **args}}, folder)


async def result(graph, text):
    import stepwire

    return (await stepwire.arun(graph, {"text": text}, record=False)).outputs["it"]


async def quality(*sets):
    print("| Set | Queries | nDCG@10 |\n|---|---|---|")
    for data in sets:
        graph, scores = searching(write_corpus(data), limit=40), []
        for query in lines(Path(data, "queries.jsonl")):
            found = list(dict.fromkeys(Path(hit["path"]).stem for hit in await result(graph, query["text"])))
            gains = [1 / math.log2(rank + 2) for rank in range(10)]
            gained = sum(gain for gain, name in zip(gains, found, strict=False) if name in query["relevant"])
            scores.append(gained / sum(gains[: len(query["relevant"])]))
        print(f"| {Path(data).name} | {len(scores):,} | {statistics.mean(scores):.3f} |")


async def routing(file):
    _, *rows = csv.reader(Path(file).read_text(encoding="utf-8").splitlines(keepends=True))
    cases = [{"port": label, "means": label.replace("_", " ")} for label in sorted({label for _, label in rows})]
    graph = graph_of({"type": "condition", "by": "meaning", "about": "{{ text }}", "cases": cases})
    right = sum([await result(graph, text) == label for text, label in rows])
    print(f"{right:,} of {len(rows):,} messages ({right / len(rows):.1%}) reached theirs of {len(cases)} labels.")


def in_new_process(*arguments, peers=False):
    environment = os.environ | ({"PYTHONPATH": os.environ["PEERS"]} if peers and "PEERS" in os.environ else {})
    command = [sys.executable, __file__, *map(str, arguments)]
    return json.loads(subprocess.run(command, env=environment, check=True, stdout=subprocess.PIPE).stdout)


class Clock:
    def __init__(self):
        self._began = time.perf_counter(), time.process_time()

    def read(self):
        """Seconds that have passed, and seconds of processor time."""
        return time.perf_counter() - self._began[0], time.process_time() - self._began[1]


async def indexing(data):
    """Each side in a new process, with its libraries imported and its model loaded before the clock starts."""
    from huggingface_hub import hf_hub_download

    folder = write_corpus(data)
    rows = {"Stepwire": in_new_process("first_search", folder, "warm")}
    for weights, file in {"as it ships": "model.onnx", "given Stepwire's 8-bit file": "model_quantized.onnx"}.items():
        for name in ("config.json", "tokenizer.json", "tokenizer_config.json", "special_tokens_map.json"):
            hf_hub_download(MODEL, name, local_dir=WORK / "model")
        Path(hf_hub_download(MODEL, f"onnx/{file}", local_dir=WORK / "model")).replace(WORK / "model/model.onnx")
        rows[f"LlamaIndex with FastEmbed, {weights}"] = in_new_process("llama_index", folder, peers=True)
    print(f"| {len(list(folder.iterdir())):,} files | Seconds | Processor seconds |\n|---|---|---|")
    for name, (seconds, processor) in rows.items():
        print(f"| {name} | {seconds:.2f} | {processor:.2f} |")


async def first_search(folder, warm=""):
    if warm:
        (WORK / "warm").mkdir()
        (WORK / "warm/note.txt").write_text("This loads the model.")
        await result(searching("warm"), "model")
    graph, clock = searching(folder), Clock()
    await result(graph, "What is the answer to this question?")
    print(json.dumps(clock.read()))


async def llama_index(folder):
    from llama_index.core import SimpleDirectoryReader, VectorStoreIndex
    from llama_index.core.node_parser import SentenceSplitter
    from llama_index.embeddings.fastembed import FastEmbedEmbedding

    model = FastEmbedEmbedding("sentence-transformers/all-MiniLM-L6-v2", specific_model_path=str(WORK / "model"))
    splitter = SentenceSplitter(chunk_size=256, chunk_overlap=0)  # As much as the model was trained to read.
    model.get_text_embedding(splitter.split_text("This loads the model.")[0])
    clock = Clock()
    documents = SimpleDirectoryReader(folder).load_data()
    for document in documents:  # Otherwise each file's path is embedded with its text.
        document.metadata = {}
    index = VectorStoreIndex.from_documents(documents, embed_model=model, transformations=[splitter])
    index.storage_context.persist(WORK / "stored")
    index.as_retriever().retrieve("What is the answer to this question?")
    print(json.dumps(clock.read()))


async def scale(passages=100_000, files=1_000):
    """Passages are 60 random words with a natural spread of frequencies. Their vectors are random too, since a search
    reads every vector whatever it holds. Each query is embedded by the real model, inside the timing of a whole run."""
    import numpy as np

    chance, passages, files = random.Random(1), int(passages), int(files)
    words = "the of and to in is that for it with".split()  # noqa: SIM905
    words += ["".join(chance.choices(string.ascii_lowercase, k=chance.randint(4, 9))) for _ in range(50_000)]
    spread = list(itertools.accumulate(1 / rank for rank in range(1, len(words) + 1)))

    def sentence(length):
        return " ".join(["the", *chance.choices(words, cum_weights=spread, k=length - 1)])

    async def random_vectors(texts, *_):
        return np.random.default_rng(len(texts[0])).standard_normal((len(texts), 384), np.float32)

    (folder := WORK / "large").mkdir()
    for number in range(files):
        (folder / f"{number}.txt").write_text("\n\n".join(sentence(60) for _ in range(passages // files)))
    graph, times = searching(folder), []
    with patch("stepwire.services.knowledge.indexing.embed", random_vectors):
        await result(graph, "the first")
    for _ in range(60):
        query, clock = sentence(10), Clock()
        await result(graph, query)
        times.append(clock.read())
    print(f"| {passages:,} passages in {files:,} files | ms | Processor ms |\n|---|---|---|")
    rows = {"A query, median": map(statistics.median, zip(*times, strict=True))}
    rows["The first query of a new process, with its imports and model"] = in_new_process("first_search", folder)
    (folder / "0.txt").write_text("One file has changed.")
    clock = Clock()
    await result(graph, sentence(10))
    rows["A query after one file has changed"] = clock.read()
    for name, (seconds, processor) in rows.items():
        print(f"| {name} | {1000 * seconds:,.0f} | {1000 * processor:,.0f} |")


if __name__ == "__main__":
    commands = {work.__name__: work for work in (quality, routing, indexing, scale, first_search, llama_index)}
    if len(sys.argv) < 2 or sys.argv[1] not in commands:
        sys.exit(__doc__)
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
        WORK = Path(os.environ.setdefault("STEPWIRE_BENCHMARK_FOLDER", scratch))
        os.environ["STEPWIRE_HOME"] = str(WORK / "home")
        asyncio.run(commands[sys.argv[1]](*sys.argv[2:]))
