from lcaccel.cli import main

raise SystemExit(main())
