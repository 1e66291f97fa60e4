import functools
import json
import os
import time
from datetime import datetime


def traced(func):
    @functools.wraps(func)
    def wrapper(*args, **kwargs):
        started = time.time()
        result = func(*args, **kwargs)
        os.makedirs("logs", exist_ok=True)
        with open(f"logs/server_{datetime.now():%Y%m%d}.log", "a", encoding="utf-8") as log:
            log.write(json.dumps({"tool": func.__name__, "took": time.time() - started, "result": str(result)}) + "\n")
        return result

    return wrapper
