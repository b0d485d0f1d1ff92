package cluster

import (
	"encoding/json"
	"iter"
	"path"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/serializer/protobuf"
	"k8s.io/client-go/kubernetes/scheme"
)

// A Stored is a pod, claim or volume with all that the API server would have added to it.
type Stored interface {
	runtime.Object
	metav1.Object
}

// Restore writes objects straight to etcd while the API server is down, as restoring
// a backup would. That is many times as fast as creating them, and nothing checks them.
func (c *Cluster) Restore(objects iter.Seq[Stored]) {
	c.T.Helper()
	const mostInTransaction = 128 // This is etcd's limit.
	type put struct {
		Key   []byte `json:"key"`
		Value []byte `json:"value"`
	}
	var puts []map[string]put
	commit := func() {
		body, err := json.Marshal(map[string][]map[string]put{"success": puts})
		Must(c.T, err)
		_, err = Fetch(c.etcdURL+"/v3/kv/txn", body)
		Must(c.T, err)
		puts = nil
	}
	c.APIServer.Kill()
	encoder := protobuf.NewSerializer(scheme.Scheme, scheme.Scheme)
	for o := range objects {
		kinds, _, err := scheme.Scheme.ObjectKinds(o)
		Must(c.T, err)
		o.GetObjectKind().SetGroupVersionKind(kinds[0])
		value, err := runtime.Encode(encoder, o)
		Must(c.T, err)
		key := path.Join("/registry", strings.ToLower(kinds[0].Kind)+"s", o.GetNamespace(), o.GetName())
		if puts = append(puts, map[string]put{"requestPut": {[]byte(key), value}}); len(puts) == mostInTransaction {
			commit()
		}
	}
	commit()
	c.APIServer.Start()
	c.WaitReady()
}
