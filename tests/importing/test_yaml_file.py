import pytest

from stepwire.errors import UsageError
from stepwire.importing.yaml_file import MAX_BYTES, read_yaml

LAUGHS = "a0: &a0 [x, x]\n" + "".join(f"a{n}: &a{n} [*a{n - 1}, *a{n - 1}]\n" for n in range(1, 35))
STAIRS = "a0: &a0 [x]\n" + "".join(f"a{n}: &a{n} [*a{n - 1}]\n" for n in range(1, 100))


def read(tmp_path, content):
    (path := tmp_path / "flow.yml").write_bytes(content if isinstance(content, bytes) else content.encode())
    return read_yaml(path)


def test_values_are_plain_json(tmp_path):
    text = "a: &a {n: 1, f: 1.5, q: '1', t: true, z: , sign: =, day: 2030-01-02, code: 007}\nb: {<<: *a, n: 2}\n1: x"
    first = {"n": 1, "f": 1.5, "q": "1", "t": True, "z": None, "sign": "=", "day": "2030-01-02", "code": "007"}
    assert read(tmp_path, text) == {"a": first, "b": first | {"n": 2}, "1": "x"}


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_saved_on_windows(tmp_path, encoding):
    assert read(tmp_path, "名: |\r\n  one\r\n  two\r\n".encode(encoding)) == {"名": "one\ntwo\n"}


@pytest.mark.parametrize(
    ("content", "message"),
    [
        pytest.param(LAUGHS, "aliases repeat", id="aliases"),
        pytest.param(f"a: &a {'x' * 100_000}\nb: [{'*a, ' * 200}]", "aliases repeat", id="a long text repeated"),
        pytest.param("[" * 100_000, "nest(ed more than|ing depth)", id="nesting"),
        pytest.param(STAIRS, "nested more than", id="nesting by aliases"),
        pytest.param("&a [*a]", "alias of something", id="a circle"),
        pytest.param("a: !!python/object/apply:print [hello]", "has the tag", id="a tag"),
        pytest.param("a: 1\n---\nb: 2", "second document", id="two documents"),
        pytest.param("a: [1\nb: 2", "line 2 is not valid YAML", id="syntax"),
        pytest.param("a: " + "x" * 300_000, "a text of more than", id="a long text"),
        pytest.param("#" * (MAX_BYTES + 1), "larger than the limit", id="size"),
    ],
)
def test_refusals(tmp_path, content, message):
    with pytest.raises(UsageError, match=message):
        read(tmp_path, content)
