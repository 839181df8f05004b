"""`questions`: everything that waits for a person, across runs."""

from __future__ import annotations

import shlex
import shutil
import time
from argparse import Namespace

from stepwire.engine.questions import is_overdue
from stepwire.errors import counted
from stepwire.headless import console
from stepwire.headless.cli.asking import answer_forms
from stepwire.journal.questions import Among, ListedQuestion, count_questions, waiting_questions
from stepwire.journal.store import default_journal
from stepwire.values.requests import is_for_chat

_SHOWN_ON_TERMINAL = 30


def questions(options: Namespace) -> int:
    journal = default_journal()
    among = Among(options.audience, run=options.run and journal.summary(options.run).run)
    limit = options.limit or (_SHOWN_ON_TERMINAL if console.out.isatty() and not options.json else -1)
    found = waiting_questions(journal, among, min(limit, 2**62))
    for question in found:
        if options.json:
            console.show_json(question)
        else:
            console.show(_line(question))
    if not options.json:
        console.tell(_advice(found, count_questions(journal, among)))
    return console.FINISHED


def _line(question: ListedQuestion) -> str:
    asked = time.strftime("%Y-%m-%d %H:%M", time.localtime(question["asked"]))
    marks = "(timed out) " * is_overdue(question, time.time()) + "(in the chat) " * is_for_chat(question)
    line = f"{question['run']}  {asked}  {console.one_line(question['graph'], 24)}  {question['step']}  {marks}"
    return line + console.one_line(question["prompt"], max(40, shutil.get_terminal_size((200, 0)).columns - len(line)))


def _advice(found: list[ListedQuestion], total: int) -> str:
    if not found:
        return "Nothing waits for an answer."
    first = found[0]
    resume, answer = f"{console.program} resume {first['run']}", shlex.quote(f"{first['step']}=ANSWER")
    lines = [
        f"{counted(total - len(found), 'more question')} not shown." if total > len(found) else "",
        f"To be asked on a terminal: {resume}",
        f"Or answer with: {resume} --answer {answer}",
        answer_forms(first),
    ]
    return "\n".join(filter(None, lines))
