package object

import (
	"compress/gzip"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/text/encoding/unicode"
	"sigs.k8s.io/yaml"
)

func packed(t *testing.T, content string) string {
	var out strings.Builder
	w := gzip.NewWriter(&out)
	if _, err := w.Write([]byte(content)); err != nil || w.Close() != nil {
		t.Fatal("gzip failed", err)
	}
	return out.String()
}

func TestDumpsAsPeopleSaveThem(t *testing.T) {
	const node, class = `{"kind":"Node","metadata":{"name":"a"}}`, `{"kind":"CSIDriver","metadata":{"name":"d"}}`
	list := `{"apiVersion":"v1","items":[` + node + "," + class + `],"kind":"List"}`
	asYAML := func(document string) string {
		converted, err := yaml.JSONToYAML([]byte(document))
		if err != nil {
			t.Fatal(err)
		}
		return string(converted)
	}
	utf16 := func(bom unicode.BOMPolicy, content string) string {
		encoded, err := unicode.UTF16(unicode.LittleEndian, bom).NewEncoder().String(content)
		if err != nil {
			t.Fatal(err)
		}
		return encoded
	}
	nodes, classes := `{"items":[`+node+`],"kind":"List"}`, `{"items":[`+class+`],"kind":"List"}`
	const typed = `{"kind":"NodeList","apiVersion":"v1","items":[{"metadata":{"name":"a"}}]}`
	log := "==== START logs for container c of pod n/p ====\n" + strings.Repeat(`{"kind":"Node"}`+"\n---\n\x00\xff", 2000) +
		"no line end==== END logs for container c of pod n/p ====\n"
	for name, dump := range map[string]string{
		"JSON":                      list,
		"YAML":                      asYAML(list),
		"BOM and CRLF":              "\ufeff" + strings.ReplaceAll(asYAML(list), "\n", "\r\n"),
		"PowerShell":                utf16(unicode.UseBOM, list+"\r\n"),
		"UTF-16 without a mark":     utf16(unicode.IgnoreBOM, asYAML(list)),
		"documents":                 "# saved\n---\n" + asYAML(node) + "---\n---\n" + asYAML(class) + "...\n",
		"appended JSON":             nodes + "\n" + classes,
		"appended YAML":             asYAML(nodes) + asYAML(classes),
		"an array":                  "[" + node + "," + class + "]",
		"a typed list":              `{"kind":"NodeList","items":[{"metadata":{"name":"a"}}]}` + class,
		"old line ends":             strings.ReplaceAll("# saved\n"+asYAML(list), "\n", "\r"),
		"JSON joined by ---":        nodes + "\n---\n" + classes + "\n--- # end\n",
		"JSON after ---":            "--- " + nodes + "---" + classes,
		"JSON, then YAML":           nodes + "\n" + asYAML(classes),
		"YAML, then JSON":           asYAML(nodes) + classes,
		"YAML objects, appended":    "apiVersion: v1\n" + asYAML(node) + "apiVersion: storage.k8s.io/v1\n" + asYAML(class),
		"indented YAML":             "\n  kind: Node\n  metadata: {name: a}\n---\n" + class,
		"marks in JSON":             "\ufeff" + nodes + "\ufeff" + classes + "\x1a",
		"marks in YAML":             "\ufeff" + asYAML(node) + "\ufeff" + asYAML(class),
		"marks in UTF-16":           utf16(unicode.UseBOM, asYAML(nodes)) + utf16(unicode.UseBOM, classes),
		"gzip":                      packed(t, nodes) + packed(t, asYAML(classes)),
		"UTF-16 in gzip":            packed(t, utf16(unicode.UseBOM, list)),
		"cluster-info dump":         typed + `{"kind":"EventList","apiVersion":"v1","items":[{"metadata":{}}]}` + "\n" + log + log + class,
		"cluster-info dump -o yaml": asYAML(typed) + log + "---\n" + asYAML(class),
		"another group's list":      list + `{"apiVersion":"longhorn.io/v1beta2","items":[{"metadata":{"name":"b"}}],"kind":"NodeList"}`,
	} {
		got, err := ReadDump(strings.NewReader(dump))
		if diff := cmp.Diff([]Object{&Node{Key: Key{Name: "a"}}, &Driver{Key: Key{Name: "d"}}}, got); diff != "" || err != nil {
			t.Errorf("%s: %v\n%s", name, err, diff)
		}
	}
	for dump, want := range map[string]string{
		"":                        "it has no Node",
		"NAME STATUS\na    Ready": "use kubectl's -o json",
		list + "\n# more\nkind: Node\n\tmetadata:": "document 2: yaml: line 4",
		"items:\n" + strings.Repeat("- kind: Other\n", 30000) + "- a: b: c\n" + strings.Repeat("- kind: Other\n", 30000): "yaml: line 30002",
		list[:len(list)-20]: "document 1",
		strings.TrimSuffix(asYAML(list), "kind: List\n"):    "cut off",
		"[" + node + `,{"kind":"Pod"}]`:                     "item 2: Pod: metadata.name",
		"kind: Node\nmetadata: {name: a, name: b}":          `"name"`,
		list + "\n" + log[:100]:                             "cut off",
		packed(t, list)[:40]:                                "gzip: the file is cut off",
		packed(t, "["+node+strings.Repeat(" ", 40<<20)+"]"): "expands beyond",
		"{\n\"kind\":\"Node\",\n\"unread\":{\"a\" 1}}":      "line 3: invalid character '1'",
		`{"kind":"List","items":{}}`:                        ".items: a JSON object",
		`{"kind":"List","items":[{}]}`:                      "item 1: the object has no kind",
	} {
		if _, err := ReadDump(strings.NewReader(dump)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.200q: got %v, want %q", dump, err, want)
		}
	}
}

