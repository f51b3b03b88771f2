package cli

import (
	"errors"
	"fmt"
	"net/http"
	"strings"

	"github.com/tine-stream/tine/api/client"
	"github.com/tine-stream/tine/api/wire"
	"github.com/tine-stream/tine/engine/codec"
	"github.com/tine-stream/tine/engine/codec/split"
)

func (p *pusher) report(r pushResult) error {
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
		if r.Skipped == 0 {
			skipped = "the lines" // A load from before the ledger counted tuples has stored them.
		}
		if r.SkippedLine < r.StoredLine {
			skipped += fmt.Sprintf(", up to line %d,", r.SkippedLine)
		}
		say(p.notes, "skipped %s that an earlier push had stored; --again pushes them once more", skipped)
	}
	if r.Equals != "" {
		say(p.notes, "%s has the same content as %s, which the source had already; both count", p.name, r.Equals)
	}
	for _, note := range r.Notes {
		say(p.notes, "%s: %s", p.name, note)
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
		say(p.notes, "%s", afterFailure(p.topology, *r.Job))
	default:
		say(p.notes, "the tuples are stored, but the job is paused; tine resume %s processes them", p.topology)
	}
	return nil
}

func (p *pusher) noteDeadLetters() {
	from := p.stored.Job.AcceptedBatchID + 1
	page, err := p.client.DeadLetterPage(p.ctx, p.topology, client.DeadLetterOptions{FeedOptions: client.FeedOptions{FromBatch: from, Limit: 1}})
	if err == nil && len(page.Items) > 0 { // The push has succeeded even if this fails.
		say(p.notes, "there are new dead letters, such as: %s", page.Items[0].Error)
		say(p.notes, "tine dead-letters %s --from-batch %d lists them", p.topology, from)
	}
}

// reportFailure says what is stored, and how to go on.
func (p *pusher) reportFailure(r pushResult, err error) error {
	stored := "nothing was stored"
	if r.StoredLine > 0 {
		stored = fmt.Sprintf("the first %s, up to line %d, are stored", counted(r.Accepted+r.Rejected+r.Skipped, "tuple"), r.StoredLine)
	}
	if causes := p.contentErrors(err); len(causes) > 0 {
		for _, cause := range causes {
			say(p.notes, "%s: %s", p.name, cause.Message)
		}
		return fmt.Errorf("%s; %s", stored, p.adviceFor(causes[0], r))
	}
	if refusal, ok := errors.AsType[*client.Error](err); ok && len(refusal.Errors) > 0 && refusal.Errors[0].Path == "again" {
		return fmt.Errorf("%s: %s; if all of it is new, give --again, and otherwise push what the job lacks under another name", p.name, refusal.Errors[0].Message)
	}
	if r.StoredLine > 0 {
		say(p.notes, "%s; the same command goes on from there", stored)
	}
	return fmt.Errorf("%s: %w", p.name, err)
}

// contentErrors returns what is wrong with the input's content.
func (p *pusher) contentErrors(err error) (causes []wire.Fault) {
	if refusal, ok := errors.AsType[*client.Error](err); ok && refusal.Status == http.StatusUnprocessableEntity {
		for _, cause := range refusal.Errors {
			cause.Message = strings.TrimPrefix(cause.Message, p.source+": ") // The file's name labels it instead.
			causes = append(causes, cause)
		}
	}
	return causes
}

// adviceFor says what to do about an error in the input. One with no line is about a piece as a whole.
func (p *pusher) adviceFor(cause wire.Fault, r pushResult) string {
	_, named := split.FormatOf(p.name)
	advice := "fix the input and run the same command again"
	switch {
	case cause.Line == 0 && cause.Path != "": // The path is a join's.
		return "tine push sends one source at a time, so it cannot feed this join"
	case cause.Line == 0 && p.format == codec.Lines:
		return "--format text needs a source with one field; for any other, give --format json or csv"
	case cause.Line == 0: // It is too large once it is decoded.
		return "give a smaller --piece-kib"
	case cause.Line == 1 && !named && !p.cmd.Flags().Changed("format"):
		return "the input was read as JSON; if it is not, give --format csv, tsv or text"
	case r.notUTF8:
		return "the input is not UTF-8: give its --charset, or " + advice
	case !p.options.SkipInvalid:
		advice += ", or add --on-error skip"
	}
	return advice
}
