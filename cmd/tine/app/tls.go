package app

import (
	"bytes"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"sync"
	"time"
)

// renewalInterval is the least time between two looks at the certificate's files.
const renewalInterval = time.Second

// certificateFiles serves the certificate that two files have now, so that a renewal needs no restart.
type certificateFiles struct {
	certPath, keyPath string
	logger            *slog.Logger

	mutex   sync.Mutex
	serving *tls.Certificate
	// texts is what the files had when serving was read from them.
	texts    []byte
	lookedAt time.Time
	// lastFailure keeps one cause from being logged again and again.
	lastFailure string
}

// newTLSConfig returns nil if neither file is named.
func newTLSConfig(certPath, keyPath string, logger *slog.Logger) (*tls.Config, error) {
	switch {
	case certPath == "" && keyPath == "":
		return nil, nil
	case certPath == "" || keyPath == "":
		return nil, errors.New("--tls-cert and --tls-key go together: give both, or neither")
	}
	files := &certificateFiles{certPath: certPath, keyPath: keyPath, logger: logger}
	if _, err := files.read(); err != nil {
		return nil, err
	}
	// HTTP/2 is not offered, since the limits on slow clients and on connections count on one request for each connection.
	return &tls.Config{GetCertificate: files.current, MinVersion: tls.VersionTLS12, NextProtos: []string{"http/1.1"}}, nil
}

// current keeps the old certificate while the files are unusable, as they are between the writing of one and the other.
func (f *certificateFiles) current(*tls.ClientHelloInfo) (*tls.Certificate, error) {
	f.mutex.Lock()
	defer f.mutex.Unlock()
	if time.Since(f.lookedAt) < renewalInterval {
		return f.serving, nil
	}
	f.lookedAt = time.Now()
	switch changed, err := f.read(); {
	case err != nil && err.Error() != f.lastFailure:
		f.lastFailure = err.Error()
		f.logger.Warn("the certificate's files cannot be used, so the last one is still served", "error", err)
	case changed:
		f.lastFailure = ""
		f.logger.Info("serving a new certificate", "expires", f.serving.Leaf.NotAfter)
	}
	return f.serving, nil
}

func (f *certificateFiles) read() (changed bool, err error) {
	cert, err := os.ReadFile(f.certPath)
	if err != nil {
		return false, fmt.Errorf("--tls-cert: %w", err)
	}
	key, err := os.ReadFile(f.keyPath)
	if err != nil {
		return false, fmt.Errorf("--tls-key: %w", err)
	}
	texts := bytes.Join([][]byte{cert, key}, []byte{0})
	if bytes.Equal(texts, f.texts) {
		return false, nil
	}
	// Editors on Windows may start a file with a byte order mark, which would hide its first block.
	mark := []byte("\uFEFF")
	pair, err := tls.X509KeyPair(bytes.TrimPrefix(cert, mark), bytes.TrimPrefix(key, mark))
	if err != nil {
		return false, fmt.Errorf("--tls-cert %s and --tls-key %s must be a certificate and its unencrypted key, in PEM: %w", f.certPath, f.keyPath, err)
	}
	if time.Now().After(pair.Leaf.NotAfter) {
		f.logger.Warn("the certificate has expired, so clients will refuse it", "file", f.certPath, "expired", pair.Leaf.NotAfter)
	}
	f.serving, f.texts = &pair, texts
	return true, nil
}
