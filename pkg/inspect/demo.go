package inspect

import (
	"bytes"
	_ "embed"
	"fmt"
	"io"
	"slices"
	"strconv"
	"time"

	"github.com/berth/berth/internal/text"
	"github.com/berth/berth/pkg/engine"
	"github.com/berth/berth/pkg/object"
	"github.com/berth/berth/pkg/placement"
)

//go:embed sample.yaml
var sample []byte

// The demo's burst exactly fills the sample cluster.
const (
	burstPods = 14
	burstSize = 40 << 30
)

// Demo runs the engine on a sample cluster and prints what it decides. It returns that cluster.
func Demo(w io.Writer, policy placement.Policy) ([]object.Object, error) {
	objects, err := object.ReadDump(bytes.NewReader(sample))
	if err != nil {
		return nil, err
	}
	// The sample has today's names, and no running berth has holds in it.
	policy.Legacy = false
	c := &Cluster{objects: objects, Engine: engine.NewFixed(policy, objects), policy: policy, holdsSeen: true}
	p := text.NewPrinter(w)

	p.Line(0, text.Bold, "1. A pod goes where its disk fits")
	p.Blank()
	explained, err := c.Explain("default/db-0", true)
	if err != nil {
		return nil, err
	}
	if err := explained.Print(w); err != nil {
		return nil, err
	}

	p.Blank()
	p.Line(0, text.Bold, fmt.Sprintf("2. A burst: %d claims of %s arrive before any volume is made", burstPods, placement.FormatSize(burstSize)))
	p.Blank()
	c.printBurst(p)

	p.Blank()
	p.Line(0, text.Bold, "3. A CI job follows its runner")
	p.Blank()
	job, err := find[*object.Pod](c, "ci/runner-x7k2p-workflow")
	if err != nil {
		return nil, err
	}
	nodes := c.candidates()
	decision := c.Engine.Decide(engine.Request{Verb: engine.SameNode, Pod: job, Nodes: nodes})
	p.Line(2, text.Plain, fmt.Sprintf("Pod %s belongs to %s, which runs on %s.", job, job.Runner, decision.Preference.Node))
	var rows [][]string
	for i, node := range nodes {
		rows = append(rows, []string{string(node.Name), strconv.Itoa(int(decision.Scores[i]))})
	}
	p.Table(2, []string{"NODE", "SCORE>"}, rows)
	return objects, p.Err()
}

func (c *Cluster) candidates() []engine.Candidate {
	var candidates []engine.Candidate
	for _, node := range All[*object.Node](c) {
		candidate := engine.Candidate{Name: []byte(node.Name)}
		for key, value := range node.Capacity {
			candidate.Figures = append(candidate.Figures, engine.Annotation{Key: []byte(key), Figure: placement.ParseFigure(value)})
		}
		candidates = append(candidates, candidate)
	}
	return candidates
}

func (c *Cluster) printBurst(p *text.Printer) {
	without, with := c.burst(engine.NoSnapshot), c.burst(engine.Live)
	var rows [][]string
	var overWithout, overWith int
	for _, room := range c.Engine.Rooms() {
		fits := int(room.Left() / burstSize)
		overWithout, overWith = overWithout+max(0, without[room.Node]-fits), overWith+max(0, with[room.Node]-fits)
		rows = append(rows, []string{room.Node, strconv.Itoa(fits), strconv.Itoa(without[room.Node]), strconv.Itoa(with[room.Node])})
	}
	rows = append(rows, []string{"sent to a full node", "", strconv.Itoa(overWithout), strconv.Itoa(overWith)})
	p.Table(2, []string{"NODE", "ROOM FOR>", "WITHOUT THE LEDGER>", "WITH THE LEDGER>"}, rows)
}

// burst plays kube-scheduler for pods that come faster than their volumes, and counts them by node.
func (c *Cluster) burst(mode engine.Mode) map[string]int {
	e := engine.New(engine.Config{Policy: c.policy, Mode: mode}, time.Now)
	e.Apply(engine.Sync(c.objects)...)
	placed := map[string]int{}
	for i := range burstPods {
		key := object.Key{Namespace: "default", Name: "burst-" + strconv.Itoa(i)}
		claim := object.Claim{Key: key, ClaimSpec: object.ClaimSpec{Class: new("fast"), Size: burstSize}}
		pod := &object.Pod{
			Key: key, UID: key.Name, Volumes: []object.PodVolume{{Claim: key.Name}},
			Capacity: map[string]string{c.policy.Domain().CapacityPrefix() + "ssd": strconv.Itoa(burstSize)},
		}
		e.Apply(engine.Change{Op: engine.Put, Object: new(claim)}, engine.Change{Op: engine.Put, Object: pod})
		if claim.SelectedNode = choose(e, pod, c.candidates()); claim.SelectedNode != "" {
			placed[claim.SelectedNode]++
			e.Apply(engine.Change{Op: engine.Put, Object: &claim})
		}
	}
	return placed
}

// choose is the first passing node with the best score, if any passes.
func choose(e *engine.Engine, pod *object.Pod, nodes []engine.Candidate) string {
	verdicts := e.Decide(engine.Request{Verb: engine.Predicate, Pod: pod, Nodes: nodes, Whole: true})
	var passed []engine.Candidate
	for i, node := range nodes {
		if verdicts.RejectionOf(i) == nil {
			passed = append(passed, node)
		}
	}
	if len(passed) == 0 {
		return ""
	}
	scores := e.Decide(engine.Request{Verb: engine.Prioritize, Pod: pod, Nodes: passed, Whole: true}).Scores
	return string(passed[slices.Index(scores, slices.Max(scores))].Name)
}
