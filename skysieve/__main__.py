from skysieve.cli import main

main()
