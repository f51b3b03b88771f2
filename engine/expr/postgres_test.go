package expr

import (
	"flag"
	"fmt"
	"math/big"
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"

	"github.com/tine-stream/tine/engine/column"
	"github.com/tine-stream/tine/store/pgtest"
)

var (
	firstSeed = flag.Uint64("seed", 1, "the first seed of the comparison with PostgreSQL")
	seedCount = flag.Uint64("seeds", 2, "how many seeds the comparison with PostgreSQL runs")
)

func TestMain(m *testing.M) { pgtest.Main(m) }

const oracleSetup = `
set timezone = 'UTC';
set jit = off;
create function array_of_jsonb_array_elements(jsonb) returns jsonb[] strict language sql as 'select array(select jsonb_array_elements($1))';
create function array_of_jsonb_array_elements_text(jsonb) returns text[] strict language sql as 'select array(select jsonb_array_elements_text($1))';
create function array_of_jsonb_object_keys(jsonb) returns text[] strict language sql as 'select array(select jsonb_object_keys($1))';
create function array_of_jsonb_each(jsonb) returns jsonb[] strict language sql as 'select array(select to_jsonb(e) from jsonb_each($1) e)';
create function array_of_jsonb_each_text(jsonb) returns jsonb[] strict language sql as 'select array(select to_jsonb(e) from jsonb_each_text($1) e)';
create function array_of_generate_series(anycompatible, anycompatible) returns anycompatiblearray strict language sql
	as 'select array(select generate_series($1, $2))';
create function array_of_generate_series(anycompatible, anycompatible, anycompatible) returns anycompatiblearray strict language sql
	as 'select array(select generate_series($1, $2, $3))';
create function array_of_generate_series(timestamptz, timestamptz, interval) returns timestamptz[] strict language sql
	as 'select array(select generate_series($1, $2, $3))';
create function attempt(expression text) returns table (value text, failure text) language plpgsql as $$
declare
	query text := format('select (%s)::text, null from tuples where id between $1 and $2 order by id', expression);
	last int := (select max(id) from tuples);
begin
	execute format('select count(v) from (%s) as q (v)', query) using 0, last;
	return query execute query using 0, last;
exception when others then
	for i in 0..last loop
		begin
			return query execute query using i, i;
		exception when others then
			return query select null, sqlerrm;
		end;
	end loop;
end $$`

// outcome is what an expression gives on one tuple. Both parts are nil for null.
type outcome struct{ Value, Failure *string }

func (o outcome) String() string {
	switch {
	case o.Failure != nil:
		return "fails: " + *o.Failure
	case o.Value != nil:
		return enclose(*o.Value, "'")
	default:
		return "null"
	}
}

// oracle holds the same tuples in PostgreSQL and in vectors.
type oracle struct {
	t      *testing.T
	conn   *pgx.Conn
	schema column.Schema
	table  *column.Table
}

func TestAgreesWithPostgres(t *testing.T) {
	conn, err := pgx.Connect(t.Context(), pgtest.Database(t))
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close(t.Context())
	(&oracle{t: t, conn: conn}).exec(oracleSetup)
	for seed := *firstSeed; seed < *firstSeed+*seedCount; seed++ {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			g := &generator{rand.New(rand.NewPCG(seed, 0)), allPools(), readTemplates()}
			schema, table, query := g.tuples(t)
			o := &oracle{t, conn, schema, table}
			o.exec("drop table if exists tuples; create table tuples as " + query)
			for _, template := range g.templates {
				for depth := range 3 {
					o.check(g.expand(g.instantiate(template), depth))
				}
			}
		})
	}
}

func (o *oracle) exec(sql string) {
	if _, err := o.conn.Exec(o.t.Context(), sql); err != nil {
		o.t.Fatal(err)
	}
}

func (o *oracle) ask(s *sample) []outcome {
	rows, _ := o.conn.Query(o.t.Context(), "select * from attempt($1)", s.theirs)
	outcomes, err := pgx.CollectRows(rows, pgx.RowToStructByPos[outcome])
	if err != nil || len(outcomes) != o.table.Len {
		o.t.Fatalf("%s: %d rows, %v", s.theirs, len(outcomes), err)
	}
	return outcomes
}

