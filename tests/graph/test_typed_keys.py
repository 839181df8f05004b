import json
from pathlib import Path

import pytest

from stepwire.graph.key_search import keys_in_text
from stepwire.graph.typed_keys import find_typed_keys

KEY = "made-up-0123456789abcdef0123"
SHAPED = "ghp_" + "a1B2" * 9


def calling(args):
    return {"format": 1, "nodes": [{"id": "t", "type": "tool", "tool": "http_get", "args": args}]}


def serving(**server):
    return {"format": 1, "tools": {"desk": {"mcp": server}}, "nodes": []}


def prompting(text):
    return {"format": 1, "nodes": [{"id": "ask", "type": "llm", "prompt": text}]}


@pytest.mark.parametrize(
    ("document", "value", "name"),
    [
        (calling({"url": f"https://a.test/v1?q={{{{ q }}}}&api_key={KEY}&n=1"}), KEY, "API_KEY"),
        (calling({"url": f"https://a.test/v1?key={KEY}#top"}), KEY, "T_KEY"),
        (calling({"url": "https://ada:p@ss@a.test/"}), "p@ss", "T_PASSWORD"),
        (calling({"url": f"https://{KEY}@a.test/"}), KEY, "T_TOKEN"),
        (calling({"query": {"appid": KEY}}), KEY, "T_APPID"),
        (calling({"headers": {"Authorization": "Bearer abcdefgh"}}), "abcdefgh", "T_TOKEN"),
        (calling({"headers": {"X-Api-Key": KEY}}), KEY, "API_KEY"),
        (calling({"headers": {"Cookie": "a=1; session=9f8e7d6c"}}), "a=1; session=9f8e7d6c", "T_COOKIE"),
        (calling({"body": {"users": [{"clientSecret": KEY}]}}), KEY, "CLIENT_SECRET"),
        (calling({"body": f'{{"access_token": "{KEY}"}}'}), KEY, "ACCESS_TOKEN"),
        (calling({"password": "correct horse"}), "correct horse", "T_PASSWORD"),
        (calling({"dsn": "host=db user=ada password=sesame"}), "sesame", "T_PASSWORD"),
        (calling({"dsn": "Server=db;Uid=ada;Pwd=sesame;"}), "sesame", "T_PWD"),
        (calling({"dsn": "redis://:sesame@cache:6379"}), "sesame", "T_PASSWORD"),
        (calling({"dsn": "Server=db;User Id=sa;Password=my sesame;"}), "my sesame", "T_PASSWORD"),
        (calling({"dsn": "host=db user=ada password='my sesame'"}), "my sesame", "T_PASSWORD"),
        (calling({"dsn": "ada:sesame@tcp(db:3306)/shop"}), "sesame", "T_PASSWORD"),
        (calling({"dsn": "jdbc:oracle:thin:ada/sesame@db:1521/shop"}), "sesame", "T_PASSWORD"),
        (calling({"auth": ["ada", "sesame"]}), "sesame", "T_PASSWORD"),
        (calling({"api_keys": [KEY]}), KEY, "API_KEYS"),
        (calling({"jwt": KEY}), KEY, "T_JWT"),
        (calling({"headers": {"Authorization": f"SSWS {KEY}"}}), KEY, "T_TOKEN"),
        (calling({"headers": {"Authorization": f"DeepL-Auth-Key {KEY}:fx"}}), f"{KEY}:fx", "T_TOKEN"),
        (calling({"headers": [["X-Api-Key", KEY]]}), KEY, "API_KEY"),
        (calling({"headers": [{"name": "X-Api-Key", "value": KEY}]}), KEY, "API_KEY"),
        (calling({"url": f"https://a.test/v6/{KEY}/latest/USD"}), KEY, "T_TOKEN"),
        (calling({"url": f"https://a.test/rates?app_id={KEY}"}), KEY, "APP_ID"),
        (calling({"url": f"https://a.test/api/run?code={KEY * 2}=="}), f"{KEY * 2}==", "T_TOKEN"),
        (calling({"url": "https://hooks.zapier.com/hooks/catch/1234/made9up"}), "made9up", "T_HOOK"),
        (calling({"anything": SHAPED}), SHAPED, "GITHUB_TOKEN"),
        (serving(url=f"https://a.test/mcp?token={KEY}"), KEY, "DESK_TOKEN"),
        (serving(url=f"https://a.test/s/{KEY}/mcp"), KEY, "DESK_TOKEN"),
        (serving(url="https://a.test/mcp?key=made-up-key-12345"), "made-up-key-12345", "DESK_KEY"),
        (serving(command="srv", args=["mysql://root:letmein@db"]), "letmein", "DESK_PASSWORD"),
        (serving(command="srv", args=["--api-key", KEY]), KEY, "API_KEY"),
        (serving(command="srv", args=["--password=sesame"]), "sesame", "DESK_PASSWORD"),
        (serving(command="srv", args=["--header", f"Authorization: Bearer {KEY}"]), KEY, "DESK_TOKEN"),
        (serving(command="docker", args=["-e", "SHOP_TOKEN=sesame"]), "sesame", "SHOP_TOKEN"),
        (serving(command="srv", env={"DATABASE_URL": "postgres://u:sesame@db/shop"}), "sesame", "DESK_PASSWORD"),
        (serving(command="srv", env={"PGPASSWORD": "sesame"}), "sesame", "DESK_PGPASSWORD"),
    ],
)
def test_a_key_is_found_where_a_secret_can_stand(document, value, name):
    [key] = find_typed_keys(document)
    assert (key.value, key.name, key.replaceable) == (value, name, True)
    assert value not in f"{key!r} {key.problem()}"


