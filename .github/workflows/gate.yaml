name: gate
on:
  push:
    branches: [main]
  pull_request:
  workflow_call:
permissions:
  contents: read
jobs:
  gate:
    runs-on: ubuntu-24.04
    timeout-minutes: 90
    steps:
    - uses: actions/checkout@v4
      with:
        fetch-depth: 0 # The upgrade test builds the last release.
    - uses: actions/setup-go@v5
      with:
        go-version-file: go.mod
    - uses: mamba-org/setup-micromamba@v2
    - name: Let the tests make user namespaces
      run: sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0
    - run: bash .ci/run
