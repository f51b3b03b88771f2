package column

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"math"
	"math/big"
	"math/rand/v2"
	"strings"
	"testing"
)

func mustDec(t *testing.T, text string) Dec {
	t.Helper()
	d, err := ParseDec([]byte(text))
	if err != nil {
		t.Fatalf("%s: %v", text, err)
	}
	return d
}

func TestParseDec(t *testing.T) {
	nines := strings.Repeat("9", 38)
	for text, want := range map[string]string{
		"1.50": "1.50", "-0.0": "0.0", ".5": "0.5", "+5.": "5", "1e3": "1000", "-12e-5": "-0.00012", "0e999999999999": "0",
		nines: nines, "0." + nines + "5": "1." + strings.Repeat("0", 37), "-1." + strings.Repeat("5", 50): "-1." + strings.Repeat("5", 36) + "6",
	} {
		if got := mustDec(t, text).String(); got != want {
			t.Errorf("%s: got %s, want %s", text, got, want)
		}
	}
	for text, want := range map[string]error{
		"": ErrDecimalSyntax, ".": ErrDecimalSyntax, "1e": ErrDecimalSyntax, "1.2.3": ErrDecimalSyntax, "NaN": ErrDecimalSyntax,
		"1e38": ErrDecimalRange, nines + ".5": ErrDecimalRange, "1e999999999999": ErrDecimalRange,
	} {
		if _, err := ParseDec([]byte(text)); !errors.Is(err, want) {
			t.Errorf("%q: got %v, want %v", text, err, want)
		}
	}
}

func randomDec(t *testing.T, r *rand.Rand) Dec {
	digits := make([]byte, 1+r.IntN([]int{3, 19, 38}[r.IntN(3)]))
	for i := range digits {
		digits[i] = "0123456789999"[r.IntN(13)]
	}
	return mustDec(t, fmt.Sprintf("%s%se-%d", []string{"", "-"}[r.IntN(2)], digits, r.IntN(3)*r.IntN(12)))
}

func TestDecimalFastPathsAgreeWithBigNumbers(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 2))
	for range 20000 {
		a, b := randomDec(t, r), randomDec(t, r)
		scale := max(a.Scale(), b.Scale())
		sum, sumErr := a.Add(b)
		if want, err := DecFromBig(new(big.Int).Add(a.Big(scale), b.Big(scale)), scale); sum != want || !errors.Is(sumErr, err) {
			t.Fatalf("%v + %v = %v, %v; want %v, %v", a, b, sum, sumErr, want, err)
		}
		product, productErr := a.Mul(b)
		if want, err := DecFromBig(new(big.Int).Mul(a.Big(a.Scale()), b.Big(b.Scale())), a.Scale()+b.Scale()); product != want || !errors.Is(productErr, err) {
			t.Fatalf("%v * %v = %v, %v; want %v, %v", a, b, product, productErr, want, err)
		}
		if a.Cmp(b) != a.Big(scale).Cmp(b.Big(scale)) || mustDec(t, a.String()) != a {
			t.Fatalf("%v and %v compare or print wrongly", a, b)
		}
	}
}

