"""Measures LangGraph on the conversation of systems/errand/durable: a model node and a tool node, checkpointed."""
import os
import sqlite3
import sys
import time
from typing import Annotated, TypedDict

from langchain_core.messages import AIMessage, HumanMessage, ToolMessage
from langgraph.channels.delta import DeltaChannel
from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.graph import END, START, StateGraph
from langgraph.graph.message import _messages_delta_reducer

TURNS = 200
sent = 0


def prose(size):
    return ("all is well " * size)[:size]


PROMPT, RESULT, ANSWER = prose(1000), prose(4000), prose(1000)


class State(TypedDict):
    messages: Annotated[list, DeltaChannel(_messages_delta_reducer)]


def model(state):
    global sent
    sent = len(state["messages"])
    if isinstance(state["messages"][-1], ToolMessage):
        return {"messages": [AIMessage(ANSWER)]}
    return {"messages": [AIMessage("", tool_calls=[{"id": f"call_{sent}", "name": "fetch", "args": {"n": 1}}])]}


def fetch(state):
    return {"messages": [ToolMessage(RESULT, tool_call_id=state["messages"][-1].tool_calls[0]["id"])]}


graph = StateGraph(State).add_node(model).add_node(fetch).add_edge(START, "model").add_edge("fetch", "model")
graph.add_conditional_edges("model", lambda state: "fetch" if state["messages"][-1].tool_calls else END)
connection = sqlite3.connect(sys.argv[1], check_same_thread=False)
app = graph.compile(checkpointer=SqliteSaver(connection))

before = time.process_time()
for _ in range(TURNS):
    app.invoke({"messages": [HumanMessage(PROMPT)]}, {"configurable": {"thread_id": "c"}}, durability="sync")
connection.close()
assert sent == 4 * TURNS - 1, sent
print(time.process_time() - before, os.path.getsize(sys.argv[1]) / 1e6)
