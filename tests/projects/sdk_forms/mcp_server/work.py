def square(n: int) -> int:
    return n * n


def cube(n):
    return n * n * n
