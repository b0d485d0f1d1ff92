package inspect

import (
	"context"
	"fmt"

	"github.com/berth/berth/internal/text"
	"github.com/berth/berth/pkg/extender"
)

const holdsUnseen = "holds, the space that a running berth has just set aside for pods, are not seen without --url"

// unseenHolds is for a report's list of what was not checked. It is empty once the cluster has adopted a ledger.
func (c *Cluster) unseenHolds() []string {
	if c.holdsSeen {
		return []string{}
	}
	return []string{holdsUnseen}
}

// Adopt takes the holds, the learned disk sizes and the state of growth from the berth at url. It adds a warning if that has disks which the cluster lacks.
func (c *Cluster) Adopt(ctx context.Context, url string) error {
	ledger, err := extender.GetLedger(ctx, url, nil)
	var unknown int
	if err == nil {
		unknown, err = c.Engine.Adopt(ledger)
	}
	if err != nil {
		return fmt.Errorf("reading %s/ledger: %w", url, err)
	}
	if c.holdsSeen = true; unknown > 0 {
		c.Warnings = append(c.Warnings, fmt.Sprintf(
			"the running berth knows %s that this reading of the cluster lacks; check that both have the same cluster and settings", text.Count(unknown, "disk")))
	}
	return nil
}
