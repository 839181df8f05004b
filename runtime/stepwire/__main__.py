from stepwire.headless.cli import main

raise SystemExit(main())
