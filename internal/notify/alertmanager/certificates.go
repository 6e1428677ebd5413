package alertmanager

import (
	"bytes"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"

	"k8sdiag/internal/config"
	"k8sdiag/internal/text/textfile"
	"k8sdiag/internal/text/yamlfile"
)

// certificates is the text of the files that alertmanager.tls names.
type certificates struct{ authority, cert, key string }

func readCertificates(files config.ClientTLS) (certificates, error) {
	var errs []error
	read := func(key, path string) string {
		if path == "" {
			return ""
		}
		data, err := yamlfile.Read(path)
		if err == nil {
			data, err = io.ReadAll(textfile.NewReader(bytes.NewReader(data)))
		}
		if err != nil {
			errs = append(errs, fmt.Errorf("alertmanager.tls.%s: %w", key, err))
		}
		return string(data)
	}
	found := certificates{read("caFile", files.CAFile), read("certFile", files.CertFile), read("keyFile", files.KeyFile)}
	return found, errors.Join(errs...)
}

func (c certificates) settings(files config.ClientTLS) (*tls.Config, error) {
	settings := &tls.Config{ServerName: files.ServerName, MinVersion: tls.VersionTLS12}
	if files.CAFile != "" {
		settings.RootCAs = x509.NewCertPool()
		if !settings.RootCAs.AppendCertsFromPEM([]byte(c.authority)) {
			return nil, fmt.Errorf("alertmanager.tls.caFile: %s holds no certificate in PEM form", files.CAFile)
		}
	}
	if files.CertFile != "" {
		pair, err := tls.X509KeyPair([]byte(c.cert), []byte(c.key))
		if err != nil {
			return nil, fmt.Errorf("alertmanager.tls.certFile and keyFile: %w", err)
		}
		settings.Certificates = []tls.Certificate{pair}
	}
	return settings, nil
}
