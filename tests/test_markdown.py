from stepwire.markdown import stretches_of


def test_text_is_cut_between_blocks_and_never_inside_code_or_an_item():
    blocks = ["one\n\n", "````\na\n\n```\n\nb\n````\n\n", "1. item\n\n   more\n\n", "end"]
    assert stretches_of("".join(blocks), 1) == blocks
    assert stretches_of("".join(blocks), 1000) == ["".join(blocks)]
