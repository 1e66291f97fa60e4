from .decorators import logged


class Tally:
    step = 10

    def __init__(self):
        self.total = 0

    @logged
    def bound(self, n: int) -> int:
        self.total += n
        return self.total

    @classmethod
    def of_class(cls, n: int) -> int:
        return n + cls.step

    @staticmethod
    def static(n: int) -> int:
        return n + 11

    def __call__(self, n: int) -> int:
        return n + 12

    def deposit(self, n: int) -> int:
        return n + 13

    def find(self, n):
        return {"n": n, "total": self.total} if n > 0 else None

    def reset(self, n):
        self.total = n


def setup_tools(mcp, lookup):
    calls = 0

    @mcp.tool()
    def closure(n: int) -> int:
        nonlocal calls
        calls += 1
        return lookup(n) + calls
