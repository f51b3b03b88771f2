package draft

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/tine-stream/tine/engine/codec"
)

// grid has the rows that are of the commonest width when a text is split at one separator.
type grid struct {
	separator byte
	rows      [][]string
	ends      []int
	// others counts the rows of other widths.
	others int
}

func gridOf(text []byte, separator byte) *grid {
	byWidth, all := map[int]*grid{}, 0
	best := &grid{separator: separator}
	for cells, end := range codec.SplitRows(text, separator) {
		g := cmp.Or(byWidth[len(cells)], &grid{separator: separator})
		g.rows, g.ends = append(g.rows, cells), append(g.ends, end)
		byWidth[len(cells)], all = g, all+1
		if g.isBetterThan(best) {
			best = g
		}
		if len(g.rows) > 2*mostTuples {
			break
		}
	}
	best.others = all - len(best.rows)
	return best
}

func (g *grid) width() int {
	if len(g.rows) == 0 {
		return 0
	}
	return len(g.rows[0])
}

// isBetterThan prefers more rows, and then more columns. Rows of one cell count for less, since any text splits into those.
func (g *grid) isBetterThan(other *grid) bool {
	weight := func(g *grid) int {
		if g.width() > 1 && len(g.rows) > 1 {
			return 3 * len(g.rows)
		}
		return len(g.rows)
	}
	return cmp.Or(cmp.Compare(weight(g), weight(other)), cmp.Compare(g.width(), other.width())) > 0
}

// valueLike matches the cells that are seldom titles: numbers, amounts, and what starts with a date.
var valueLike = regexp.MustCompile(`^[^\pL\d]*\d[^\pL]*$|^\W*\d+[-/.]\d+[-/.]\d`)

func countFilled(cells []string) (filled int) {
	for _, cell := range cells {
		if strings.TrimSpace(cell) != "" {
			filled++
		}
	}
	return filled
}

// header returns the position of the first row that is not a caption above the table.
func (g *grid) header() int {
	top := g.rows[:min(len(g.rows), 50)]
	most := countFilled(slices.MaxFunc(top, func(a, b []string) int { return countFilled(a) - countFilled(b) }))
	at := slices.IndexFunc(top, func(row []string) bool { return countFilled(row) > most/2 })
	if next := at + 1; next < len(top)-1 && countFilled(top[next]) > countFilled(top[at]) &&
		!slices.ContainsFunc(top[next], valueLike.MatchString) && slices.ContainsFunc(top[next+1], valueLike.MatchString) {
		return next
	}
	return at
}

// readTable reports whether the text is a table. It is if its name says so, or if it has a header that nearly all rows fit.
func (s *sample) readTable(isNamedSo bool) bool {
	best := &grid{}
	for _, separator := range []byte(",;\t|") {
		if g := gridOf(s.wholeLines(), separator); g.isBetterThan(best) {
			best = g
		}
	}
	if len(best.rows) == 0 {
		return false
	}
	top := best.header()
	titles := best.rows[top]
	// A title may be a year, but the first one is not.
	hasHeader := !valueLike.MatchString(titles[0]) && !slices.ContainsFunc(titles, func(title string) bool {
		return valueLike.MatchString(title) && strings.ContainsAny(title, ".:/")
	})
	if !isNamedSo && (best.width() < 2 || len(best.rows) < 2 || best.others > 3+len(best.rows)/4 || !hasHeader || isProse(titles)) {
		return false
	}
	if !hasHeader {
		s.notes = append(s.notes, fmt.Sprintf("The row that starts with %q is taken for the header, but looks like data. "+
			"If it is, add a row of names above it.", shorten(titles[0], 40)))
	}
	s.format, s.separator = codec.CSV, best.separator
	for _, title := range titles {
		s.columns = append(s.columns, &sampled{keys: []string{strings.TrimSpace(title)}})
	}
	s.addRows(titles, best.rows[top+1:], best.ends[top+1:])
	return true
}

// addRows adds the cells of the rows that are no later header, and do not look like totals, which would spoil the types.
func (s *sample) addRows(titles []string, rows [][]string, ends []int) {
	columns, sorted := s.columns, slices.Sorted(slices.Values(titles))
	for i, row := range rows {
		row[0] = strings.TrimPrefix(row[0], codec.ByteOrderMark)
		switch {
		case len(s.ends) == mostTuples:
			return
		case slices.Equal(row, titles):
			columns = s.columns
		case slices.Contains(titles, row[0]) && slices.Equal(slices.Sorted(slices.Values(row)), sorted):
			columns = make([]*sampled, len(row))
			for position, title := range row {
				columns[position] = s.columns[slices.Index(titles, title)]
			}
		case len(s.ends) > 0 && codec.IsTotalsWord(row[0]) && countFilled(row) < len(row):
		default:
			s.ends = append(s.ends, ends[i])
			for position, cell := range row {
				columns[position].values = append(columns[position].values, cell)
			}
		}
	}
}

// isProse tells a sentence with a comma from a header.
func isProse(titles []string) bool {
	return strings.HasPrefix(titles[1], " ") && len(strings.Fields(strings.Join(titles, " "))) >= 3*len(titles)
}
