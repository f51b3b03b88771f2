package kafka

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"net/url"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sasl"
	"github.com/twmb/franz-go/pkg/sasl/plain"
	"github.com/twmb/franz-go/pkg/sasl/scram"
)

// No error in this file quotes the URL, since a password that lacks its escapes can end up in any part.

var settingNames = []string{"sasl", "tls", "tls_ca", "tls_cert", "tls_key"}

var errForm = errors.New("it must be kafka://[USER:PASSWORD@]HOST:PORT,...[?SETTINGS], with special characters in the user and the password percent-encoded")

// clientOptions reads a connection's URL, and the files that it names. net/url cannot parse one with several hosts.
func clientOptions(address string) ([]kgo.Opt, error) {
	rest, hasScheme := strings.CutPrefix(address, "kafka://")
	hosts, query, _ := strings.Cut(rest, "?")
	credentials := ""
	if at := strings.LastIndex(hosts, "@"); at >= 0 {
		credentials, hosts = hosts[:at], hosts[at+1:]
	}
	seeds := strings.Split(strings.TrimSuffix(hosts, "/"), ",")
	settings, err := url.ParseQuery(query)
	if !hasScheme || err != nil || slices.ContainsFunc(seeds, func(seed string) bool { return !isHostAndPort(seed) }) {
		return nil, errForm
	}
	for name, values := range settings {
		if !slices.Contains(settingNames, name) || len(values) > 1 {
			return nil, fmt.Errorf("its settings can be %s, each once", strings.Join(settingNames, ", "))
		}
	}
	options := []kgo.Opt{kgo.SeedBrokers(seeds...)}
	if credentials != "" || settings.Has("sasl") {
		mechanism, err := saslMechanism(settings.Get("sasl"), credentials)
		if err != nil {
			return nil, err
		}
		options = append(options, kgo.SASL(mechanism))
	}
	switch hasFiles := settings.Has("tls_ca") || settings.Has("tls_cert") || settings.Has("tls_key"); {
	case settings.Get("tls") == "true" || !settings.Has("tls") && hasFiles:
		config, err := tlsConfig(settings)
		return append(options, kgo.DialTLSConfig(config)), err
	case settings.Has("tls") && (settings.Get("tls") != "false" || hasFiles):
		return nil, errors.New("its setting tls must be true, or false with no other setting of TLS")
	}
	return options, nil
}

func isHostAndPort(seed string) bool {
	host, port, err := net.SplitHostPort(seed)
	number, _ := strconv.ParseUint(port, 10, 32) // It is 0 if that fails.
	return err == nil && host != "" && !strings.ContainsAny(host, "/# ") && number > 0 && number < 1<<16
}

// saslMechanism has no default, since plain would show the password to a broker that asks for less.
func saslMechanism(name, credentials string) (sasl.Mechanism, error) {
	user, password, _ := strings.Cut(credentials, ":")
	user, userErr := url.PathUnescape(user)
	password, passwordErr := url.PathUnescape(password)
	switch {
	case userErr != nil || passwordErr != nil:
		return nil, errForm
	case user == "" || password == "":
		return nil, errors.New("SASL needs USER:PASSWORD@ before the first host")
	}
	switch strings.ToLower(name) {
	case "plain":
		return plain.Auth{User: user, Pass: password}.AsMechanism(), nil
	case "scram-sha-256":
		return scram.Auth{User: user, Pass: password}.AsSha256Mechanism(), nil
	case "scram-sha-512":
		return scram.Auth{User: user, Pass: password}.AsSha512Mechanism(), nil
	}
	return nil, errors.New("with a user it needs the setting sasl, as plain, scram-sha-256 or scram-sha-512")
}

func tlsConfig(settings url.Values) (*tls.Config, error) {
	config := &tls.Config{MinVersion: tls.VersionTLS12}
	if settings.Has("tls_ca") {
		config.RootCAs = x509.NewCertPool()
		if text, err := os.ReadFile(settings.Get("tls_ca")); err != nil || !config.RootCAs.AppendCertsFromPEM(text) {
			return nil, errors.New("its setting tls_ca must name a file that the server can read, with certificates as PEM")
		}
	}
	if settings.Has("tls_cert") || settings.Has("tls_key") {
		certificate, err := tls.LoadX509KeyPair(settings.Get("tls_cert"), settings.Get("tls_key"))
		if err != nil {
			return nil, errors.New("its settings tls_cert and tls_key must name files that the server can read, with a certificate and its unencrypted key as PEM")
		}
		config.Certificates = []tls.Certificate{certificate}
	}
	return config, nil
}
