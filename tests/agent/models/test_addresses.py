"""`OPENAI_BASE_URL` as people paste it. Only the loopback address is ever asked."""

import os

import pytest
from aiohttp import web
from signoff.agent import Agent
from signoff.agent.models.openai_model import OpenAIModel
from signoff.agent.models.wire import APIS
from signoff.sandbox.loopback import listen

AZURE = "https://shop.openai.azure.com"
VERSION = "?api-version=2025-04-01-preview"


@pytest.mark.parametrize(
    ("given", "api", "asked"),
    [
        ("", "", "https://api.openai.com/v1/responses"),
        ("https://eu.api.openai.com/v1/", "", "https://eu.api.openai.com/v1/responses"),
        ("http://127.0.0.1/v1", "", "http://127.0.0.1/v1/chat/completions"),
        ("http://127.0.0.1/v1", " Responses ", "http://127.0.0.1/v1/responses"),
        ("http://127.0.0.1/v1/chat/completions", "", "http://127.0.0.1/v1/chat/completions"),
        ("http://127.0.0.1/v1/responses", "", "http://127.0.0.1/v1/responses"),
        (f'"{AZURE}/"', "", f"{AZURE}/openai/v1/responses"),
        (f"{AZURE}/openai", "", f"{AZURE}/openai/v1/responses"),
        (f"{AZURE}/openai/v1/", "", f"{AZURE}/openai/v1/responses"),
        (f"{AZURE}/openai/v1/", "chat", f"{AZURE}/openai/v1/chat/completions"),
        (f"{AZURE}/openai/responses{VERSION}", "", f"{AZURE}/openai/responses{VERSION}"),
        (f"{AZURE}/openai/deployments/d/chat/completions{VERSION}", "", f"{AZURE}/openai/v1/responses"),
        (f"{AZURE}/openai/deployments/d{VERSION}", "chat", f"{AZURE}/openai/deployments/d/chat/completions{VERSION}"),
        ("https://Shop.cognitiveservices.azure.us", "", "https://Shop.cognitiveservices.azure.us/openai/v1/responses"),
        (f"https://gateway.example/openai/{VERSION}", "", f"https://gateway.example/openai/responses{VERSION}"),
        (f"https://gateway.example/models{VERSION}", "", f"https://gateway.example/models/chat/completions{VERSION}"),
    ],
)
def test_the_address_decides_the_api_unless_that_is_set(given, api, asked):
    model = OpenAIModel({"OPENAI_BASE_URL": given, "SIGNOFF_MODEL_API": api, "OPENAI_API_KEY": "key"})
    assert (model.problem, model.address.url(APIS[model.api].path)) == (None, asked)


def test_the_deployment_in_an_azure_address_is_the_model():
    assert OpenAIModel({"OPENAI_BASE_URL": f"{AZURE}/openai/deployments/prod{VERSION}"}).name == "prod"


@pytest.fixture
async def server():
    """Its address, and the requests that it has had."""
    seen = []

    async def answer(request):
        seen.append(request)
        return web.json_response({"output": [{"type": "message", "content": [{"text": "Hello."}]}]})

    runner, url = await listen([web.post("/{path:.*}", answer)], 0)
    yield url, seen
    await runner.cleanup()


async def test_the_path_goes_before_the_query_and_azure_gets_its_key_header(server):
    url, seen = server
    os.environ.update(OPENAI_BASE_URL=f"{url}openai{VERSION}", OPENAI_API_KEY="key")
    assert (await Agent("shop").run("Go")).output == "Hello."
    assert (seen[0].path_qs, seen[0].headers["api-key"]) == (f"/openai/responses{VERSION}", "key")


async def test_the_model_is_reached_through_the_proxy_that_is_set(server, model, monkeypatch):
    url, seen = server
    for name in ("no_proxy", "NO_PROXY", "http_proxy", "all_proxy", "ALL_PROXY"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("HTTP_PROXY", url)
    os.environ["SIGNOFF_MODEL_API"] = "responses"
    await Agent("shop").run("Go")
    assert ([str(request.url) for request in seen], model.requests) == ([f"{model.base_url}/responses"], [])


async def test_the_openai_packages_own_settings_are_sent_as_headers(server, monkeypatch):
    url, seen = server
    os.environ.update(OPENAI_BASE_URL=f"{url}v1/responses", OPENAI_API_KEY="key")
    monkeypatch.setenv("OPENAI_ORG_ID", "org-1")
    monkeypatch.setenv("OPENAI_CUSTOM_HEADERS", "X-Team: shop")
    await Agent("shop").run("Go")
    names = ("Authorization", "Content-Type", "OpenAI-Organization", "OpenAI-Project", "X-Team")
    assert list(map(seen[0].headers.get, names)) == ["Bearer key", "application/json", "org-1", None, "shop"]
