package token

import (
	"context"
	"net/http"
)

type contextKey struct{}

// Attach has a Transport send the token with the requests that are made under the returned context.
func (f *File) Attach(ctx context.Context) context.Context {
	return context.WithValue(ctx, contextKey{}, f)
}

// A Transport sends the token that is attached to a request's context. If that is refused
// and has just replaced another, it repeats the request with the other.
type Transport struct{ *http.Transport }

// RoundTrip implements http.RoundTripper. A request with a body must have GetBody.
func (t Transport) RoundTrip(req *http.Request) (*http.Response, error) {
	f, _ := req.Context().Value(contextKey{}).(*File)
	if f == nil {
		return t.Transport.RoundTrip(req)
	}
	headers := f.headers()
	resp, err := t.Transport.RoundTrip(authorized(req, headers[0]))
	if err != nil || resp.StatusCode != http.StatusUnauthorized {
		return resp, err
	}
	// The file can also have changed, at both ends, while the request was on its way.
	for _, header := range f.headers() {
		if header == headers[0] {
			continue
		}
		resp.Body.Close()
		again := authorized(req, header)
		if req.GetBody != nil {
			if again.Body, err = req.GetBody(); err != nil {
				return nil, err
			}
		}
		return t.Transport.RoundTrip(again)
	}
	return resp, nil
}

func authorized(req *http.Request, header string) *http.Request {
	req = req.Clone(req.Context())
	req.Header.Set("Authorization", header)
	return req
}
