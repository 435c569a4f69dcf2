import sys

from git_tbase.cli import main

sys.exit(main())
