package engine

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
)

// selectGenerator makes random SELECTs that have one answer: whatever chooses among rows orders them by all their columns.
type selectGenerator struct {
	*rand.Rand
	tables []sqlTable
	// tablesLeft bounds the joins, and names counts the aliases made.
	tablesLeft, names int
}

type sqlType int

const (
	sqlInt sqlType = iota
	sqlDecimal
	sqlText
)

type sqlValue struct {
	text string
	kind sqlType
}

// sqlTable is a name or a query, with the names of its columns.
type sqlTable struct {
	text    string
	columns []sqlValue
}

func oneOf[T any](r *rand.Rand, choices ...T) T { return choices[r.IntN(len(choices))] }

func (g *selectGenerator) chance(percent int) bool { return g.IntN(100) < percent }

func (g *selectGenerator) name(prefix string) string {
	g.names++
	return fmt.Sprint(prefix, g.names)
}

func textsOf(values []sqlValue) (texts []string) {
	for _, value := range values {
		texts = append(texts, value.text)
	}
	return texts
}

func (g *selectGenerator) anyKinds() (kinds []sqlType) {
	for range 1 + g.IntN(3) {
		kinds = append(kinds, oneOf(g.Rand, sqlInt, sqlInt, sqlInt, sqlDecimal, sqlText))
	}
	return kinds
}

func (g *selectGenerator) literal(kind sqlType) string {
	return [...]string{sqlInt: fmt.Sprint(g.IntN(4)), sqlDecimal: oneOf(g.Rand, "1.5", "2.00", "0.25"), sqlText: oneOf(g.Rand, "'x'", "'y'") + "::text"}[kind]
}

// column returns one of this kind, or a literal if there is none.
func (g *selectGenerator) column(in []sqlValue, kind sqlType) string {
	fitting := slices.DeleteFunc(slices.Clone(in), func(c sqlValue) bool { return c.kind != kind })
	if len(fitting) == 0 {
		return "coalesce(" + g.literal(kind) + ")" // A bare number would be a position in an order by.
	}
	return oneOf(g.Rand, fitting...).text
}

func (g *selectGenerator) hasRoom(depth int) bool { return depth > 0 && g.tablesLeft > 0 }

func (g *selectGenerator) value(in []sqlValue, kind sqlType, depth int) string {
	c := g.column(in, kind)
	switch n := g.IntN(20); {
	case n == 0:
		return fmt.Sprintf("coalesce(%s, %s)", c, g.literal(kind))
	case n == 1:
		return fmt.Sprintf("nullif(%s, %s)", c, g.literal(kind))
	case n == 2:
		return fmt.Sprintf("case when %s then %s else %s end", g.condition(in, depth), c, g.column(in, kind))
	case n == 3 && kind != sqlText:
		return fmt.Sprintf("(%s %s %s)", c, oneOf(g.Rand, "+", "-"), g.column(in, sqlInt))
	case n == 4 && kind == sqlInt:
		return fmt.Sprintf("(%s %% 2)", c)
	case n <= 6 && g.hasRoom(depth):
		return "(" + g.scalar(in, kind, depth-1) + ")"
	default:
		return c
	}
}

func (g *selectGenerator) scalar(outer []sqlValue, kind sqlType, depth int) string {
	if g.chance(35) {
		return g.query(outer, []sqlType{kind}, depth, false).text + " order by 1" + g.direction() + " limit 1"
	}
	from, own := g.source(outer, depth)
	return fmt.Sprintf("select %s from %s", g.aggregate(own, kind), from)
}

func (g *selectGenerator) comparison(left, right []sqlValue, equalities int) string {
	kind, operator := oneOf(g.Rand, sqlInt, sqlInt, sqlInt, sqlInt, sqlDecimal, sqlText), "="
	if !g.chance(equalities) {
		operator = oneOf(g.Rand, "<", "<=", ">", "<>", "is distinct from", "is not distinct from")
	}
	one := g.column(left, kind)
	return one + " " + operator + " " + g.column(slices.DeleteFunc(slices.Clone(right), func(c sqlValue) bool { return c.text == one }), kind)
}

