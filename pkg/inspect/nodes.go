package inspect

import (
	"cmp"
	"fmt"
	"io"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/berth/berth/internal/text"
	"github.com/berth/berth/pkg/engine"
	"github.com/berth/berth/pkg/object"
	"github.com/berth/berth/pkg/placement"
)

const (
	barWidth = 24
	// shownNodes is how many nodes a list is cut to, unless all are asked for.
	shownNodes = 20
)

// A NodesReport is the room on every node, by class.
type NodesReport struct {
	Classes []classReport `json:"classes"`
	// Bare lists the nodes that publish no class.
	Bare []string `json:"nodesWithoutCapacity"`
	// Kept is the CPU and memory that runners keep for their jobs.
	Kept       []keep   `json:"kept,omitempty"`
	NotChecked []string `json:"notChecked"`

	all bool
}

type classReport struct {
	Class   string            `json:"class"`
	Scoring placement.Scoring `json:"scoring"`
	Divisor float64           `json:"divisor"`
	// SuggestedDivisor is the one at which the roomiest node just scores 10. It is 0 if none has a GiB.
	SuggestedDivisor float64 `json:"suggestedDivisor"`
	// Histogram is the number of nodes with each score.
	Histogram [placement.MaxScore + 1]int `json:"histogram"`
	Nodes     []nodeRoom                  `json:"nodes"`
}

type nodeRoom struct {
	Node     string `json:"node"`
	Figure   uint64 `json:"figure"`
	Promised uint64 `json:"promised"`
	Headroom uint64 `json:"headroom,omitempty"`
	Room     uint64 `json:"room"`
	// Largest is the most of that which one volume can have.
	Largest uint64 `json:"largest"`
	Score   uint8  `json:"score"`
	Problem string `json:"problem,omitempty"`
}

// scored is what the extender scores a node by, which includes the headroom.
func (n nodeRoom) scored() uint64 { return placement.Sub(n.Figure, n.Promised) }

// Nodes reports the room on each node. all keeps Print from shortening long lists.
func (c *Cluster) Nodes(all bool) *NodesReport {
	report := &NodesReport{Classes: []classReport{}, Bare: []string{}, Kept: c.keeps(math.MinInt32), NotChecked: c.unseenHolds(), all: all}
	publishing := map[string]bool{}
	byClass := map[string][]engine.Room{}
	for _, room := range c.Engine.Rooms() {
		publishing[room.Node] = true
		byClass[room.Class] = append(byClass[room.Class], room)
	}
	for _, class := range slices.Sorted(maps.Keys(byClass)) {
		report.Classes = append(report.Classes, reportClass(byClass[class]))
	}
	for _, node := range All[*object.Node](c) {
		if !publishing[node.Name] {
			report.Bare = append(report.Bare, node.Name)
		}
	}
	slices.Sort(report.Bare)
	return report
}

func reportClass(rooms []engine.Room) classReport {
	scale := rooms[0].Scale
	scale.Least = math.MaxUint64
	class := classReport{Class: rooms[0].Class, Scoring: scale.Scoring, Divisor: scale.Divisor}
	for _, room := range rooms {
		node := nodeRoom{Node: room.Node, Figure: room.Figure.Bytes, Promised: room.Promised(), Problem: problemOf(room.Figure)}
		node.Headroom, node.Room, node.Largest = room.Headroom, room.Left(), room.Largest()
		if room.Figure.State == placement.Known {
			scale.Least, scale.Most = min(scale.Least, node.scored()), max(scale.Most, node.scored())
		}
		class.Nodes = append(class.Nodes, node)
	}
	var most uint64
	for i := range class.Nodes {
		node := &class.Nodes[i]
		if rooms[i].Figure.State == placement.Known {
			node.Score = scale.Score(node.scored())
		}
		if class.Histogram[node.Score]++; node.Problem == "" {
			most = max(most, node.scored())
		}
	}
	if exact := float64(most>>30) / (1 << placement.MaxScore); exact > 0 {
		// Two digits, rounded down so that the roomiest node keeps its 10.
		exponent := int(math.Floor(math.Log10(exact))) - 1
		class.SuggestedDivisor, _ = strconv.ParseFloat(fmt.Sprintf("%de%d", int(exact/math.Pow10(exponent)), exponent), 64)
	}
	return class
}

func problemOf(figure placement.Figure) string {
	switch {
	case figure.State == placement.Unreadable:
		return "the annotation is not a size"
	case figure.Absurd():
		return "absurd amount: an overfull thin pool?"
	}
	return ""
}

