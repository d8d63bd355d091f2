from foxrl.cli.main import main

raise SystemExit(main())
