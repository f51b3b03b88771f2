// Package cli implements the commands that use a server or work offline: all except serve and version.
package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/tine-stream/tine/api/client"
)

const defaultURL = "http://127.0.0.1:8080"

// ClientCommands returns the commands that talk to a server.
func ClientCommands() []*cobra.Command {
	return []*cobra.Command{
		newApplyCommand(), newListCommand(), newStatusCommand(),
		newPushCommand(), newLoadCommand(), newLoadsCommand(), newGetCommand(), newQueryCommand(), newTuplesCommand(), newTailCommand(), newDeadLettersCommand(), newRetryCommand(),
		newPauseCommand(), newResumeCommand(), newSkipCommand(), newSkipRequestCommand(),
		newEraseCommand(), newErasuresCommand(), newRemoveCommand(), newTokenCommand(),
	}
}

// session is one run of a command that talks to a server.
type session struct {
	ctx        context.Context
	cmd        *cobra.Command
	out, notes io.Writer
	url, token string
	asJSON     bool
	// client does not retry, until reconnect is called.
	client *client.Client
}

// remote gives a command the flags that name a server, and has it run in a session. Each of its first arguments is
// a name of one of these kinds, which the shell can complete.
func remote(cmd *cobra.Command, run func(s *session, args []string) error, names ...nameKind) *cobra.Command {
	s := &session{cmd: cmd}
	s.addFlags(cmd)
	cmd.Args = s.suggesting(names, cmd.Args)
	cmd.RunE = func(_ *cobra.Command, args []string) error {
		if err := s.open(); err != nil {
			return err
		}
		return s.explain(run(s, args))
	}
	cmd.ValidArgsFunction = s.completer(names)
	return cmd
}

func (s *session) addFlags(cmd *cobra.Command) {
	cmd.Flags().StringVar(&s.url, "url", "", "the server's `URL` (default $TINE_URL, or "+defaultURL+")")
	cmd.Flags().StringVar(&s.token, "token", "", "a `token`, if the server needs one (default $TINE_TOKEN)")
	cmd.Flags().BoolVar(&s.asJSON, "json", false, "print JSON, for programs")
}

func (s *session) open() (err error) {
	s.ctx, s.out, s.notes = s.cmd.Context(), s.cmd.OutOrStdout(), s.cmd.ErrOrStderr()
	// With --url "$UNSET", falling back to the default would send the command to the wrong server.
	if s.cmd.Flags().Changed("url") && strings.TrimSpace(s.url) == "" {
		return errors.New("--url is empty: give it a value, or leave it out to use TINE_URL or the local server")
	}
	s.url = strings.TrimRight(cmp.Or(s.url, os.Getenv("TINE_URL"), defaultURL), "/")
	s.token = strings.TrimSpace(cmp.Or(s.token, os.Getenv("TINE_TOKEN")))
	if !strings.Contains(s.url, "://") {
		s.url = "http://" + s.url
	}
	s.client, err = client.New(s.url, client.Options{Token: s.token, RetryFor: -1})
	return err
}

// reconnect replaces the client by one with these options. Commands start with a client that does not retry, so that
// a missing server is reported at once.
func (s *session) reconnect(options client.Options) (err error) {
	options.Token = s.token
	s.client, err = client.New(s.url, options)
	return err
}

// print prints a value with --json, and otherwise a line for people.
func (s *session) print(value any, format string, args ...any) error {
	if s.asJSON {
		return printJSON(s.out, value)
	}
	say(s.out, format, args...)
	return nil
}

// withAdvice words a refusal about this HTTP parameter as its cause and the command's own advice, which names a flag
// instead. It leaves other errors as they are.
func withAdvice(err error, parameter, advice string) error {
	refusal, ok := errors.AsType[*client.Error](err)
	if !ok || len(refusal.Errors) == 0 || refusal.Errors[0].Path != parameter {
		return err
	}
	return fmt.Errorf("%s; %s", refusal.Errors[0].Message, advice)
}

// explain makes an error printable, and adds the next step where its cause does not say.
func (s *session) explain(err error) error {
	if err == nil {
		return nil
	}
	message := err.Error()
	failed, unanswered := errors.AsType[*url.Error](err)
	switch status := client.StatusOf(err); {
	case errors.Is(err, context.Canceled) || s.ctx.Err() != nil:
		message = "interrupted"
	case unanswered:
		message = fmt.Sprintf("no answer from %s (%v); start a server with tine serve, or give --url or TINE_URL", withoutPassword(s.url), failed.Err)
	case status >= http.StatusMultipleChoices && status < http.StatusBadRequest:
		message += "; check --url or TINE_URL"
	case status == http.StatusUnauthorized && s.token == "":
		message = "the server needs a token; give --token or TINE_TOKEN"
	case status == http.StatusUnauthorized || status == http.StatusForbidden && s.token != "":
		message += "; check --token or TINE_TOKEN"
	case status == http.StatusNotFound && s.hasNoTopologies():
		message += "; tine apply FILE creates one"
	}
	return errors.New(printable(message))
}

func (s *session) hasNoTopologies() bool {
	all, err := s.client.List(s.ctx)
	return err == nil && len(all) == 0
}

func withoutPassword(serverURL string) string {
	parsed, err := url.Parse(serverURL)
	if err != nil {
		return "the server"
	}
	return parsed.Redacted()
}