func (g *selectGenerator) condition(in []sqlValue, depth int) string {
	switch n := g.IntN(14); {
	case n == 0:
		return fmt.Sprintf("(%s %s %s)", g.condition(in, depth), oneOf(g.Rand, "and", "or", "or"), g.condition(in, depth))
	case n == 1:
		return oneOf(g.Rand, in...).text + oneOf(g.Rand, " is null", " is not null")
	case n <= 3 && g.hasRoom(depth):
		return oneOf(g.Rand, "", "not ") + "exists (" + g.query(in, g.anyKinds(), depth-1, true).text + ")"
	case n <= 5 && g.hasRoom(depth):
		kind := g.anyKinds()[0]
		test := oneOf(g.Rand, "in", "in", "not in", "not in", "> any", "<= all", "<> any")
		return fmt.Sprintf("%s %s (%s)", g.column(in, kind), test, g.query(in, []sqlType{kind}, depth-1, true).text)
	case n == 6 && g.hasRoom(depth):
		pair := g.query(in, []sqlType{sqlInt, sqlInt}, depth-1, true).text
		return fmt.Sprintf("(%s, %s) %s (%s)", g.column(in, sqlInt), g.column(in, sqlInt), oneOf(g.Rand, "in", "not in"), pair)
	case n <= 9:
		return g.comparison(in, in, 15)
	default:
		kind := g.anyKinds()[0]
		return g.value(in, kind, depth) + oneOf(g.Rand, " <> ", " <= ", " > ", " >= ") + g.literal(kind)
	}
}

// table returns an item of from, and its columns under their alias.
func (g *selectGenerator) table(outer []sqlValue, depth int) (string, []sqlValue) {
	t := oneOf(g.Rand, g.tables...)
	switch {
	case g.hasRoom(depth) && g.chance(35):
		t = g.query(outer, g.anyKinds(), depth-1, true)
		t.text = "(" + t.text + ")"
	case g.chance(4):
		t = sqlTable{"(select * from (values (1, 'x'), (2, null), (1, 'x')) v (n, s))", []sqlValue{{"n", sqlInt}, {"s", sqlText}}}
	default:
		g.tablesLeft--
	}
	alias := g.name("t")
	columns := slices.Clone(t.columns)
	for i := range columns {
		columns[i].text = alias + "." + columns[i].text
	}
	return t.text + " " + alias, columns
}

func (g *selectGenerator) joins(outer []sqlValue, depth int) (string, []sqlValue) {
	from, own := g.table(outer, depth)
	for g.tablesLeft > 0 && g.chance(35) {
		kind, visible := oneOf(g.Rand, "join", "join", "left join", "left join", "right join", "full join", "cross join"), slices.Concat(outer, own)
		var other string
		var columns []sqlValue
		switch canBeLateral := kind != "right join" && kind != "full join"; {
		case canBeLateral && g.chance(8):
			alias := g.name("t")
			other = oneOf(g.Rand, "generate_series(1, least(%s, 3))", "unnest(array[%s, 1])")
			other, columns = fmt.Sprintf(other+" %s (n)", g.column(visible, sqlInt), alias), []sqlValue{{alias + ".n", sqlInt}}
		case canBeLateral && depth > 0 && g.chance(25):
			t, alias := g.query(visible, g.anyKinds(), depth-1, true), g.name("t")
			other = "lateral (" + t.text + ") " + alias
			for _, c := range t.columns {
				columns = append(columns, sqlValue{alias + "." + c.text, c.kind})
			}
		case g.tablesLeft > 1 && g.chance(15):
			other, columns = g.joins(outer, depth)
			if strings.Contains(other, " join ") {
				other = "(select " + strings.Join(g.renamed(columns), ", ") + " from " + other + ") " + g.realias(columns)
			}
		default:
			other, columns = g.table(outer, depth)
		}
		from += " " + kind + " " + other + g.on(kind, outer, own, columns, depth)
		own = append(own, columns...)
	}
	return from, own
}

func (g *selectGenerator) renamed(values []sqlValue) (items []string) {
	for i, value := range values {
		items = append(items, fmt.Sprintf("%s as c%d", value.text, i))
	}
	return items
}

// realias gives columns the names that they have in a subquery of renamed, whose alias it returns.
func (g *selectGenerator) realias(columns []sqlValue) string {
	alias := g.name("t")
	for i := range columns {
		columns[i].text = fmt.Sprintf("%s.c%d", alias, i)
	}
	return alias
}

func (g *selectGenerator) on(kind string, outer, left, right []sqlValue, depth int) string {
	if kind == "cross join" {
		return ""
	}
	on := g.comparison(left, right, 75)
	if kind == "full join" {
		// PostgreSQL needs an equality of the two sides.
		whole := func(side []sqlValue) string {
			if c := oneOf(g.Rand, side...); c.kind != sqlText {
				return c.text
			}
			return "length(" + g.column(side, sqlText) + ")"
		}
		on, depth = whole(left)+" = "+whole(right), 0
	}
	if g.chance(30) {
		on += " and " + g.condition(slices.Concat(outer, left, right), depth)
	}
	return " on " + on
}

