import sys

from greenproof.cli.main import main

sys.exit(main())
