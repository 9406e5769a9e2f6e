import sys

from boxview.cli.main import main

sys.exit(main())
