version: "2"
run:
  build-tags: [funcschema]
linters:
  default: standard
  enable:
  - bodyclose
  - copyloopvar
  - errorlint
  - exhaustive
  - gocritic
  - misspell
  - nilerr
  - nolintlint
  - revive
  - unconvert
  - unparam
  - usestdlibvars
  - usetesting
  settings:
    errcheck:
      # Only what was read is closed unchecked.
      exclude-functions: ["(io.Closer).Close", "(*os.File).Close", "(net.Conn).Close"]
    exhaustive:
      default-signifies-exhaustive: true
    staticcheck:
      # Scenarios read better without the harness's name before every noun.
      dot-import-whitelist: [github.com/berth/berth/tests/internal/cluster]
  exclusions:
    rules:
    - {path: ^tests/, linters: [revive], text: dot-imports}
    # These implement an interface, which unparam does not see through a type parameter.
    - {path: ^pkg/object/, linters: [unparam], text: \)\.object - result 1}
formatters:
  enable: [gofmt, goimports]
  settings:
    goimports:
      local-prefixes: [github.com/berth/berth]
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