func TestKeysSortAsTheirValues(t *testing.T) {
	r := rand.New(rand.NewPCG(3, 4))
	for kind, add := range map[Kind]func(*Vector){
		Int:   func(v *Vector) { v.AppendInt([]int64{math.MinInt64, -1, 0, 1, 256, math.MaxInt64}[r.IntN(6)]) },
		Float: func(v *Vector) { v.AppendFloat([]float64{-1e300, -1, math.Copysign(0, -1), 0, 5e-324, 2}[r.IntN(6)]) },
		Text:  func(v *Vector) { v.AppendText([]byte([]string{"", "\x01", "\x02", "a", "ab", "é"}[r.IntN(6)])) },
		JSON: func(v *Vector) {
			v.AppendText([]byte([]string{`1`, `1.0`, `10`, `"1.0"`, `"1"`, `["\"", 1.10]`}[r.IntN(6)]))
		},
		Decimal: func(v *Vector) {
			v.AppendDecimal([]Dec{randomDec(t, r), NewDec(15, 1), NewDec(150, 2), NewDec(0, 3), {}}[r.IntN(5)])
		},
	} {
		arrays := NewVector(kind.Array())
		for range 60 {
			start := arrays.Elems.Len()
			for range r.IntN(3) {
				[]func(*Vector){(*Vector).AppendNull, add}[min(r.IntN(6), 1)](arrays.Elems)
			}
			arrays.AppendSpan(start, arrays.Elems.Len())
		}
		for _, v := range []*Vector{arrays, arrays.Elems} {
			for i := range v.Len() * v.Len() {
				a, b := i/v.Len(), i%v.Len()
				x, y := AppendKey(nil, v, a), AppendKey(nil, v, b)
				got, want := bytes.Compare(x, y), cmp.Compare(Compare(v, a, v, b), 0)
				if got != want || got != 0 && bytes.HasPrefix(x, y) {
					t.Fatalf("%s: keys %q and %q compare as %d, their values as %d", v.Type, x, y, got, want)
				}
			}
		}
	}
}

func TestKeyEncodingNeverChanges(t *testing.T) {
	table := NewTable(Schema{{Type: Text.Type()}, {Type: Int.Type()}, {Type: Float.Type()}, {Type: Decimal.Type()}, {Type: JSON.Type()}, {Type: Bool.Type()}})
	table.Cols[0].AppendText([]byte("a"))
	table.Cols[1].AppendInt(-1)
	table.Cols[2].AppendFloat(2)
	table.Cols[3].AppendDecimal(NewDec(150, 2))
	table.Cols[4].AppendText([]byte("1.0"))
	table.Cols[5].AppendNull()
	keys := NewVector(Bytes.Type())
	EncodeKeys(keys, table.Cols, All(1))
	want := "016100" + "017fffffffffffffff" + "01c000000000000000" + "01028001313500" + "013100" + "02"
	if got := fmt.Sprintf("%x", keys.Text(0)); got != want {
		t.Fatalf("got %s, want %s", got, want)
	}
	long, other := StoredKey([]byte(strings.Repeat("k", 5000))), StoredKey([]byte(strings.Repeat("k", 5001)))
	if len(long) != MaxPlainKey+32 || bytes.Equal(long, other) {
		t.Fatalf("long keys are stored as %x and %x", long, other)
	}
}

func TestKeySetNumbersKeysInOrder(t *testing.T) {
	r := rand.New(rand.NewPCG(5, 6))
	var set KeySet
	for _, distinct := range []int{5000, 3, 3, 700} {
		set.Reset()
		want := map[string]int32{}
		for range 20 {
			keys := NewVector(Bytes.Type())
			for range r.IntN(500) {
				n := r.IntN(distinct)
				keys.AppendText([]byte(strings.Repeat("k", n%40) + strings.Trim(fmt.Sprint(n), "0")))
			}
			for i, id := range set.AddAll(nil, keys) {
				key := string(keys.Text(i))
				if _, seen := want[key]; !seen {
					want[key] = int32(len(want))
				}
				if id != want[key] || string(set.Key(id)) != key {
					t.Fatalf("key %q has id %d, want %d", key, id, want[key])
				}
			}
		}
	}
}

func TestCompactBoundsRewrittenRows(t *testing.T) {
	v, src := NewVector(Text.Type()), NewVector(Text.Type())
	v.AppendNulls(2)
	src.AppendText(bytes.Repeat([]byte("x"), 1000))
	for range 1000 {
		v.Set(1, src, 0)
		v.Compact()
	}
	if v.Size() > 100_000 || !v.IsNull(0) || Compare(v, 1, src, 0) != 0 {
		t.Fatalf("the vector takes %d bytes", v.Size())
	}
}
