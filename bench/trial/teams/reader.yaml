# A lead that waits for one subagent, which has the file tools.
name: lead
instructions: You answer questions about files that you cannot see. The reader can see them.
limits: {requests: 5}
subagents:
  - name: reader
    description: Reads and searches the files
    instructions: You answer one question from the files in a folder.
    tools: [read, glob, grep]
    mode: sync
    limits: {requests: 4}
