package steps

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/tine-stream/tine/engine/column"
	"github.com/tine-stream/tine/engine/plan"
	"github.com/tine-stream/tine/engine/topology"
)

// This file has the steps in SQL, for the message that shows which view a refused stream was meant to be. A step needs no
// entry here: the message then says that the view leaves it out.

// Suggest implements plan.Suggester.
func (s *filterStep) Suggest(sql *plan.Suggestion, _ *plan.Node) {
	sql.Where(sql.Spell(s.Condition.Syntax))
}

// Suggest implements plan.Suggester.
func (s *eachStep) Suggest(sql *plan.Suggestion, _ *plan.Node) {
	sql.Append(sql.Items(s.Fields))
}

// Suggest implements plan.Suggester.
func (s *mapStep) Suggest(sql *plan.Suggestion, _ *plan.Node) {
	sql.Replace(sql.Items(s.Fields))
}

// Suggest implements plan.Suggester.
func (s *projectStep) Suggest(sql *plan.Suggestion, node *plan.Node) { sql.Keep(node.Schema.Names()) }

// Suggest implements plan.Suggester.
func (s *dropStep) Suggest(sql *plan.Suggestion, node *plan.Node) { sql.Keep(node.Schema.Names()) }

// givesRowsInSQL matches a call of a function that gives an array in a step, and rows in a SELECT.
var givesRowsInSQL = regexp.MustCompile(`^(generate_series|jsonb_array_elements|jsonb_object_keys|jsonb_each)(_text)?\(`)

// Suggest implements plan.Suggester.
func (s *explodeStep) Suggest(sql *plan.Suggestion, _ *plan.Node) {
	rows, name := sql.Spell(s.Fields[0].Value.Syntax), plan.QuoteName(s.Fields[0].Name.Text)
	if !givesRowsInSQL.MatchString(rows) {
		rows = "unnest(" + rows + ")"
	} else if strings.HasPrefix(rows, "jsonb_each") {
		// In a SELECT a member is two columns, and the steps that follow expect one object.
		sql.Join("cross join "+rows+" as e", []string{"jsonb_build_object('key', e.key, 'value', e.value) as " + name})
		return
	}
	sql.Join(fmt.Sprintf("cross join %s as e(%s)", rows, name), []string{"e." + name})
}

// Suggest implements plan.Suggester.
func (s *stateQueryStep) Suggest(sql *plan.Suggestion, node *plan.Node) {
	state := node.Traits.Lookup.State
	var conditions, items []string
	for i, field := range s.Key {
		conditions = append(conditions, fmt.Sprintf("s.%s = t.%s", plan.QuoteName(state.Columns[i].Name), plan.QuoteName(field.Text)))
	}
	if len(conditions) == 0 {
		conditions = []string{"true"}
	}
	for _, value := range s.Values {
		items = append(items, plan.SelectItem("s."+plan.QuoteName(value.Value.Text), value.Name.Text))
	}
	join := "left join"
	if s.Scan || s.Required {
		join = "join"
	}
	sql.Join(fmt.Sprintf("%s %s as s on %s", join, plan.QuoteName(state.Name), strings.Join(conditions, " and ")), items)
}

// Suggest implements plan.Suggester.
func (s *aggregateStep) Suggest(sql *plan.Suggestion, node *plan.Node) {
	suggestGroups(sql, groupColumns(node), s.Values)
}

// Suggest implements plan.Suggester.
func (s *partitionAggregateStep) Suggest(sql *plan.Suggestion, node *plan.Node) {
	suggestGroups(sql, plan.QuoteNames(node.Schema[:len(node.Traits.Aggregation.Key)].Names()), s.Values)
}

// Suggest implements plan.Suggester.
func (s *persistentAggregateStep) Suggest(sql *plan.Suggestion, node *plan.Node) {
	suggestGroups(sql, groupColumns(node), s.Values)
}

// Suggest implements plan.Suggester. A window that tumbles by the events' time is a group. For one that slides, the
// nearest is one that tumbles, and for any other, the total of all rows.
func (s *windowStep) Suggest(sql *plan.Suggestion, node *plan.Node) {
	by := groupColumns(node)
	if !s.Size.IsSet() || s.Time.Text == "" {
		sql.MarkInexact(node)
		suggestGroups(sql, by, s.Values)
		return
	}
	if s.Slide.Units() != s.Size.Units() {
		sql.MarkInexact(node)
	}
	start := s.startInSQL() + " as window_start"
	sql.Group(append(slices.Clip(by), strconv.Itoa(len(by)+1)), slices.Concat(by, []string{start}, sql.Items(s.Values)))
}

