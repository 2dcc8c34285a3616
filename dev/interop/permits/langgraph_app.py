# /// script
# dependencies = ["langgraph==1.3.6", "langgraph-checkpoint-sqlite==3.2.0", "langchain-openai==1.8.11"]
# ///
"""A LangGraph app that takes a recipe's name and an order. It carries on from its checkpoint, if it has one."""

import os
import sys

import langgraph_tools
from langchain_openai import ChatOpenAI
from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import tools_condition
from langgraph.types import Command

recipe, order = sys.argv[1:]
tools = getattr(langgraph_tools, recipe)
model = ChatOpenAI(model="scripted", base_url=os.environ["OPENAI_BASE_URL"]).bind_tools([*tools.tools_by_name.values()])

graph = StateGraph(MessagesState)
graph.add_node("model", lambda state: {"messages": [model.invoke(state["messages"])]})
graph.add_node("tools", tools)
graph.add_edge(START, "model").add_conditional_edges("model", tools_condition).add_edge("tools", "model")

with SqliteSaver.from_conn_string(f"{order}.db") as saver:
    app, config = graph.compile(saver), {"configurable": {"thread_id": order}}
    saved = app.get_state(config)
    given = Command(resume=True) if saved.interrupts else None if saved.values else {"messages": [("user", order)]}
    state = app.invoke(given, config, durability="sync")
    print("Suspended" if "__interrupt__" in state else state["messages"][-1].text)
