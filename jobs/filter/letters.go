package filter

import (
	"encoding/json"
	"slices"
	"strings"

	"github.com/go-faster/jx"

	"github.com/tine-stream/tine/engine"
	"github.com/tine-stream/tine/engine/plan"
	"github.com/tine-stream/tine/jobs/joberr"
)

// Listed has the names that a token may read, if it has lists.
type Listed struct{ Sources, States []string }

// Letters chooses the dead letters that a token may see. A nil one shows all. It is not safe for concurrent use.
type Letters struct {
	tenant Tenant
	// isShown is by path. It lacks the steps that the topology no longer has, of which nothing is known.
	isShown map[string]bool
	// raw is by the path of a source.
	raw map[string]*rawTuples
}

// ChooseLetters returns nil if there is neither a tenant nor lists, and an ErrForbidden if no letter could be shown.
func ChooseLetters(p *plan.Plan, tenant Tenant, listed *Listed) (*Letters, error) {
	if len(tenant) == 0 && listed == nil {
		return nil, nil
	}
	l := &Letters{tenant: tenant, isShown: map[string]bool{}, raw: map[string]*rawTuples{}}
	isListed, HasField := listed.nodesOf(p), len(tenant) == 0
	for _, node := range p.Streams.Nodes {
		if !node.IsForViews() || node.View != nil && node == node.View.State.Writer {
			others, hasOthers := l.isShown[node.Path]
			l.isShown[node.Path] = (others || !hasOthers) && isListed(node) && tenant.canTellLettersOf(node)
		}
		if condition, _ := tenant.Bind("", node.Schema); condition != nil {
			HasField = true
		}
	}
	for _, source := range p.Sources {
		l.raw[source.Node.Path] = tenant.rawTuplesOf(source)
	}
	switch {
	case !HasField:
		return nil, joberr.Errorf(joberr.ErrForbidden, "this token is only for rows with %s, and no tuple of this topology can have that", tenant)
	case !slices.ContainsFunc(p.Sources, func(source *plan.Source) bool { return isListed(source.Node) }):
		return nil, joberr.Errorf(joberr.ErrForbidden, "this token is only for what it lists, and dead letters have the tuples of sources, of which it lists none")
	}
	return l, nil
}

// nodesOf returns whether the tuples that fail at a node have only values of what is listed. Those of views never count as such.
func (l *Listed) nodesOf(p *plan.Plan) func(*plan.Node) bool {
	if l == nil {
		return func(*plan.Node) bool { return true }
	}
	unlisted := p.NodesAfter(
		func(source *plan.Source) bool { return !slices.Contains(l.Sources, source.Name) },
		func(state *plan.State) bool { return !slices.Contains(l.States, state.Name) },
	)
	return func(node *plan.Node) bool {
		if len(node.Inputs) == 0 {
			return !node.IsForViews() && !unlisted[node.ID]
		}
		return !node.IsForViews() && !slices.ContainsFunc(node.Inputs, func(in plan.Edge) bool { return unlisted[in.From.ID] })
	}
}

// canTellLettersOf reports whether the tenant's fields say whose a tuple is that fails at a node, if it has them.
func (t Tenant) canTellLettersOf(node *plan.Node) bool {
	if node.View != nil {
		_, err := t.BindState(node.View.State)
		return err == nil
	}
	for _, in := range node.Inputs {
		for position, field := range in.From.Schema {
			if t.HasField(field.Name) && (plan.Origin{Node: in.From, Field: position}).IsAggregated() {
				return false
			}
		}
	}
	return true
}

// Show reports whether the token may see a letter, and takes out of its error what could tell of others' tuples.
func (l *Letters) Show(letter *engine.DeadLetter) bool {
	if l == nil {
		return true
	}
	if isShown := l.isShown[letter.Step]; !isShown || len(l.tenant) == 0 {
		return isShown
	}
	var raw string
	isRaw := letter.Code == engine.CodeInvalid && jx.Raw(letter.Tuple).Type() == jx.String && json.Unmarshal(letter.Tuple, &raw) == nil
	// A stray quote makes one row of several lines of a CSV, which may be other tenants'.
	if isRow := strings.Contains(letter.Syntax, "\n"); isRow && strings.ContainsAny(strings.TrimSpace(raw), "\r\n") {
		return false
	}
	if isRaw && !l.raw[letter.Step].allows([]byte(raw), letter.Syntax) || !isRaw && !l.tenant.allowsJSON(letter.Tuple) {
		return false
	}
	letter.Error = errorForTenant(letter, isRaw)
	return true
}

// allowsJSON reports whether a tuple has each of the tenant's fields with its value. A row of a join may have a name twice.
func (t Tenant) allowsJSON(tuple []byte) bool {
	for name, want := range t {
		found, differs := false, false
		err := jx.DecodeBytes(tuple).ObjBytes(func(d *jx.Decoder, key []byte) error {
			if !strings.EqualFold(string(key), name) {
				return d.Skip()
			}
			isNumber := d.Next() == jx.Number
			text, isScalar, err := scalarText(d)
			if isNumber && withoutScale(text) == withoutScale(want) {
				text = want
			}
			found, differs = true, differs || !isScalar || text != want
			return err
		})
		if err != nil || !found || differs {
			return false
		}
	}
	return true
}

// withoutScale drops the zeros that end a decimal's fraction, since 42.0 is the tenant 42.
func withoutScale(number string) string {
	if !strings.Contains(number, ".") || strings.ContainsAny(number, "eE") {
		return number
	}
	return strings.TrimSuffix(strings.TrimRight(number, "0"), ".")
}

func scalarText(d *jx.Decoder) (text string, isScalar bool, err error) {
	switch d.Next() {
	case jx.String:
		text, err = d.Str()
		return text, true, err
	case jx.Number, jx.Bool:
		raw, err := d.Raw()
		return string(raw), true, err
	default:
		return "", false, d.Skip()
	}
}

// errorForTenant keeps the errors that are known to be about the letter's own tuple alone.
func errorForTenant(letter *engine.DeadLetter, isRaw bool) string {
	if isRaw {
		// What comes before the field is a line or an offset, which counts the tuples that came with this one.
		if at := strings.Index(letter.Error, `field "`); at >= 0 {
			return letter.Error[at:]
		}
		return "the tuple does not fit its source"
	}
	switch letter.Code {
	case engine.CodeInvalid, engine.CodeExpression, engine.CodeAggregate, engine.CodeOperator, engine.CodeMissing, engine.CodeAhead:
		return letter.Error
	case engine.CodeLate:
		return "late: every window for the tuple's time has closed" // The watermark is the time of another's tuple.
	case engine.CodeSkipped:
		return "the tuple's batch failed, and was skipped"
	default:
		return "the tuple failed"
	}
}
