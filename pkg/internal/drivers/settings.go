package drivers

import (
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/berth/berth/pkg/object"
	"github.com/berth/berth/pkg/placement"
)

// A Share is a size, or a percentage of some whole.
type Share struct {
	Bytes   uint64
	Percent float64
}

var percentage = regexp.MustCompile(`^(\d+\.?\d*|\.\d+) *%$`)

// ParseShare reads 100Gi or 80%.
func ParseShare(text string) (Share, error) {
	if strings.HasSuffix(text, "%") {
		number := percentage.FindStringSubmatch(text)
		if number == nil {
			return Share{}, fmt.Errorf("%q is not a percentage such as 80%%", text)
		}
		percent, _ := strconv.ParseFloat(number[1], 64) // The pattern has checked it.
		if percent > 100 {
			return Share{}, fmt.Errorf("%q is over 100%%", text)
		}
		return Share{Percent: percent}, nil
	}
	size, err := placement.ParseSize(text)
	if err != nil || size > 0 && (size < mib || strings.HasSuffix(text, "m")) {
		return Share{}, fmt.Errorf("%q is neither a size with a unit, such as 100Gi, nor a percentage such as 80%%", text)
	}
	return Share{Bytes: size}, nil
}

// Of is the share's bytes of a whole.
func (s Share) Of(whole uint64) uint64 { return s.Bytes + uint64(float64(whole)*s.Percent/100) }

// SizesOn reads a node's annotation, which is written like the setting disk-sizes. It keeps the good entries of a bad one.
func SizesOn(node *object.Node) (map[string]Share, error) {
	if node.DiskSizes == "" {
		return nil, nil
	}
	sizes := map[string]Share{}
	var faults []error
	for item := range strings.SplitSeq(strings.TrimRight(node.DiskSizes, ", \n"), ",") {
		class, text, _ := strings.Cut(strings.Replace(item, "=", ":", 1), ":")
		if size, err := ParseShare(strings.TrimSpace(text)); err != nil {
			faults = append(faults, fmt.Errorf("%.64q is not like local-path:100Gi or local-path:80%%", strings.TrimSpace(item)))
		} else {
			sizes[strings.TrimSpace(class)] = size
		}
	}
	return sizes, errors.Join(faults...)
}

// words are those in which the setting drivers describes a driver's ways.
var words = map[string]func(*Traits){
	"reserves":         func(t *Traits) { t.Factor, t.Guessed = max(t.Factor, 1), false },
	"reserves-nothing": func(t *Traits) { t.Factor, t.Guessed = 0, false },
	"one-disk":         func(t *Traits) { t.Several = false },
	"several-disks":    func(t *Traits) { t.Several = true },
	"clones-stay":      func(t *Traits) { t.Clones, t.Local = ClonesStay, true },
	"clones-anywhere":  func(t *Traits) { t.Clones = ClonesAnywhere },
	"heals":            func(t *Traits) { t.Heals = true },
	"never-heals":      func(t *Traits) { t.Heals = false },
}

// ParseWays returns a driver's ways in their plain spelling.
func ParseWays(text string) (string, error) {
	ways := strings.FieldsFunc(strings.ToLower(text), func(r rune) bool { return strings.ContainsRune(" \t+,", r) })
	for _, word := range ways {
		if words[word] == nil {
			return "", fmt.Errorf("%q is not one of %s", word, strings.Join(slices.Sorted(maps.Keys(words)), ", "))
		}
	}
	for _, pair := range [][2]string{{"reserves", "reserves-nothing"}, {"one-disk", "several-disks"}, {"clones-stay", "clones-anywhere"}, {"heals", "never-heals"}} {
		if slices.Contains(ways, pair[0]) && slices.Contains(ways, pair[1]) {
			return "", fmt.Errorf("%s and %s contradict each other", pair[0], pair[1])
		}
	}
	return strings.Join(ways, " "), nil
}

// NamedIn lists, by setting, the StorageClasses that the settings name.
func NamedIn(p placement.Policy) map[string][]string {
	return map[string][]string{
		"size-minimums": slices.Sorted(maps.Keys(p.SizeMinimums)), "size-steps": slices.Sorted(maps.Keys(p.SizeSteps)),
		"size-factors": slices.Sorted(maps.Keys(p.SizeFactors)), "disk-sizes": slices.Sorted(maps.Keys(p.DiskSizes)),
		"headroom": slices.Sorted(maps.Keys(p.Headroom)), "drivers": slices.Sorted(maps.Keys(p.Drivers)),
	}
}

// Misnamed has a message for each StorageClass that the settings name and the cluster lacks.
func Misnamed(p placement.Policy, classes []*object.StorageClass) (messages []string) {
	for key, names := range NamedIn(p) {
		for _, name := range names {
			if !slices.ContainsFunc(classes, func(c *object.StorageClass) bool { return c.Name == name || key == "drivers" && c.Provisioner == name }) {
				messages = append(messages, key+": there is no StorageClass "+name)
			}
		}
	}
	slices.Sort(messages)
	return messages
}
