import sys

from mcpflow.cli import main

sys.exit(main())
