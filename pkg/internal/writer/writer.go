// Package writer has all that the sidecar writes to the API server: the Lease by which
// the ledger's owner is elected, the object that wakes kube-scheduler, and the placeholder pods.
package writer

import "time"

const requestTimeout = 3 * time.Second
