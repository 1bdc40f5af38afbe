from pulmo.cli import main

main()
