from assistant_test.cli import main

main()
