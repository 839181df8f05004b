import re

from stepwire.services.models.dialect import wire_name


def test_tool_names_stay_distinct_within_what_providers_allow():
    names = [
        "a.b",
        "a__b",
        "a_.b",
        "a._b",
        "商店.查询",
        "商店.退款",
        "x" * 80 + "a",
        "y" + "x" * 80 + "a",
        "git.show-log",
    ]
    sent = {wire_name(name) for name in names}
    assert len(sent) == len(names) and all(re.fullmatch(r"[A-Za-z0-9_-]{1,64}", name) for name in sent)
