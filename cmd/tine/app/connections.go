package app

import (
	"fmt"
	"slices"
	"strings"

	"github.com/tine-stream/tine/jobs/connector"
)

const (
	connectionPrefix = "TINE_CONNECTION_"
	// ownDatabase stands for the URL of tine's own database, which for a private Postgres is not known beforehand.
	ownDatabase = "self"
)

// connectionsFlag gathers each NAME=URL unread, since the parser of flags would quote one that is refused.
type connectionsFlag []string

func (*connectionsFlag) Type() string   { return "connection" }
func (*connectionsFlag) String() string { return "" }

func (c *connectionsFlag) Set(text string) error {
	*c = append(*c, text)
	return nil
}

// readConnections takes those of the environment and of the flags, which win. It returns the names that stand for tine's own database.
func (s *settings) readConnections(environment []string) (own []string, err error) {
	var given []string
	for _, variable := range environment {
		if rest, ok := strings.CutPrefix(variable, connectionPrefix); ok {
			name, address, _ := strings.Cut(rest, "=")
			given = append(given, strings.ToLower(name)+"="+address)
		}
	}
	s.jobs.Connections = connector.Connections{}
	var flagged []string
	for i, text := range slices.Concat(given, s.connections) {
		name, address, found := strings.Cut(text, "=")
		if !found {
			name = "" // It may be a secret that has lost its name.
		}
		isSame := func(other string) bool { return connector.FoldName(other) == connector.FoldName(name) }
		own = slices.DeleteFunc(own, isSame)
		if address == ownDatabase {
			own, address = append(own, name), "postgres://"
		}
		c, err := connector.NewConnection(name, address)
		if err != nil {
			return nil, err
		}
		if i >= len(given) {
			if slices.ContainsFunc(flagged, isSame) {
				return nil, fmt.Errorf("--connection names %q twice", name)
			}
			flagged = append(flagged, name)
		}
		s.jobs.Connections.Add(c)
	}
	return own, connector.CheckConnections(s.jobs.Connections, s.jobs.ConnectorKinds)
}

// connectToOwnDatabase comes once the URL of that is known.
func (s *settings) connectToOwnDatabase(names []string) error {
	for _, name := range names {
		c, err := connector.NewConnection(name, s.jobs.DatabaseURL)
		if err != nil {
			return fmt.Errorf("--connection %s=%s needs a --database-url that starts with postgres://", name, ownDatabase)
		}
		s.jobs.Connections.Add(c)
	}
	return nil
}
