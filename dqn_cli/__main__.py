"""`python -m dqn_cli` is `dqn`."""

import sys

if not sys.flags.safe_path:
    del sys.path[0]  # The current folder, which may be a stranger's.

from dqn_cli.cli.main import main

sys.exit(main())
