// Package events is the CloudEvents protocol between the sidecar and the function:
// the event types, their order, and both ends of the wire.
package events

import (
	"crypto/rand"
	"encoding/json"
	"fmt"
	"net/url"
	"strings"

	"github.com/cloudevents/sdk-go/v2/event"
	"github.com/cloudevents/sdk-go/v2/types"

	"github.com/berth/berth/pkg/engine"
	"github.com/berth/berth/pkg/object"
)

// The types of the feed's events.
const (
	SyncBegin    = "local.berth.sync.begin"
	SyncEnd      = "local.berth.sync.end"
	ObjectPut    = "local.berth.object.put"
	ObjectDelete = "local.berth.object.delete"
	Heartbeat    = "local.berth.heartbeat"
)

const sequenceExtension = "sequence"

var ops = map[string]engine.Op{
	SyncBegin: engine.Begin, SyncEnd: engine.End, ObjectPut: engine.Put, ObjectDelete: engine.Delete, Heartbeat: engine.Heartbeat,
}

// TypeOf is the event type that carries a change.
func TypeOf(op engine.Op) string {
	for eventType, candidate := range ops {
		if candidate == op {
			return eventType
		}
	}
	return ""
}

// An Owner is a heartbeat's data where replicas share a Lease.
type Owner struct {
	// Address is the HOST:PORT of the replica that owns the ledger. It is empty while none does.
	Address string `json:"owner"`
	// Self is set if that is the replica receiving the heartbeat.
	Self bool `json:"self"`
}

// Valid reports whether the address is a host and a port, and nothing more.
func (o Owner) Valid() bool {
	u, err := url.Parse("http://" + o.Address)
	return err == nil && u.Host == o.Address && u.Hostname() != "" && u.Port() != ""
}

// Parse reads the type and data of a feed event. The owner is nil unless a heartbeat names one.
func Parse(eventType string, data []byte) (change engine.Change, owner *Owner, err error) {
	op, known := ops[eventType]
	change.Op = op
	switch {
	case !known:
		err = fmt.Errorf("type %.80q is not a feed event", eventType)
	case op == engine.Heartbeat && len(data) > 0:
		if err = json.Unmarshal(data, &owner); err == nil && owner != nil && owner.Address != "" && !owner.Valid() {
			err = fmt.Errorf("the owner %.80q is not a HOST:PORT", owner.Address)
		}
	case op != engine.Put && op != engine.Delete:
	case len(data) == 0:
		err = fmt.Errorf("%s has no data", eventType)
	default:
		change.Object, err = object.Decode(data)
	}
	return change, owner, err
}

// A Stream numbers the events of one source. It is not safe for concurrent use.
type Stream struct {
	source types.URIRef
	last   uint64
}

// NewStream starts a stream whose source is berth/<origin>/<a new epoch>.
func NewStream(origin string) *Stream {
	return &Stream{source: *types.ParseURIRef("berth/" + origin + "/" + strings.ToLower(rand.Text()[:12]))}
}

// Next is the stream's next event. Its data is JSON, or nil.
func (s *Stream) Next(eventType string, data []byte) event.Event {
	s.last++
	sequence := fmt.Sprintf("%020d", s.last)
	e := event.Event{Context: &event.EventContextV1{Source: s.source}}
	e.SetID(strings.TrimLeft(sequence, "0"))
	e.SetType(eventType)
	e.SetExtension(sequenceExtension, sequence)
	if data != nil {
		e.SetDataContentType(event.ApplicationJSON)
		e.DataEncoded = data // SetData would write bytes as base64.
	}
	return e
}
