package engine

import (
	"slices"

	"github.com/berth/berth/pkg/internal/ledger"
	"github.com/berth/berth/pkg/internal/state"
	"github.com/berth/berth/pkg/placement"
)

// A judge weighs one node: as the request shows it if whole, as the snapshot does if fresh.
type judge struct {
	*Engine
	candidate    *Candidate
	id           int
	whole, fresh bool
}

// needs is the demand as it falls on the node's disks.
func (j *judge) needs(d *demand) []*need {
	switch {
	case d.byDefault == nil:
		return d.needs
	case j.fresh:
		return d.needsWith(d.byDefault.column.Alias(j.id), &j.catalog)
	case d.byDefault.name == placement.DefaultClass:
		return d.needs // With no snapshot and no setting, berth answers as topolvm-scheduler does.
	}
	stated := map[state.Pool]state.Publication{}
	for _, annotation := range j.candidate.Figures {
		if device, ok := j.catalog.DeviceClassOf(string(annotation.Key)); ok {
			stated[j.catalog.DeviceClass(device).Pool] = state.Publication{Figure: annotation.Figure, Annotated: true}
		}
	}
	return d.needsWith(j.catalog.AliasOf(stated, state.Alias{}), &j.catalog)
}

// fault prefers a lasting fault to a temporary one, which would have the pod retried in vain.
func (j *judge) fault(d *demand, countHolds bool) fault {
	var first fault
	for _, need := range j.needs(d) {
		reason := j.fit(need, countHolds)
		if reason != placement.Fits && need.varies && countHolds && j.fit(need, false) == placement.Fits {
			reason = placement.Promised // It may be an existing volume that another pod holds.
		}
		switch {
		case reason == placement.Fits:
		case !reason.Temporary():
			return fault{reason, need}
		case j.id == state.Unknown:
			first = fault{reason, nil}
		case first.reason == placement.Fits:
			first = fault{reason, need}
		}
	}
	if reason := j.fitCompute(d.compute, countHolds); reason != placement.Fits && (first.reason == placement.Fits || !reason.Temporary()) {
		return fault{reason: reason}
	}
	return first
}

func (j *judge) fitCompute(n *computeNeed, countHolds bool) placement.Reason {
	switch {
	case n == nil, j.id == state.Unknown && !n.isRunner():
		return placement.Fits
	case j.id == state.Unknown:
		return placement.NotReady
	case countHolds:
		return n.fit(j.nodes.At(j.id), n.heldOn(j.ledger, j.id))
	}
	return n.fit(j.nodes.At(j.id), ledger.Held{})
}

func (j *judge) fit(need *need, countHolds bool) placement.Reason {
	name := j.candidate.Name
	bytes := need.on(name, j.id, countHolds)
	if need.varies {
		for i := range need.claims {
			// A claim that takes an existing volume gets no data from its source.
			if w := &need.claims[i]; w.source != "" && w.source != string(name) && w.existing[j.id].name == "" {
				return placement.AwayFromData
			}
		}
		if bytes == 0 && (j.id != state.Unknown || !j.fresh) {
			return placement.Fits
		}
	}
	a := need.column.At(j.id)
	known := a != nil && a.Figure.State != placement.Missing

	var stated placement.Figure
	if j.whole {
		stated = j.candidate.figure(need.annotations)
		// A Node says nothing of what is published as CSIStorageCapacity.
		if stated.State != placement.Missing || !need.pool.Generic && (!known || a.Annotated) {
			if reason := stated.Fit(bytes, 0); reason != placement.Fits || !j.fresh {
				return reason
			}
		}
	}
	switch {
	case j.id == state.Unknown, !known && stated.State == placement.Known:
		return placement.NotReady
	case !known && need.pool.Generic:
		return placement.NoCapacity
	case !known:
		return placement.NoAnnotation
	}
	if need.several {
		// Claims that each fit the roomiest disk may fit the others too. They get the node to themselves.
		_, largest := need.largest()
		bytes = min(bytes, max(largest, a.Figure.Bytes))
	}
	held := need.landingOfOthers(j.id, a)
	if countHolds {
		held = need.heldByOthers(j.id, a)
	}
	reason := a.Figure.Fit(bytes, placement.Add(a.Reserved, held))
	if a.Maxima != nil && reason != placement.OutOfSpace && slices.ContainsFunc(need.claims, func(w wanted) bool {
		maximum, bounded := a.Maxima[w.storageClass]
		return bounded && sizeOf(&w.ClaimSpec) > maximum && w.isNewOn(name, j.id, countHolds)
	}) {
		return placement.OverMaximum
	}
	return reason
}