// source returns what follows from, with any where.
func (g *selectGenerator) source(outer []sqlValue, depth int) (string, []sqlValue) {
	from, own := g.joins(outer, depth)
	var conditions []string
	if len(outer) > 0 && g.chance(65) {
		conditions = append(conditions, g.comparison(own, outer, 70))
	}
	if g.chance(45) {
		conditions = append(conditions, g.condition(slices.Concat(outer, own, own), depth))
	}
	if conditions != nil {
		from += " where " + strings.Join(conditions, " and ")
	}
	return from, own
}

// aggregate always names a column of its own query, since PostgreSQL would otherwise give it to an enclosing one.
func (g *selectGenerator) aggregate(own []sqlValue, kind sqlType) string {
	filter := ""
	if g.chance(20) {
		filter = " filter (where " + g.condition(own, 0) + ")"
	}
	number, text := g.column(own, oneOf(g.Rand, sqlInt, sqlDecimal)), g.column(own, sqlText)
	switch n := g.IntN(10); {
	case n < 3:
		return oneOf(g.Rand, "min", "max") + "(" + g.column(own, kind) + ")" + filter
	case n == 3:
		return "percentile_disc(0.5) within group (order by " + g.column(own, kind) + oneOf(g.Rand, "", " desc") + ")" + filter
	case kind == sqlInt:
		return "count(" + oneOf(g.Rand, "*", "*", number, "distinct "+oneOf(g.Rand, own...).text) + ")" + filter
	case kind == sqlText:
		return fmt.Sprintf("string_agg(%s%s, ',' order by %[2]s%s)%s", oneOf(g.Rand, "", "distinct "), text, g.direction(), filter)
	case n < 8:
		return "sum(" + oneOf(g.Rand, "", "", "distinct ") + number + "::numeric)" + filter
	default:
		return "round(" + oneOf(g.Rand, "avg", "var_pop", "avg") + "(" + number + ")" + filter + ", 4)"
	}
}

func (g *selectGenerator) direction() string {
	return oneOf(g.Rand, "", "", " desc", " desc", " nulls first", " desc nulls last")
}

func (g *selectGenerator) totalOrder(columns []string) string {
	terms := slices.Clone(columns)
	g.Shuffle(len(terms), func(i, j int) { terms[i], terms[j] = terms[j], terms[i] })
	for i := range terms {
		terms[i] += g.direction()
	}
	return " order by " + strings.Join(terms, ", ")
}

// query returns one with columns of these kinds. If mayLimit is false, an order by can follow it.
func (g *selectGenerator) query(outer []sqlValue, kinds []sqlType, depth int, mayLimit bool) sqlTable {
	var t sqlTable
	var positions []string
	for i, kind := range kinds {
		t.columns, positions = append(t.columns, sqlValue{fmt.Sprint("c", i), kind}), append(positions, fmt.Sprint(i+1))
	}
	switch n := g.IntN(20); {
	case n < 3 && g.hasRoom(depth):
		operator := oneOf(g.Rand, "union", "intersect", "except") + oneOf(g.Rand, "", " all")
		t.text = fmt.Sprintf("(%s) %s (%s)", g.query(outer, kinds, depth-1, true).text, operator, g.query(outer, kinds, depth-1, true).text)
	case n == 3 && g.hasRoom(depth):
		common, name, known := g.query(outer, g.anyKinds(), depth-1, true), g.name("w"), g.tables
		g.tables = append(slices.Clip(known), sqlTable{name, common.columns}, sqlTable{name, common.columns})
		g.tablesLeft++
		t.text = fmt.Sprintf("with %s as (%s) %s", name, common.text, g.plain(outer, kinds, depth))
		g.tables = known
	case n < 9:
		t.text = g.grouped(outer, kinds, depth)
	case n < 13:
		t.text = g.windowed(outer, kinds, depth)
	default:
		t.text = g.plain(outer, kinds, depth)
	}
	if mayLimit && g.chance(15) {
		t.text += g.totalOrder(positions) + oneOf(g.Rand, " limit 1", " limit 3", " limit 2 offset 1", " offset 2", " limit 20")
	}
	return t
}

func (g *selectGenerator) items(kinds []sqlType, value func(sqlType) string) string {
	values := make([]sqlValue, len(kinds))
	for i, kind := range kinds {
		values[i].text = value(kind)
	}
	return strings.Join(g.renamed(values), ", ")
}

func (g *selectGenerator) plain(outer []sqlValue, kinds []sqlType, depth int) string {
	from, own := g.source(outer, depth)
	visible := slices.Concat(own, own, own, outer)
	return "select " + oneOf(g.Rand, "", "", "", "distinct ") + g.items(kinds, func(kind sqlType) string { return g.value(visible, kind, depth) }) + " from " + from
}

