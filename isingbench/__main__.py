from isingbench.cli import main

main()
