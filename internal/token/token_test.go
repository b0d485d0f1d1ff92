package token

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"go.uber.org/zap"
	"go.uber.org/zap/zaptest/observer"
)

func write(t *testing.T, path, content string) {
	t.Helper()
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
}

func TestOpen(t *testing.T) {
	path := filepath.Join(t.TempDir(), "token")
	for content, fault := range map[string]string{
		"s3cret": "", " s3cret\n\n": "", "\ufeffs3cret\r\n": "", "\xff\xfes\x003\x00c\x00r\x00e\x00t\x00": "",
		"": "is empty", " \n": "is empty", "s3cret other": "one word", "s3cret\nother": "one word", "s3crét": "printable ASCII",
	} {
		write(t, path, content)
		f, err := Open(path)
		switch {
		case fault == "" && (err != nil || !f.Accepts("Bearer s3cret", false) || f.Accepts("Bearer s3cre", false) || f.Accepts("", true)):
			t.Errorf("%q is not read as the token: %v", content, err)
		case fault != "" && (err == nil || !strings.Contains(err.Error(), fault) || strings.Contains(err.Error(), "s3cr")):
			t.Errorf("%q gives %v, want %q and none of the content", content, err, fault)
		}
	}
	if _, err := Open(path + "-missing"); err == nil || !strings.Contains(err.Error(), "extender-token-file") {
		t.Errorf("a missing file gives %v", err)
	}
}

func TestReplacedTokenCountsForAWhile(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		path := filepath.Join(t.TempDir(), "token")
		write(t, path, "a")
		f, err := Open(path)
		if err != nil {
			t.Fatal(err)
		}
		for _, step := range []struct {
			name string
			do   func()
			// These are the tokens that are accepted from each.
			caller, replica string
		}{
			{"the file is being written", func() { write(t, path, "") }, "a", "a"},
			{"it has a new token", func() { write(t, path, "b") }, "ab", "ab"},
			{"a scheduler still has the old one", func() { f.UsedByScheduler("Bearer a") }, "ab", "ab"},
			{"a scheduler has the new one", func() { f.UsedByScheduler("Bearer b") }, "b", "ab"},
			{"it changes again", func() { write(t, path, "c") }, "bc", "bc"},
			{"the overlap is over", func() { time.Sleep(overlap + time.Second) }, "c", "c"},
		} {
			step.do()
			for _, token := range []string{"a", "b", "c"} {
				if got := f.Accepts("Bearer "+token, false); got != strings.Contains(step.caller, token) {
					t.Errorf("%s: accepting %s is %v", step.name, token, got)
				}
				if got := f.Accepts("Bearer "+token, true); got != strings.Contains(step.replica, token) {
					t.Errorf("%s: accepting %s from a replica is %v", step.name, token, got)
				}
			}
		}
	})
}

func TestFileThatTurnsBadIsReportedOnce(t *testing.T) {
	path := filepath.Join(t.TempDir(), "token")
	write(t, path, "a")
	f, err := Open(path)
	if err != nil {
		t.Fatal(err)
	}
	core, logs := observer.New(zap.WarnLevel)
	f.WarnIn(zap.New(core))
	write(t, path, "two words")
	if !f.Accepts("Bearer a", false) || f.Accepts("Bearer two words", false) || logs.Len() != 1 {
		t.Errorf("want the old token and one warning, got %v", logs.All())
	}
}
