package extender

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"time"

	"github.com/berth/berth/pkg/engine"
)

// maxAnswerBytes leaves room for the largest request, with a reason for each node.
const maxAnswerBytes = 300 << 20

// ErrRefused is from an extender that takes the request to be malformed.
var ErrRefused = errors.New("it answered 400")

// client is as patient as kube-scheduler. Its own Transport ignores the proxy variables.
var client = &http.Client{Transport: &http.Transport{IdleConnTimeout: time.Minute}, Timeout: 5 * time.Second}

// Ask puts a request to the extender at url, as kube-scheduler would.
func Ask(ctx context.Context, url string, verb engine.Verb, body []byte) (Result, error) {
	post, err := http.NewRequestWithContext(ctx, http.MethodPost, url+"/"+string(verb), bytes.NewReader(body))
	if err != nil {
		return Result{}, err
	}
	post.Header.Set("Content-Type", "application/json")
	resp, err := client.Do(post)
	if err != nil {
		return Result{}, errors.Unwrap(err)
	}
	defer resp.Body.Close()
	answer, err := io.ReadAll(io.LimitReader(resp.Body, maxAnswerBytes))
	switch {
	case err != nil:
		return Result{}, err
	case resp.StatusCode == http.StatusBadRequest:
		return Result{}, fmt.Errorf("%w %.200q", ErrRefused, bytes.TrimSpace(answer))
	case resp.StatusCode != http.StatusOK:
		return Result{}, fmt.Errorf("it answered %d %.200q", resp.StatusCode, bytes.TrimSpace(answer))
	}
	return ParseResult(verb, answer)
}
