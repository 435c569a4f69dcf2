"""Following a test script through a workspace's packages, to its suites and the builds that they need."""
