"""`python -m dqn_cli` is `dqn`."""

import sys

from dqn_cli.cli.main import main

sys.exit(main())
