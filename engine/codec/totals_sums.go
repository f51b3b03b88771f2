package codec

import (
	"math"
	"strconv"

	"github.com/tine-stream/tine/engine/column"
)

// run is some consecutive tuples, up to the latest.
type run struct {
	Rows int `json:"rows,omitempty"`
	// Sums is by the name of the field.
	Sums map[string]float64 `json:"sums,omitempty"`
}

// runs has one for each level of subtotals, the innermost first. The last is the whole file.
type runs [4]run

// restart empties the runs up to this level, but never that of the whole file.
func (r *runs) restart(level int) { clear(r[:min(level+1, len(r)-1)]) }

func (r *runs) whole() run { return r[len(r)-1] }

// addToRuns catches up with the table. It waits until a sum is needed, so that a clean push pays nothing for them.
func (c *csvReader) addToRuns() {
	from, to := c.summed, c.table.Len
	if from == to {
		return
	}
	c.summed = to
	for level := range c.carry.Runs {
		r := &c.carry.Runs[level]
		r.Rows += to - from
		if r.Sums == nil {
			r.Sums = map[string]float64{}
		}
	}
	for i := range c.fields {
		if field := &c.fields[i]; field.Type.IsNumber() {
			added := sumOf(c.table.Cols[i], from, to)
			for _, r := range c.carry.Runs {
				if sum := r.Sums[field.Name] + added; math.Abs(sum) <= math.MaxFloat64 { // JSON has no infinity.
					r.Sums[field.Name] = sum
				}
			}
		}
	}
}

func sumOf(values *column.Vector, from, to int) (sum float64) {
	for row := from; row < to; row++ {
		switch {
		case values.IsNull(row):
		case values.Type.Kind == column.Int:
			sum += float64(values.Ints[row])
		case values.Type.Kind == column.Float:
			sum += values.Floats[row]
		default:
			sum += values.Decimals[row].Float64()
		}
	}
	return sum
}

// figure is the number that a row has for a field.
type figure struct {
	field string
	value float64
	// decimals counts the digits after its point.
	decimals int
}

// figureOf reads a cell that is a number, valid for its field or not.
func (c *csvReader) figureOf(field *Field, cell []byte) (_ figure, ok bool) {
	n, ok := parseNumeral(cell)
	if !ok {
		return figure{}, false
	}
	plain, _ := c.plainNumber(field, &n, cell) // With an error it is empty, which is no number.
	parts, ok := splitNumber(plain)
	value, err := strconv.ParseFloat(string(plain), 64)
	return figure{field.Name, value, len(parts.fraction) - parts.exponent}, ok && err == nil
}

// isSumOf allows for a spreadsheet that shows its rows rounded, but adds them up as they are.
func (f figure) isSumOf(r run) bool {
	sum := r.Sums[f.field]
	rounding := 0.0
	if f.decimals > 0 {
		rounding = min(math.Pow10(-f.decimals)*float64(r.Rows+1)/2, math.Abs(sum)/500)
	}
	return math.Abs(f.value-sum) <= rounding+math.Abs(sum)*1e-11
}

// sumMatch says how a row's figures compare with the sums of one run.
type sumMatch struct {
	level, rows int
	// hits has the figures that are sums, other than zero. misses counts those that are not sums.
	hits   []figure
	misses int
	// isAllZero says that the figures are sums, and all zero. followsTotals says that the run began after totals or a header.
	isAllZero, followsTotals bool
}

// matchSums returns the run of which most figures are sums, and among equals the shortest.
func (c *csvReader) matchSums(figures []figure) (best sumMatch) {
	c.addToRuns()
	for level, r := range c.carry.Runs {
		match := sumMatch{level: level, rows: r.Rows, followsTotals: r.Rows < c.carry.Runs.whole().Rows}
		for _, f := range figures {
			if !f.isSumOf(r) {
				match.misses++
			} else if f.value != 0 {
				match.hits = append(match.hits, f)
			}
		}
		match.isAllZero = len(figures) > 0 && match.misses == 0 && len(match.hits) == 0
		if len(match.hits) > len(best.hits) || level == 0 {
			best = match
		}
	}
	return best
}

// mayBeChance reports whether ordinary rows often match like this, as 1, 2, 3 and 10, 20, 30 do.
func (m sumMatch) mayBeChance() bool {
	return len(m.hits) == 1 && m.hits[0].value == math.Trunc(m.hits[0].value) && (m.rows < 3 || math.Abs(m.hits[0].value) < 10)
}

// mayBeRowNumber reports whether the only sum is the 3 that follows 1 and 2.
func (m sumMatch) mayBeRowNumber() bool {
	return len(m.hits) == 1 && m.rows == 2 && m.hits[0].value == 3
}

// continuesSeries reports whether the first sum is three times a round number, as after 5 and 10, or after 100 and 200.
func (m sumMatch) continuesSeries() bool {
	step := math.Abs(m.hits[0].value) / 3
	for step >= 10 {
		step /= 10
	}
	return step == math.Trunc(step)
}
