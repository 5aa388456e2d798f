from ans_tune.cli import main

main()
