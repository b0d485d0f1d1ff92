package podjson

import (
	"errors"
	"fmt"
	"reflect"
	"runtime"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
)

// lists has, for each list or map in a type, JSON with %s in the place of its members.
func lists(t reflect.Type) (shapes []string) {
	within := func(before, after string, inner reflect.Type) {
		for _, shape := range lists(inner) {
			shapes = append(shapes, before+shape+after)
		}
	}
	switch t.Kind() {
	case reflect.Pointer:
		return lists(t.Elem())
	case reflect.Map:
		return []string{"{%s}"}
	case reflect.Slice:
		shapes = []string{"[%s]"}
		within("[", "]", t.Elem())
	case reflect.Struct:
		for field := range t.Fields() {
			if name, _, _ := strings.Cut(field.Tag.Get("json"), ","); name != "" && name != "-" {
				within(`{"`+name+`":`, "}", field.Type)
			} else if field.Anonymous {
				within("", "", field.Type)
			}
		}
	default:
	}
	return shapes
}

func repeat(member string, count int) string {
	return strings.Repeat(member+",", count-1) + member
}

// The shapes come from Kubernetes' own type, so a field that berth begins to read is covered at once.
func TestCostCoversTheWorstPods(t *testing.T) {
	const count = 5000
	var keys []string
	for i := range count {
		keys = append(keys, fmt.Sprintf(`"capacity.topolvm.io/%d":"1"`, i))
	}
	pods := map[string]string{
		"templates":     `{"spec":{"volumes":[` + repeat(`{"ephemeral":{"volumeClaimTemplate":{}}}`, count) + `]}}`,
		"requests":      `{"spec":{"containers":[` + repeat(`{"resources":{"requests":{"a":1}}}`, count) + `]}}`,
		"invalid UTF-8": `{"metadata":{"name":"` + strings.Repeat("\xff", 100*count) + `"}}`,
	}
	for _, shape := range lists(reflect.TypeFor[corev1.Pod]()) {
		if strings.Contains(shape, "{%s}") {
			pods[shape] = fmt.Sprintf(shape, strings.Join(keys, ","))
			continue
		}
		for _, member := range []string{"{}", "null", "0"} {
			pods[fmt.Sprintf(shape, member)] = fmt.Sprintf(shape, repeat(member, count))
		}
	}
	var worst struct {
		name   string
		factor int
	}
	for name, pod := range pods {
		data, cost := []byte(pod), 0
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		_, _ = Decode(data, 1, func(bytes int) bool { cost += bytes; return true })
		runtime.ReadMemStats(&after)
		took := int(after.TotalAlloc - before.TotalAlloc)
		if took > cost {
			t.Errorf("%s took %d bytes, and was charged %d", name, took, cost)
		}
		if factor := took / len(data); factor > worst.factor {
			worst.name, worst.factor = name, factor
		}
	}
	t.Logf("the worst of %d pods allocates %d times its size: %s", len(pods), worst.factor, worst.name)
}

func TestLimits(t *testing.T) {
	volumes := func(member string, count int) string { return `{"spec":{"volumes":[` + repeat(member, count) + `]}}` }
	const claim = `{"persistentVolumeClaim":{"claimName":"a"}}`
	for pod, want := range map[string]string{
		volumes(claim, 1024):  "<nil>",
		volumes("{}", 2000):   "<nil>",
		volumes(claim, 1025):  "1025 volumes with claims, more than the limit of 1024",
		volumes("{}", 1<<20):  "more than the limit of 250000 JSON values",
		volumes(claim, 1<<17): "larger than the limit of 4 MiB",
		`{"metadata":{"name":"\"` + strings.Repeat(",", maxValues) + `"}}`: "<nil>",
	} {
		if _, err := Decode([]byte(pod), 1, nil); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%.60s: got %v, want %q", pod, err, want)
		}
	}
	if _, err := Decode([]byte("{}"), 1, func(int) bool { return false }); !errors.Is(err, ErrNoMemory) {
		t.Errorf("with no memory, got %v", err)
	}
}
