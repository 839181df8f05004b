import pytest

from stepwire.services.search.languages import language_of
from stepwire.services.search.words import tokens


@pytest.mark.parametrize(
    ("text", "language"),
    [
        ("Where is my parcel?", "english"),
        ("The van from Los Angeles to Las Vegas stops at a café", "english"),
        ("Wo ist mein Paket?", "german"),
        ("WO IST MEIN PAKET", "german"),
        ("¿Dónde está mi paquete?", "spanish"),
        ("J'ai oublié mon mot de passe.", "french"),
        ("Gdzie jest moja przesyłka? Chcę ją zwrócić.", "other"),
        ("我的包裹在哪里", "other"),
        ("Los Angeles war memorial", "unknown"),
        ("ZX-77", "unknown"),
        ("", "unknown"),
    ],
)
def test_a_language_is_told_only_on_good_evidence(text, language):
    assert language_of(tokens(text)) == language
