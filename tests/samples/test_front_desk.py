"""The front desk with its real tools. The tests beside the sample replay what those answered."""

import shutil
from pathlib import Path

import stepwire
from support.asking import contents
from support.scripted_server import use

SAMPLE = Path(__file__).parents[2] / "sample_graphs" / "front_desk"


def test_an_invoice_is_refunded_once_and_by_no_more_than_was_paid(tmp_path, serve):
    folder = shutil.copytree(SAMPLE, tmp_path / "desk", ignore=shutil.ignore_patterns("*.db"))
    small = use("refund", invoice=8, amount=40)
    server = serve(use("billing"), use("refund", invoice=8, amount=500), small, small, "Done.")
    waiting = stepwire.run(stepwire.load(folder / "front_desk.json"), {"message": "Refund invoice 8"})
    assert stepwire.resume(waiting.run, {waiting.waiting[0]["step"]: "yes"}).outputs == {"reply": "Done."}
    _, too_much, first, second = contents(server.requests[-1], "tool")
    assert "at most 120" in too_much and "refunded 40" in first and "has had its refund" in second