// truncatingUnits has the sizes for which date_trunc gives a window's start.
var truncatingUnits = map[topology.Period]string{
	{Length: time.Hour}: "hour", {Length: 24 * time.Hour}: "day", {Length: 7 * 24 * time.Hour, InWeeks: true}: "week",
	{Months: 1}: "month", {Months: 3}: "quarter", {Months: 12}: "year",
}

// startInSQL returns the start of the tumbling window that a row's time is in.
func (s *windowStep) startInSQL() string {
	t, calendar := plan.QuoteName(s.Time.Text), newCalendar(s.Size, s.Slide, s.Zone)
	if calendar == nil {
		return binInSQL(s.Size, t, 0)
	}
	unit, truncates := truncatingUnits[s.Size]
	local := fmt.Sprintf("(%s at time zone '%s')", t, calendar.zone)
	switch {
	case truncates && s.Zone == nil:
		return fmt.Sprintf("date_trunc('%s', %s)", unit, t)
	case truncates:
		return fmt.Sprintf("date_trunc('%s', %s, '%s')", unit, t, s.Zone)
	case s.Zone == nil:
		return binInSQL(s.Size, t, calendar.origin)
	case calendar.cycle > 0:
		// Going back from the row's own time keeps the two hours apart that share their readings in autumn.
		return fmt.Sprintf("%s - (%s - %s)", t, local, binInSQL(s.Size, local, calendar.origin))
	default:
		return fmt.Sprintf("(%s) at time zone '%s'", binInSQL(s.Size, local, calendar.origin), s.Zone)
	}
}

// binInSQL rounds the time t down to a multiple of size, counted from the origin.
func binInSQL(size topology.Period, t string, origin int64) string {
	if size.Months > 0 {
		return fmt.Sprintf("date_trunc('month', %[1]s) - interval '1 month' * ((((extract(year from %[1]s) - 1970) * 12 + extract(month from %[1]s) - 1)::int %% %[2]d + %[2]d) %% %[2]d)",
			t, size.Months)
	}
	return fmt.Sprintf("date_bin(interval '%s seconds', %s, '%s')", strconv.FormatFloat(size.Length.Seconds(), 'f', -1, 64), t, formatDate(origin))
}

// Suggest implements plan.Suggester.
func (s *topStep) Suggest(sql *plan.Suggestion, node *plan.Node) {
	var terms []string
	if op, ok := node.Op.(*Top); ok {
		for _, by := range op.By {
			term := plan.QuoteName(node.Schema[by.Field].Name)
			if by.Descending {
				term += " desc nulls last"
			}
			terms = append(terms, term)
		}
	}
	order, groups := "order by "+strings.Join(terms, ", "), groupColumns(node)
	if len(groups) == 0 {
		sql.End(fmt.Sprintf("%s limit %d", order, s.N))
		return
	}
	place := "place"
	for node.Schema.Find(place) >= 0 {
		place += "_"
	}
	sql.Append([]string{fmt.Sprintf("row_number() over (partition by %s %s) as %s", strings.Join(groups, ", "), order, place)})
	sql.Where(fmt.Sprintf("%s <= %d", place, s.N))
	sql.Keep(node.Schema.Names())
}

// Suggest implements plan.Suggester.
func (s *partitionPersistStep) Suggest(sql *plan.Suggestion, node *plan.Node) {
	if s.DeleteIf.Syntax != nil {
		sql.Where("(" + sql.Spell(s.DeleteIf.Syntax) + ") is not true")
	}
	if names := node.Schema.Names(); !slices.Equal(names, node.Inputs[0].From.Schema.Names()) {
		sql.Keep(names)
	}
}

// groupColumns returns the group_by of a step that brings each group's tuples together.
func groupColumns(node *plan.Node) []string {
	edge := node.Inputs[0]
	return plan.QuoteNames(column.Pick(edge.From.Schema, edge.Key).Names())
}

func suggestGroups(sql *plan.Suggestion, by []string, values []topology.Named[topology.Expression]) {
	sql.Group(by, slices.Concat(by, sql.Items(values)))
}
