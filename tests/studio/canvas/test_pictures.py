from xml.etree import ElementTree

from PySide6.QtGui import QImage


def test_pictures_are_exported_with_hostile_titles_as_text(studio, window):
    studio.call(studio.document.set_setting, "done", "title", '<b>"end"</b>')
    for action, name in (("png", "a.png"), ("svg", "a.svg"), ("mermaid", "a.mmd")):
        studio.trigger(f"file.export_{action}")
        studio.choose(studio.folder / name)
        studio.wait((studio.folder / name).exists)
    assert QImage(str(studio.folder / "a.png")).width() > 2000
    assert '<b>"end"</b>' in ElementTree.parse(studio.folder / "a.svg").getroot().itertext()
    diagram = (studio.folder / "a.mmd").read_text()
    assert 'n3 -->|"again, max 3"| n1' in diagram
    assert 'n4(["#60;b#62;#34;end#34;#60;#47;b#62;"])' in diagram
