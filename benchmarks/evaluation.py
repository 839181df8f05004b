"""Times `stepwire eval` as a whole process, beside promptfoo, and compares two ways of routing on real data.

    python benchmarks/evaluation.py [--promptfoo COMMAND] [--banking77 FOLDER] [--every 4] [--size 1000]

The trivial graph puts its input into a template, as promptfoo's echo provider does, and one score checks the output.
Both keep their results on disk. Install promptfoo with `npm install promptfoo`; it needs Node 22.

FOLDER holds train.csv and test.csv of Banking77 (Casanueva et al., 2020; CC BY 4.0): 3,080 messages to a bank with 77
labels. One variant knows only the labels' names, and the other has the first ten training messages of each. Every
fourth test message is routed, unless given `--every 1`.
"""

import argparse
import csv
import json
import os
import shlex
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from pathlib import Path

import stepwire

QUIET_PROMPTFOO = {"PROMPTFOO_DISABLE_TELEMETRY": "1", "PROMPTFOO_DISABLE_UPDATE": "1"}
ROUNDS = 3


def timed(words, folder, **variables):
    began = time.perf_counter()
    done = subprocess.run(words, cwd=folder, env=os.environ | variables, capture_output=True, text=True)
    if done.returncode:
        sys.exit(done.stdout + done.stderr)
    return time.perf_counter() - began, done.stdout


def evaluate(folder, *options, home="home"):
    words = [sys.executable, "-m", "stepwire", "eval", "graph.eval.json", *options]
    return timed(words, folder, STEPWIRE_HOME=str(folder / home))


def write_evaluation(folder, builder, cases, **settings):
    builder.save(folder / "graph.json")
    (folder / "graph.eval.json").write_text(json.dumps({"format": 1, "graph": "graph.json", "cases": cases} | settings))


def trivial(folder, size, with_a_call):
    """The best times of a first evaluation, and of a second that reuses everything."""
    builder = stepwire.Builder().input("text", "string")
    if with_a_call:
        builder.node("tool", "say", tool="calculator", args={"expression": "{{ text }} + 0"})
    else:
        builder.node("set", "say", value="{{ text }}")
    builder.node("end", "done", outputs={"said": "{{ say }}"}).wire("start", "say", "done")
    (folder / "cases.csv").write_text("text,expected\n" + "".join(f"{n},{n}\n" for n in range(size)))
    write_evaluation(folder, builder, "cases.csv", scores={"right": {"match": "expected"}}, require={"right": 1})
    homes = [f"home-{size}-{with_a_call}-{number}" for number in range(ROUNDS if size < 5_000 else 1)]
    return [min(evaluate(folder, home=home)[0] for home in homes) for _ in ("first", "second")]


def promptfoo(folder, command, size):
    (folder / "tests.csv").write_text("text,expected\n" + "".join(f"{n},{n}\n" for n in range(size)))
    config = {
        "prompts": ["{{text}}"],
        "providers": ["echo"],
        "tests": "file://tests.csv",
        "defaultTest": {"assert": [{"type": "equals", "value": "{{expected}}"}]},
    }
    (folder / "promptfoo.json").write_text(json.dumps(config))
    words = [*shlex.split(command), "eval", "-c", "promptfoo.json", "--no-table", "--no-progress-bar", "-j", "8"]
    homes = (str(folder / f"promptfoo-{number}") for number in range(ROUNDS))
    return min(timed(words, folder, PROMPTFOO_CONFIG_DIR=home, **QUIET_PROMPTFOO)[0] for home in homes)


def banking77(folder, data, every):
    examples = defaultdict(list)
    with (data / "train.csv").open(encoding="utf-8", newline="") as file:
        for row in csv.DictReader(file):
            examples[row["category"]].append(row["text"])
    labels = {label.rstrip("?"): label for label in examples}  # A port cannot end in a question mark.
    by_name = [{"port": port, "means": port.replace("_", " ")} for port in labels]
    by_examples = [{"port": port, "means": examples[label][:10]} for port, label in labels.items()]
    builder = stepwire.Builder().input("text", "string")
    builder.node("condition", "route", by="meaning", about="{{ text }}", threshold=-1, cases=by_name)
    builder.node("set", "labels", value=labels).node("end", "done", outputs={"label": "{{ labels[route] }}"})
    builder.wire("start", "labels", "route")
    for port in labels:
        builder.wire(f"route.{port}", "done")
    variants = {"names": {}, "examples": {"nodes": {"route": {"cases": by_examples}}}}
    scores = {"right": {"match": "category"}}
    with (data / "test.csv").open(encoding="utf-8", newline="") as file:
        cases = list(csv.DictReader(file))[::every]
    write_evaluation(folder, builder, cases, variants=variants, scores=scores)
    (first, _), (second, table) = evaluate(folder), evaluate(folder)
    print(f"\nBanking77 took {first:.1f} s, and {second:.1f} s the second time:\n")
    print(*table.split("\n\n")[:2], sep="\n\n")


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--promptfoo", metavar="COMMAND")
    parser.add_argument("--banking77", metavar="FOLDER", type=Path)
    parser.add_argument("--every", type=int, default=4)
    parser.add_argument("--size", type=int, default=1_000, help="0 leaves out the trivial cases")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        folder, size = Path(name), options.size
        if size:
            print(f"| Cases | {size:,} | {size:,} again | {10 * size:,} | {10 * size:,} again |\n|---|---|---|---|---|")
            times = {}
            for title, with_a_call in (("Trivial", False), ("With a tool call", True)):
                times[title] = [*trivial(folder, size, with_a_call), *trivial(folder, 10 * size, with_a_call)]
                print(f"| {title} | {' | '.join(f'{seconds:.2f} s' for seconds in times[title])} |")
            if options.promptfoo:
                peer = promptfoo(folder, options.promptfoo, size)
                print(f"| Trivial, promptfoo | {peer:.2f} s, {peer / times['Trivial'][0]:.1f} times as long | | | |")
        if options.banking77:
            banking77(folder, options.banking77, options.every)


if __name__ == "__main__":
    main()
