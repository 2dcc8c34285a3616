"""Where requests to a model go and which API they use, from `OPENAI_BASE_URL` as people paste it."""

import re
from typing import NamedTuple, Self
from urllib.parse import urlsplit

OPENAI = "https://api.openai.com/v1"
_AZURE_HOST = re.compile(r"\.(openai|cognitiveservices|services\.ai)\.azure\.(com|us|cn)$")


class Address(NamedTuple):
    base: str
    query: str
    api: str
    is_openai: bool = False
    is_azure: bool = False
    # The Azure deployment that the address named, and that now has to be sent as the model.
    deployment: str | None = None

    @classmethod
    def of(cls, url: str, api: str) -> Self:
        """`api` is empty if the address is to decide."""
        try:
            parts = urlsplit(url)
        except ValueError:
            return cls("", "", api or "chat")
        host, root = parts.hostname or "", f"{parts.scheme}://{parts.netloc}"
        path = parts.path.rstrip("/").removesuffix("/chat/completions")
        if path.endswith("/responses"):
            path, api = path.removesuffix("/responses"), api or "responses"
        deployment = re.fullmatch(r"/openai/deployments/([^/]+)", path)
        on_azure = bool(_AZURE_HOST.search(host))
        # Current models take tools only through Responses, which Azure has under /openai/v1 and not per deployment.
        is_bare = not path or (path == "/openai" and not parts.query)
        if on_azure and (is_bare or (deployment and api != "chat")):
            named = deployment[1] if deployment else None
            return cls(f"{root}/openai/v1", "", api or "responses", is_azure=True, deployment=named)
        is_openai = host == "api.openai.com" or host.endswith(".api.openai.com")
        is_azure = on_azure or "api-version=" in parts.query
        has_responses = is_openai or (is_azure and path.endswith(("/openai", "/v1")))
        return cls(root + path, parts.query, api or ("responses" if has_responses else "chat"), is_openai, is_azure)

    def url(self, path: str) -> str:
        return f"{self.base}{path}?{self.query}" if self.query else self.base + path
