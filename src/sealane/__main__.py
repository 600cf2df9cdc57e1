from sealane.cli.main import main

main()
