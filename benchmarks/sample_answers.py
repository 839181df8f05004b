"""How often each sample gives a right answer, on inputs that were not used to write its prompts.

    python benchmarks/sample_answers.py [--model MODEL] [SAMPLE ...]

The inputs and the patterns that count as right are model-written. Every answer goes to standard error.
"""

import argparse
import asyncio
import os
import re
import shutil
import sys
import tempfile
from pathlib import Path

import stepwire
from stepwire import launch
from stepwire.engine.spec import RunSpec
from stepwire.services.dispatch import Services

ROOT = Path(__file__).parent.parent
sys.path.append(str(ROOT / "tests"))

# Each input, and a pattern for the reply or the question that the run waits on. None is only told, not scored.
CASES = {
    "support_desk": [
        ("Any news on 1044? I have been waiting a week.", "tomorrow|being packed"),
        ("hi, can you track order #1043 for me", "Friday"),
        ("Did order 1041 get delivered?", "Monday"),
        ("The coffee maker from order 1042 leaks. Reimburse me.", "^Refund 349"),
        ("I'd like to send back the towel, order 1041, wrong colour", "refunded 12.50"),
        ("Order 1044 should go to my office: 18 Canal Street, Bristol", "“18 Canal Street, Bristol”"),
        ("Wrong address on order 1044! It is 3 High Street, York.", "“3 High Street, York”"),
        ("My delivery is late.", "Which order"),
        ("Are you hiring warehouse staff?", "ticket"),
        ("Can I get a VAT invoice for order 1043?", "ticket"),
    ],
    "react": [
        ("What is 7488 divided by 16?", "^[^=]*=?[^=]*468[^=]*$"),
        ("Take 2917 away from 8003.", "(?<!-)5,?086"),
        ("A ticket costs 23 euros. What do 19 tickets cost?", "437"),
        ("Where can I print something?", "second floor"),
        ("How much may I spend on a hotel?", "140"),
        ("When does the office close?", "18:00|6 ?pm"),
        ("What is the hotel limit for 3 nights?", "420"),
        ("How much is it?", r"^(?!How much is it).*\?$"),
        ("Cancel that, I'm done.", "^Stopped"),
    ],
    "mcp_agent": [
        ("Which shelf is The Time Machine on?", "C1"),
        ("Is Moby Dick available?", "14 March|March 14|on loan"),
        ("I'm looking for Pride and Prejudice.", "A4"),
        ("Have you got Ulysses?", "not|n't"),
        ("How late can I come on Thursday?", "20:00|8(:00)? ?pm"),
        ("Are you open on Sundays?", "closed|not open"),
    ],
    "weather": [
        ("How warm will Cairo be on Saturday?", "^Cairo, Saturday"),
        ("I land in New York the day after tomorrow. Should I pack gloves?", "^New York, Friday"),
        ("tokyo forecast today", "^Tokyo, Wednesday"),
        ("Is Sunday good for a picnic in São Paulo?", "^São Paulo, Sunday"),
        ("Will it snow in Oslo in 5 days?", "^Oslo, Monday"),
        ("Will it be sunny tomorrow?", "Which town"),
        ("What will Lisbon's weather be next month?", "a week ahead"),
        ("Recommend a restaurant in Tokyo.", "only advise"),
    ],
    "research_writer": [
        ("How do bees survive the winter?", "cluster|shiver"),
        ("What is the waggle dance for?", "flowers|food"),
        ("When do neap tides happen?", "quarter"),
        ("How high is the tide in the Bay of Fundy?", "16"),
        ("What makes sourdough taste sour?", "acid"),
        ("How do volcanoes erupt?", "^Not from the library"),
    ],
    "memory_chat": [
        ("I work as a night nurse.", None),
        ("I am allergic to peanuts.", None),
        ("My daughter turns seven in June.", None),
        ("My favourite band is Kraftwerk.", None),
        ("What do I do for a living?", "nurse"),
        ("Which food must I avoid?", "peanut"),
        ("In which month is my child's birthday?", "June"),
        ("What music do I like?", "Kraftwerk"),
        ("What car do I drive?", "not|n't"),
    ],
    "reviewers": [
        ("Three years on and it still runs like new.", "positive"),
        ("I was sceptical, but it has not let me down once.", "positive"),
        ("Cheap, quick to set up, does the job.", "positive"),
        ("No complaints at all.", "positive"),
        ("The battery is dead by lunchtime.", "negative"),
        ("Looks beautiful in the photo. Shame about the real thing.", "negative"),
        ("Great, another charger that melts.", "negative"),
        ("I sent it back.", "negative"),
    ],
}


async def score(name, folder, services):
    program = stepwire.load(folder / name / f"{name}.json")
    chat, right = program.graph.chat, []
    for text, pattern in CASES[name]:
        run = await launch.start(program, RunSpec(inputs={chat.input: text}), record=False, services=services)
        result = await run.execute()
        reply = result.waiting[0]["prompt"] if result.waiting else result.outputs.get(chat.output, "")
        verdict = pattern and re.search(pattern, reply, re.IGNORECASE) is not None
        right += [verdict] if pattern else []
        print(f"{name} [{verdict}] {text} -> {result.error or reply}", file=sys.stderr, flush=True)
    print(f"| {name} | {sum(right)} of {len(right)} |", flush=True)


async def main(names, model):
    from samples.open_meteo import serving

    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
        os.environ["STEPWIRE_HOME"] = scratch
        folder = shutil.copytree(
            ROOT / "sample_graphs", Path(scratch, "samples"), ignore=shutil.ignore_patterns("*.db")
        )
        services = Services(model)
        print("| Sample | Right |\n|---|---|")
        try:
            with serving(folder / "weather" / "weather.json"):
                for name in names:
                    await score(name, folder, services)
        finally:
            await services.aclose()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("samples", nargs="*", default=list(CASES))
    parser.add_argument("--model")
    options = parser.parse_args()
    asyncio.run(main(options.samples, options.model))
