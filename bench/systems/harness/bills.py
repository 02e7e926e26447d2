"""Runs pydantic-ai with its harness on a workload whose bill is compared. See workload/bills.go."""
import argparse

from pydantic_ai import Agent, Tool, UsageLimits
from pydantic_ai.capabilities import CompactionThreshold
from pydantic_ai.models.anthropic import AnthropicModel
from pydantic_ai.providers.anthropic import AnthropicProvider
from pydantic_ai_harness import ClearToolResults, InContextCompaction, SubAgent, SubAgents, SummarizingCompaction

DESC = "Searches the project for a query under a path and returns up to limit matching lines."
SYSTEM = "You are a careful assistant. Use the tools to answer, and keep the answer short."
THRESHOLD = 128_000 * 85 // 100
STRATEGIES = {"summarize": SummarizingCompaction, "in-context": InContextCompaction, "clear": ClearToolResults}


def prose(size):
    return ("all is well " * size)[:size]


parser = argparse.ArgumentParser()
for flag in "-url", "-w", "-strategy":
    parser.add_argument(flag)
args = parser.parse_args()
assert "://127.0.0.1:" in args.url, "-url must be the loopback fake"
job = args.w == "job"


async def fetch(n: int) -> str:
    return prose(4000 if job else 200)


caching = {"anthropic_cache": True, "anthropic_cache_instructions": True, "anthropic_cache_tool_definitions": True}
provider = AnthropicProvider(base_url=args.url, api_key="fake")
model = AnthropicModel("claude-sonnet-5-5", provider=provider, settings={**caching, "max_tokens": 4096})
compaction = [CompactionThreshold(tokens=THRESHOLD), STRATEGIES[args.strategy]()] if job else []
agent = Agent(model, name="worker", description="Works", instructions=SYSTEM if job else prose(80_000),
              tools=[Tool(fetch, description=DESC)], capabilities=compaction)
if not job:
    agent = Agent(model, instructions=SYSTEM, capabilities=[SubAgents(agents=[SubAgent(agent)])])
agent.run_sync("Find where the config is loaded.", usage_limits=UsageLimits(request_limit=None))
