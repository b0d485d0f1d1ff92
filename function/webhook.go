package function

import (
	"crypto/tls"
	"errors"
	"net/http"

	"github.com/berth/berth/pkg/admission"
	"github.com/berth/berth/pkg/engine"
	"github.com/berth/berth/pkg/object"
	"github.com/berth/berth/pkg/settings"
)

const maxReviewBytes = 16 << 20

func (s *service) openWebhook() error {
	switch routes := s.settings.RouteTo != ""; {
	case s.settings.WebhookListen == "" && routes:
		s.Log.Warn("route-to has no effect without webhook-listen; set that too")
		return nil
	case s.settings.WebhookListen == "":
		return nil
	case routes && s.settings.RouteLease.Name != "" && s.settings.Feed == settings.FeedNone:
		return errors.New("route-lease: the feed is what reads the Lease, so set feed to sidecar or informer")
	}
	s.certificate = &certificate{certFile: s.settings.TLSCertFile, keyFile: s.settings.TLSKeyFile, log: s.Log}
	if err := s.certificate.load(); err != nil {
		return err
	}
	mux := http.NewServeMux()
	mux.Handle("POST /mutate", s.observe("mutate", http.HandlerFunc(s.mutate)))
	s.ports.ListenTLS("webhook-listen", s.settings.WebhookListen, mux, &tls.Config{
		MinVersion:     tls.VersionTLS12,
		GetCertificate: func(*tls.ClientHelloInfo) (*tls.Certificate, error) { return s.certificate.current(), nil },
	})
	return nil
}

func (s *service) mutate(w http.ResponseWriter, r *http.Request) {
	s.noteCall(w, r)
	var review body
	defer s.bodies.release(&review)
	if !s.receive(w, r, &review, maxReviewBytes, "") {
		return
	}
	var preference engine.Preference
	answer, err := admission.Webhook{
		Prefer: func(pod *object.Pod) engine.Preference {
			preference = s.engine.Prefer(pod)
			s.reportPreference(r.Context(), pod, preference)
			return preference
		},
		Route:   func(pod admission.Arrival) string { return s.route(r.Context(), pod, preference) },
		Runner:  s.admitRunner,
		Status:  s.status,
		Reserve: func(bytes int) bool { return s.bodies.reserve(&review, bytes) },
	}.Review(review.bytes)
	if err != nil {
		s.refuse(w, r, &refusal{http.StatusBadRequest, err.Error()})
		return
	}
	writeJSON(w, answer)
}
