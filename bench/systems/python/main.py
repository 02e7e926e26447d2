"""Measures pydantic-ai with subagents-pydantic-ai on W1 and W3, as package workload does the Go systems."""
import argparse
import asyncio
import json
import ssl
import time

import httpx
from openai import AsyncOpenAI
from pydantic_ai import Agent, Tool, UsageLimits
from pydantic_ai.models.openai import OpenAIChatModel
from pydantic_ai.providers.openai import OpenAIProvider
from subagents_pydantic_ai import SubAgentConfig, create_subagent_toolset

DESC = "Searches the project for a query under a path and returns up to limit matching lines."
SYSTEM = "You are a careful assistant. Use the tools to answer, and keep the answer short."
RESULT = ('config.go:42:\tif err := load("app.yaml"); err != nil { return }\n' * 4)[:200]
ANSWER = 'The quick brown fox said "hi" and left.\n' * 4
calls = 0


async def search(query: str, path: str, limit: int) -> str:
    global calls
    calls += limit == 5
    return RESULT


class Deps:
    subagents = {}

    def clone_for_subagent(self, max_depth=0):
        return self


class Gate(httpx.AsyncHTTPTransport):
    """Admits 64 requests at once, like the Go clients. httpx's own queue costs time quadratic in its length."""

    slots = asyncio.Semaphore(64)

    async def handle_async_request(self, request):
        async with self.slots:
            response = await super().handle_async_request(request)
            await response.aread()
            return response


async def main():
    global calls
    parser = argparse.ArgumentParser()
    for flag in "-url", "-cert", "-w":
        parser.add_argument(flag)
    args = parser.parse_args()
    assert "://127.0.0.1:" in args.url, "-url must be the loopback mock"
    transport = Gate(verify=ssl.create_default_context(cafile=args.cert), http2=True)
    http = httpx.AsyncClient(transport=transport, timeout=600, trust_env=False)
    provider = OpenAIProvider(openai_client=AsyncOpenAI(base_url=args.url, api_key="mock", http_client=http))

    def agent(model, **settings):
        return Agent(OpenAIChatModel(model, provider=provider), instructions=SYSTEM, deps_type=Deps, **settings)

    tools = [Tool(search, name=f"tool_{i}", description=DESC) for i in range(10)]
    if args.w == "W1":
        root, want, batches = agent("short", tools=tools), (3, 4), 4
    else:
        child = SubAgentConfig(name="child", description=DESC, instructions=SYSTEM, agent=agent("child", tools=tools), can_ask_questions=False)
        root = agent("fan-task", toolsets=[create_subagent_toolset(subagents=[child], include_general_purpose=False)])
        want, batches = (2002, 1000), 2

    async def requests():
        return int((await http.get(args.url + "/stats")).text.split()[0])

    costs = []
    for _ in range(batches):  # the first also warms up
        await requests()
        calls, runs, began, cpu = 0, 0, time.monotonic(), time.process_time()
        while time.monotonic() - began < 0.3:
            result = await root.run("Find where the config is loaded.", deps=Deps(), usage_limits=UsageLimits(request_limit=None))
            assert result.output == ANSWER, result.output
            runs += 1
        costs.append((time.process_time() - cpu) * 1000 / runs)
        assert (await requests(), calls) == (want[0] * runs, want[1] * runs), (calls, runs)
    print(json.dumps({"value": min(costs)}))


asyncio.run(main())
