package replay

import (
	"context"
	"time"

	"github.com/berth/berth/pkg/engine"
	"github.com/berth/berth/pkg/extender"
	"github.com/berth/berth/pkg/settings"
)

// local plays to an engine of its own, on the recorded clock.
type local struct {
	engine  *engine.Engine
	sources settings.Sources
	warn    func(string)
	now     time.Time
	unseen  unseenClasses
}

func newLocal(sources settings.Sources, warn func(string)) (*local, error) {
	l := &local{sources: sources, warn: warn, now: time.Unix(0, 0)}
	given, _, err := decodeConfig(nil, sources)
	if err != nil {
		return nil, err
	}
	l.unseen = classesOf(given.Policy)
	l.restart()
	return l, l.configure(nil)
}

func (l *local) restart() { l.engine = engine.New(engine.Config{}, func() time.Time { return l.now }) }

func (l *local) advance(_ context.Context, to time.Time) error {
	l.now = to
	return nil
}

func (l *local) configure(data []byte) error {
	config, warnings, err := decodeConfig(data, l.sources)
	if err != nil {
		return err
	}
	for _, warning := range warnings {
		l.warn(warning)
	}
	l.unseen.seePolicy(config.Policy)
	l.engine.Configure(config)
	return nil
}

func (l *local) feed(_ context.Context, change engine.Change, _ []byte) error {
	l.unseen.seeObject(change.Object)
	l.engine.Apply(change)
	return nil
}

func (l *local) restore(ledger []byte) error { return l.engine.Restore(ledger) }

// ask does not wait: a decision is recorded at the time when its waiting was over.
func (l *local) ask(_ context.Context, req *extender.Request, _ []byte) (extender.Result, error) {
	l.unseen.seeRequest(&req.Request)
	decision := l.engine.Decide(req.Request)
	return req.Result(&decision), nil
}

func (l *local) finish(context.Context) error {
	for _, warning := range l.unseen.warnings() {
		l.warn(warning)
	}
	return nil
}
