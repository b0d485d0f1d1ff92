package cluster

import "strings"

// InFrontOf puts a model of a Service in front of the replicas, and returns its URL.
// A later set of replicas gets the new connections; those that are open stay where they are.
func (c *Cluster) InFrontOf(replicas ...*Berth) (url string, setReplicas func(...*Berth)) {
	c.T.Helper()
	s := newService(c.T)
	setReplicas = func(replicas ...*Berth) {
		var addresses []string
		for _, replica := range replicas {
			addresses = append(addresses, strings.TrimPrefix(replica.URL, "http://"))
		}
		s.setBackends(addresses)
	}
	setReplicas(replicas...)
	return "http://" + s.Addr().String(), setReplicas
}
