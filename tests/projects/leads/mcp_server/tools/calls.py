import functools
import logging
from pathlib import Path

Path("logs").mkdir(exist_ok=True)
logging.basicConfig(filename="logs/server.log", level=logging.INFO)


def logged(func):
    @functools.wraps(func)
    def wrapper(*args, **kwargs):
        logging.info("%s %s", func.__name__, kwargs)
        try:
            return func(*args, **kwargs)
        except Exception:
            logging.exception("%s failed", func.__name__)
            raise

    return wrapper
