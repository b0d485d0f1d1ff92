name: govulncheck
on:
  pull_request:
  schedule:
  - cron: "17 5 * * 1"
permissions:
  contents: read
jobs:
  govulncheck:
    runs-on: ubuntu-24.04
    timeout-minutes: 20
    steps:
    - uses: actions/checkout@v4
    - uses: actions/setup-go@v5
      with:
        go-version-file: go.mod
    - run: go run golang.org/x/vuln/cmd/govulncheck@latest ./...
