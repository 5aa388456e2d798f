"""The sign-in page, which trades a token for a cookie."""

import re
from typing import Annotated

from fastapi import APIRouter, Form, Request, Response
from fastapi.responses import RedirectResponse

from ans_tune.server.http.guard import SIGN_IN, SIGN_OUT
from ans_tune.server.http.tokens import SESSION_SECONDS, Tokens
from ans_tune.server.pages.rendering import PageRoute, page, render


def sign_in_routes(tokens: Tokens) -> APIRouter:
    router = APIRouter(route_class=PageRoute)

    @router.get(SIGN_IN)
    def ask(request: Request, then: str = "/") -> Response:
        return page(render(request, "sign_in", then=then, refused=False))

    @router.post(SIGN_IN)
    def sign_in(request: Request, token: Annotated[str, Form()] = "", then: str = "/") -> Response:
        if not (role := tokens.role_of_token(token.strip().encode(errors="replace"))):
            return page(render(request, "sign_in", then=then, refused=True), 403)
        # To a browser, //host and /\host are other sites.
        answer = RedirectResponse(then if re.fullmatch(r"/(\w[!-~]*|\?[!-~]*)?", then) else "/", 303)
        is_secure = request.url.scheme == "https" or request.headers.get("origin", "").startswith("https:")
        cookie = tokens.cookie_name, tokens.cookie_for(role), SESSION_SECONDS
        answer.set_cookie(*cookie, httponly=True, samesite="lax", secure=is_secure)
        return answer

    @router.post(SIGN_OUT)
    def sign_out() -> Response:
        answer = RedirectResponse(SIGN_IN, 303)
        answer.delete_cookie(tokens.cookie_name, httponly=True)
        return answer

    return router
