from es_rank.cli.main import main

raise SystemExit(main())
