import asyncio
import json
import subprocess
import sys

from stepwire.services.tools.printing import MAX_PRINTED
from support.graphs import call, document


def test_printed_text_goes_to_its_own_call(shed, capsys):
    shed.write("""
        import asyncio, sys, threading
        together = threading.Barrier(2)
        def blocking(word):
            print(word); together.wait(20); sys.stderr.write(word)
        async def waiting(word):
            print(word); await asyncio.sleep(0.01); await asyncio.to_thread(print, word, end="")
        def spawning():
            thread = threading.Thread(target=lambda: print("from a thread")); thread.start(); thread.join()
    """)
    asked = [("kit.blocking", "a"), ("kit.waiting", "b"), ("kit.blocking", "c"), ("kit.waiting", "d")]
    calls = [shed.prepared("tool", {"tool": name, "args": {"word": word}}) for name, word in asked]

    async def at_once():
        return await asyncio.gather(*map(shed.perform, calls))

    assert [answer.notes["printed"] for answer in shed.runner.run(at_once())] == ["a\na", "b\nb", "c\nc", "d\nd"]
    assert shed.answer("kit.spawning").notes["printed"] == "from a thread\n"
    print("ours")
    assert capsys.readouterr() == ("ours\n", "")


def test_printed_text_is_bounded_and_holds_no_part_of_a_secret(shed):
    shed.services.secrets.conceal("key-0123456789")
    shed.write(f"def shout(): print('x' * {MAX_PRINTED - 8} + 'key-0123456789' + 'y' * 10**6)")
    printed = shed.answer("kit.shout").notes["printed"]
    assert len(printed) < MAX_PRINTED + 100 and "key-" not in printed and "more characters" in printed


def test_a_secret_that_a_tool_prints_as_the_process_ends_is_hidden(shed, monkeypatch):
    monkeypatch.setenv("STEPWIRE_SECRET_KEY", "key-0123456789")
    shed.write("""
        import atexit, logging
        def login(key):
            atexit.register(print, "closing", key)
            atexit.register(logging.warning, "closing %s", key)
    """)
    graph = document("start-login-done", login=call("kit.login", {"key": "{{ secrets.KEY }}"}))
    path = shed.write(json.dumps(graph | shed.top | {"secrets": ["KEY"]}), "graph.json")
    for command in (["-m", "stepwire", "run"], ["-c", "import stepwire, sys; stepwire.run(sys.argv[1])"]):
        ended = subprocess.run([sys.executable, *command, path], capture_output=True, text=True, check=True)
        assert (ended.stdout + ended.stderr).count("closing [secret KEY]") == 2
