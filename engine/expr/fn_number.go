package expr

import (
	"cmp"
	"errors"
	"math"
	"math/big"
	"strconv"

	"github.com/tine-stream/tine/engine/column"
)

var numberFunctions = []*overload{
	define("abs", tFloat).gives(tFloat, ofOne(infallible(math.Abs))).total(),
	define("abs", tDecimal).gives(tDecimal, ofOne(infallible(absDecimal))).total(),
	define("abs", tInt).gives(tInt, ofOne(absInt)),
	define("sign", tFloat).gives(tFloat, ofOne(infallible(signOfFloat))).total(),
	define("sign", tDecimal).gives(tDecimal, ofOne(infallible(signOfDecimal))).total(),
	define("ceil", tFloat).gives(tFloat, ofOne(infallible(math.Ceil))).total(),
	define("ceil", tDecimal).gives(tDecimal, toWhole(upward)).total(),
	define("floor", tFloat).gives(tFloat, ofOne(infallible(math.Floor))).total(),
	define("floor", tDecimal).gives(tDecimal, toWhole(downward)).total(),
	define("round", tFloat).gives(tFloat, ofOne(infallible(math.RoundToEven))).total(),
	define("round", tDecimal).gives(tDecimal, toWhole(halfAway)).total(),
	define("round", tDecimal, tInt).gives(tDecimal, toDigits(halfAway)),
	define("round", tFloat, tInt).gives(tFloat, ofTwo(roundFloat)),
	define("trunc", tFloat).gives(tFloat, ofOne(infallible(math.Trunc))).total(),
	define("trunc", tDecimal).gives(tDecimal, toWhole(towardZero)).total(),
	define("trunc", tDecimal, tInt).gives(tDecimal, toDigits(towardZero)),
	define("width_bucket", tFloat, tFloat, tFloat, tInt).gives(tInt, widthBucket(cmp.Compare[float64], floatBucket)),
	define("width_bucket", tDecimal, tDecimal, tDecimal, tInt).gives(tInt, widthBucket(column.Dec.Cmp, decimalBucket)),
	define("width_bucket", tShared, tSharedArray).gives(tInt, perRow(thresholdBucket)),
}

var (
	errBucketCount   = errors.New("width_bucket needs a count greater than zero")
	errBucketBounds  = errors.New("width_bucket needs bounds that differ")
	errNullThreshold = errors.New("width_bucket's thresholds must not be null")
)

func absInt(n int64) (int64, error) {
	if n < 0 {
		return subtractInts(0, n)
	}
	return n, nil
}

func signOfFloat(f float64) float64         { return float64(cmp.Compare(f, 0)) }
func signOfDecimal(d column.Dec) column.Dec { return column.NewDec(int64(d.Sign()), 0) }

func toWhole(mode rounding) kernel {
	return ofOne(func(d column.Dec) (column.Dec, error) { return rescale(d, 0, mode) })
}

func toDigits(mode rounding) kernel {
	return ofTwo(func(d column.Dec, digits int64) (column.Dec, error) { return rescale(d, digits, mode) })
}

// roundFloat rounds as round(f::decimal, digits) does, so 2.675 goes up although the float lies just below it.
func roundFloat(f float64, digits int64) (float64, error) {
	coefficient, scale := splitFloat(f)
	if digits < int64(scale-floatDigits) {
		return 0, nil
	}
	if digits < int64(scale) {
		coefficient, scale = dropDigits(coefficient, scale-int(digits), halfAway), int(digits)
	}
	if 0 <= scale && scale < len(powersOfTen) {
		return column.NewDec(coefficient, scale).Float64(), nil
	}
	rounded, _ := strconv.ParseFloat(strconv.FormatInt(coefficient, 10)+"e"+strconv.Itoa(-scale), 64)
	return checkFloat(rounded, true)
}

// widthBucket deals with the values outside the bounds, and asks bucket for the others, counted from 0.
func widthBucket[T float64 | column.Dec](compare func(a, b T) int, bucket func(x, from, to T, count int64) int64) kernel {
	return perRow(func(c *call, row int) (err error) {
		x, from, to, count := values[T](c.args[0])[row], values[T](c.args[1])[row], values[T](c.args[2])[row], c.int(3, row)
		switch direction := compare(to, from); {
		case count <= 0:
			return errBucketCount
		case direction == 0:
			return errBucketBounds
		case compare(from, x) == direction:
			c.out.Ints[row] = 0
		case compare(to, x) != direction:
			c.out.Ints[row], err = addInts(count, 1)
		default:
			c.out.Ints[row] = bucket(x, from, to, count) + 1
		}
		return err
	})
}

func floatBucket(x, from, to float64, count int64) int64 {
	position := float64(count) * (x - from) / (to - from)
	if math.IsInf(to-from, 0) || math.IsInf(position, 0) {
		position = float64(count) * ((x/2 - from/2) / (to/2 - from/2))
	}
	if position >= float64(count) {
		return count - 1
	}
	return int64(position)
}

func decimalBucket(x, from, to column.Dec, count int64) int64 {
	scale := max(x.Scale(), from.Scale(), to.Scale())
	offset, width, origin := x.Big(scale), to.Big(scale), from.Big(scale)
	offset.Sub(offset, origin).Mul(offset, big.NewInt(count))
	return offset.Quo(offset, width.Sub(width, origin)).Int64()
}

// thresholdBucket counts the sorted thresholds that the value has reached.
func thresholdBucket(c *call, row int) error {
	thresholds, start, end := c.elements(1, row)
	for at := start; at < end && len(thresholds.Nulls) > 0; at++ {
		if thresholds.Nulls[at] {
			return errNullThreshold
		}
	}
	low, high := start, end
	for low < high {
		if middle := (low + high) / 2; column.Compare(c.args[0], row, thresholds, middle) < 0 {
			high = middle
		} else {
			low = middle + 1
		}
	}
	c.out.Ints[row] = int64(low - start)
	return nil
}
