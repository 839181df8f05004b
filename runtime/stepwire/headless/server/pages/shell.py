"""The pages' own files. They are the same for everyone and hold nothing of a graph, so they need no credential."""

from pathlib import Path

from fastapi import FastAPI, Request, Response
from starlette.exceptions import HTTPException

from stepwire.colors import css_variables
from stepwire.values import digest

_MEDIA_TYPES = {".css": "text/css", ".js": "text/javascript", ".svg": "image/svg+xml"}
_POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' data:; connect-src 'self'; "
    "base-uri 'none'; form-action 'none'; require-trusted-types-for 'script'; trusted-types 'none'; frame-ancestors "
)


def add_routes(app: FastAPI, origins: list[str]) -> None:
    paths = (path for path in Path(__file__).with_name("static").iterdir() if path.suffix in (".html", *_MEDIA_TYPES))
    texts = {path.name: path.read_text(encoding="utf-8") for path in paths}
    texts["colors.css"] = css_variables()
    tags = {name: f'"{digest(text)[:16]}"' for name, text in texts.items()}

    def page(name: str, framed_by: str = "") -> Response:
        policy = _POLICY + (framed_by or "'none'")
        headers = {"Content-Security-Policy": policy, "Cross-Origin-Opener-Policy": "same-origin"}
        return Response(texts[name], headers=headers | {"X-Robots-Tag": "noindex"}, media_type="text/html")

    @app.get("/", include_in_schema=False)
    async def front_page() -> Response:
        return page("index.html")

    @app.get("/operator", include_in_schema=False)
    async def operators_page() -> Response:
        return page("operator.html")

    @app.get("/g/{graph}", include_in_schema=False)
    async def visitors_page() -> Response:
        """Also for a name that is not served, so that no one learns which are."""
        return page("visitor.html", " ".join(origins))

    @app.get("/static/{name}", include_in_schema=False)
    async def static_file(name: str, request: Request) -> Response:
        if name not in texts or not (media_type := _MEDIA_TYPES.get(Path(name).suffix)):
            raise HTTPException(404)
        headers = {"ETag": tags[name], "Cache-Control": "no-cache"}
        if request.headers.get("if-none-match") == tags[name]:
            return Response(status_code=304, headers=headers)
        return Response(texts[name], headers=headers, media_type=media_type)
