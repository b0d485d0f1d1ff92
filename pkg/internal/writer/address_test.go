package writer

import "testing"

func TestDetectAddress(t *testing.T) {
	for listen, want := range map[string]string{":8000": "127.0.0.1:8000", "0.0.0.0:80": "127.0.0.1:80", "127.0.0.2:80": "127.0.0.2:80"} {
		if got, err := detectAddress(listen, "https://127.0.0.1:6443"); got != want || err != nil {
			t.Errorf("%s: got %s, %v; want %s", listen, got, err, want)
		}
	}
}
