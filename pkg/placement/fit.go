package placement

// A Figure is the free space that a node publishes for one class.
// The zero value is a figure that the node does not publish.
type Figure struct {
	Bytes uint64
	State FigureState
}

// FigureState says whether a Figure's bytes mean anything.
type FigureState uint8

// The states of a Figure.
const (
	Missing FigureState = iota
	Unreadable
	Known
)

// ParseFigure reads the value of a node's capacity annotation.
func ParseFigure(text string) Figure {
	size, err := ParseSize(text)
	if err != nil {
		return Figure{State: Unreadable}
	}
	return Figure{Bytes: size, State: Known}
}

// Lower joins two figures for one pool of disk. It errs towards less room, but
// prefers a readable figure to none.
func (f Figure) Lower(other Figure) Figure {
	if other.State > f.State || other.State == f.State && other.Bytes < f.Bytes {
		return other
	}
	return f
}

// Absurd reports a figure beyond any disk. An overfull thin pool publishes one
// when its free space wraps around below zero.
func (f Figure) Absurd() bool {
	return f.Bytes >= 1<<60
}

// Fit judges a demand against the figure, of which some bytes are promised to others.
func (f Figure) Fit(demand, promised uint64) Reason {
	switch {
	case f.State == Missing:
		return NoAnnotation
	case f.State == Unreadable:
		return BadAnnotation
	case demand > f.Bytes:
		return OutOfSpace
	case demand > Sub(f.Bytes, promised):
		return Promised
	}
	return Fits
}

// A Reason is why a node is rejected. Its text is how the message on the pod begins.
type Reason string

// The reasons. The first three keep topolvm-scheduler's words.
const (
	Fits          Reason = ""
	NoAnnotation  Reason = "no capacity annotation"
	BadAnnotation Reason = "bad capacity annotation"
	OutOfSpace    Reason = "out of VG free space"
	NoCapacity    Reason = "no storage capacity published"
	OverMaximum   Reason = "over the maximum volume size"
	Headroom      Reason = "the rest of the disk is headroom"
	AwayFromData  Reason = "not the node of the source volume"
	Refused       Reason = "the node has refused the claim"
	BadRequest    Reason = "bad capacity request"
	Promised      Reason = "free space is promised to other pods"
	NotReady      Reason = "berth is not ready"

	NoRoomForJob    Reason = "no room for the runner and its job"
	KeptForJob      Reason = "room is kept for a runner's job"
	KeptForPinned   Reason = "room is kept for a pod that its volume ties to the node"
	AwayFromRunner  Reason = "the runner's node has kept room for this pod"
	ComputePromised Reason = "CPU or memory is promised to other pods"
)

// Temporary reports whether the reason can pass with no change that kube-scheduler would notice.
func (r Reason) Temporary() bool {
	return r == Promised || r == ComputePromised || r == NotReady
}
