package spark

import (
	"fmt"
	"regexp"
	"strings"
)

// chain is the tables of a WITH clause, each of which adds columns to the one before.
type chain struct {
	tables []string
	// last names the newest table, and pending has the columns of the next.
	last    string
	pending []string
	// named counts the names so far, which it keeps apart.
	named int
}

var notInName = regexp.MustCompile(`[^A-Za-z0-9]+`)

// identifier returns a name that is safe in SQL, and recalls one that a user chose.
func identifier(hint, suffix string) string {
	return strings.TrimLeft(strings.TrimLeft(notInName.ReplaceAllString(hint, "_"), "0123456789")+"_"+suffix, "_")
}

func (c *chain) name(hint string) string {
	c.named++
	return identifier(hint, fmt.Sprint("n", c.named))
}

// column adds a column to the next table, and returns its name.
func (c *chain) column(hint, format string, arguments ...any) string {
	name := c.name(hint)
	c.pending = append(c.pending, fmt.Sprintf(format, arguments...)+" AS "+name)
	return name
}

// table ends the next table, if it has any column, so that later ones can read those.
func (c *chain) table(hint string) {
	if len(c.pending) > 0 {
		c.add(c.name(hint), "*,\n    "+strings.Join(c.pending, ",\n    "))
		c.pending = nil
	}
}

func (c *chain) add(name, columns string) {
	c.tables, c.last = append(c.tables, fmt.Sprintf("%s AS (\n  SELECT %s\n  FROM %s)", name, columns, c.last)), name
}

func (c *chain) String() string { return strings.Join(c.tables, ",\n") }