// OK is false if some figure is unreadable or absurd.
func (r *NodesReport) OK() bool {
	return !slices.ContainsFunc(r.Classes, func(c classReport) bool {
		return slices.ContainsFunc(c.Nodes, func(n nodeRoom) bool { return n.Problem != "" })
	})
}

// Print writes the report for people.
func (r *NodesReport) Print(w io.Writer) error {
	p := text.NewPrinter(w)
	for i, class := range r.Classes {
		if i > 0 {
			p.Blank()
		}
		class.printRooms(p, r.all)
		class.printScores(p)
	}
	if len(r.Classes) == 0 {
		p.Line(0, text.Yellow, "No node publishes capacity. If TopoLVM runs under its legacy names, set USE_LEGACY.")
	} else if len(r.Bare) > 0 {
		p.Blank()
		p.Line(0, text.Faint, "Without local storage: "+text.Some(r.Bare))
	}
	if len(r.Kept) > 0 {
		p.Blank()
		printKeeps(p, r.Kept, r.all)
	}
	printUnchecked(p, r.NotChecked)
	return p.Err()
}

func (c classReport) printRooms(p *text.Printer, all bool) {
	var sound, faulty []nodeRoom
	var room, promised, headroom, largest uint64
	for _, n := range c.Nodes {
		if n.Problem != "" {
			faulty = append(faulty, n)
			continue
		}
		sound = append(sound, n)
		room, promised, largest = placement.Add(room, n.Room), placement.Add(promised, n.Promised), max(largest, n.Figure)
		headroom = placement.Add(headroom, n.Headroom)
	}
	title := fmt.Sprintf("%s: %s, %s of room, %s set aside",
		c.Class, text.Count(len(c.Nodes), "node"), placement.FormatSize(room), placement.FormatSize(promised))
	if headroom > 0 {
		title += ", " + placement.FormatSize(headroom) + " of headroom"
	}
	p.Line(0, text.Bold, title)

	slices.SortStableFunc(sound, func(a, b nodeRoom) int { return cmp.Compare(b.Room, a.Room) })
	var rows [][]string
	for _, n := range sound {
		rows = append(rows, []string{
			n.Node, placement.FormatSize(n.Figure), placement.FormatSize(n.Promised), placement.FormatSize(n.Room),
			strconv.Itoa(int(n.Score)), bar(float64(n.Room), float64(min(n.Promised, n.Figure)), float64(largest)),
		})
	}
	if hidden := len(rows) - shownNodes; hidden > 1 && !all {
		rows = slices.Replace(rows, shownNodes/2, shownNodes/2+hidden, []string{fmt.Sprintf("(%d more: --all)", hidden)})
	}
	p.Table(2, []string{"NODE", "FREE>", "SET ASIDE>", "ROOM>", "SCORE>", "█ room ░ set aside"}, rows)
	if limited := slices.DeleteFunc(sound, func(n nodeRoom) bool { return n.Largest == n.Room }); len(limited) > 0 {
		p.Line(2, text.Plain, fmt.Sprintf("On %s, the driver limits one volume to less than the room, such as %s on %s.",
			text.Count(len(limited), "node"), placement.FormatSize(limited[0].Largest), limited[0].Node))
	}
	for _, n := range faulty {
		if n.Figure > 0 {
			n.Problem = placement.FormatSize(n.Figure) + " is an " + n.Problem
		}
		p.Line(2, text.Red, n.Node+": "+n.Problem)
	}
}

func (c classReport) printScores(p *text.Printer) {
	logarithmic := c.Scoring == placement.Log2 || c.Scoring == placement.TopoLVM
	title := "Scores under " + string(c.Scoring)
	if logarithmic {
		title += fmt.Sprintf(", divisor %v", c.Divisor)
	}
	p.Line(2, text.Plain, title+":")
	var rows [][]string
	for score, count := range slices.Backward(c.Histogram[:]) {
		if count > 0 {
			rows = append(rows, []string{strconv.Itoa(score), bar(float64(count), 0, float64(slices.Max(c.Histogram[:]))), text.Count(count, "node")})
		}
	}
	p.Table(4, []string{">", "", ""}, rows)
	if logarithmic && c.SuggestedDivisor > 0 {
		p.Line(2, text.Plain, fmt.Sprintf("Suggested divisor: %v, at which the roomiest node just scores 10 (--divisors %s:%[1]v).", c.SuggestedDivisor, c.Class))
	}
}

// bar draws a solid part and a shaded one. Neither vanishes unless it is 0.
func bar(solid, shaded, whole float64) string {
	cells := func(part float64) int {
		if part == 0 {
			return 0
		}
		return max(1, int(math.Round(part/whole*barWidth)))
	}
	return strings.Repeat("█", cells(solid)) + strings.Repeat("░", cells(shaded))
}
