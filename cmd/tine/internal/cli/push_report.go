package cli

import (
	"errors"
	"fmt"
	"net/http"
	"strings"

	"github.com/tine-stream/tine/api/client"
	"github.com/tine-stream/tine/cmd/tine/internal/upload"
	"github.com/tine-stream/tine/engine/codec"
	"github.com/tine-stream/tine/engine/codec/split"
)

func (p *pusher) report(r upload.Result) error {
	summary := "pushed " + counted(r.Accepted, "tuple")
	if r.Rejected > 0 {
		summary += fmt.Sprintf(" and rejected %d", r.Rejected)
	}
	stage := "accepted"
	if r.Committed {
		stage = "committed"
	}
	if err := p.print(r, "%s; %s through batch %d", summary, stage, r.BatchID); err != nil {
		return err
	}
	if r.SkippedLine > 0 {
		skipped := counted(r.Skipped, "tuple")
		if r.SkippedLine < r.StoredLine {
			skipped += fmt.Sprintf(", up to line %d,", r.SkippedLine)
		}
		say(p.notes, "skipped %s that an earlier push had stored; --again pushes them once more", skipped)
	}
	if len(r.IgnoredFields) > 0 {
		say(p.notes, "the source has no field for: %s", strings.Join(r.IgnoredFields, ", "))
	}
	switch {
	case r.Job == nil:
	case r.Committed:
		p.noteDeadLetters()
	case r.Job.Status == "stalled":
		say(p.notes, "the tuples are stored, but %s", *r.Job.Error)
	case r.Job.Error != nil:
		say(p.notes, "the tuples are stored, but the job has failed: %s", *r.Job.Error)
		say(p.notes, "%s", afterFailure(p.Topology, *r.Job))
	default:
		say(p.notes, "the tuples are stored, but the job is paused; tine resume %s processes them", p.Topology)
	}
	return nil
}

func (p *pusher) noteDeadLetters() {
	from := p.Stored.Job.AcceptedBatchID + 1
	page, err := p.client.DeadLetterPage(p.ctx, p.Topology, client.DeadLetterOptions{FeedOptions: client.FeedOptions{FromBatch: from, Limit: 1}})
	if err == nil && len(page.Items) > 0 { // The push has succeeded even if this fails.
		say(p.notes, "there are new dead letters, such as: %s", page.Items[0].Error)
		say(p.notes, "tine dead-letters %s --from-batch %d lists them", p.Topology, from)
	}
}

// reportFailure says what is stored, and how to go on.
func (p *pusher) reportFailure(r upload.Result, err error) error {
	stored := "nothing was stored"
	if r.StoredLine > 0 {
		stored = fmt.Sprintf("the first %s, up to line %d, are stored", counted(r.Accepted+r.Rejected+r.Skipped, "tuple"), r.StoredLine)
	}
	if faults := tupleFaults(err); faults != nil {
		for _, fault := range faults {
			say(p.notes, "%s: %s", p.name, inFlags.Replace(strings.TrimPrefix(fault, p.Source+": ")))
		}
		return fmt.Errorf("%s; %s", stored, p.afterInvalid(faults[0]))
	}
	if _, ok := errors.AsType[*upload.CannotResumeError](err); ok {
		return fmt.Errorf("%s: %w; if all of it is new, give --again, and otherwise push what the job lacks from another path", p.name, err)
	}
	if client.StatusOf(err) == http.StatusRequestEntityTooLarge {
		return fmt.Errorf("%w; give a smaller --piece-kib", err)
	}
	if r.StoredLine > 0 {
		say(p.notes, "%s; the same command goes on from there", stored)
	}
	return fmt.Errorf("%s: %w", p.name, err)
}

// tupleFaults returns the messages of an error that is about the input's content.
func tupleFaults(err error) (messages []string) {
	if invalid, ok := errors.AsType[*codec.InvalidError](err); ok {
		return []string{invalid.Error()}
	}
	if refusal, ok := errors.AsType[*client.Error](err); ok && refusal.Status == http.StatusUnprocessableEntity {
		for _, fault := range refusal.Errors {
			messages = append(messages, fault.Message)
		}
	}
	return messages
}

func (p *pusher) afterInvalid(fault string) string {
	_, named := split.FormatOf(p.name)
	switch {
	case !named && !p.cmd.Flags().Changed("format") && strings.Contains(fault, "line 1: "):
		return "the input was read as JSON; if it is not, give --format csv, tsv or text"
	case strings.Contains(fault, "would reach no state or output"):
		return "tine push sends one source at a time, so it cannot feed this join"
	case strings.Contains(fault, "decoded, the push is past the limit"):
		return "give a smaller --piece-kib"
	case strings.Contains(fault, "no row is a header") && p.Stored == nil:
		return "with a token that lacks the scope read, the header must be the first row"
	case p.SkipInvalid:
		return "fix the input and run the same command again"
	default:
		return "fix the input and run the same command again, or add --on-error skip"
	}
}
