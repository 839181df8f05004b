-- The shop as it starts. Delete shop.db to go back to it.
PRAGMA user_version = 1;

CREATE TABLE IF NOT EXISTS sessions (token TEXT PRIMARY KEY, customer TEXT NOT NULL);
CREATE TABLE IF NOT EXISTS orders (
    id INTEGER PRIMARY KEY, customer TEXT NOT NULL, item TEXT NOT NULL, cents INTEGER NOT NULL, address TEXT NOT NULL
);
CREATE TABLE IF NOT EXISTS parcels (order_id INTEGER PRIMARY KEY REFERENCES orders, status TEXT NOT NULL, news TEXT NOT NULL);
CREATE TABLE IF NOT EXISTS refunds (order_id INTEGER PRIMARY KEY REFERENCES orders, cents INTEGER NOT NULL);
CREATE TABLE IF NOT EXISTS tickets (id INTEGER PRIMARY KEY, message TEXT NOT NULL, reason TEXT NOT NULL);

INSERT OR IGNORE INTO sessions VALUES ('demo-1', 'C-1'), ('demo-2', 'C-2');
INSERT OR IGNORE INTO orders VALUES
    (1041, 'C-1', 'tea towel', 1250, '4 Mill Lane, Exeter'),
    (1042, 'C-1', 'espresso machine', 34900, '4 Mill Lane, Exeter'),
    (1043, 'C-1', 'desk lamp', 4500, '4 Mill Lane, Exeter'),
    (1044, 'C-1', 'wool blanket', 6000, '4 Mill Lane, Exeter'),
    (2001, 'C-2', 'kettle', 2800, '90 Quay Road, Hull'),
    (2002, 'C-2', 'toaster', 3200, '90 Quay Road, Hull'),
    (2003, 'C-2', 'egg cup', 600, '90 Quay Road, Hull');
INSERT OR IGNORE INTO parcels VALUES
    (1041, 'delivered', 'It was delivered on Monday.'),
    (1042, 'delivered', 'It was delivered on Tuesday.'),
    (1043, 'shipped', 'It is with the courier and will arrive on Friday.'),
    (1044, 'packing', 'It is being packed and will leave the warehouse tomorrow.'),
    (2001, 'delivered', 'It was delivered last month.'),
    (2002, 'delivered', 'It was delivered last week.'),
    (2003, 'delivered', 'It was delivered yesterday.');
INSERT OR IGNORE INTO refunds VALUES (2001, 2800), (2002, 3200);
