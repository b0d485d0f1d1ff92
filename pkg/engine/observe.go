package engine

import "github.com/berth/berth/pkg/object"

// Stateless reports whether the engine is in mode NoSnapshot, and so keeps no ledger.
func (e *Engine) Stateless() bool {
	e.lock()
	defer e.unlock()
	return e.config.Mode == NoSnapshot
}

// Provisioning lists the local claims that have a node and no volume. It leaves
// out those that a populator fills, which stay so for as long as their data takes.
func (e *Engine) Provisioning() (claims []*object.Claim) {
	e.lock()
	defer e.unlock()
	for _, claim := range e.known.Claims {
		if claim.SelectedNode == "" || claim.Volume != "" || claim.Populated {
			continue
		}
		name := e.catalog.ClassNameOf(&claim.ClaimSpec)
		if _, counted := e.catalog.Classes[name]; counted && !e.nodes.IsShared(name) {
			claims = append(claims, claim)
		}
	}
	return claims
}
