package cluster

import "os"

const (
	// PodIP is an address of an Isolated test's own loopback. The API server will not proxy to a pod at 127.0.0.1.
	PodIP = "192.0.2.1"
	// isolatedVariable is set in an Isolated test's process, to the path of berth.
	isolatedVariable = "BERTH_TEST_ISOLATED"
)

func isolated() bool { return os.Getenv(isolatedVariable) != "" }
