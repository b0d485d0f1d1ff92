package object

import "encoding/json"

// An Outage says that the sidecar cannot keep one Kind up to date, which is the Outage's name.
// The objects of that kind stay as they were last seen.
type Outage struct{ Key }

// Kind implements Object.
func (*Outage) Kind() Kind { return KindOutage }

type wireOutage struct{ header }

func (w wireOutage) object() (Object, error) { return &Outage{w.Metadata.clusterWide()}, nil }

func (o *Outage) encode() ([]byte, error) { return json.Marshal(wireOutage{headerOf(o)}) }
