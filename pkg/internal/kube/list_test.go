package kube

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"reflect"
	"slices"
	"strconv"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/randfill"

	"github.com/berth/berth/pkg/object"
)

var (
	podResource = Resource{corev1.SchemeGroupVersion.WithResource("pods"), object.KindPod, false}
	podKind     = corev1.SchemeGroupVersion.WithKind("Pod")
)

func encode(mediaType string, o runtime.Object) []byte {
	info, _ := runtime.SerializerInfoForMediaType(scheme.Codecs.SupportedMediaTypes(), mediaType)
	return []byte(runtime.EncodeOrDie(scheme.Codecs.EncoderForVersion(info.Serializer, corev1.SchemeGroupVersion), o))
}

func podList(from, to int) *corev1.PodList {
	list := &corev1.PodList{ListMeta: metav1.ListMeta{ResourceVersion: "7"}}
	for i := from; i < to; i++ {
		list.Items = append(list.Items, corev1.Pod{ObjectMeta: metav1.ObjectMeta{Name: fmt.Sprint("pod-", i)}})
	}
	return list
}

func servedBy(t *testing.T, handler http.HandlerFunc) *Cluster {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return &Cluster{Client: kubernetes.NewForConfigOrDie(&rest.Config{Host: server.URL, QPS: -1})}
}

func TestVisitSeesEachObjectOnce(t *testing.T) {
	for _, mediaType := range []string{runtime.ContentTypeProtobuf, runtime.ContentTypeJSON} {
		for _, count := range []int{0, smallPage, 3*smallPage + 1} {
			c := servedBy(t, func(w http.ResponseWriter, r *http.Request) {
				from, _ := strconv.Atoi(r.FormValue("continue"))
				limit, _ := strconv.Atoi(r.FormValue("limit"))
				if limit == 0 || mediaType == runtime.ContentTypeJSON && limit > smallPage {
					t.Errorf("%s: the limit is %d", mediaType, limit)
				}
				list := podList(from, min(count, from+limit))
				if from+limit < count {
					list.Continue = strconv.Itoa(from + limit)
				}
				_, _ = w.Write(encode(mediaType, list))
			})
			var seen []corev1.Pod
			version, err := c.Visit(t.Context(), podResource, func(item runtime.Object) error {
				seen = append(seen, *item.(*corev1.Pod))
				return nil
			})
			if err != nil || version != "7" || !slices.EqualFunc(seen, podList(0, count).Items, func(a, b corev1.Pod) bool { return a.Name == b.Name }) {
				t.Errorf("%s: saw %d of %d pods at version %q: %v", mediaType, len(seen), count, version, err)
			}
		}
	}
}

func TestVisitKeepsTheServersError(t *testing.T) {
	c := servedBy(t, func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", runtime.ContentTypeProtobuf)
		w.WriteHeader(http.StatusGone)
		_, _ = w.Write(encode(runtime.ContentTypeProtobuf, &apierrors.NewResourceExpired("too old").ErrStatus))
	})
	if _, err := c.Visit(t.Context(), podResource, nil); !apierrors.IsResourceExpired(err) {
		t.Errorf("got %v", err)
	}
}

// The informer deletes whatever a list that succeeds has not shown.
func TestListThatIsCutShortFails(t *testing.T) {
	list := podList(0, 3)
	data := encode(runtime.ContentTypeProtobuf, list)
	inner, _ := list.Marshal()
	for size := len(protobufPrefix); size < bytes.Index(data, inner)+len(inner); size++ {
		_, err := visitProtobuf(bufio.NewReader(bytes.NewReader(data[:size])), podKind, func(runtime.Object) error { return nil })
		if !errors.Is(err, io.ErrUnexpectedEOF) {
			t.Errorf("%d of %d bytes: got %v", size, len(data), err)
		}
	}
	status := encode(runtime.ContentTypeProtobuf, &metav1.Status{})
	if _, err := visitProtobuf(bufio.NewReader(bytes.NewReader(status)), podKind, nil); err == nil {
		t.Error("a Status passed for an empty list")
	}
}

func TestObjectsAreVisitedAsTheyArrive(t *testing.T) {
	data := encode(runtime.ContentTypeProtobuf, podList(0, 1000))
	unread, enough := bytes.NewReader(data), errors.New("enough")
	_, err := visitProtobuf(bufio.NewReaderSize(unread, 64), podKind, func(runtime.Object) error { return enough })
	if read := len(data) - unread.Len(); !errors.Is(err, enough) || read > 256 {
		t.Errorf("the first pod took %d of %d bytes: %v", read, len(data), err)
	}
}

func TestDecodingDropsOnlyManagedFields(t *testing.T) {
	fill := randfill.NewWithSeed(1).NilChance(0.3).NumElements(1, 3)
	var pod corev1.Pod
	var volume corev1.PersistentVolume
	for range 200 {
		var metadata metav1.ObjectMeta
		fill.Fill(&metadata)
		var want corev1.Pod
		data, _ := (&corev1.Pod{ObjectMeta: metadata, Spec: corev1.PodSpec{NodeName: "a"}}).Marshal()
		err := errors.Join(want.Unmarshal(data), decodeInto(&pod, data))
		if want.ManagedFields = nil; err != nil || !reflect.DeepEqual(pod, want) {
			t.Fatalf("got %v, want %v: %v", pod, want, err)
		}
		data, _ = (&corev1.PersistentVolume{ObjectMeta: metadata}).Marshal()
		if err := decodeInto(&volume, data); err != nil || len(volume.ManagedFields) != len(metadata.ManagedFields) {
			t.Fatalf("a volume has %d of %d managedFields: %v", len(volume.ManagedFields), len(metadata.ManagedFields), err)
		}
	}
}

func TestNextLimit(t *testing.T) {
	for name, c := range map[string]struct {
		last page
		took time.Duration
		want int64
	}{
		"small objects":    {page{objects: 250, bytes: 250 << 10}, time.Millisecond, largePage},
		"large objects":    {page{objects: 250, bytes: 250 << 15}, time.Millisecond, 1024},
		"a slow link":      {page{objects: 1000, bytes: 1000 << 10}, 20 * time.Second, 500},
		"a very slow link": {page{objects: 250, bytes: 250 << 10}, 50 * time.Second, smallPage},
		"an empty page":    {page{}, 0, smallPage},
	} {
		if got := c.last.nextLimit(c.took); got != c.want {
			t.Errorf("%s: got %d, want %d", name, got, c.want)
		}
	}
}
