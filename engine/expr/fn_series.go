package expr

import (
	"errors"
	"math/big"
	"slices"

	"github.com/tine-stream/tine/engine/column"
)

var seriesFunctions = []*overload{
	define("generate_series", tInt, tInt).gives(column.Int.Array(), collecting(intSeries)).growing(),
	define("generate_series", tInt, tInt, tInt).gives(column.Int.Array(), collecting(intSeries)).growing(),
	define("generate_series", tDecimal, tDecimal).gives(column.Decimal.Array(), collecting(decimalSeries)).growing(),
	define("generate_series", tDecimal, tDecimal, tDecimal).gives(column.Decimal.Array(), collecting(decimalSeries)).growing(),
	define("generate_series", tTimestamp, tTimestamp, tInterval).gives(column.Timestamp.Array(), collecting(timeSeries)).growing(),
}

var (
	errZeroStep  = errors.New("generate_series needs a step that is not zero")
	errMixedStep = errors.New("generate_series needs a step whose months and days have the same sign")
)

func intSeries(elems *column.Vector, c *call, row int) error {
	step := int64(1)
	if c.hasThird(row) {
		step = c.int(2, row)
	}
	return appendSeries(elems, c.int(0, row), c.int(1, row), step)
}

// seriesLength returns how many steps from first do not pass last.
func seriesLength(first, last, step int64) (int, error) {
	if step == 0 {
		return 0, errZeroStep
	}
	if step < 0 {
		first, last, step = last, first, -step
	}
	// As unsigned numbers the distance and the step are right even where they overflow.
	switch steps := uint64(last-first) / uint64(step); {
	case last < first:
		return 0, nil
	case steps >= MaxElements:
		return 0, errTooManyElements
	default:
		return int(steps) + 1, nil
	}
}

func appendSeries(elems *column.Vector, first, last, step int64) error {
	count, err := seriesLength(first, last, step)
	elems.Ints = slices.Grow(elems.Ints, count)
	for i := range int64(count) {
		elems.Ints = append(elems.Ints, first+i*step)
	}
	return err
}

func decimalSeries(elems *column.Vector, c *call, row int) (err error) {
	value, last, step := c.decimal(0, row), c.decimal(1, row), decimalOne
	if c.hasThird(row) {
		step = c.decimal(2, row)
	}
	switch {
	case step.Sign() == 0:
		return errZeroStep
	case value.Cmp(last) == step.Sign():
		return nil
	}
	scale := max(value.Scale(), last.Scale(), step.Scale())
	steps := last.Big(scale)
	steps.Sub(steps, value.Big(scale)).Quo(steps, step.Big(scale))
	if steps.Cmp(big.NewInt(MaxElements)) >= 0 {
		return errTooManyElements
	}
	elems.Decimals = slices.Grow(elems.Decimals, int(steps.Int64())+1)
	elems.AppendDecimal(value)
	for i := steps.Int64(); i > 0 && err == nil; i-- {
		value, err = value.Add(step)
		elems.AppendDecimal(value)
	}
	return err
}

func timeSeries(elems *column.Vector, c *call, row int) error {
	at, last, step := c.int(0, row), c.int(1, row), c.interval(2, row)
	fixed, err := step.fixedMicros()
	switch {
	case err != nil:
		return err
	case step.months == 0:
		return appendSeries(elems, at, last, fixed)
	case step.months > 0 && fixed < 0, step.months < 0 && fixed > 0:
		return errMixedStep
	}
	// The calendar has only 120,000 months, and a step that leaves it has passed the end.
	for err == nil && (step.months > 0 && at <= last || step.months < 0 && at >= last) {
		elems.AppendInt(at)
		at, err = addInterval(at, step)
	}
	return nil
}
