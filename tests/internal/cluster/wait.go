package cluster

import (
	"os"
	"path/filepath"
	"testing"
	"time"
)

// Patience is how long anything may take that is sure to happen. It is no measure of speed.
const Patience = 90 * time.Second

// Must fails the test on an error.
func Must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// Eventually waits until check has no complaint, and returns how long that took.
func Eventually(t testing.TB, check func() error) time.Duration {
	t.Helper()
	for started := time.Now(); ; time.Sleep(50 * time.Millisecond) {
		err := check()
		if err == nil {
			return time.Since(started)
		}
		if time.Since(started) > Patience {
			t.Fatalf("after %v: %v", Patience, err)
		}
	}
}

// WriteFile makes a file that ends with the test, and returns its path.
func WriteFile(t testing.TB, name, content string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), name)
	Must(t, os.WriteFile(path, []byte(content), 0o600))
	return path
}
