"""Reading Stepwire's entries in the system's keyring, which hold models' keys and graphs' secrets."""

KEYRING_SERVICE = "stepwire"


def keyring_value(entry: str) -> str | None:
    import keyring
    from keyring.errors import KeyringError

    try:
        return keyring.get_password(KEYRING_SERVICE, entry)
    except KeyringError:
        return None
