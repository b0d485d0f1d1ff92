package events

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"

	"github.com/berth/berth/pkg/engine"
)

// Wanted is the placeholders that the function wants to exist. The sidecar
// pulls it, because the answer to an event can be lost.
type Wanted struct {
	Placeholders []engine.Placeholder `json:"placeholders"`
	// Version is the same for the same placeholders.
	Version string `json:"version"`
}

// NewWanted gives the placeholders their version.
func NewWanted(placeholders []engine.Placeholder) *Wanted {
	hash := sha256.New()
	_ = json.NewEncoder(hash).Encode(placeholders) // They always marshal.
	return &Wanted{placeholders, fmt.Sprintf("%x", hash.Sum(nil)[:12])}
}

// ErrNoSay is from a function that does not own the ledger, or has no fresh snapshot. The placeholders then stay as they are.
var ErrNoSay = errors.New("this replica has no say on placeholders")

// A Puller asks a function what it wants.
type Puller func(context.Context) (*Wanted, error)

// WantedHandler serves what a Puller returns, to those who may send events.
func WantedHandler(pull Puller, tokenFile string) http.HandlerFunc {
	return authorize(tokenFile, func(w http.ResponseWriter, r *http.Request) {
		switch wanted, err := pull(r.Context()); {
		case err != nil:
			http.Error(w, err.Error(), http.StatusConflict)
		case r.URL.Query().Get("version") == wanted.Version:
			w.WriteHeader(http.StatusNotModified)
		default:
			w.Header().Set("Content-Type", "application/json")
			_ = json.NewEncoder(w).Encode(wanted) // The client has gone.
		}
	})
}

// NewPuller returns a Puller for a WantedHandler. It is not safe for concurrent use.
func NewPuller(url, tokenFile string) Puller {
	last := &Wanted{}
	return func(ctx context.Context) (*Wanted, error) {
		switch reply, err := call(ctx, http.MethodGet, url+"?version="+last.Version, tokenFile, nil); {
		case err != nil:
			return nil, err
		case reply.Status == http.StatusConflict:
			return nil, ErrNoSay
		case reply.Status == http.StatusOK:
			var next Wanted
			if err := json.Unmarshal(reply.Body, &next); err != nil {
				return nil, err
			}
			last = &next
		case reply.Status != http.StatusNotModified:
			return nil, fmt.Errorf("the function answered %d", reply.Status)
		}
		return last, nil
	}
}
