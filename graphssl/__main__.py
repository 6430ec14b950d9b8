from graphssl.cli import main

raise SystemExit(main())
