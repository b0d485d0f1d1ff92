// Command image packs berth's binaries into an OCI image and pushes it, with no base
// image and no container engine. make image and make push run it from the repository's root.
//
//	image pack DIR VERSION ARCH=BINARY...
//	image check REPOSITORY VERSION
//	image push REPOSITORY VERSION DIR
package main

import (
	"errors"
	"fmt"
	"os"
)

func main() {
	if err := run(os.Args[1:]); err != nil {
		fmt.Fprintln(os.Stderr, "image:", err)
		os.Exit(1)
	}
}

func run(args []string) error {
	switch {
	case len(args) >= 4 && args[0] == "pack":
		return pack(args[1], args[2], args[3:])
	case len(args) == 3 && args[0] == "check":
		to, err := newDestination(args[1], args[2])
		if err != nil {
			return err
		}
		return to.check()
	case len(args) == 4 && args[0] == "push":
		to, err := newDestination(args[1], args[2])
		if err != nil {
			return err
		}
		return to.push(args[3])
	default:
		return errors.New("expected pack DIR VERSION ARCH=BINARY..., check REPOSITORY VERSION, or push REPOSITORY VERSION DIR")
	}
}
