import pytest

KEY = "sk-" + "a1B2c3D4" * 4
PLAIN = "tiger-lily-77"


def env(value, kind="secret", name="SHOP_KEY"):
    return {"environment_variables": [{"name": name, "value": value, "value_type": kind}]}


def request(made, **settings):
    return made.add("get", "http-request", **{"method": "get", "url": "https://shop.example/a"} | settings)


PLACES = {
    "a header": lambda flow: request(flow(), headers=f"X-Api-Key: {PLAIN}"),
    "an address": lambda flow: request(flow(), url=f"https://shop.example/?api_key={PLAIN}"),
    "a login": lambda flow: request(flow(), authorization={"type": "api-key", "config": {"api_key": PLAIN}}),
    "a secret": lambda flow: request(flow(**env(PLAIN)), params="k:{{#env.SHOP_KEY#}}"),
    "an unused secret": lambda flow: flow(**env(PLAIN)),
    "a plain variable": lambda flow: flow(**env(PLAIN, "string")),
    "a plugin": lambda flow: flow().tool("query", "sql", {"db_password": PLAIN}),
    "a prompt": lambda flow: flow().llm("ask", ("user", f"Use {KEY}")),
    "a title": lambda flow: flow().text("t", "").add("u", "template-transform", title=KEY, desc=KEY),
    "stock Jinja": lambda flow: flow().text("t", f"{{{{ '{KEY}' | tojson }}}}"),
    "JavaScript": lambda flow: flow().code("js", "", {}, code=f"const apiKey = '{PLAIN}'", code_language="javascript"),
    "a comment": lambda flow: flow().code("py", f"return {{}}  # {KEY}", {}),
    "a note": lambda flow: flow().add("note", "", after="", text=f"Mine is {KEY}"),
    "a first value": lambda flow: flow(conversation_variables=[{"name": "api_key", "value": PLAIN}]),
}


@pytest.mark.parametrize("place", PLACES)
def test_a_key_goes_into_the_keyring_and_nowhere_else(flow, keyring, place):
    made = PLACES[place](flow).imported()
    written = made.everything_written().lower()
    assert KEY[3:].lower() not in written and PLAIN not in written
    assert list(keyring) == [f"secret:{name}" for name in made.report.secrets] and {*keyring.values()} & {KEY, PLAIN}


def test_code_still_gets_its_keys(flow, keyring):
    body = f"a, b = '{KEY}', f'Bearer {KEY} {{1}}'; return {{'sizes': [len(a), len(b), len(own)]}}"
    made = flow(**env(PLAIN)).code("py", body, {"sizes": "array[number]"}, reads={"own": "env.SHOP_KEY"})
    made = made.end(sizes="py.sizes").imported()
    assert KEY not in made.everything_written()
    assert made.outputs() == {"sizes": [len(KEY), len(KEY) + 9, len(PLAIN)]}


@pytest.mark.parametrize("value", ["", PLAIN])
def test_a_flow_gets_no_secret_that_was_there_before(flow, keyring, value):
    keyring["secret:SHOP_KEY"] = "mine"
    made = request(flow(**env(value)), params="k:{{#env.SHOP_KEY#}}").imported()
    assert (made.graph["secrets"], keyring["secret:SHOP_KEY"]) == (["SHOP_KEY_2"], "mine")
    assert made.needs == ([] if value else [("get", "key")])


def test_without_a_keyring_the_key_is_missing(flow):
    (gap,) = PLACES["a secret"](flow).imported().report.missing
    assert "STEPWIRE_SECRET_SHOP_KEY" in gap.why


def test_a_secret_cannot_go_to_a_model(flow, keyring):
    made = flow(**env(PLAIN)).llm("ask", ("user", "{{#env.SHOP_KEY#}}")).imported()
    assert made.needs == [("ask", "replacement")] and PLAIN not in made.everything_written()
