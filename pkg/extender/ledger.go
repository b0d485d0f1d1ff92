package extender

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
)

// maxLedgerBytes is several times the ledger of 20,000 nodes in a burst.
const maxLedgerBytes = 64 << 20

// GetLedger reads the ledger of the berth at url, with any further headers.
func GetLedger(ctx context.Context, url string, header http.Header) ([]byte, error) {
	get, err := http.NewRequestWithContext(ctx, http.MethodGet, url+"/ledger", nil)
	if err != nil {
		return nil, err
	}
	maps.Copy(get.Header, header)
	resp, err := client.Do(get)
	if err != nil {
		return nil, errors.Unwrap(err)
	}
	defer resp.Body.Close()
	body, err := io.ReadAll(io.LimitReader(resp.Body, maxLedgerBytes+1))
	switch {
	case err != nil:
		return nil, err
	case len(body) > maxLedgerBytes:
		return nil, fmt.Errorf("its answer is over the limit of %d MiB", maxLedgerBytes>>20)
	}
	return body, Reply{resp.StatusCode, body}.Err()
}
