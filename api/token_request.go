package api

import (
	"encoding/json"
	"maps"
	"net/http"
	"slices"
	"strings"
	"time"
	"unicode"

	"github.com/tine-stream/tine/api/wire"
	"github.com/tine-stream/tine/engine/topology"
	"github.com/tine-stream/tine/jobs/tokens"
)

const longestTokenName = 200

func refuseToken(format string, args ...any) error {
	return refuse(http.StatusUnprocessableEntity, format, args...)
}

// checkToken does not look for the names in any topology, since a token may be made before its topology.
func checkToken(request wire.TokenRequest) (token tokens.Token, err error) {
	token = tokens.Token{Name: request.Name, Scopes: sortedSet(request.Scopes)}
	if request.Topology != nil {
		token.Topology = *request.Topology
		if !topology.IsName(token.Topology) {
			return token, refuseToken("no topology can have the name %q: for all of them, leave it out", token.Topology)
		}
	}
	if len(token.Name) > longestTokenName || strings.ContainsFunc(token.Name, unicode.IsControl) {
		return token, refuseToken("a token's name is one line of at most %d bytes", longestTokenName)
	}
	if len(token.Scopes) == 0 || slices.ContainsFunc(token.Scopes, func(scope string) bool { return !slices.Contains(scopes, scope) }) {
		return token, refuseToken("scopes must list some of %s, not %q", strings.Join(scopes, ", "), request.Scopes)
	}
	if err := checkWhere(request.Where); err != nil {
		return token, err
	}
	token.Where = request.Where
	token.Lists, err = checkLists(request)
	if err == nil && token.IsLimited() && slices.Contains(token.Scopes, string(scopeAdmin)) {
		err = refuseToken("a token with where, states, outputs or sources cannot have the scope admin, with which it could change the topology or make another token")
	}
	return token, err
}

// sortedSet never returns nil, so that an empty list stays one in JSON.
func sortedSet(names []string) []string {
	return append([]string{}, slices.Compact(slices.Sorted(slices.Values(names)))...)
}

func checkWhere(where wire.FieldValues) error {
	if where != nil && len(where) == 0 {
		// This is what JavaScript makes of {tenant: undefined}.
		return refuseToken("where names no field: for a token that reads all rows, leave it out")
	}
	for _, field := range slices.Sorted(maps.Keys(where)) {
		if field == "" {
			return refuseToken("where: a field's name cannot be empty")
		}
		var diagnostics topology.Diagnostics
		if topology.CheckFieldName(topology.Name{Text: field}, &diagnostics); len(diagnostics) > 0 {
			return refuseToken("where: %s", diagnostics[0].Message)
		}
		switch value := where[field].(type) {
		case json.Number, bool:
		case string:
			if strings.ContainsRune(value, 0) {
				return refuseToken("where: the value of %q contains U+0000, which no field can hold", field)
			}
		default:
			return refuseToken("where: the value of %q must be one string, number or bool", field)
		}
	}
	return nil
}

func checkLists(request wire.TokenRequest) (map[tokens.Kind][]string, error) {
	lists := map[tokens.Kind][]string{tokens.States: request.States, tokens.Outputs: request.Outputs, tokens.Sources: request.Sources}
	maps.DeleteFunc(lists, func(_ tokens.Kind, names []string) bool { return names == nil })
	for _, kind := range slices.Sorted(maps.Keys(lists)) {
		lists[kind] = sortedSet(lists[kind])
		if at := slices.IndexFunc(lists[kind], func(name string) bool { return !topology.IsName(name) }); at >= 0 {
			return nil, refuseToken("%s: none can have the name %q", kind, lists[kind][at])
		}
	}
	return lists, nil
}

// parseLifetime takes a topology's durations, which have days, and Go's, which have fractions. It returns 0 for none.
func parseLifetime(text wire.Lifetime) (time.Duration, error) {
	if text == "" {
		return 0, nil
	}
	life, err := topology.ParseDuration(string(text))
	if err != nil {
		life, err = time.ParseDuration(string(text))
	}
	if err != nil || life < time.Millisecond {
		return 0, refuseToken("expires_in must be a duration above zero and under 292 years, such as 90s, 15m or 7d, not %q", text)
	}
	return life, nil
}
