from pinna_cli.main import main

main()
