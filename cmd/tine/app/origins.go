package app

import (
	"errors"
	"net/url"
	"slices"
	"strings"
	"unicode"

	"github.com/tine-stream/tine/api"
)

// originsFlag gathers origins, each spelt as a browser sends it.
type originsFlag struct{ origins *[]string }

func (o originsFlag) Type() string   { return "origin" }
func (o originsFlag) String() string { return strings.Join(*o.origins, ",") }

// Set takes one origin, or several with commas between them.
func (o originsFlag) Set(list string) error {
	for text := range strings.SplitSeq(list, ",") {
		origin, err := parseOrigin(strings.TrimSpace(text))
		if err != nil {
			return err
		}
		*o.origins = append(*o.origins, origin)
	}
	return nil
}

var defaultPorts = map[string]string{"http": ":80", "https": ":443"}

// parseOrigin refuses what no browser would send, since that would fail later and in silence. It also refuses "null", which
// any site can make its pages send.
func parseOrigin(text string) (string, error) {
	if text == api.AnyOrigin {
		return text, nil
	}
	text = strings.ToLower(strings.TrimSuffix(text, "/"))
	parsed, err := url.Parse(text)
	switch {
	case strings.Contains(text, "*"):
		return "", errors.New("an origin cannot have a wildcard: list each one, or give * alone for all")
	case strings.ContainsFunc(text, func(r rune) bool { return r > unicode.MaxASCII }):
		return "", errors.New("write the host in its ASCII form, with xn--")
	case err != nil || parsed.Hostname() == "" || strings.HasSuffix(text, ":") || text != parsed.Scheme+"://"+parsed.Host:
		return "", errors.New("an origin is a scheme, a host and perhaps a port, with no path, such as https://app.example.com")
	}
	return strings.TrimSuffix(text, defaultPorts[parsed.Scheme]), nil
}

func checkOrigins(config api.Config) error {
	if slices.Contains(config.CORSOrigins, api.AnyOrigin) && config.Token == "" && !config.Insecure {
		return errors.New("--cors-origin '*' would let every site that you visit read this server: name the origins, or add --token")
	}
	return nil
}
