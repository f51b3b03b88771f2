package retry

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/tine-stream/tine/engine"
	"github.com/tine-stream/tine/engine/codec"
	"github.com/tine-stream/tine/engine/column"
	"github.com/tine-stream/tine/engine/exec"
	"github.com/tine-stream/tine/engine/plan"
	"github.com/tine-stream/tine/jobs/joberr"
)

const sourcePrefix = "sources."

// letterLimits let through any tuple that a step has made a letter of.
var letterLimits = codec.Options{MaxTupleBytes: 4 << 20, MaxDepth: 10_000}

// routeKey is all of a letter that its route depends on.
type routeKey struct {
	version  int
	step     string
	isFanOut bool
}

// route reads the letters of one step as the input of the node at which they go on.
type route struct {
	// version is the one that made the letters.
	version int
	// refusal, unless nil, stands in for the rest.
	refusal error
	*plan.Reentry
	// source is set if the tuples start again there, and text reads those that it found invalid.
	source *plan.Source
	text   *codec.Rereader
	tuples *codec.Messages
	// warning is that of its items.
	warning string
	// passages go by the CountedIn of letters.
	passages map[string]passageOrRefusal
}

type passageOrRefusal struct {
	passage *plan.Passage
	refusal error
}

// passageFor returns the way of the tuples that these effects have had, besides those before the failing step.
func (r *route) passageFor(p *plan.Plan, countedIn []string) (*plan.Passage, error) {
	key := strings.Join(countedIn, ",")
	known, found := r.passages[key]
	if !found {
		known.passage, known.refusal = p.PassageFrom(r.Node, slices.Concat(r.CountedIn, countedIn))
		switch {
		case known.refusal != nil || !slices.Contains(known.passage.Closed, r.Node):
		case len(countedIn) > 0:
			known.refusal = errReplayed
		default:
			known.refusal = errors.New("the step now leads only to what has had the tuple")
		}
		r.passages[key] = known
	}
	return known.passage, known.refusal
}

func (r *Resolver) routeOf(ctx context.Context, letter engine.DeadLetter) (_ *route, err error) {
	key := routeKey{letter.Version, letter.Step, exec.IsFanOutError(letter.Error)}
	if key.version == 0 {
		if key.version, err = r.versionThatAccepted(ctx, letter.ID.Batch); err != nil {
			return nil, err
		}
	}
	if r.routes[key] == nil {
		made, err := r.newRoute(ctx, key)
		if err != nil {
			return nil, err
		}
		made.version, r.routes[key] = key.version, made
	}
	return r.routes[key], nil
}

// versionThatAccepted stands in for the version of a letter in the first format. A later one may have run the batch, so
// route.check compares the letter's fields with the step's.
func (r *Resolver) versionThatAccepted(ctx context.Context, batchID engine.BatchID) (version int, err error) {
	if r.firstBatches == nil {
		r.firstBatches, err = r.store.FirstBatches(ctx, r.job.ID)
	}
	version, _ = slices.BinarySearch(r.firstBatches, batchID+1)
	return version, err
}

func (r *Resolver) newRoute(ctx context.Context, key routeKey) (_ *route, err error) {
	p, made := r.job.Plan, &route{}
	name, isOfSource := strings.CutPrefix(key.step, sourcePrefix)
	switch {
	case strings.HasPrefix(key.step, "views."):
		return &route{refusal: errors.New("a view takes a failing row in by itself, once the row or the view is corrected")}, nil
	case key.step == "sources":
		return &route{refusal: errors.New("the letter stands for a whole batch, and has no tuple")}, nil
	}
	old := r.plans[key.version]
	if old == nil && (!isOfSource || key.isFanOut) {
		if old, err = r.job.PlanOfVersion(ctx, key.version); errors.Is(err, joberr.ErrConflict) {
			return &route{refusal: err}, nil
		} else if err != nil {
			return nil, err
		}
		r.plans[key.version] = old
	}
	switch {
	case key.isFanOut && old.RejectsWhatItEmits(key.step):
		made.refusal = errors.New("the step has processed the tuple, which then made too many in later steps; a rebuild runs it from its source")
	case isOfSource:
		made.Reentry, made.refusal = p.ReenterAtSource(name)
	default:
		made.Reentry, made.refusal = p.Reenter(old, key.step)
	}
	r.prepare(made, key.step)
	return made, nil
}