func (o *oracle) check(s *sample) {
	asText, err := compileText("("+s.ours+")::text", o.schema)
	if err != nil {
		if !s.isUnsure {
			o.t.Errorf("%s: %v", s.ours, err)
		}
		return
	}
	if !s.isUnsure && s.typ != "interval" {
		if want, _ := column.ParseType(s.typ); mustCompile(o.t, s.ours, o.schema).Type().Stored() != want {
			o.t.Errorf("%s: the type is not %s", s.ours, want)
		}
	}
	ours, theirs := evaluate(o.t, asText, o.table.Rows()), o.ask(s)
	for row, got := range ours {
		if got.Failure != nil && !asText.CanFail() {
			o.t.Errorf("%s %v, but CanFail is false", s.ours, got)
		}
		// Without parentheses, the values on the way are not those of the sample's parts.
		mayPassLimits := s.isUnsure && got.Failure != nil && (*got.Failure == errTimestampRange.Error() || *got.Failure == errDateRange.Error())
		if !agree(s, got, withinLimits(s, theirs[row])) && !mayPassLimits && !o.passesLimits(s, row) {
			o.t.Errorf("%s\n\twith %s\n\tours:   %v\n\ttheirs: %v", s.ours, o.describe(asText, row), got, theirs[row])
			return
		}
	}
}

func (o *oracle) describe(e *Expr, row int) string {
	return spellEach(e.Columns(), func(position int) string {
		field := mustCompile(o.t, enclose(o.schema[position].Name, `"`)+"::text", o.schema)
		return fmt.Sprint(o.schema[position].Name, "=", evaluate(o.t, field, o.table.Rows())[row])
	}, " ")
}

func agree(s *sample, ours, theirs outcome) bool {
	switch {
	case ours.Failure != nil || theirs.Failure != nil:
		return ours.Failure != nil && theirs.Failure != nil
	case ours.Value == nil || theirs.Value == nil:
		return ours.Value == theirs.Value
	case s.isInexact:
		return agreeTo14Digits(*ours.Value, *theirs.Value)
	default:
		return *ours.Value == *theirs.Value
	}
}

// agreeTo14Digits also allows a unit in the last place that PostgreSQL prints, since it may print fewer.
func agreeTo14Digits(ours, theirs string) bool {
	a, _ := new(big.Rat).SetString(ours)
	b, ok := new(big.Rat).SetString(theirs)
	if !ok || a == nil {
		return false
	}
	tolerance := new(big.Rat).Mul(new(big.Rat).Abs(b), big.NewRat(1, 1e14))
	tolerance.Add(tolerance, new(big.Rat).SetFloat64(5e-324))
	if _, fraction, _ := strings.Cut(theirs, "."); len(fraction) >= significantDigits && !strings.Contains(fraction, "e") {
		tolerance.Add(tolerance, new(big.Rat).SetFrac(big.NewInt(1), column.Pow10(len(fraction))))
	}
	return a.Abs(a.Sub(a, b)).Cmp(tolerance) <= 0
}

var (
	longDecimal  = regexp.MustCompile(`[1-9](\.?\d){38}`)
	farTimestamp = regexp.MustCompile(` BC|\d{5}-\d\d-`)
)

// withinLimits returns what becomes of PostgreSQL's value under the limits of our decimals and timestamps.
func withinLimits(s *sample, theirs outcome) outcome {
	switch {
	case theirs.Value == nil:
	case (s.typ == "timestamp" || s.typ == "date") && farTimestamp.MatchString(*theirs.Value):
		return outcome{Failure: new("out of range")}
	case s.typ == "decimal" && longDecimal.MatchString(*theirs.Value):
		d, err := column.ParseDec([]byte(*theirs.Value))
		if err != nil {
			return outcome{Failure: new(err.Error())}
		}
		return outcome{Value: new(d.String())}
	}
	return theirs
}

// passesLimits reports whether PostgreSQL made a value on the way to its result that our types cannot hold.
func (o *oracle) passesLimits(s *sample, row int) bool {
	isBeyond := func(s *sample) bool {
		value := o.ask(s)[row].Value
		return value != nil && (longDecimal.MatchString(*value) || farTimestamp.MatchString(*value))
	}
	return s.typ == "decimal[]" && isBeyond(s) || slices.ContainsFunc(s.parts, func(part *sample) bool {
		return isBeyond(part) || o.passesLimits(part, row)
	})
}

func TestTemplatesCoverEveryFunction(t *testing.T) {
	for _, name := range functionNames {
		isContextual := slices.ContainsFunc(contextFunctions, func(o *overload) bool { return o.name == name })
		if !strings.Contains(templateFile, name+"(") && !isContextual {
			t.Errorf("%s is not compared with PostgreSQL: add it to testdata/templates.txt", name)
		}
	}
}
