"""The entry of every guest process: `python start.py MODULE ARGUMENT` calls `MODULE.main(ARGUMENT)`."""

import importlib
import os
import sys
import types

PACKAGE = "_mcpflow_guest"

if __name__ == "__main__":
    folder = os.path.dirname(os.path.realpath(__file__))
    # Under a private name and off the path, no module of ours can shadow one of the project's.
    sys.path[:] = [entry for entry in sys.path if os.path.realpath(entry) != folder]
    sys.modules[PACKAGE] = types.ModuleType(PACKAGE)
    sys.modules[PACKAGE].__path__ = [folder]
    importlib.import_module(f"{PACKAGE}.{sys.argv[1]}").main(*sys.argv[2:])
