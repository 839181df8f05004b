import json

import pytest

from stepwire.services.tools.builtin import folder as access_folder
from support.graphs import call, document, finish, include, required
from support.made_documents import pdf


@pytest.fixture
def docs(shed):
    shed.top = {"access": {"folder": "docs"}}
    shed.write("outside", "private/note.txt")
    shed.write("outside", "docs/.env")
    shed.write("# Bees\n\nBees make honey.\n\nThe queen lays eggs.\nWorkers feed her.\n", "docs/bees.md")
    shed.write("蜜蜂在冬天会聚成一团取暖。\n\n潮汐由月球的引力引起。", "docs/zh/notes.txt")
    return shed.folder / "docs"


def test_files_are_listed_read_and_written(shed, docs):
    assert shed.value("list_files") == ["bees.md", "zh/notes.txt"]
    assert shed.value("list_files", pattern="**/*.md") == ["bees.md"]
    assert shed.value("read_file", path="bees.md", first_line=3, lines=1) == "Bees make honey.\n"
    assert shed.value("write_file", path="new\\é.txt", text="one") == "new/é.txt"
    shed.value("write_file", path="new/é.txt", text=" two", append=True)
    assert shed.value("read_file", path="new/é.txt") == "one two"
    assert "Did you mean 'bees.md'?" in shed.error("read_file", path="bee.md")["message"]


def test_files_as_windows_saves_them(shed, docs):
    (docs / "bom.txt").write_bytes("café\r\n\r\nthé\r\n".encode("utf-8-sig"))
    (docs / "wide.txt").write_bytes("café".encode("utf-16"))
    assert shed.value("read_file", path="bom.txt") == "café\n\nthé\n"
    assert shed.value("read_file", path="wide.txt") == "café"


@pytest.mark.parametrize(
    "text",
    [
        'id,note\n007,"a, b"\n8,王\n',
        "\ufeffid;note\r\n007;a, b\r\n;\r\n8;王",
        "\nid\tnote\t\n007\ta, b\t\n\n8\t王\t\n",
        'id , note\n007, "a, b"\n8, 王\n',
        'Orders\n\nid,note\n007,"a, b"\n\ufeffid,note\n8,王\n',
        "Orders;;\nid;note;\n007;a, b;\n8;王;\n",
        "# Saved today\nid|note\n007|a, b\n8|王\n",
        "sep=;\r\nid;note\r\n007 ;a, b \r\n8;王\r\n",
    ],
)
def test_a_csv_file_gives_the_same_rows_however_it_was_saved(shed, docs, text):
    (docs / "t.csv").write_bytes(text.encode())
    assert shed.value("read_csv", path="t.csv") == [{"id": "007", "note": "a, b"}, {"id": "8", "note": "王"}]
    assert len(shed.value("read_csv", path="t.csv", limit=1)) == 1


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("Orders\nid;note\n1;a\n", "line 2 has more cells"),
        ("Orders,\nid,note\n1,a\n", "set header_line"),
        ("id,note\n1,a\n2,b, c\n", "line 3 has more cells"),
        ('id,note\n1,"a\n2,b\n', "a quote is out of place"),
        ("id,n\na,1\nb,2\nTotal,7\n", 'line 4: the last row begins with "Total"'),
        ("Who,,How many\nid,name,n\n1,a,2\n2,b,3\n", "line 2 looks like units or a second header"),
        ("id,price\n,$\na,2\nb,3\n", "line 2 looks like units"),
        ("name\nSmith, Jo\nDoe, Jane\n", "line 2 has more cells"),
        ("id,id\n1,2\n", "two columns named"),
    ],
)
def test_a_doubtful_csv_file_is_refused(shed, docs, text, said):
    (docs / "t.csv").write_text(text)
    assert said in shed.error("read_csv", path="t.csv")["message"]


def test_a_csv_header_may_stand_under_a_title_and_leave_a_column_unnamed(shed, docs):
    (docs / "t.csv").write_text("Orders, 2026\n;id;note\n0;1\n")
    assert shed.value("read_csv", path="t.csv", header_line=2) == [{"column_1": "0", "id": "1", "note": ""}]


@pytest.mark.parametrize(
    ("rows", "count"),
    [
        ("a;1.200,50\nb;0,5\nTotal;1.201,00", 2),
        ("a;$0.33\nb;$0.33\nc;$0.33\nGrand total:;$1.00", 3),
        ("men;1\nTotal;1\nmen;2\nTotal;4", 4),
        ("a;1\nTotal Oil;1", 2),
    ],
)
def test_a_last_row_is_left_out_only_if_it_sums_the_others(shed, docs, rows, count):
    (docs / "t.csv").write_text(f"who;amount\n{rows}")
    assert len(shed.value("read_csv", path="t.csv")) == count
    assert len(shed.value("read_csv", path="t.csv", keep_total=True)) == rows.count("\n") + 1


def test_a_folder_of_too_many_files_is_refused(shed, docs, monkeypatch):
    monkeypatch.setattr(access_folder, "MAX_FILES", 1)
    assert "limit of 1 files" in shed.error("search_files", query="bee")["message"]


def test_an_append_that_does_not_fit_leaves_the_file_as_it_was(shed, docs):
    resource = pytest.importorskip("resource")
    (docs / "log.txt").write_text("kept")
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (1_000_000, before[1]))
    try:
        error = shed.error("write_file", path="log.txt", text="x" * 2_000_000, append=True)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)
    assert "log.txt" in error["message"] and (docs / "log.txt").read_text() == "kept"


