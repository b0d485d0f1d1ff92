package writer

import (
	"crypto/rand"
	"fmt"
	"os"
	"strconv"
	"strings"
)

// The Lease's holderIdentity is HOST:PORT/SECRET, or on Knative HOST:PORT/SECRET-REVISION. The secret
// is new for each term. A successor shows by it that it has read the Lease.

// A revision is the number of a Knative revision, or 0 outside Knative. A higher one takes the Lease
// from a lower one, whose pods live on for minutes after an upgrade.
type revision uint64

func ownRevision() revision { return revisionOf(os.Getenv("K_REVISION")) }

func newIdentity(address string, r revision) string {
	identity := address + "/" + strings.ToLower(rand.Text()[:16])
	if r > 0 {
		identity += fmt.Sprint("-", r)
	}
	return identity
}

func addressOf(identity string) string {
	address, _, _ := strings.Cut(identity, "/")
	return address
}

// revisionOf reads the end of a revision's name or of an identity.
func revisionOf(name string) revision {
	number, _ := strconv.ParseUint(name[strings.LastIndexByte(name, '-')+1:], 10, 64)
	return revision(number) // It is 0 for anything but a number.
}
