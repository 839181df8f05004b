"""The billing agent's tools, for one customer. Refunds are kept in refunds.db; delete that file to start again."""

import sqlite3
from contextlib import closing
from pathlib import Path

from stepwire import idempotent

_INVOICES = {
    7: {"for": "a month of broadband", "amount": 30},
    8: {"for": "a router", "amount": 120},
    9: {"for": "an engineer's visit", "amount": 75},
}


def _ledger() -> sqlite3.Connection:
    ledger = sqlite3.connect(Path(__file__).with_name("refunds.db"), isolation_level=None)
    ledger.execute("CREATE TABLE IF NOT EXISTS refunds (invoice INTEGER PRIMARY KEY, amount REAL)")
    return ledger


@idempotent
def get_invoice(invoice: int) -> dict:
    """Look up an invoice: what it was for, its amount, and whether it is paid."""
    if invoice not in _INVOICES:
        raise LookupError(f"there is no invoice {invoice}. The customer's invoices are {list(_INVOICES)}")
    with closing(_ledger()) as ledger:
        refunded = ledger.execute("SELECT amount FROM refunds WHERE invoice = ?", (invoice,)).fetchone()
    return {"invoice": invoice, **_INVOICES[invoice], "status": f"refunded {refunded[0]:g}" if refunded else "paid"}


def refund(invoice: int, amount: float) -> dict:
    """Pay money back, when the customer asks for a refund."""
    paid = get_invoice(invoice)["amount"]
    if not 0 < amount <= paid:
        raise ValueError(f"the amount must be above 0 and at most {paid}")
    # One refund an invoice, or several small ones would get round the approval of a large one.
    with closing(_ledger()) as ledger:
        if not ledger.execute("INSERT OR IGNORE INTO refunds VALUES (?, ?)", (invoice, amount)).rowcount:
            raise ValueError(f"invoice {invoice} has had its refund already")
    return get_invoice(invoice)