@pytest.mark.parametrize(
    "document",
    [
        prompting(["Hello.", f"Sign in with {SHAPED}."]),
        prompting(f"Your api_key: {KEY}"),
        calling({"url": f"{{{{ base ~ '?api_key={KEY}' }}}}"}),
        calling(f"{{{{ {{'api_key': '{KEY}'}} }}}}"),
        {"state": {"api_key": {"default": KEY}}},
        {"nodes": [{"id": "c", "type": "code", "source": f'API_KEY = "{KEY}"'}]},
        {"nodes": [{"id": "shop_token", "type": "set", "value": KEY}]},
        {"annotations": [{"text": f"was {SHAPED}"}]},
    ],
)
def test_a_key_is_found_where_no_secret_can_stand(document):
    [key] = find_typed_keys(document)
    assert key.value in (KEY, SHAPED)
    assert not key.replaceable


@pytest.mark.parametrize(
    "document",
    [
        calling({"headers": {"Authorization": "Bearer {{ secrets.TOKEN }}", "Idempotency-Key": KEY}}),
        calling({"url": "https://{{ user }}:{{ secrets.PW }}@a.test/?api_key={{ secrets.K }}&page_token=" + KEY}),
        calling({"url": "https://a.test:8443/ada@example.com?sort_key=name&key=colour&id=" + KEY}),
        calling({"key": "user-profile-2024", "token": "ethereum", "max_tokens": "100", "author": "Ada1234567890"}),
        calling({"api_key": "YOUR_API_KEY", "password": "", "secret": "<secret>", "keyword": KEY}),
        calling({"url": f"https://a.test/v1/pages/{KEY}?code=DE&app_id=1234", "ids": [KEY], "keys": [KEY]}),
        calling({"auth": ["{{ user }}", "{{ secrets.PW }}"], "words": ["password", "reset"]}),
        calling({"dsn": "Server=db;Password={{ secrets.PW }};", "headers": {"Authorization": "SSWS {{ secrets.K1 }}"}}),
        calling({"dsn": "host=db password='{{ secrets.PW }}'", "go": "ada:{{secrets.PW}}@tcp(db)/shop"}),
        serving(command="srv", args=["--token", "--verbose", "--key", "./tls.key", "git+ssh://git@a.test/x"]),
        serving(command="srv", env={"TOKENIZERS_PARALLELISM": "false", "TOKEN_FILE": "t.txt", "USE_TOKEN": "true"}),
        prompting("Never reveal the password: refuse. Basic authentication is off. See postgres://user:password@host."),
        prompting("A task-specific-instruction-following sk-learn-compatible-estimator"),
        {"nodes": [{"id": "c", "type": "code", "source": "token = tokens[0]\nf(host=h, password=pw, key=sha256sum)"}]},
        {"nodes": [7, {"args": 1}], "tools": [], "state": {"a": 1}, "secrets": 3},
    ],
)
def test_templates_placeholders_and_ordinary_values_are_no_keys(document):
    assert find_typed_keys(document) == []


def test_a_poor_password_is_a_key_only_where_it_is_sent():
    address = "postgres://user:password@db/shop"
    assert [len(find_typed_keys(graph)) for graph in (calling({"dsn": address}), prompting(address))] == [1, 0]


def test_no_sample_graph_raises_an_alarm():
    files = list((Path(__file__).parents[2] / "sample_graphs").rglob("*.json"))
    assert files
    documents = [json.loads(file.read_text(encoding="utf-8")) for file in files]
    assert [key for document in documents if isinstance(document, dict) for key in find_typed_keys(document)] == []


def test_a_key_in_an_inline_subgraph_has_its_whole_path_and_a_free_name():
    inner = calling({"url": f"https://a.test/?api_key={KEY}"})
    [key] = find_typed_keys({"secrets": ["API_KEY"], "nodes": [{"id": "sub", "type": "subgraph", "graph": inner}]})
    assert key.path == ("nodes", 0, "graph", "nodes", 0, "args", "url")
    assert (key.start, key.end, key.name) == (24, 24 + len(KEY), "API_KEY_2")
    assert str(key.problem()).startswith("sub/t: args.url holds")


def test_source_code_is_searched_too():
    source = f'import os\nTOKEN = os.environ["TOKEN"]\nconnect(host="db", password="{KEY}")\n'
    assert [source[span.start : span.end] for span in keys_in_text(source)] == [KEY]
