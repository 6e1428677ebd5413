package lab

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"net"
	"time"
)

// An authority signs certificates for one cluster or one group of Redis servers.
type authority struct {
	t    T
	key  *ecdsa.PrivateKey
	cert *x509.Certificate
	pem  []byte
}

func newAuthority(t T) *authority {
	t.Helper()
	a := &authority{t: t}
	a.key, _ = newKey(t)
	a.cert = &x509.Certificate{
		Subject: pkix.Name{CommonName: "lab"}, KeyUsage: x509.KeyUsageCertSign,
		IsCA: true, BasicConstraintsValid: true,
	}
	a.pem = a.sign(a.cert, a.key)
	return a
}

// issue returns, in PEM, a certificate that serves 127.0.0.1 and the API's Service, and also logs in as user.
func (a *authority) issue(user string, groups ...string) (cert, key []byte) {
	a.t.Helper()
	private, key := newKey(a.t)
	return a.sign(&x509.Certificate{
		Subject:     pkix.Name{CommonName: user, Organization: groups},
		IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1), net.ParseIP(apiServiceIP)},
		KeyUsage:    x509.KeyUsageDigitalSignature,
		ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth, x509.ExtKeyUsageClientAuth},
	}, private), key
}

func (a *authority) sign(cert *x509.Certificate, key *ecdsa.PrivateKey) []byte {
	a.t.Helper()
	cert.NotBefore, cert.NotAfter = time.Now().Add(-time.Hour), time.Now().Add(24*time.Hour)
	der, err := x509.CreateCertificate(rand.Reader, cert, a.cert, key.Public(), a.key)
	must(a.t, "signing a certificate", err)
	return pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der})
}

func newKey(t T) (*ecdsa.PrivateKey, []byte) {
	t.Helper()
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	must(t, "making a key", err)
	der, err := x509.MarshalECPrivateKey(key)
	must(t, "encoding a key", err)
	return key, pem.EncodeToMemory(&pem.Block{Type: "EC PRIVATE KEY", Bytes: der})
}

// ServingCertificate writes a certificate for 127.0.0.1, its key and its authority, and returns their paths.
func ServingCertificate(t T) (certFile, keyFile, caFile string) {
	t.Helper()
	ca, dir := newAuthority(t), t.TempDir()
	cert, key := ca.issue("server")
	return writeFile(t, dir, "tls.crt", cert), writeFile(t, dir, "tls.key", key), writeFile(t, dir, "ca.crt", ca.pem)
}
