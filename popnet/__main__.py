import sys

from popnet.cli.main import as_process

sys.exit(as_process())
