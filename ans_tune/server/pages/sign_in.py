"""The sign-in page, which trades a token for a cookie."""

import re
from typing import Annotated

from fastapi import APIRouter, Form, Request, Response
from fastapi.responses import RedirectResponse

from ans_tune.server.http.guard import SIGN_IN, SIGN_OUT
from ans_tune.server.http.sessions import SESSION_SECONDS
from ans_tune.server.http.tokens import Tokens
from ans_tune.server.pages.rendering import PageRoute, link, page, render


def sign_in_routes(tokens: Tokens) -> APIRouter:
    router = APIRouter(route_class=PageRoute)

    @router.get(SIGN_IN)
    def ask(request: Request, then: str = "/") -> Response:
        return page(render(request, "sign_in", then=then, refused=False))

    @router.post(SIGN_IN)
    def sign_in(request: Request, token: Annotated[str, Form()] = "", then: str = "/") -> Response:
        if not (role := tokens.role_of_token(token.strip().encode(errors="replace"))):
            return page(render(request, "sign_in", then=then, refused=True), 403)
        answer = RedirectResponse(
            f".{then}" if re.fullmatch(r"/(\w[\w/-]*)?(\?[!-~]*)?", then) else "./", 303
        )
        is_secure = request.url.scheme == "https" or request.headers.get("origin", "").startswith("https:")
        cookie = tokens.cookie_name, tokens.sign_in(role), SESSION_SECONDS
        # Without a path, the cookie has that of this page's folder, which is the site's behind any proxy.
        answer.set_cookie(*cookie, path=None, httponly=True, samesite="lax", secure=is_secure)
        return answer

    @router.post(SIGN_OUT)
    def sign_out(request: Request) -> Response:
        tokens.sign_out(request.cookies.get(tokens.cookie_name, ""))
        answer = RedirectResponse(link(SIGN_IN), 303)
        answer.set_cookie(tokens.cookie_name, max_age=0, path=None, httponly=True)
        return answer

    return router
