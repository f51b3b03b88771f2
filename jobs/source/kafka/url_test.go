package kafka

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"net"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/sasl/plain"

	"github.com/tine-stream/tine/jobs"
	"github.com/tine-stream/tine/jobs/catalog"
)

func TestAURLIsRefusedWithItsFaultAndWithoutItsText(t *testing.T) {
	for address, want := range map[string]string{
		"kafka://a:9092,[::1]:9092/":                          "",
		"kafka://u:hunter2@@a:1,b:2?sasl=PLAIN&tls=false":     "",
		"kafka://hunter2":                                     "must be kafka://",
		"kafka:hunter2:9092":                                  "must be kafka://",
		"kafka://a:1,":                                        "must be kafka://",
		"kafka://a:1/hunter2":                                 "must be kafka://",
		"kafka://u:hunter2%@a:1?sasl=plain":                   "percent-encoded",
		"kafka://u:12?hunter2@a:1":                            "its settings can be",
		"kafka://u:hunter2@a:1":                               "needs the setting sasl",
		"kafka://u:p@a:1?sasl=hunter2":                        "needs the setting sasl",
		"kafka://a:1?sasl=plain":                              "needs USER:PASSWORD",
		"kafka://a:1?tls=hunter2":                             "tls must be true",
		"kafka://a:1?tls=false&tls_ca=hunter2":                "tls must be true",
		"kafka://a:1?tls=true&tls=false":                      "each once",
		"kafka://a:1?tls_ca=hunter2":                          "tls_ca must name a file",
		"kafka://a:1?tls=true&tls_cert=hunter2&tls_key=other": "tls_cert and tls_key",
	} {
		_, err := clientOptions(address)
		if got := fmt.Sprint(err); (err == nil) != (want == "") || !strings.Contains(got, want) || strings.Contains(got, "hunter2") {
			t.Errorf("%s: got %v, want %q", address, err, want)
		}
	}
}

// selfSigned returns settings that serve both ends of a connection on loopback, and a file with their certificate and key.
func selfSigned(t *testing.T) (*tls.Config, string) {
	public, private, err := ed25519.GenerateKey(rand.Reader)
	check(t, err)
	template := &x509.Certificate{NotAfter: time.Now().Add(time.Hour), IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)}}
	certificate, err := x509.CreateCertificate(rand.Reader, template, template, public, private)
	check(t, err)
	key, err := x509.MarshalPKCS8PrivateKey(private)
	check(t, err)
	text := append(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate}), pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key})...)
	file, pool := filepath.Join(t.TempDir(), "both.pem"), x509.NewCertPool()
	check(t, os.WriteFile(file, text, 0o600))
	pool.AppendCertsFromPEM(text)
	return &tls.Config{
		Certificates: []tls.Certificate{{Certificate: [][]byte{certificate}, PrivateKey: private}},
		RootCAs:      pool, ClientCAs: pool, ClientAuth: tls.RequireAndVerifyClientCert,
	}, file
}

func TestTLSAndSASLWorkAndTheirFailuresShowNoSecret(t *testing.T) {
	t.Parallel()
	const password, wrong = "c0rrect/h?rse@", "wr0ng-battery"
	config, file := selfSigned(t)
	allow := func(operation kmsg.ACLOperation) kfake.ACL {
		return kfake.ACL{Resource: kmsg.ACLResourceTypeTopic, Name: "events", Pattern: kmsg.ACLResourcePatternTypeLiteral, Operation: operation, Allow: true}
	}
	reads := allow(kmsg.ACLOperationRead)
	c := newCluster(t, 1, kfake.TLS(config), kfake.EnableSASL(), kfake.EnableACLs(), kfake.Superuser("PLAIN", "admin", "admin"),
		kfake.User("PLAIN", "a", password, reads), kfake.User("SCRAM-SHA-256", "b", password, reads), kfake.User("SCRAM-SHA-512", "c", password, reads),
		kfake.User("PLAIN", "blind", password), kfake.User("PLAIN", "curious", password, allow(kmsg.ACLOperationDescribe)))
	c.producer = c.client(kgo.DialTLSConfig(config), kgo.SASL(plain.Auth{User: "admin", Pass: "admin"}.AsMechanism()))
	c.produce(0, numbers(1, 3)...)
	stopped := newCluster(t, 1)
	gone := stopped.hosts()
	stopped.Close()

	address := func(user, password, hosts, mechanism string) string {
		return fmt.Sprintf("kafka://%s@%s?sasl=%s&tls_ca=%s&tls_cert=%[4]s&tls_key=%[4]s", url.UserPassword(user, password), hosts, mechanism, url.QueryEscape(file))
	}
	cases := []struct{ address, status, words string }{
		{address("a", password, c.hosts(), "plain"), "running", ""},
		{address("b", password, c.hosts(), "scram-sha-256"), "running", ""},
		{address("c", password, c.hosts(), "scram-sha-512"), "running", ""},
		{address("a", wrong, c.hosts(), "plain"), "retrying", "check the user and the password"},
		{address("c", wrong, c.hosts(), "scram-sha-512"), "retrying", "check the user and the password"},
		{address("blind", password, c.hosts(), "plain"), "failed", "allow it Read"},
		{address("curious", password, c.hosts(), "plain"), "failed", "allow it Read"},
		{address("a", password, gone, "plain"), "retrying", "cannot reach the brokers"},
		{"kafka://" + c.hosts() + "?tls=true", "retrying", "certificate"},
		{"kafka://" + c.hosts(), "retrying", "TLS"},
	}
	var connections []string
	document := "name: t\nsources:\n"
	for i, c := range cases {
		connections = append(connections, fmt.Sprintf("c%d=%s", i, c.address))
		document += fmt.Sprintf("  s%d: {fields: {n: int}, kafka: {connection: c%[1]d, topic: events}}\n", i)
	}
	s := newServer(t, jobs.Config{}, connections...)
	s.put(document+"views:\n  counted: select count(*) as n from (select n from s0 union all select n from s1 union all select n from s2) u\n", catalog.UpdateRequest{})
	s.awaitRows("counted", `{"n":9}`)
	for i, c := range cases {
		awaitWords(t, func() string { return fmt.Sprint(s.topology().Job.Connectors[i]) }, c.status, c.words)
	}
	seen := s.log.String() + s.status() + s.checkpoints() + string(s.topology().Definition)
	for _, secret := range []string{"c0rrect", wrong} {
		if strings.Contains(seen, secret) {
			t.Errorf("%s is in %s", secret, seen)
		}
	}
}
