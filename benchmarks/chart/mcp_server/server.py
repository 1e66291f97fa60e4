from pathlib import Path

import matplotlib.pyplot as plt
from fastmcp import FastMCP

mcp = FastMCP("charts")


@mcp.tool
def bar_chart(labels: list[str], values: list[float], title: str = "", name: str = "chart") -> dict:
    """Draw a bar chart of 4 by 3 inches at 60 dpi, and save it as charts/<name>.png.

    Return {"path", "bars", "largest"}, the last being the label of the first largest value.
    Raise ValueError if there are no values, or not as many labels.
    """
    if not values or len(labels) != len(values):
        raise ValueError("one label for each value")
    figure, axes = plt.subplots(figsize=(4, 3))
    axes.bar(labels, values)
    if title:
        axes.set_title(title)
    path = Path("charts") / f"{name}.png"
    path.parent.mkdir(exist_ok=True)
    figure.savefig(path, dpi=60)
    plt.close(figure)
    return {"path": str(path), "bars": len(values), "largest": labels[values.index(max(values))]}


if __name__ == "__main__":
    mcp.run(show_banner=False)
