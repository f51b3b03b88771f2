package connector

import (
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"net/url"
	"slices"
	"strings"

	"github.com/tine-stream/tine/engine/nearest"
	"github.com/tine-stream/tine/engine/plan"
	"github.com/tine-stream/tine/engine/topology"
)

// Connection is a place outside that the server's operator has named. It prints as its name, so that no format string and
// no logger shows its secrets.
type Connection struct {
	Name string
	Kind plan.ConnectorKind
	// reveal is a function since not even %#v prints what that holds.
	reveal func() string
}

// kindsByScheme says what a connection is for.
var kindsByScheme = map[string]plan.ConnectorKind{
	"postgres": plan.Postgres, "postgresql": plan.Postgres, "kafka": plan.Kafka, "http": plan.Webhook, "https": plan.Webhook, "secret": plan.Secret,
}

// forms say how a connection of each kind starts.
var forms = map[plan.ConnectorKind]string{plan.Postgres: "postgres://", plan.Kafka: "kafka://", plan.Webhook: "https://", plan.Secret: "secret:"}

// NewConnection checks only the name and the scheme. Its error quotes neither, since either may be a secret in the wrong place.
func NewConnection(name, address string) (Connection, error) {
	if !topology.IsName(name) {
		return Connection{}, errors.New("a connection is NAME=URL, and its name must start with a letter from a to z, and have at most 48 of those, digits, _ and -")
	}
	address = strings.TrimSpace(address)
	scheme, rest, _ := strings.Cut(address, ":")
	kind, known := kindsByScheme[scheme]
	if !known || strings.TrimLeft(rest, "/") == "" && kind != plan.Postgres {
		return Connection{}, fmt.Errorf("the connection %q must be postgres://..., kafka://..., https://..., http://... or secret:VALUE", name)
	}
	return Connection{Name: name, Kind: kind, reveal: func() string { return address }}, nil
}

// URL returns all that the operator has given, secrets included.
func (c Connection) URL() string { return c.reveal() }

// Secret returns the VALUE of a connection secret:VALUE, exactly as it is written.
func (c Connection) Secret() string { return strings.TrimPrefix(c.URL(), forms[plan.Secret]) }

func (c Connection) String() string { return c.Name }

// LogValue implements slog.LogValuer.
func (c Connection) LogValue() slog.Value { return slog.StringValue(c.Name) }

// shortestSecret is the length from which a secret is hidden wherever it stands. A shorter one could be any word, and is hidden
// only as a part of the URL.
const shortestSecret = 8

// Redact takes the connection's secrets out of a message that a library or a server has made.
func (c Connection) Redact(message string) string {
	if c.reveal == nil {
		return message
	}
	_, rest, _ := strings.Cut(c.URL(), ":")
	public, fragment, _ := strings.Cut(rest, "#")
	place, query, _ := strings.Cut(public, "?")
	secrets := []string{rest, fragment, query}
	if at := strings.LastIndex(place, "@"); at >= 0 {
		user, password, _ := strings.Cut(strings.TrimPrefix(place[:at], "//"), ":")
		secrets, place = append(secrets, password), place[at+1:]
		message = strings.ReplaceAll(message, ":"+password+"@", ":***@")
		if c.Kind == plan.Webhook {
			secrets = append(secrets, user)
		}
	}
	for parameter := range strings.SplitSeq(query, "&") {
		if name, value, _ := strings.Cut(parameter, "="); c.Kind == plan.Webhook || strings.Contains(name, "password") {
			secrets = append(secrets, value)
		}
	}
	// Many receivers of webhooks have their secret in the path.
	if _, path, _ := strings.Cut(strings.TrimPrefix(place, "//"), "/"); c.Kind == plan.Webhook {
		secrets = append(secrets, path)
	}
	for _, secret := range secrets {
		unescaped, _ := url.PathUnescape(secret) // It is empty if that fails.
		for _, spelling := range []string{secret, unescaped} {
			if len(spelling) >= shortestSecret {
				message = strings.ReplaceAll(message, spelling, "***")
			}
		}
	}
	return message
}

// Connections are the server's. In a name, - and _ are the same, since the name of an environment variable has no -.
type Connections map[string]Connection

// FoldName returns the spelling that a connection's name shares with all that mean the same.
func FoldName(name string) string { return strings.ReplaceAll(name, "-", "_") }

// Add replaces any connection of the same name.
func (all Connections) Add(c Connection) { all[FoldName(c.Name)] = c }

// Has reports whether any connection is of this kind.
func (all Connections) Has(kind plan.ConnectorKind) bool {
	return slices.ContainsFunc(slices.Collect(maps.Values(all)), func(c Connection) bool { return c.Kind == kind })
}

// Named returns the connection of a name, if it is of this kind.
func (all Connections) Named(name string, kind plan.ConnectorKind) (Connection, error) {
	c, found := all[FoldName(name)]
	switch {
	case !found:
		return c, fmt.Errorf("the server has no connection %q; start it with --connection %s=%s...%s",
			name, name, forms[kind], nearest.Hint(name, slices.Sorted(maps.Keys(all))))
	case c.Kind != kind:
		return Connection{}, fmt.Errorf("the connection %q starts with %s, and this needs %s instead", name, forms[c.Kind], forms[kind])
	}
	return c, nil
}
