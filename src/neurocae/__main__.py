from neurocae.cli.app import main

main()
