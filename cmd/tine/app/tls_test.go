package app

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"io"
	"log/slog"
	"math/big"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

// writeCertificate writes a self-signed certificate for 127.0.0.1 and its key into a new folder.
func writeCertificate(t *testing.T, serial int64) (certPath, keyPath string) {
	public, private, _ := ed25519.GenerateKey(nil)
	template := &x509.Certificate{SerialNumber: big.NewInt(serial), NotAfter: time.Now().Add(time.Hour), IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)}}
	cert, err := x509.CreateCertificate(rand.Reader, template, template, public, private)
	if err != nil {
		t.Fatal(err)
	}
	key, _ := x509.MarshalPKCS8PrivateKey(private)
	write := func(kind string, der []byte) string {
		path := filepath.Join(t.TempDir(), "file.pem")
		if err := os.WriteFile(path, pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der}), 0o600); err != nil {
			t.Fatal(err)
		}
		return path
	}
	return write("CERTIFICATE", cert), write("PRIVATE KEY", key)
}

func TestUnusableCertificateFilesAreExplained(t *testing.T) {
	cert, key := writeCertificate(t, 1)
	_, otherKey := writeCertificate(t, 2)
	for _, each := range []struct{ cert, key, want string }{
		{cert, "", "go together"}, {"", key, "go together"}, {cert + "x", key, "--tls-cert: open"}, {cert, key + "x", "--tls-key: open"},
		{key, cert, "switched"}, {cert, otherKey, "does not match"},
	} {
		if _, err := newTLSConfig(each.cert, each.key, slog.Default()); err == nil || !strings.Contains(err.Error(), each.want) {
			t.Errorf("got %v, want %q", err, each.want)
		}
	}
}

func TestCertificateFilesMayBeSavedOnWindows(t *testing.T) {
	cert, key := writeCertificate(t, 1)
	for _, path := range []string{cert, key} {
		text, err := os.ReadFile(path)
		if err == nil {
			err = os.WriteFile(path, []byte("\uFEFF"+strings.ReplaceAll(string(text), "\n", "\r\n")), 0o600)
		}
		if err != nil {
			t.Fatal(err)
		}
	}
	if _, err := newTLSConfig(cert, key, slog.Default()); err != nil {
		t.Error(err)
	}
}

func TestARenewedCertificateIsServedOnceBothFilesAreThere(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		cert, key := writeCertificate(t, 1)
		config, err := newTLSConfig(cert, key, slog.New(slog.DiscardHandler))
		if err != nil {
			t.Fatal(err)
		}
		newCert, newKey := writeCertificate(t, 2)
		for i, move := range [][2]string{{newCert, cert}, {newKey, key}} {
			if err := os.Rename(move[0], move[1]); err != nil {
				t.Fatal(err)
			}
			time.Sleep(renewalInterval)
			if served, err := config.GetCertificate(nil); err != nil || served.Leaf.SerialNumber.Int64() != int64(i+1) {
				t.Errorf("after %d files: got %v, %v", i+1, served.Leaf.SerialNumber, err)
			}
		}
	})
}

func TestTheServerSpeaksHTTPSAndSaysSo(t *testing.T) {
	var log strings.Builder
	logger := slog.New(slog.NewTextHandler(&log, nil))
	cert, key := writeCertificate(t, 1)
	listener, err := listen("127.0.0.1:0", false)
	if err != nil {
		t.Fatal(err)
	}
	server := newHTTPServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { _, _ = io.WriteString(w, r.Proto) }), time.Minute, logger)
	if server.TLSConfig, err = newTLSConfig(cert, key, logger); err != nil {
		t.Fatal(err)
	}
	served, url := make(chan error), "https://"+listener.Addr().String()
	go func() { served <- serveHTTP(t.Context(), server, limitClients(listener, 2, time.Minute), logger) }()
	t.Cleanup(func() {
		if err := <-served; err != nil || !strings.Contains(log.String(), "url="+url) {
			t.Errorf("got %v, and the log %s", err, &log)
		}
	})

	trusted := x509.NewCertPool()
	text, _ := os.ReadFile(cert)
	trusted.AppendCertsFromPEM(text)
	response, err := (&http.Client{Transport: &http.Transport{TLSClientConfig: &tls.Config{RootCAs: trusted}, ForceAttemptHTTP2: true}}).Get(url)
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	if body, _ := io.ReadAll(response.Body); string(body) != "HTTP/1.1" {
		t.Errorf("got %q", body)
	}
}
