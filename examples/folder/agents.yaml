# Answers questions about a folder. The lead has no tools: it sends a reader, which can only look.
#
#   errand run examples/folder/agents.yaml --root docs "What happens when a subagent crashes?"
#
# Add --model to use another model; docs/local-model.md runs this on your own machine.
name: lead
model: openai:gpt-5.5
instructions: >
  You answer questions about a folder that you cannot see. Send a reader for each thing
  that you need to know, and answer briefly from what they report, naming the files.
limits: {requests: 8}
budget: {requests: 60}

subagents:
  - name: reader
    description: Searches and reads the folder's files to answer one question
    instructions: >
      You answer one question from the files in a folder. Find them with glob or grep,
      read them, and report what they say, with their paths.
    tools: [read, glob, grep]
    mode: sync
    limits: {requests: 15}
    timeout: 5m
    on_failure: The reader could not finish. Say what is still unknown.
