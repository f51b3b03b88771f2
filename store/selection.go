package store

import (
	"bytes"
	"fmt"
	"slices"
	"strings"

	"github.com/tine-stream/tine/engine/column"
)

// The most keys, and key prefixes, that a selection looks for in the index.
const (
	maxKeys     = 10_000
	maxPrefixes = 100
)

// Selection chooses and orders rows of a table. Values reach Postgres only as parameters.
type Selection struct {
	Table *Table
	// Equal has, by position, the values of which a column must have one. None is null.
	Equal map[int]*column.Vector
	// Order has nulls last and text in byte order. The stored key breaks ties.
	Order []column.Order
	// After, if not nil, leaves out the rows up to this one.
	After *Bookmark
	// AsOf, if not nil, reads the table's history in place of its rows.
	AsOf *Position
	// Whole asks for the hidden columns too, and Expired for the rows that are gone but not swept.
	Whole, Expired bool
	// Limit, unless 0, is the most rows. It spares Postgres from sorting the others.
	Limit int
	// Failing, unless nil, is counted by Store.Page along with the rows.
	Failing *Failing
}

// Bookmark is a row's place in an order.
type Bookmark struct {
	// Values has a vector of one row for each term of the order.
	Values []*column.Vector
	Key    []byte
}

func (s Selection) columns() column.Schema {
	if s.Whole {
		return s.Table.Columns
	}
	return s.Table.Columns[:s.Table.KeyCount+s.Table.ValueCount]
}

// parameters collects a statement's parameters.
type parameters []any

// add returns the number of the new parameter.
func (p *parameters) add(value any) int {
	*p = append(*p, value)
	return len(*p)
}

func (s Selection) sql() (string, parameters) {
	var p parameters
	prefixes, fields := s.keyPrefixes()
	conditions := []string{s.keyCondition(&p, prefixes, fields)}
	for position, field := range s.columns() {
		settled := position < fields && fields == s.Table.KeyCount
		if values := s.Equal[position]; values != nil && !settled {
			conditions = append(conditions, fmt.Sprintf("%s IN (SELECT %s)", s.Table.ColumnNames[position], unnest(p.add(vector(*values)), field.Type)))
		}
	}
	if s.After != nil {
		conditions = append(conditions, s.afterCondition(&p, 0))
	}
	source := s.Table.name
	if s.AsOf != nil {
		source, conditions = s.Table.versions(), append(conditions, s.Table.asOfCondition(&p, s.AsOf.BatchID))
	}
	if s.Table.Expires() && s.AsOf != nil {
		conditions = append(conditions, s.Table.liveCondition(fmt.Sprintf("$%d", p.add(s.AsOf.AcceptedAt))))
	} else if s.Table.Expires() && !s.Expired {
		conditions = append(conditions, s.Table.liveCondition("now()"))
	}
	var order []string
	for _, term := range s.Order {
		direction := "ASC"
		if term.Descending {
			direction = "DESC"
		}
		for _, expression := range s.Table.orderTerms(term.Field) {
			order = append(order, expression+" "+direction+" NULLS LAST")
		}
	}
	sql := fmt.Sprintf("SELECT %s FROM %s state WHERE %s ORDER BY %s", s.Table.columnList(len(s.columns())), source,
		strings.Join(conditions, " AND "), strings.Join(append(order, "_key"), ", "))
	if s.Limit > 0 {
		sql += fmt.Sprintf(" LIMIT $%d", p.add(s.Limit))
	}
	return sql, p
}

func (s Selection) sortable(position int) string {
	terms := s.Table.orderTerms(position)
	return terms[len(terms)-1]
}

// afterCondition is true of the rows that follow the bookmark, among those equal to it in the terms before this one.
func (s Selection) afterCondition(p *parameters, term int) string {
	if term == len(s.Order) {
		return fmt.Sprintf("_key > $%d", p.add(s.After.Key))
	}
	name, value := s.sortable(s.Order[term].Field), s.After.Values[term]
	if value.IsNull(0) {
		return fmt.Sprintf("(%s IS NULL AND %s)", name, s.afterCondition(p, term+1))
	}
	beyond := ">"
	if s.Order[term].Descending {
		beyond = "<"
	}
	bound := "(SELECT " + unnest(p.add(vector(*value)), value.Type) + ")"
	return fmt.Sprintf("(%[1]s %[2]s %[3]s OR %[1]s IS NULL OR %[1]s = %[3]s AND %[4]s)", name, beyond, bound, s.afterCondition(p, term+1))
}

// keyCondition narrows the search by the index, as far as Equal fixes the key's leading fields.
func (s Selection) keyCondition(p *parameters, prefixes [][]byte, fields int) string {
	if fields == 0 {
		return "true"
	}
	if fields == s.Table.KeyCount {
		for i, key := range prefixes {
			prefixes[i] = column.StoredKey(key)
		}
		return fmt.Sprintf("_key = ANY($%d)", p.add(prefixes))
	}
	ranges := make([]string, len(prefixes))
	for i, prefix := range prefixes {
		prefix = prefix[:min(len(prefix), column.MaxPlainKey)]
		ranges[i] = fmt.Sprintf("_key >= $%d AND _key < $%d", p.add(prefix), p.add(successor(prefix)))
	}
	return "(" + strings.Join(ranges, " OR ") + ")"
}

// keyPrefixes returns every encoding that the key's first few fields can have, and how many fields those are.
func (s Selection) keyPrefixes() (prefixes [][]byte, fields int) {
	prefixes = [][]byte{nil}
	best, bestFields := prefixes, 0
	for fields < s.Table.KeyCount && s.Equal[fields] != nil && len(prefixes)*s.Equal[fields].Len() <= maxKeys {
		var longer [][]byte
		for _, prefix := range prefixes {
			for row := range s.Equal[fields].Len() {
				longer = append(longer, column.AppendKey(slices.Clip(prefix), s.Equal[fields], row))
			}
		}
		prefixes, fields = longer, fields+1
		if len(prefixes) <= maxPrefixes || fields == s.Table.KeyCount {
			best, bestFields = prefixes, fields
		}
	}
	return best, bestFields
}

// successor returns the least key that is greater than all with this prefix, whose first byte is never 0xff.
func successor(prefix []byte) []byte {
	next := bytes.Clone(prefix)
	for next[len(next)-1] == 0xff {
		next = next[:len(next)-1]
	}
	next[len(next)-1]++
	return next
}