// prepare completes a route that has its Reentry. A refused one needs nothing.
func (r *Resolver) prepare(made *route, step string) {
	if made.refusal != nil {
		return
	}
	name, isOfSource := strings.CutPrefix(step, sourcePrefix)
	if isOfSource {
		made.source = r.job.Plan.Source(name)
		made.text = r.job.Decoders[made.source.Index].NewRereader()
	}
	if made.Unreached != "" {
		made.warning = fmt.Sprintf("the letters of %s cannot be taken back to %s, which has changed, so they go on with the values that they had; "+
			"a rebuild runs their tuples from the source", step, made.Unreached)
	}
	made.tuples, made.passages = codec.Settings{TakesAnyObject: true}.NewDecoder(name, made.Fields).NewMessages(letterLimits), map[string]passageOrRefusal{}
}

// check says why a letter cannot run, if so. Raw text that is still invalid can: it fails again, as in any step.
func (r *route) check(letter engine.DeadLetter) error {
	switch {
	case letter.Code == engine.CodeAggregate:
		return errors.New("the letter has a group's key, and not its tuples; a rebuild runs them again")
	case r.refusal != nil:
		return r.refusal
	case r.source != nil && isRaw(letter) && (letter.Code == engine.CodeInvalid || letter.Syntax != ""):
		return r.text.Check(rawText(letter), letter.Syntax)
	case isRaw(letter):
		return errors.New("the tuple was too large, so the letter has only its start; a rebuild runs it from its source")
	case letter.Syntax == codec.Unrepeatable:
		return errors.New("the letter is only an example of what failed in a load that was computed outside tine; a rebuild runs the load again")
	case r.source != nil && r.source.Kafka != nil && r.source.State != nil && letter.Code != engine.CodeExpression:
		return errors.New("the letter does not say whether its record put a row or deleted one")
	case r.source == nil && letter.Version == 0 && !slices.Equal(keysOf(letter.Tuple), r.Letter.Names()):
		return errors.New("it is not known which version of the topology made the letter")
	}
	if _, invalid := r.read(letter); invalid != nil {
		// The cause is left out, since it quotes the value and so would make a reason of its own for each letter.
		return fmt.Errorf("the letter has no value that fits the field %q as it is now", invalid.Field)
	}
	return nil
}

// read returns a table with the letter's tuple, which is valid until the next call.
func (r *route) read(letter engine.DeadLetter) (*column.Table, *codec.Invalid) {
	if isRaw(letter) {
		r.text.Table().Reset()
		return r.text.Table(), r.text.Add(rawText(letter), letter.Syntax)
	}
	r.tuples.Table().Reset()
	return r.tuples.Table(), r.tuples.Add(letter.Tuple)
}

func rawText(letter engine.DeadLetter) []byte {
	var text string
	_ = json.Unmarshal(letter.Tuple, &text) // tine has written it. If it were no string, the empty text would be invalid.
	return []byte(text)
}

// keysOf returns the keys of a JSON object in their order, as far as it can be read.
func keysOf(object []byte) (keys []string) {
	decoder := json.NewDecoder(bytes.NewReader(object))
	for _, err := decoder.Token(); err == nil && decoder.More(); err = decoder.Decode(new(json.RawMessage)) {
		token, _ := decoder.Token() // After an error, the next call fails too.
		key, _ := token.(string)
		keys = append(keys, key)
	}
	return keys
}
