//go:build spark

package sparksql

import (
	"flag"
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tine-stream/tine/engine/column"
	"github.com/tine-stream/tine/engine/expr"
	"github.com/tine-stream/tine/jobs/source/spark/sparktest"
)

var (
	seed   = flag.Uint64("seed", 1, "the seed of the rows and the nested expressions")
	nested = flag.Int("nested", 24, "how many nested expressions to try")
)

func TestMain(m *testing.M) { os.Exit(sparktest.Main(m)) }

func TestEveryRuleAgreesWithTheEngine(t *testing.T) {
	t.Parallel()
	b := randomBench(t, generator{rand.New(rand.NewPCG(*seed, 0))})
	all := slices.Clone(choosingForms)
	for _, name := range types {
		all = append(all, forms[name]...)
	}
	var texts []string
	for _, form := range all {
		translated := slices.DeleteFunc(mapEach(variants(form), onFields), func(text string) bool { return !b.translates(t, text) })
		texts = append(texts, translated...)
		if len(translated) == 0 {
			t.Errorf("%s is refused", form)
		}
	}
	b.compare(t, texts)
	for key := range rules {
		if b.agreed[key] == 0 {
			t.Errorf("no value has been compared for %s", key)
		}
	}
	if t.Logf("%d expressions, %d results, %d beyond Spark", len(texts), b.rows, b.beyond); b.beyond > b.rows/20 {
		t.Error("too many results are beyond Spark")
	}
}

func TestNestedExpressionsAgreeWithTheEngine(t *testing.T) {
	t.Parallel()
	g := generator{rand.New(rand.NewPCG(*seed, 1))}
	b := randomBench(t, g)
	// These are deep enough to share their operands through lambdas.
	texts := []string{nest("abs(%s - int1)", "int0", 9), nest("(%s between bool1 and (1 / int1 > 0))", "bool0", 8)}
	for len(texts) < *nested {
		if text := g.expression(g.pick(types), 3); b.translates(t, text) {
			texts = append(texts, text)
		}
	}
	b.compare(t, texts)
}

func TestEveryLetterChangesCaseAsInTheEngine(t *testing.T) {
	t.Parallel()
	// A letter that may be beyond Spark has a row of its own, so that it hides no other.
	isOdd := regexp.MustCompile("[" + oddInUpper + "]").MatchString
	texts, run := column.NewVector(column.Text.Type()), ""
	for r := rune(1); r < 0x20000; r++ {
		if isOdd(string(r)) {
			texts.AppendText([]byte(string(r)))
			continue
		}
		run += string(r)
		if len(run) > 2000 || r == 0x1FFFF {
			texts.AppendText([]byte(run))
			run = ""
		}
	}
	benchOf(t, texts).compare(t, []string{"x", "lower(x)", "upper(x)"})
}

func TestFloatsNearATieRoundAsInTheEngine(t *testing.T) {
	t.Parallel()
	floats := column.NewVector(column.Float.Type())
	for _, tie := range []float64{0.005, 0.095, 0.105, 1.005, 2.675, 9.995, 10.005, 99.995, 8765432.105, 0.5, 9.5} {
		for range 60 {
			floats.AppendFloat(tie)
			tie = math.Nextafter(tie, 0)
		}
	}
	benchOf(t, floats).compare(t, []string{"round(x, 2)", "round(-x, 0)", "round(x, 12)"})
}

func TestSkippedAndRepeatedLocalTimesBecomeInstantsAsInTheEngine(t *testing.T) {
	t.Parallel()
	readings := column.NewVector(column.Timestamp.Type())
	for _, day := range []time.Time{time.Date(2024, 3, 10, 0, 0, 0, 0, time.UTC), time.Date(2024, 11, 3, 0, 0, 0, 0, time.UTC)} {
		for half := range 8 {
			readings.AppendInt(day.Add(time.Duration(half) * 30 * time.Minute).UnixMicro())
		}
	}
	benchOf(t, readings).compare(t, []string{
		"x at time zone 'UTC' at time zone 'America/New_York'", "x::timestamp without time zone at time zone 'America/Havana'", "concat(x at time zone 'PST')",
	})
}

func TestLongTextsFailAsInTheEngine(t *testing.T) {
	t.Parallel()
	lengths := column.NewVector(column.Int.Type())
	for _, length := range []int64{expr.MaxValueBytes / 2, expr.MaxValueBytes/2 + 1} {
		lengths.AppendInt(length)
	}
	benchOf(t, lengths).compare(t, mapEach(lines(`
repeat('é', x)
<half> || <half>
concat(<half>, <half>)
replace(<half>, 'a', 'é')
regexp_replace(<half>, 'a+', '\&\&')
array_to_string(array['', '', ''], <half>)
(array[<half>, <half>])[1]`), func(text string) string {
		return "length(" + strings.ReplaceAll(text, "<half>", "repeat('a', x)") + ")"
	}))
}

func TestCommonExpressionsStayInGeneratedCode(t *testing.T) {
	t.Parallel()
	b := randomBench(t, generator{rand.New(rand.NewPCG(*seed, 2))})
	for _, text := range []string{
		"text0 = 'ok' and int0 / int1 between 1 and 5", "regexp_split_to_array(lower(text0), '[^a-z]+')", "string_to_array(text0, ' ')",
		"round(decimal0 * 1.2, 2)", "date_trunc('day', to_timestamp(int0), 'Europe/Paris')", "round(float0 / 60, 2)",
	} {
		v := must(Translate(compile(t, text, b.schema), b.schema.Names()))(t)
		plan := sparktest.Rows(t, b.session, fmt.Sprintf("EXPLAIN SELECT %s, %s, %s FROM samples", v.SQL, orFalse(v.Fails), orFalse(v.Beyond)))[0][0].(string)
		if strings.Contains(plan, "lambda") || !strings.Contains(plan, "*(1) Project") {
			t.Errorf("%s has the plan %.300s", text, plan)
		}
	}
}
