// A module of its own, so that apidiff has no say in the versions that berth is built with.
module github.com/berth/berth/tests/api

go 1.26.0

require (
	golang.org/x/exp v0.0.0-20251219203646-944ab1f22d93
	golang.org/x/tools v0.53.0
)

require (
	golang.org/x/mod v0.43.0 // indirect
	golang.org/x/sync v0.25.0 // indirect
)
