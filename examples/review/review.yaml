# yaml-language-server: $schema=../../agentfile/agent.schema.json
name: lead
model: ${REVIEW_MODEL:-openai:gpt-5.5}
instructions: |
  You review a repository. Give each reviewer the whole repository, all in one turn.
  Then report their findings, each with its file and line. If a reviewer fails, say what went unreviewed.
tools: [read, glob, grep]
budget: {requests: 100}
subagents:
  - file: agents
    timeout: 5m
    on_failure: This reviewer is unavailable. Report its part as not reviewed.
