from ops.bench.kills import main

main()