// The list spans many windows, batches and parts of YAML.
func TestALongListReadsLikeItsItems(t *testing.T) {
	items := []json.RawMessage{[]byte(`{"kind":"Node","metadata":{"name":"a"}}`)}
	for i := range 40 {
		for data := range examples {
			items = append(items, []byte(data))
		}
		items = append(items, fmt.Appendf(nil, `{"kind":"Node","metadata":{"name":"n%d"},"unread":%q}`, i, strings.Repeat("x\"", 400*i)))
	}
	var want []Object
	for _, item := range items {
		if o, err := Decode(item); err != nil {
			t.Fatal(err)
		} else if o != nil {
			want = append(want, o)
		}
	}
	asJSON, _ := json.MarshalIndent(map[string]any{"items": items, "kind": "List"}, "", "    ")
	asYAML, _ := yaml.JSONToYAML(asJSON)
	anchored := strings.Replace(string(asYAML), "items:\n- kind: Node", "items:\n- kind: &node Node", 1)
	anchored = strings.ReplaceAll(anchored, "- kind: Node", "- kind: *node")
	for name, dump := range map[string]string{"JSON": string(asJSON), "YAML": string(asYAML), "anchors": anchored} {
		got, err := ReadDump(strings.NewReader(dump))
		if diff := cmp.Diff(want, got); diff != "" || err != nil {
			t.Errorf("%s: %v\n%.2000s", name, err, diff)
		}
		if _, err := ReadDump(strings.NewReader(dump[:len(dump)*3/4])); err == nil {
			t.Errorf("%s: three quarters of it were read as a whole", name)
		}
	}
}

func TestEveryCutOfAListIsAnError(t *testing.T) {
	const list = `{"apiVersion": "v1", "items": [{"kind": "Node", "metadata": {"name": "a", "generation": 12}}], "kind": "List"}`
	for end := 1; end < len(list); end++ {
		if _, err := ReadDump(strings.NewReader(list + "\n" + list[:end])); err == nil {
			t.Errorf("%q was read", list[:end])
		}
	}
}

func TestAFolderAndItsEmptyLists(t *testing.T) {
	folder := t.TempDir()
	for name, content := range map[string]string{
		"nodes.json":            `{"kind":"NodeList","apiVersion":"v1","items":[{"metadata":{"name":"a"}}]}`,
		"default/pods.yaml":     "apiVersion: v1\nitems: []\nkind: PodList\n",
		"default/claims.json":   `{"kind":"PersistentVolumeClaimList","items":null}`,
		"default/none.json":     `{"items":[],"kind":"List"}`,
		"default/db-0/logs.txt": "anything",
	} {
		path := filepath.Join(folder, name)
		if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil || os.WriteFile(path, []byte(content), 0o600) != nil {
			t.Fatal("cannot write", path)
		}
	}
	got, err := OpenDump(folder)
	want := Dump{[]Object{&Node{Key: Key{Name: "a"}}}, map[Kind]bool{KindNode: true, KindPod: true, KindClaim: true}}
	if diff := cmp.Diff(want, got); diff != "" || err != nil {
		t.Errorf("%v\n%s", err, diff)
	}
}