func (g *selectGenerator) grouped(outer []sqlValue, kinds []sqlType, depth int) string {
	from, own := g.source(outer, depth)
	var keys []sqlValue
	for range g.IntN(3) {
		keys = append(keys, oneOf(g.Rand, own...))
	}
	text := "select " + g.items(kinds, func(kind sqlType) string {
		if slices.ContainsFunc(keys, func(key sqlValue) bool { return key.kind == kind }) && g.chance(50) {
			return g.value(keys, kind, depth)
		}
		return g.aggregate(own, kind)
	}) + " from " + from
	if keys != nil {
		text += " group by " + strings.Join(textsOf(keys), ", ")
	}
	if g.chance(25) {
		text += " having " + g.aggregate(own, sqlInt) + oneOf(g.Rand, " > 1", " < 3", " is not null")
	}
	return text
}

// windowed has one partition and order for all its calls, so that identical rows get their results in step.
func (g *selectGenerator) windowed(outer []sqlValue, kinds []sqlType, depth int) string {
	from, own := g.source(outer, depth)
	partition, isTotal := "", g.chance(60)
	if g.chance(65) {
		partition = "partition by " + oneOf(g.Rand, own...).text
	}
	order := oneOf(g.Rand, "", " order by "+oneOf(g.Rand, own...).text+g.direction())
	if isTotal {
		order = g.totalOrder(textsOf(own))
	}
	over := partition + order
	if isTotal && g.chance(15) {
		key := oneOf(g.Rand, own...).text
		items := g.items(kinds, func(kind sqlType) string { return g.column(own, kind) })
		return fmt.Sprintf("select * from (select distinct on (%s) %s from %s order by %[1]s,%[4]s) %s", key, items, from, order[len(" order by"):], g.name("t"))
	}
	items := g.items(kinds, func(kind sqlType) string { return g.windowCall(own, kind, over, isTotal) })
	if g.chance(70) {
		return "select " + items + " from " + from
	}
	ranking := oneOf(g.Rand, "rank", "dense_rank")
	if isTotal && g.chance(60) {
		ranking = "row_number"
	}
	if g.chance(70) {
		items = g.items(kinds, func(kind sqlType) string { return g.column(own, kind) })
	}
	shown := make([]string, len(kinds))
	for i, kind := range kinds {
		if shown[i] = fmt.Sprint("c", i); kind == sqlInt && g.chance(30) {
			shown[i] = "place as " + shown[i]
		}
	}
	return fmt.Sprintf("select %s from (select %s, %s() over (%s) as place from %s) %s where place %s", strings.Join(shown, ", "), items, ranking, over, from,
		g.name("t"), oneOf(g.Rand, "= 1", "<= 2", "< 4", "= 2"))
}

func (g *selectGenerator) windowCall(own []sqlValue, kind sqlType, over string, isTotal bool) string {
	c, frame := g.column(own, kind), ""
	if isTotal && g.chance(65) {
		frame = " rows between " + oneOf(g.Rand, "1 preceding and current row", "2 preceding and 1 following", "unbounded preceding and 1 preceding",
			"current row and unbounded following", "unbounded preceding and current row", "unbounded preceding and unbounded following",
			"1 following and 2 following", "3 preceding and 2 preceding", "unbounded preceding and 2 following")
	}
	switch n := g.IntN(10); {
	case n < 3:
		return c
	case n < 5 && isTotal:
		return fmt.Sprintf("%s(%s%s) over (%s)", oneOf(g.Rand, "lag", "lead"), c, oneOf(g.Rand, "", "", ", 2", ", 1, "+g.column(own, kind)), over)
	case n == 5 && isTotal:
		return fmt.Sprintf("%s(%s) over (%s%s)", oneOf(g.Rand, "first_value", "last_value"), c, over, frame)
	case n < 8 && kind == sqlInt:
		if isTotal && g.chance(40) {
			return "row_number() over (" + over + ")"
		}
		return oneOf(g.Rand, "rank() over ("+over, "dense_rank() over ("+over, "count("+c+") over ("+over+frame) + ")"
	case n < 9 && kind == sqlDecimal:
		return fmt.Sprintf("sum(%s::numeric) over (%s%s)", g.column(own, oneOf(g.Rand, sqlInt, sqlDecimal)), over, frame)
	case n == 8 && kind == sqlText && isTotal:
		return fmt.Sprintf("string_agg(left(%s, 2), '') over (%s%s)", c, over, frame)
	default:
		return fmt.Sprintf("%s(%s) over (%s%s)", oneOf(g.Rand, "min", "max"), c, over, frame)
	}
}
