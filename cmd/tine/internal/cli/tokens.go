package cli

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/tine-stream/tine/api/client"
	"github.com/tine-stream/tine/api/wire"
)

func newTokenCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "token",
		Aliases: []string{"tokens"},
		Short:   "Make, list and revoke access tokens",
		Example: "  tine token create crawler --scope push --topology wordcount\n  tine token ls\n  tine token revoke ID",
		// Without these, cobra would answer a misspelt command with the help, and succeed.
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
	new(session).addFlags(cmd) // As on the root, so that they can stand before the next command's name.
	cmd.AddCommand(newTokenCreateCommand(), newTokenListCommand(), newTokenRevokeCommand())
	return cmd
}

// tokenFlags are those of token create.
type tokenFlags struct {
	wire.TokenRequest
	topology, expiresIn string
	where               []string
}

func newTokenCreateCommand() *cobra.Command {
	var f tokenFlags
	cmd := remote(&cobra.Command{
		Use:   "create NAME",
		Short: "Make a token, and print it",
		Long: `Make a token, and print it. It cannot be shown again. NAME says what it is for.
With --where it reads and pushes only the rows that have that value. With any of --state, --output and --source it reads only those.`,
		Example: "  tine token create crawler --scope push --topology wordcount\n" +
			"  tine token create dashboard --scope read --where tenant=acme --state usage --expires-in 15m",
		Args: arguments(1, 1),
	}, func(s *session, args []string) error {
		request, err := f.request(s.cmd, args[0])
		if err != nil {
			return err
		}
		token, err := s.client.CreateToken(s.ctx, request)
		if err != nil {
			return err
		}
		if !s.asJSON {
			say(s.notes, "made the token %s, which expires %s; it cannot be shown again", token.ID, describeExpiry(token))
		}
		return s.print(token, "%s", token.Token)
	})
	flags := cmd.Flags()
	flags.StringSliceVar(&f.Scopes, "scope", nil, "a `scope`: push, read or admin; repeat it for more")
	flags.StringVar(&f.topology, "topology", "", "only for the topology of this `name`")
	flags.StringArrayVar(&f.where, "where", nil, "only for the rows with `FIELD=VALUE`; repeat it for more fields")
	flags.StringSliceVar(&f.States, "state", nil, "the `name` of a state or a view that it may read; repeat it for more")
	flags.StringSliceVar(&f.Outputs, "output", nil, "the `name` of an output that it may read; repeat it for more")
	flags.StringSliceVar(&f.Sources, "source", nil, "the `name` of a source that it may push to or read; repeat it for more")
	flags.StringVar(&f.expiresIn, "expires-in", "", "how long it lasts, as a `duration` such as 15m or 30d (default: until it is revoked)")
	return cmd
}

// request refuses empty values, so that an unset variable cannot make a token that allows more than was meant.
func (f *tokenFlags) request(cmd *cobra.Command, name string) (wire.TokenRequest, error) {
	request := f.TokenRequest
	request.Name, request.ExpiresIn = name, wire.Lifetime(f.expiresIn)
	if len(request.Scopes) == 0 {
		return request, errors.New("give --scope push, read or admin")
	}
	if cmd.Flags().Changed("expires-in") && f.expiresIn == "" {
		return request, errors.New("--expires-in is empty: give it a value, or leave it out for a token that lasts until it is revoked")
	}
	if cmd.Flags().Changed("topology") {
		request.Topology = &f.topology
	}
	for _, condition := range f.where {
		field, value, _ := strings.Cut(condition, "=")
		if field == "" || value == "" {
			return request, fmt.Errorf("--where takes FIELD=VALUE, such as tenant=acme, not %q", condition)
		}
		if _, isRepeated := request.Where[field]; isRepeated {
			return request, fmt.Errorf("--where names the field %q twice, and a token is for one value", field)
		}
		if request.Where == nil {
			request.Where = wire.FieldValues{}
		}
		request.Where[field] = value
	}
	return request, nil
}

func newTokenListCommand() *cobra.Command {
	return remote(&cobra.Command{
		Use:     "ls",
		Aliases: []string{"list"},
		Short:   "List the tokens that have not expired, without their secrets",
		Example: "  tine token ls\n  tine token ls --json | jq -r '.tokens[] | select(.where.tenant == \"acme\") | .id'",
		Args:    arguments(0, 0),
	}, func(s *session, _ []string) error {
		all, err := s.client.Tokens(s.ctx)
		switch {
		case err != nil:
			return err
		case s.asJSON:
			return printJSON(s.out, wire.Tokens{Tokens: all})
		case len(all) == 0:
			say(s.notes, "there are no tokens; tine token create makes one")
			return nil
		}
		t := newTable(s.out, "id", "name", "scopes", "topology", "expires", "limits")
		for _, token := range all {
			t.add(token.ID, token.Name, strings.Join(token.Scopes, ","), *cmp.Or(token.Topology, new("all")), describeExpiry(token), describeLimits(token))
		}
		return t.flush()
	})
}

func describeExpiry(token wire.Token) string {
	if token.ExpiresAt == nil {
		return "never"
	}
	return token.ExpiresAt.Format(time.RFC3339)
}

func describeLimits(token wire.Token) string {
	var limits []string
	for _, field := range slices.Sorted(maps.Keys(token.Where)) {
		limits = append(limits, fmt.Sprintf("%s=%v", field, token.Where[field]))
	}
	addList := func(kind string, names []string) {
		if names != nil {
			limits = append(limits, kind+": "+cmp.Or(strings.Join(names, ","), "none"))
		}
	}
	addList("states", token.States)
	addList("outputs", token.Outputs)
	addList("sources", token.Sources)
	return cmp.Or(strings.Join(limits, "; "), "none")
}

func newTokenRevokeCommand() *cobra.Command {
	return remote(&cobra.Command{
		Use:     "revoke ID",
		Aliases: []string{"rm"},
		Short:   "Revoke a token, on every server",
		Example: "  tine token revoke 4ipnzqcy6wsdsf2lgq3vmbbrlk",
		Args:    arguments(1, 1),
	}, func(s *session, args []string) error {
		switch err := s.client.RevokeToken(s.ctx, args[0]); {
		case client.StatusOf(err) == http.StatusNotFound:
			return fmt.Errorf("%s; tine token ls lists the ids", err.Error())
		case err != nil:
			return err
		}
		return s.print(map[string]string{"revoked": args[0]}, "revoked %s", args[0])
	})
}
