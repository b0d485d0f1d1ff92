package replay

import (
	"bytes"
	"compress/gzip"
	"io"
	"strings"
	"testing"
)

func TestEveryFormOfData(t *testing.T) {
	for _, members := range []string{
		`"data":{"a":1}`,
		`"data_base64":"eyJhIjoxfQ==","data":null`,
		`"datacontenttype":"Application/X+JSON","data":{"a":1}`,
		`"datacontenttype":"text/plain","data":"{\"a\":1}"`,
		`"datacontenttype":"text/plain","data":{"a":1}`,
		`"datacontenttype":null,"source":null,"time":null,"formatversion":null,"data_base64":null,"data":{"a":1}`,
	} {
		if l, err := newReader(strings.NewReader(`{"type":"t",` + members + "}")).next(); err != nil || string(l.Data) != `{"a":1}` {
			t.Errorf("%s: got %s, %v", members, l.Data, err)
		}
	}
}

func TestCompressedRecordings(t *testing.T) {
	pack := func(content string) []byte {
		var packed bytes.Buffer
		w := gzip.NewWriter(&packed)
		_, err := io.WriteString(w, content)
		must(t, err)
		must(t, w.Close())
		return packed.Bytes()
	}
	whole := pack(heartbeat + heartbeat)
	_, err := playText(t, bytes.NewReader(whole))
	must(t, err)
	for want, packed := range map[string][]byte{
		"gzip: the file is cut off": whole[:len(whole)-4],
		"expands beyond":            pack(heartbeat + `{"type":"` + strings.Repeat("a", 40<<20)),
	} {
		if _, err := playText(t, bytes.NewReader(packed)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
