package app

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
)

func TestConnectionsComeFromFlagsAndTheEnvironment(t *testing.T) {
	const own = "postgres://127.0.0.1/tine"
	for _, test := range []struct{ environment, flags, want string }{
		{"TINE_CONNECTION_SHOP_DB=postgres://127.0.0.1/a?sslmode=disable TINE_TOKEN=a", "key=secret:a=b", "key=secret:a=b shop_db=postgres://127.0.0.1/a?sslmode=disable"},
		{"TINE_CONNECTION_A_B=secret:variable", "a-b=secret:flag", "a_b=secret:flag"},
		{"TINE_CONNECTION_A=self", "b=self", "a=" + own + " b=" + own},
		{"TINE_CONNECTION_A_B=self", "a-b=secret:flag", "a_b=secret:flag"},
		{"", "a=secret:1 a=secret:2", `--connection names "a" twice`},
		{"", "a_b=secret:1 a-b=secret:2", `--connection names "a-b" twice`},
		{"", "password", "a connection is NAME=URL"},
		{"TINE_CONNECTION_A=", "", `the connection "a" must be`},
		{"", "a=postgres://tine:pass/word@127.0.0.1", `the connection "a" cannot be used`},
	} {
		s := settings{connections: strings.Fields(test.flags)}
		s.derive()
		s.jobs.DatabaseURL = own
		names, err := s.readConnections(strings.Fields(test.environment))
		if err == nil {
			err = s.connectToOwnDatabase(names)
		}
		var read []string
		for _, name := range slices.Sorted(maps.Keys(s.jobs.Connections)) {
			read = append(read, name+"="+s.jobs.Connections[name].URL())
		}
		if err == nil && strings.Join(read, " ") != test.want || err != nil && !strings.HasPrefix(fmt.Sprint(err), test.want) {
			t.Errorf("%s, and the flags %s: got %v, %v; want %s", test.environment, test.flags, read, err, test.want)
		}
	}
}