def test_a_folders_name_is_a_pattern_for_its_files(shed, docs):
    assert shed.value("list_files", pattern="zh") == shed.value("list_files", pattern="./zh/") == ["zh/notes.txt"]
    assert shed.value("list_files", pattern=".") == shed.value("list_files")


def test_no_path_leaves_the_folder(shed, docs):
    private = shed.folder / "private"
    try:
        (docs / "door").symlink_to(private, target_is_directory=True)
        (docs / "link.txt").symlink_to(private / "note.txt")
        (docs / "dangling.txt").symlink_to(private / "new.txt")
    except OSError:
        pytest.skip("This account cannot make links.")
    if not (docs / "door").exists():
        pytest.skip("Wine makes no links.")
    outside = ["../private/note.txt", "..\\private\\note.txt", str(private / "note.txt"), "../docs2/a", "a\0b"]
    for path in [*outside, "door/note.txt", "link.txt", "dangling.txt", ".env"]:
        assert shed.error("read_file", path=path)["kind"] == "arguments", path
        assert shed.error("write_file", path=path, text="changed")["kind"] == "arguments", path
    assert [path.read_text() for path in private.iterdir()] == ["outside"]
    assert shed.value("list_files") == ["bees.md", "zh/notes.txt"]
    assert shed.value("search_files", query="outside", by="words") == []


def test_a_graph_cannot_be_made_to_rewrite_its_own_code(shed):
    shed.top["access"] = {"folder": "."}
    for path in ("kit.py", "json.py", "graph.json"):
        assert "cannot be written" in shed.error("write_file", path=path, text="")["message"]
    assert shed.value("write_file", path="report.json", text="{}") == "report.json"


@pytest.mark.parametrize("path", ["graph.json", "other.json", "kit.py", "server.js"])
def test_nor_can_a_subgraph_rewrite_the_code_of_the_graphs_around_it(shed, path):
    server = {"server": {"mcp": {"command": "node", "args": ["server.js"]}}}
    write = call("write_file", {"path": path, "text": ""})
    shed.write(json.dumps(document("start-a-done", top={"access": {"folder": "."}}, a=write)), "writer.json")
    shed.write(json.dumps(document("start-done", top={"tools": server})), "other.json")
    shed.write("", "server.js")
    shed.write("")
    result = shed.run(document("start-a-b-done", a=include("writer.json"), b=include("other.json")))
    assert "cannot be written" in result.error["message"]


def test_an_answer_from_another_folder_is_not_taken_from_the_cache(shed):
    for folder in ("one", "two"):
        shed.write(folder, f"{folder}/note.txt")
        shed.top = {"access": {"folder": folder}}
        assert shed.answer("read_file", {"path": "note.txt"}, cache=60).value == folder


def test_a_page_of_a_pdf_and_the_source_of_a_web_page_can_be_had(shed, docs):
    (docs / "a.pdf").write_bytes(pdf("One", "Two"))
    (docs / "a.html").write_text("<p>Hi</p>")
    assert [shed.value("read_file", path="a.pdf", page=page) for page in (None, 2)] == ["One\n\nTwo", "Two"]
    assert [shed.value("read_file", path="a.html", raw=raw) for raw in (False, True)] == ["Hi", "<p>Hi</p>"]
    assert "its last is 2" in shed.error("read_file", path="a.pdf", page=3)["message"]


@pytest.mark.parametrize("path", ["out.csv", "new/out.XLSX"])
def test_a_table_comes_back_as_it_was_written(shed, docs, path):
    rows = [{"id": "007", "note": '=SUM(A1), "x"\nmore', "n": 2.5}, {"id": 12345678901234567, "tags": ["a"], "n": None}]
    assert shed.value("write_table", path=path, rows=rows) == path
    assert shed.value("read_csv", path=path) == [
        {"id": "007", "note": '=SUM(A1), "x"\nmore', "n": "2.5", "tags": ""},
        {"id": "12345678901234567", "note": "", "n": "", "tags": '["a"]'},
    ]


@pytest.mark.parametrize(
    ("args", "cause"),
    [
        ({"path": "a.txt"}, "should end in .csv or .xlsx"),
        ({"path": "../a.csv"}, "outside the folder"),
        ({"columns": ["nmae"]}, "Did you mean 'name'?"),
        ({"rows": [{"name": "x" * 40_000}]}, "Row 2, column 1"),
    ],
)
def test_a_table_that_cannot_be_written_whole_is_not_written(shed, docs, args, cause):
    assert cause in shed.error("write_table", **{"path": "a.xlsx", "rows": [{"name": "Ada"}]} | args)["message"]
    assert not list(docs.glob("a.*"))


def test_a_file_value_is_read_and_saved(bench, tmp_path):
    (tmp_path / "in.pdf").write_bytes(pdf("Hello"))
    read, save = call("read_file", {"path": "{{ f }}"}), call("write_file", {"path": "copy.pdf", "text": "{{ f }}"})
    top = {"access": {"folder": str(tmp_path / "out")}}
    graph = document("start-read-save-done", {"f": required("file")}, top, read=read, save=save, done=finish("read"))
    assert bench.outputs(graph, {"f": str(tmp_path / "in.pdf")}) == {"read": "Hello"}
    assert (tmp_path / "out/copy.pdf").read_bytes() == pdf("Hello")
