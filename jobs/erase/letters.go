package erase

import (
	"encoding/json"
	"slices"
	"strings"

	"github.com/tine-stream/tine/engine"
	"github.com/tine-stream/tine/engine/codec"
	"github.com/tine-stream/tine/engine/column"
	"github.com/tine-stream/tine/engine/exec"
)

// letterJudge tells which dead letters are the value's.
type letterJudge struct {
	*Target
	// names has, by the path of a step, the names under which its letters have the field.
	names map[string][]string
	// rereaders has, by the name of a source, what reads only the field from the text of its invalid tuples.
	rereaders map[string]*codec.Rereader
}

func newLetterJudge(t *Target) *letterJudge {
	j := &letterJudge{Target: t, names: map[string][]string{}, rereaders: map[string]*codec.Rereader{}}
	for _, node := range t.job.Plan.Streams.Nodes {
		j.names[node.Path] = append(j.names[node.Path], t.namesIn(node)...)
		for _, edge := range node.Inputs {
			j.names[node.Path] = append(j.names[node.Path], t.NamesIn(edge.From)...)
		}
	}
	for _, source := range t.job.Plan.Sources {
		fields := column.Pick(source.Fields, t.In(source.Node))
		for i := range fields {
			fields[i].Default, fields[i].Nullable = nil, true
		}
		if len(fields) > 0 && t.Value.IsNumber() {
			j.rereaders[source.Name] = source.NewDecoder(fields).NewRereader()
		}
	}
	return j
}

func (j *letterJudge) owns(letter engine.DeadLetter) bool {
	if owns, isKnown := j.reread(letter); isKnown {
		return owns
	}
	return j.Value.IsInTuple(letter.Tuple, append(slices.Clip(j.names[letter.Step]), j.Field))
}

// errorOf returns what is to be kept of another's error. One that only quotes its own tuple stays as it is, since a rebuild
// knows by the error that the tuple has failed before.
func (j *letterJudge) errorOf(letter engine.DeadLetter) string {
	if j.Value.IsInRawText(letter.Tuple) {
		return letter.Error
	}
	return j.Value.Redact(letter.Error)
}

// reread judges raw text by the field, if the value is a number and the field can be read. As a token, the customer 1 would be
// in any tuple that has an amount of 1, and so would take other customers' letters along.
func (j *letterJudge) reread(letter engine.DeadLetter) (owns, isKnown bool) {
	var raw string
	reader := j.rereaders[strings.TrimPrefix(letter.Step, "sources.")]
	if reader == nil || json.Unmarshal(letter.Tuple, &raw) != nil {
		return false, false
	}
	read := reader.Table()
	read.Reset()
	if reader.Check([]byte(raw), letter.Syntax) != nil || reader.Add([]byte(raw), letter.Syntax) != nil || read.Len != 1 {
		return false, false
	}
	return j.Value.IsInRow(read.Cols, exec.Positions(len(read.Cols)), 0), slices.ContainsFunc(read.Cols, func(col *column.Vector) bool { return !col.IsNull(0) })
}
