package cluster

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"encoding/pem"
	"net"
	"os"
	"path/filepath"
	"testing"
	"time"
)

// Year is a lifetime for a certificate whose expiry does not matter.
const Year = 365 * 24 * time.Hour

// A Certificate is a self-signed one for 127.0.0.1.
type Certificate struct {
	CertFile, KeyFile string
	PEM               []byte
	NotAfter          time.Time
}

// NewCertificate writes tls.crt and tls.key into dir.
func NewCertificate(t testing.TB, dir string, life time.Duration) Certificate {
	t.Helper()
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	Must(t, err)
	template := &x509.Certificate{
		NotBefore: time.Now().Add(-time.Hour), NotAfter: time.Now().Add(life),
		IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)}, IsCA: true, BasicConstraintsValid: true,
		KeyUsage: x509.KeyUsageCertSign | x509.KeyUsageDigitalSignature,
	}
	signed, err := x509.CreateCertificate(rand.Reader, template, template, &key.PublicKey, key)
	Must(t, err)
	private, err := x509.MarshalECPrivateKey(key)
	Must(t, err)
	c := Certificate{filepath.Join(dir, "tls.crt"), filepath.Join(dir, "tls.key"), pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: signed}), template.NotAfter}
	Must(t, os.WriteFile(c.CertFile, c.PEM, 0o600))
	Must(t, os.WriteFile(c.KeyFile, pem.EncodeToMemory(&pem.Block{Type: "EC PRIVATE KEY", Bytes: private}), 0o600))
	return c
}
