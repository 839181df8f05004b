"""The support desk's tools. Every public function here is one; its hints and docstring describe it."""

from database import transaction

from stepwire import idempotent


@idempotent
def find_customer(session: str) -> str | None:
    """Tell which customer is signed in to a session, if any."""
    with transaction() as shop:
        row = shop.execute("SELECT customer FROM sessions WHERE token = ?", (session,)).fetchone()
    return row and row["customer"]


@idempotent
def get_order(customer: str, order: int) -> dict:
    """Give one of a customer's orders."""
    with transaction() as shop:
        row = shop.execute("SELECT * FROM orders WHERE id = ? AND customer = ?", (order, customer)).fetchone()
    if row is None:
        raise LookupError(f"{customer} has no order {order}")
    return {"id": row["id"], "item": row["item"], "price": row["cents"] / 100, "address": row["address"]}


@idempotent
def track_parcel(customer: str, order: int) -> dict | None:
    """Tell where the parcel of one of a customer's orders is."""
    query = "SELECT status, news FROM parcels JOIN orders ON id = order_id WHERE id = ? AND customer = ?"
    with transaction() as shop:
        row = shop.execute(query, (order, customer)).fetchone()
    return row and dict(row)


@idempotent
def refunded_orders(customer: str) -> list[int]:
    """List the orders for which a customer has had a refund."""
    query = "SELECT id FROM refunds JOIN orders ON id = order_id WHERE customer = ?"
    with transaction() as shop:
        return [row["id"] for row in shop.execute(query, (customer,))]


def refund(order: int) -> float:
    """Pay back an order's price, and give the amount."""
    query = "INSERT INTO refunds SELECT id, cents FROM orders WHERE id = ? RETURNING cents"
    with transaction() as shop:
        return shop.execute(query, (order,)).fetchone()["cents"] / 100


def change_address(order: int, address: str) -> str:
    """Send an order to another address, if it has not left yet."""
    query = (
        "UPDATE orders SET address = ? WHERE id = ? AND id IN (SELECT order_id FROM parcels WHERE status = 'packing')"
    )
    with transaction() as shop:
        if not shop.execute(query, (address, order)).rowcount:
            raise ValueError(f"order {order} has already left the warehouse")
    return address


def open_ticket(message: str, reason: str) -> int | None:
    """Pass a message to the support team, and give the ticket's number."""
    with transaction() as shop:
        return shop.execute("INSERT INTO tickets (message, reason) VALUES (?, ?)", (message, reason)).lastrowid
