from nextitem.cli import main

main()
