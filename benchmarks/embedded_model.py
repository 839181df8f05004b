"""What the embedded models get right, on inputs that no prompt was tuned to: `python benchmarks/embedded_model.py`.

The expected answers are model-labelled. STEPWIRE_MODEL tries another model on the same inputs.
"""

import asyncio
import time

import stepwire
from stepwire.graph.program import build_program
from stepwire.settings import default_model

FACTS = {
    "What is the capital of Italy?": "Rome",
    "Which planet is closest to the Sun?": "Mercury",
    "Who painted the Mona Lisa?": "Vinci",
    "How many legs does a spider have?": "eight",
    "What is the chemical symbol for gold?": "Au",
    "In which country is Cairo?": "Egypt",
}
PEOPLE = {
    "Maria is a 34-year-old nurse.": {"name": "Maria", "age": 34},
    "At 71, Tom still runs every day.": {"name": "Tom", "age": 71},
    "We hired Priya, aged 28, last week.": {"name": "Priya", "age": 28},
    "Olek turned 9 on 3 May.": {"name": "Olek", "age": 9},
    "The winner was Chen (45) from room 12.": {"name": "Chen", "age": 45},
    "Amara, who has 2 sons, is 52.": {"name": "Amara", "age": 52},
}
ERRANDS = {
    "What is 847 * 29?": "24563",
    "Divide 9792 by 32.": "306",
    "How many kettles are in stock?": "417",
    "Do we have any lamps left, and how many?": "88",
    "What is the phone number of Ingrid?": "555-0142",
    "I need to ring Paulo. Find his number.": "555-0177",
}
INTENTS = {
    "These boots fell apart, give me back what I paid": "refund",
    "Can I return this and be reimbursed?": "refund",
    "I've moved, please ship to my new flat": "address",
    "I typed the wrong street name at checkout": "address",
    "My parcel still hasn't turned up": "tracking",
    "When will my package get here?": "tracking",
    "Tell me a joke about cats": "else",
    "What is the tallest mountain?": "else",
}
CASES = [
    {"port": "refund", "means": "A refund, or money back for a purchase"},
    {"port": "address", "means": "Changing the delivery address"},
    {"port": "tracking", "means": "Where an order is, or when it will arrive"},
]
PERSON = {
    "type": "object",
    "properties": {"name": {"type": "string"}, "age": {"type": "integer"}},
    "required": ["name", "age"],
    "additionalProperties": False,
}


def stock(product: str):
    """How many of a product are in stock."""
    return {"in_stock": 417 if "kettle" in product.lower() else 88 if "lamp" in product.lower() else 0}


def phone_number(person: str):
    """Look up a person's phone number."""
    return {"ingrid": "555-0142", "paulo": "555-0177"}.get(person.lower(), "unknown")


ASK = {"type": "llm", "prompt": "{{ text }}", "temperature": 0, "max_tokens": 200}
SORT = {"type": "condition", "about": "{{ text }}", "cases": CASES}
JOBS = {
    "Answer a question of fact": (ASK, FACTS),
    "Extract two fields to a schema": (ASK | {"schema": PERSON}, PEOPLE),
    "Choose one of three tools, and answer": (ASK | {"tools": ["calculator", "stock", "phone_number"]}, ERRANDS),
    "Sort into four, by model": (SORT | {"by": "model"}, INTENTS),
    "Sort into four, by meaning": (SORT | {"by": "meaning"}, INTENTS),
}


def graph_of(node):
    ports = [case["port"] for case in CASES] + ["else"] if node["type"] == "condition" else ["next"]
    document = {
        "format": 1,
        "state": {"text": {"input": True}},
        "nodes": [
            {"id": "start", "type": "start"},
            {"id": "work", **node},
            {"id": "done", "type": "end", "outputs": {"result": "{{ work }}"}},
        ],
        "edges": [{"from": "start", "to": "work"}, *({"from": "work", "port": port, "to": "done"} for port in ports)],
    }
    return build_program(document, None, {"stock": stock, "phone_number": phone_number})


async def main():
    print(f"| Job, on {default_model()} | Right | Seconds each |\n|---|---|---|")
    for job, (node, examples) in JOBS.items():
        graph, right = graph_of(node), 0
        await stepwire.arun(graph, {"text": next(iter(examples))}, record=False)
        began = time.perf_counter()
        for text, expected in examples.items():
            result = (await stepwire.arun(graph, {"text": text}, record=False)).outputs.get("result", "")
            right += expected in result.replace(",", "") if isinstance(expected, str) else expected == result
        print(
            f"| {job} | {right} of {len(examples)} | {(time.perf_counter() - began) / len(examples):.2f} |", flush=True
        )


if __name__ == "__main__":
    asyncio.run(main())
