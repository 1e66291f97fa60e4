"""Lay out a workflow's steps from left to right."""

from collections.abc import Sequence

from attrs import frozen

from mcpflow.results.records import WorkflowStep

NODE_WIDTH = 156
NODE_HEIGHT = 48
_COLUMN = NODE_WIDTH + 36
_ROW = NODE_HEIGHT + 28
_MARGIN = 24


@frozen
class Node:
    step: WorkflowStep
    x: int
    y: int
    missing: bool
    """An edge names this step, but the workflow does not define it."""


@frozen
class Edge:
    path: str
    """SVG path data."""
    loops: bool


@frozen
class Graph:
    nodes: tuple[Node, ...]
    edges: tuple[Edge, ...]
    width: int
    height: int


def lay_out(steps: Sequence[WorkflowStep]) -> Graph:
    """Any steps will do: with cycles, repeated ids, or edges to nowhere."""
    defined = {step.id for step in steps}
    missing = dict.fromkeys(target for step in steps for target in step.next_steps if target not in defined)
    every = [*steps, *(WorkflowStep(id=target) for target in missing)]
    index = {step.id: number for number, step in reversed(list(enumerate(every)))}
    successors = [[index[target] for target in dict.fromkeys(step.next_steps)] for step in every]

    columns = _columns(successors) if any(successors) else list(range(len(every)))
    heights = [0] * len(every)
    nodes = []
    for step, column in zip(every, columns, strict=True):
        nodes.append(Node(step, 2 + column * _COLUMN, _MARGIN + heights[column] * _ROW, step.id in missing))
        heights[column] += 1
    edges = [_edge(node, nodes[target]) for node, targets in zip(nodes, successors, strict=True) for target in targets]
    width = max((node.x + NODE_WIDTH + 2 for node in nodes), default=0)
    height = max((node.y + NODE_HEIGHT + _MARGIN for node in nodes), default=0)
    return Graph(tuple(nodes), tuple(edges), width, height)


def _columns(successors: Sequence[Sequence[int]]) -> list[int]:
    """Each node's longest distance from a start, not counting the edges that close a cycle."""
    order = _depth_first_order(successors)
    position = {node: place for place, node in enumerate(order)}
    columns = [0] * len(successors)
    for node in order:
        for target in successors[node]:
            if position[target] > position[node]:
                columns[target] = max(columns[target], columns[node] + 1)
    return columns


def _depth_first_order(successors: Sequence[Sequence[int]]) -> list[int]:
    """Reverse postorder, in which only an edge that closes a cycle points backwards. Not recursive: chains are long."""
    finished: list[int] = []
    seen: set[int] = set()
    trail = [(-1, iter(range(len(successors))))]
    while trail:
        node, targets = trail[-1]
        target = next((one for one in targets if one not in seen), None)
        if target is None:
            finished.append(node)
            trail.pop()
        else:
            seen.add(target)
            trail.append((target, iter(successors[target])))
    return finished[-2::-1]


def _edge(source: Node, target: Node) -> Edge:
    if target.x - source.x == _COLUMN:
        x, y, end_y = source.x + NODE_WIDTH, source.y + NODE_HEIGHT // 2, target.y + NODE_HEIGHT // 2
        return Edge(f"M{x} {y}C{x + 18} {y} {target.x - 22} {end_y} {target.x - 1} {end_y}", loops=False)
    # Other edges run in the gap between two rows: forwards above their ends, backwards below.
    loops = target.x <= source.x
    side, bend = (NODE_HEIGHT, 18) if loops else (0, -18)
    x, y = source.x + NODE_WIDTH // 2 - bend, source.y + side
    end_x, end_y = target.x + NODE_WIDTH // 2 + bend, target.y + side
    lane = (max(y, end_y) if loops else min(y, end_y)) + bend
    turn = 10 if end_x > x else -10
    return Edge(f"M{x} {y}Q{x} {lane} {x + turn} {lane}H{end_x - turn}Q{end_x} {lane} {end_x} {end_y}", loops)
