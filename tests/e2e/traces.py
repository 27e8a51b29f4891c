"""Reads a trace.json as a viewer does."""

import json
from collections import defaultdict
from pathlib import Path


def spans(run):
    """For each row's name, its spans with the spans around them as `within`. They must nest."""
    events = json.loads(Path(run, "trace.json").read_text())["traceEvents"]
    names = {event["pid"]: event["args"]["name"] for event in events if event["ph"] == "M"}
    rows, stacks = defaultdict(list), defaultdict(list)
    for span in sorted((event for event in events if event["ph"] != "M"), key=lambda event: event["ts"]):
        assert span["ph"] == "X" and span["ts"] >= 0 and span["dur"] >= 0
        if not span["dur"]:
            continue
        stack = stacks[span["pid"], span["tid"]]
        while stack and stack[-1]["ts"] + stack[-1]["dur"] <= span["ts"]:
            stack.pop()
        assert not stack or span["ts"] + span["dur"] <= stack[-1]["ts"] + stack[-1]["dur"]
        rows[names[span["pid"]]].append(span | {"within": [outer["name"] for outer in stack]})
        stack.append(span)
    return rows


def names(row, category):
    return [span["name"] for span in row if span["cat"] == category]
