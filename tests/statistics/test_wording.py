from stepwire.statistics import wording


def test_a_share_is_never_rounded_to_all_or_none():
    assert [wording.share(one) for one in (0, 0.00001, 0.99999, 1)] == ["0%", "0.1%", "99.9%", "100%"]
