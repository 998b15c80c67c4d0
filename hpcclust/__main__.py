import sys

from hpcclust.cli.main import main

sys.exit(main())
