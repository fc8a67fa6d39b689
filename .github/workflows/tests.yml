name: tests
on: [push, pull_request]
permissions:
  contents: read
jobs:
  test:
    strategy:
      fail-fast: false
      matrix:
        os: [macos-15, ubuntu-24.04]
    runs-on: ${{ matrix.os }}
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.13"
      - name: The README's commands, before anything else is installed
        env:
          PYTHON: python
        run: |
          .ci/readme "init --example" "$RUNNER_TEMP/example"
          PYTEST_ADDOPTS="-p tests.support.run_once --passed=$RUNNER_TEMP/passed" \
            .ci/readme pytest "$RUNNER_TEMP/tests"
      - name: Install a sandbox
        if: runner.os == 'Linux'
        run: |
          sudo apt-get update
          sudo apt-get install -y bubblewrap libfaketime zsh
          sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0
          echo ASSISTANT_TEST_NEEDS_SANDBOX=1 >> "$GITHUB_ENV"
      - run: pip install '.[dev,claude-code]'
      - run: python -m pytest -m "" -p tests.support.run_once --passed="$RUNNER_TEMP/passed"
