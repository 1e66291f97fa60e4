def by_attribute(n):
    return {"value": n + 20}


def by_local_import(n):
    return {"value": n + 21}


def by_alias(n):
    return {"value": n + 22}


def suffixed(n):
    return {"value": n + 23}


def compute_unrelated(n):
    return {"value": n + 24}


def in_thread(n):
    return n + 25


def with_default(n, extra):
    for item in extra:
        n += item
    return n if n > 0 else 0


def read_table(n):
    return [n, n + 1]


def outweighed(n):
    return n
