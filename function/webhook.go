package function

import (
	"crypto/tls"
	"net/http"

	"github.com/berth/berth/pkg/admission"
	"github.com/berth/berth/pkg/engine"
	"github.com/berth/berth/pkg/object"
)

const maxReviewBytes = 16 << 20

func (s *service) openWebhook(l *listeners) error {
	if s.settings.WebhookListen == "" {
		return nil
	}
	s.certificate = &certificate{certFile: s.settings.TLSCertFile, keyFile: s.settings.TLSKeyFile, log: s.Log}
	if err := s.certificate.load(); err != nil {
		return err
	}
	mux := http.NewServeMux()
	mux.Handle("POST /mutate", s.observe("mutate", http.HandlerFunc(s.mutate)))
	l.addTLS("webhook-listen", s.settings.WebhookListen, mux, &tls.Config{
		MinVersion:     tls.VersionTLS12,
		GetCertificate: func(*tls.ClientHelloInfo) (*tls.Certificate, error) { return s.certificate.current(), nil },
	})
	return nil
}

func (s *service) mutate(w http.ResponseWriter, r *http.Request) {
	var review body
	defer s.bodies.release(&review)
	if !s.receive(w, r, &review, maxReviewBytes, "") {
		return
	}
	answer, err := admission.Review(review.bytes, func(pod *object.Pod) engine.Preference {
		preference := s.engine.Prefer(pod)
		s.reportPreference(r.Context(), pod, preference)
		return preference
	})
	if err != nil {
		s.refuse(w, r, &refusal{http.StatusBadRequest, err.Error()})
		return
	}
	writeJSON(w, answer)
}
