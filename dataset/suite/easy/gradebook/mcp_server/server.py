"""Marks for a school class. Scores are whole numbers."""

from fastmcp import FastMCP

mcp = FastMCP("gradebook")


@mcp.tool
def late_penalty(score: int, days_late: int) -> int:
    """Take 5 points off score for each day late, and return the result, or 0 if it is negative.

    Raise ValueError if days_late is negative.
    """
    if days_late < 0:
        raise ValueError("The days late cannot be negative.")
    return max(score - 5 * days_late, 0)


@mcp.tool
def drop_lowest(scores: list[int]) -> list[int]:
    """Return scores, in the same order, without the first occurrence of the lowest one.

    A list of fewer than two scores is returned as it is.
    """
    if len(scores) < 2:
        return scores
    lowest = scores.index(min(scores))
    return scores[:lowest] + scores[lowest + 1 :]


@mcp.tool
def average_score(scores: list[int]) -> float:
    """Return the mean of scores, not rounded. Raise ValueError if the list is empty."""
    if not scores:
        raise ValueError("There are no scores.")
    return sum(scores) / len(scores)


@mcp.tool
def letter_grade(average: float) -> str:
    """Return "A" for 90 or more, "B" for 80 or more, "C" for 70 or more, "D" for 60 or more, else "F".

    Raise ValueError if average is below 0 or above 100.
    """
    if not 0 <= average <= 100:
        raise ValueError("The average is out of range.")
    for letter, least in (("A", 90), ("B", 80), ("C", 70), ("D", 60)):
        if average >= least:
            return letter
    return "F"


@mcp.tool
def count_passing(averages: list[float], pass_mark: float = 60) -> int:
    """Return how many of the averages are at least pass_mark."""
    return sum(average >= pass_mark for average in averages)


@mcp.tool
def top_students(averages: dict[str, float]) -> list[str]:
    """Return the sorted names of all students who share the highest average, or [] if there are no students."""
    if not averages:
        return []
    best = max(averages.values())
    return sorted(name for name, average in averages.items() if average == best)


if __name__ == "__main__":
    mcp.run(show_banner=False)
