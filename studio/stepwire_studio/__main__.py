import sys

from stepwire_studio.app import main

sys.exit(main())
