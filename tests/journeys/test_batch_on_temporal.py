from support.fleet import Fleet
from support.graphs import call, document, finish, required


def test_a_batch_on_a_cluster_repeats_no_effect(project):
    nodes = {"a": call("kit.hold", {"text": "{{ n }}"}), "done": finish(share="6 // n")}
    with Fleet(project.folder) as fleet:
        fleet.save(shop=document("start-a-done", {"n": required("integer")}, **nodes))
        fleet.add_worker("shop")
        batch = "batch", fleet.path("shop"), project.write("rows.csv", "n\n2\n0\n"), *fleet.options
        first = project.lines(*batch, code=1)
        assert "side effects" in project.command(*batch, code=2).stderr
        project.write("rows.csv", "n\n2\n0\n3\n")
        kept, failed, added = project.lines(*batch, "--resume", code=1)
        assert (kept, failed["run"], added["outputs"]) == (first[0], first[1]["run"], {"share": 2})
        assert sorted(text for _, text in fleet.calls()) == ["0", "2", "3"]
