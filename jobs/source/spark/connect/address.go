package connect

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"net/url"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

const defaultPort = "15002"

// address is what a connection string says. The form is Spark's own: sc://HOST:PORT/;NAME=VALUE;NAME=VALUE
type address struct {
	hostPort        string
	useTLS          bool
	token           string
	user, userAgent string
	// headers has the parameters that Spark does not define, which its clients send with every call.
	headers map[string]string
}

var (
	hostName   = regexp.MustCompile(`^[\w.:%-]+$`)
	headerName = regexp.MustCompile(`^[\w.-]+$`)

	errForm = errors.New("a Spark URL is sc://HOST:PORT, or sc://HOST:PORT/;token=TOKEN;use_ssl=true with any of the parameters")
)

// parseAddress never quotes the text in its errors, since a token may be anywhere in a malformed one.
func parseAddress(text string) (*address, error) {
	server, parameters, _ := strings.Cut(text, "/;")
	parsed, err := url.Parse(strings.TrimSuffix(server, "/"))
	if err != nil || parsed.Scheme != "sc" || parsed.User != nil || parsed.Path != "" ||
		!hostName.MatchString(parsed.Hostname()) || strings.ContainsAny(server, "?#") {
		return nil, errForm
	}
	port := cmp.Or(parsed.Port(), defaultPort)
	if _, err := strconv.ParseUint(port, 10, 16); err != nil {
		return nil, errors.New("the port of the Spark URL is out of range")
	}
	a := &address{hostPort: net.JoinHostPort(parsed.Hostname(), port), headers: map[string]string{}}
	for i, parameter := range strings.Split(parameters, ";") {
		if err := a.set(parameter); err != nil {
			return nil, fmt.Errorf("parameter %d of the Spark URL: %w", i+1, err)
		}
	}
	a.useTLS = a.useTLS || a.token != ""
	a.user = cmp.Or(a.user, os.Getenv("USER"), "na")
	a.userAgent = cmp.Or(a.userAgent, os.Getenv("SPARK_CONNECT_USER_AGENT"), "tine")
	return a, nil
}

func (a *address) set(parameter string) error {
	if parameter == "" {
		return nil
	}
	// Only the first = ends the name: a token in base64 has more.
	name, escaped, found := strings.Cut(parameter, "=")
	value, err := url.PathUnescape(escaped)
	switch lower := strings.ToLower(name); {
	case !found || !headerName.MatchString(name):
		return errors.New("it must be NAME=VALUE")
	case err != nil:
		return errors.New("a % in it must start an escape, such as %25 for a percent sign")
	case name == "user_id":
		a.user = value
	case name == "user_agent":
		a.userAgent = value
	case strings.ContainsFunc(value, func(c rune) bool { return c < ' ' || c > '~' }):
		return errors.New("its value must be printable ASCII, with no line break")
	case name == "token" && value == "":
		return errors.New("the token is empty")
	case name == "token":
		a.token = value
	case name == "use_ssl" && !slices.Contains([]string{"true", "false"}, strings.ToLower(value)):
		return errors.New("use_ssl must be true or false")
	case name == "use_ssl":
		a.useTLS = strings.EqualFold(value, "true")
	case lower == "token" || lower == "use_ssl":
		// To Spark this would be a header, and the connection would be in plain text.
		return fmt.Errorf("%s must be written in lower case", lower)
	case name == "session_id" || strings.HasPrefix(name, "grpc_"):
		// Each load needs a session of its own, and dial has its own limits and probes.
	default:
		a.headers[name] = value
	}
	return nil
}

// hide takes the token, and any header that may be a key, out of a message in which a server or a proxy repeats them.
func (a *address) hide(message string) string {
	const shortestKey = 8
	if a.token != "" {
		message = strings.ReplaceAll(message, a.token, "TOKEN")
	}
	for name, value := range a.headers {
		for word := range strings.FieldsSeq(value) {
			if len(word) >= shortestKey {
				message = strings.ReplaceAll(message, word, strings.ToUpper(name))
			}
		}
	}
	return message
}
