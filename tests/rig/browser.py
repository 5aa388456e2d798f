"""Browser pages on which any error, dialogue or request to another address fails the test."""

import contextlib


@contextlib.contextmanager
def watched_page(chromium, home, *, width=1280, expected=(), **options):
    """Requests must start with `home`. Errors in the console may hold any of the `expected` words."""
    problems = []
    with chromium.new_context(viewport={"width": width, "height": 900}, **options) as context:
        context.set_default_timeout(120_000)
        page = context.new_page()
        page.on("pageerror", problems.append)
        page.on("console", lambda message: message.type == "error" and problems.append(message.text))
        page.on("dialog", lambda dialog: (problems.append(dialog.message), dialog.dismiss()))
        page.on("request", lambda sent: sent.url.startswith((home, "blob:")) or problems.append(sent.url))
        yield page
    unexpected = [one for one in problems if not any(words in str(one) for words in expected)]
    assert not unexpected, unexpected
