from linehound.cli import main

main()
