import pytest

from support.graphs import call, document, finish


@pytest.mark.parametrize("kind", ["def", "async def"])
@pytest.mark.parametrize("fault", ["sys.exit(3)", "raise StopIteration", "raise asyncio.CancelledError", "1 / 0"])
def test_whatever_a_tool_raises_fails_only_its_step(shed, kind, fault):
    shed.write(f"import asyncio, sys\n{kind} stop(): {fault}")
    graph = document("start-step step:error-done", step=call("kit.stop"), done=finish(kind="error.kind"))
    assert shed.run(graph).outputs == {"kind": "tool"}


def test_a_traceback_shows_only_the_tools_code(shed):
    shed.write("def _inner(): raise KeyError('k')\ndef outer(): _inner()")
    traceback = shed.answer("kit.outer").notes["traceback"]
    assert traceback.count('File "') == traceback.count("kit.py") == 2


@pytest.mark.parametrize(
    ("raised", "attempts"),
    [
        ("RetryableError('busy')", 2),
        ("ConnectionResetError()", 2),
        ("urllib.error.URLError(ConnectionRefusedError())", 2),
        ("urllib.error.HTTPError('u', 503, 'down', None, None)", 2),
        ("urllib.error.HTTPError('u', 404, 'gone', None, None)", 1),
        ("type('Lasting', (ConnectionError,), {'retryable': False})()", 1),
        ("ValueError()", 1),
    ],
)
def test_only_passing_faults_are_retried(shed, monkeypatch, raised, attempts):
    monkeypatch.setattr("stepwire.services.dispatch.FIRST_BACKOFF", 0)
    shed.write(f"""
        import urllib.error
        from stepwire import RetryableError, idempotent as safe
        @safe
        def read(): raise {raised}
        def pay(): raise {raised}
    """)
    assert len(shed.answer("kit.read").notes.get("failed_attempts", [])) == attempts - 1
    assert "failed_attempts" not in shed.answer("kit.pay").notes
