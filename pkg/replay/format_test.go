package replay

import (
	"testing"
	"time"

	"github.com/berth/berth/pkg/engine"
	"github.com/berth/berth/pkg/settings"
)

func TestSettingsThatSeatPodsAreRecorded(t *testing.T) {
	config, _, err := decodeConfig(nil, settings.Sources{})
	if err != nil {
		t.Fatal(err)
	}
	config.Mode, config.Grows, config.NewNodeTimeout = engine.Live, true, 90*time.Second
	data, err := encodeConfig(config)
	if err != nil {
		t.Fatal(err)
	}
	got, warnings, err := decodeConfig(data, settings.Sources{})
	if err != nil || len(warnings) > 0 || !got.Grows || got.NewNodeTimeout != config.NewNodeTimeout {
		t.Errorf("%s is read as %+v, %v, %v", data, got, warnings, err)
	}
}
