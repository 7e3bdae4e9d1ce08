import sys

from popnet.cli.main import main

sys.exit(main())
