package sql

import "github.com/tine-stream/tine/engine/expr"

// Statement is a parsed SELECT whose names are not resolved yet. It never changes.
type Statement struct{ root *query }

// query is a body with the clauses that apply to the whole of it.
type query struct {
	with []commonTable
	// body is a *selectBody, a *valuesBody, a *setBody or a *query.
	body  any
	order []expr.SortKey
	// limit and skip are nil if left out. withTies also keeps the rows that tie with the last.
	limit, skip *expr.Syntax
	withTies    bool
}

// commonTable is one entry of "with".
type commonTable struct {
	alias
	query *query
}

// alias gives a table a name, and perhaps its first columns too. The name's Text is empty if there is none.
type alias struct {
	name    expr.Identifier
	columns []expr.Identifier
}

type selectBody struct {
	distinct   bool
	distinctOn []*expr.Syntax
	items      []selectItem
	// from is nil if left out. The items of a list are joined as by cross join.
	from    tableExpression
	where   *expr.Syntax
	groupBy []*expr.Syntax
	// isGrouped is set by "group by" and by "having".
	isGrouped bool
	having    *expr.Syntax
	windows   []namedWindow
	offset    int
}

// selectItem is an expression or, if value is nil, a star.
type selectItem struct {
	value *expr.Syntax
	// name is the expression's alias, or the star's table. Its Text may be empty.
	name expr.Identifier
}

type namedWindow struct {
	name   expr.Identifier
	window *expr.Window
}

type valuesBody struct{ rows [][]*expr.Syntax }

type setBody struct {
	// operator is union, intersect or except.
	operator    string
	all         bool
	left, right any
	offset      int
}

// tableExpression is a *namedTable, a *derivedTable, a *functionTable or a *joinedTable.
type tableExpression any

type namedTable struct {
	table expr.Identifier
	alias
}

type derivedTable struct {
	query     *query
	isLateral bool
	alias
}

type functionTable struct {
	call           *expr.Syntax
	withOrdinality bool
	alias
}

// joinedTable has at most one of on, using and isNatural.
type joinedTable struct {
	kind        JoinKind
	left, right tableExpression
	on          *expr.Syntax
	using       []expr.Identifier
	isNatural   bool
	offset      int
}
