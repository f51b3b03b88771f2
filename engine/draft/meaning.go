package draft

import (
	"maps"
	"slices"
	"time"

	"github.com/tine-stream/tine/engine/column"
)

// best returns the fields that have a positive score, the highest first, and equal ones in the file's order.
func (s *source) best(score func(*field) int) []*field {
	scores := map[*field]int{}
	for _, f := range s.fields {
		scores[f] = score(f)
	}
	ranked := slices.DeleteFunc(slices.Clone(s.fields), func(f *field) bool { return scores[f] <= 0 })
	slices.SortStableFunc(ranked, func(a, b *field) int { return scores[b] - scores[a] })
	return ranked
}

func points(n int, earned bool) int {
	if earned {
		return n
	}
	return 0
}

// The scores of what is worth summing.
const (
	rateScore = iota + 1
	numberScore
	fractionScore
	quantityScore
	moneyScore
)

// measures returns up to two fields to sum: money first, and otherwise in the file's order.
func (s *source) measures() (chosen []*field, hasMoney bool) {
	chosen = s.best(s.measureScore)
	if len(chosen) == 0 {
		return nil, false
	}
	top := s.measureScore(chosen[0])
	chosen = slices.DeleteFunc(chosen[:min(len(chosen), 2)], func(f *field) bool { return top >= quantityScore && s.measureScore(f) == rateScore })
	if top < moneyScore {
		slices.SortFunc(chosen, func(a, b *field) int { return slices.Index(s.fields, a) - slices.Index(s.fields, b) })
	}
	return chosen, top == moneyScore
}

// measureScore says how much sense a field's sum makes.
func (s *source) measureScore(f *field) int {
	switch {
	case !f.kind.Type().IsNumber(), idName.MatchString(f.words), scaleName.MatchString(f.words) && !s.some(f, hasCurrency):
		return 0
	case f.kind == column.Int && thingName.MatchString(f.words):
		return 0
	case rateName.MatchString(f.words):
		return rateScore
	case s.isMoney(f):
		return moneyScore
	case quantityName.MatchString(f.words):
		return quantityScore
	case f.kind != column.Int:
		return fractionScore
	case looksLikeIDs(intsOf(f.read), f.filled):
		return 0
	default:
		return numberScore
	}
}

// looksLikeIDs reports whether distinct numbers count the rows, or are large and close together, as serial numbers are.
func looksLikeIDs(distinct []int64, tuples int) bool {
	least, most := slices.Min(distinct), slices.Max(distinct)
	countsRows := tuples >= 5 && len(distinct) == tuples && slices.IsSorted(distinct) && most-least == int64(tuples-1)
	return countsRows || len(distinct) > 2 && least >= 1000 && most-least < least/10
}

// categoryScore says how much sense it makes to group by a field: best if it has a few short values, which repeat.
func (s *source) categoryScore(f *field) int {
	isNamedSo, size := categoryName.MatchString(f.words), 0
	isLabel := f.kind == column.Int && s.measureScore(f) == 0 && len(f.distinct) <= f.filled/2
	if f.filled == 0 || f.kind != column.Text && f.kind != column.Bool && !isLabel {
		return 0
	}
	for _, value := range f.distinct {
		size += len(value)
	}
	repeats := len(f.distinct) <= f.filled/2
	return 6 + points(4, repeats) + points(3, isNamedSo) + points(1, repeats && len(f.distinct) <= 60) -
		points(2, f.kind != column.Text) - points(2, !isNamedSo && idName.MatchString(f.words)) - points(2, timeName.MatchString(f.words)) -
		points(3, f.filled < len(s.ends)/2) - points(4, size > 60*len(f.distinct)) - points(4, f.note != "") -
		points(5, slices.Max(slices.Collect(maps.Values(f.counts))) > f.filled*95/100) - points(9, len(f.distinct) > max(50, f.filled*9/10))
}

// timeScore prefers a time that every tuple has, and that varies.
func (s *source) timeScore(f *field) int {
	return points(1+points(2, len(f.distinct) > 1)+points(1, f.filled > len(s.ends)*9/10), f.kind == column.Timestamp || f.kind == column.Date)
}

// grain returns the unit that divides the file's times into few enough parts for a chart.
func (s *source) grain(f *field) string {
	const hour, day = float64(time.Hour / time.Microsecond), float64(24 * time.Hour / time.Microsecond)
	times := intsOf(f.read)
	rises := 0
	for i := 1; i < len(times); i++ {
		rises += points(1, times[i] > times[i-1])
	}
	slices.Sort(times)
	outliers := len(times) / 50
	span := float64(times[len(times)-1-outliers] - times[outliers])
	// Times that are in order, or nearly, go on for as long as the file does.
	if min(rises, len(times)-1-rises) <= len(times)/10 {
		span /= s.share
	}
	hasClock := slices.ContainsFunc(times, func(t int64) bool { return t != column.DateOf(t) })
	switch {
	case hasClock && span < 6*hour:
		return "minute"
	case hasClock && span < 7*day:
		return "hour"
	case span < 120*day:
		return "day"
	case span < 3650*day:
		return "month"
	default:
		return "year"
	}
}
